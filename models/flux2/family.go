// Package flux2 is the FLUX.2 family.
package flux2

import (
	"fmt"
	"strings"

	"eddy/engine/weights"
	"eddy/models/catalog"
	"eddy/models/components"
	"eddy/models/discovery"
	"eddy/models/family"
	"eddy/models/flowpipeline"
	"eddy/models/lora"
	"eddy/models/mmdit"
	"eddy/models/scheduler"
	"eddy/models/textencoder"
	"eddy/models/vae"
)

// familyName is the persisted name of the family.
const familyName = "FLUX.2"

// Family describes FLUX.2 klein. It must be listed before FLUX.1, whose keywords and LoRA rule also match its files.
var Family = family.Family{
	Name:              familyName,
	DisplayName:       "FLUX.2 klein",
	PipelineKeywords:  []string{"Flux2"},
	DetectCheckpoint:  detectCheckpoint,
	MetadataKeywords:  []string{"flux2", "flux.2", "flux-2", "flux_2"},
	MatchLoRA:         matchLoRA,
	LatentFormat:      &discovery.LatentFormat{ChannelCount: 32, MatchVAE: matchVAE},
	HasFrozenEncoders: true,
	PipelineClasses:   []string{"Flux2KleinPipeline"},
	Layout:            Spec.BuildLayout(),
	LoadDirectory:     Spec.LoadDirectory,
	LoadCheckpoint:    Spec.LoadCheckpoint,
}

const vaeReference = "black-forest-labs/FLUX.2-klein-4B" + components.DiffusersVAEPath

// qwenLayers are the indices of the layers whose hidden states are concatenated.
var qwenLayers = []int{9, 18, 27}

// Spec configures the transformer pipeline for this family.
var Spec = flowpipeline.Spec[mmdit.Config]{
	FamilyName:               familyName,
	DefaultTransformerConfig: DefaultTransformerConfig,
	InferTransformerConfig:   mmdit.InferConfig,
	TextEncoderSpecs: []flowpipeline.TextEncoderSpec{{
		BundleName:      "qwen3_4b",
		Load:            textencoder.NewQwenLoader(qwenLayers),
		Source:          components.Qwen4B,
		InferHiddenSize: func(textDim int) int { return textDim / len(qwenLayers) },
	}},
	BuildSamplingPlan:      planSampling,
	SelectDefaults:         selectDefaults,
	FormatVariantHint:      formatVariantHint,
	OptionalLoRAPattern:    lora.GuidanceEmbedderPattern,
	References:             referenceSpec,
	ConfigureCheckpoint:    rejectDevCheckpoint,
	VAESource:              components.NewVAESource(familyName, 32, vaeReference, catalog.LicenseApache, 168e6),
	VAEPatchSize:           2,
	DefaultVAEConfig:       vae.DefaultKLFlux2Config(),
	DefaultSchedulerConfig: scheduler.NewFlowMatchConfig(1, true),
}

func selectDefaults(_ mmdit.Config, variantHint string) flowpipeline.GenerationDefaults {
	if strings.Contains(variantHint, "base") {
		return flowpipeline.GenerationDefaults{Steps: 50, GuidanceScale: 4, TextTokenCount: 512}
	}
	return flowpipeline.GenerationDefaults{Steps: 4, GuidanceScale: 1, TextTokenCount: 512}
}

// formatVariantHint uses model_index.json, which is more reliable than the name of a directory.
func formatVariantHint(metadata flowpipeline.DirectoryMetadata) string {
	if metadata.IsDistilled {
		return "distilled"
	}
	return "base"
}

func rejectDevCheckpoint(path string, config mmdit.Config, _ *scheduler.FlowMatchConfig) error {
	if config.GuidanceEmbeds {
		return fmt.Errorf("%s is FLUX.2 dev, whose text encoder Eddy cannot run; choose FLUX.2 klein", path)
	}
	return nil
}

func detectCheckpoint(shapes discovery.TensorShapes) (discovery.FamilyMarker, bool) {
	if !shapes.HasAny("double_stream_modulation_img.") {
		return discovery.FamilyMarker{}, false
	}
	return shapes.MarkDoubleStreamBlocks(familyName), true
}

// matchLoRA distinguishes this family from FLUX.1, which has the same blocks, mainly by its gated MLPs.
func matchLoRA(shapes discovery.TensorShapes, isDeclared bool) bool {
	if !shapes.HasAny("double_blocks", "single_blocks", "single_transformer_blocks") {
		return false
	}
	single := shapes.InferLoRALayerShape("single_blocks", "linear1")
	double := shapes.InferLoRALayerShape("img_mlp", "0")
	isGated := single.InFeatures > 0 && single.OutFeatures == 9*single.InFeatures ||
		double.InFeatures > 0 && double.OutFeatures == 6*double.InFeatures
	return isGated || isDeclared || shapes.HasAny("to_qkv_mlp_proj", "linear_in.", "stream_modulation")
}

func matchVAE(source weights.Source) bool {
	return discovery.TensorShapes(source.Shapes()).HasAny("bn.running_mean")
}
