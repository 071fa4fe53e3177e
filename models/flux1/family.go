// Package flux1 is the FLUX.1 family.
package flux1

import (
	"regexp"

	"eddy/models/clip"
	"eddy/models/components"
	"eddy/models/discovery"
	"eddy/models/family"
	"eddy/models/flowpipeline"
	"eddy/models/lora"
	"eddy/models/mmdit"
	"eddy/models/scheduler"
	"eddy/models/textencoder"
	"eddy/models/tokenizer"
)

// familyName is the persisted name of the family.
const familyName = "FLUX"

// Family describes FLUX.1 dev, schnell and Kontext.
var Family = family.Family{
	Name:             familyName,
	DisplayName:      "FLUX.1",
	PipelineKeywords: []string{"Flux"},
	DetectCheckpoint: detectCheckpoint,
	MetadataKeywords: []string{"flux"},
	MatchLoRA:        matchLoRA,
	LatentFormat: &discovery.LatentFormat{
		ChannelCount:  16,
		ScalingFactor: flowpipeline.FLUXVAEConfig.ScalingFactor,
		NamePattern:   regexp.MustCompile(`(?i)flux|z[-_ ]?image|(^|/)ae$`),
		SharedWith:    []string{discovery.Lumina},
	},
	HasFrozenEncoders: true,
	PipelineClasses:   []string{"FluxPipeline", "FluxKontextPipeline"},
	Layout:            Spec.BuildLayout(),
	LoadDirectory:     Spec.LoadDirectory,
	LoadCheckpoint:    Spec.LoadCheckpoint,
}

// Spec configures the transformer pipeline for this family.
var Spec = flowpipeline.Spec[mmdit.Config]{
	FamilyName:               familyName,
	DefaultTransformerConfig: DefaultTransformerConfig,
	InferTransformerConfig:   mmdit.InferConfig,
	TextEncoderSpecs: []flowpipeline.TextEncoderSpec{
		{
			BundleName: "clip_l",
			Load:       textencoder.NewCLIPLoader(clip.ConfigViTL, tokenizer.PadTokenEOS, false),
			Source:     components.CLIPL,
		},
		{BundleName: "t5xxl", Load: textencoder.LoadT5, Source: components.T5XXL},
	},
	BuildSamplingPlan:      scheduler.PlanShiftedSteps,
	SelectDefaults:         selectDefaults,
	OptionalLoRAPattern:    lora.GuidanceEmbedderPattern,
	References:             referenceSpec,
	ConfigureCheckpoint:    configureCheckpoint,
	VAESource:              components.FLUXVAE,
	VAEPatchSize:           1,
	DefaultVAEConfig:       flowpipeline.FLUXVAEConfig,
	DefaultSchedulerConfig: scheduler.NewFlowMatchConfig(1, true),
}

func selectDefaults(config mmdit.Config, _ string) flowpipeline.GenerationDefaults {
	if config.GuidanceEmbeds { // dev
		return flowpipeline.GenerationDefaults{Steps: 28, GuidanceScale: 1, TextTokenCount: 512}
	}
	return flowpipeline.GenerationDefaults{Steps: 4, GuidanceScale: 1, TextTokenCount: 256}
}

func configureCheckpoint(_ string, config mmdit.Config, schedulerConfig *scheduler.FlowMatchConfig) error {
	schedulerConfig.UseDynamicShifting = config.GuidanceEmbeds // schnell has uniform timesteps
	return nil
}

func detectCheckpoint(shapes discovery.TensorShapes) (discovery.FamilyMarker, bool) {
	hasBlocks := shapes.HasAny("double_blocks.0.img_attn.norm.key_norm.", "double_blocks.0.img_attn_k_norm.")
	if !hasBlocks || shapes.HasAny("double_stream_modulation_img.") { // each block has its own modulation
		return discovery.FamilyMarker{}, false
	}
	return shapes.MarkDoubleStreamBlocks(familyName), true
}

func matchLoRA(shapes discovery.TensorShapes, _ bool) bool {
	return shapes.HasAny("double_blocks", "single_blocks", "single_transformer_blocks")
}
