// Package krea2 is the Krea 2 family, whose denoiser is a single-stream transformer with gated attention.
package krea2

import (
	"fmt"
	"slices"

	"eddy/engine"
	"eddy/engine/fsutil"
	"eddy/engine/weights"
	"eddy/models/components"
	"eddy/models/diffusers"
	"eddy/models/discovery"
	"eddy/models/family"
	"eddy/models/flowpipeline"
	"eddy/models/scheduler"
	"eddy/models/textencoder"
	"eddy/models/vae"
)

// familyName is the persisted name of the family.
const familyName = "Krea 2"

// Family describes Krea 2 Raw and Krea 2 Turbo.
var Family = family.Family{
	Name:              familyName,
	DisplayName:       familyName,
	PipelineKeywords:  []string{"Krea2"},
	DetectCheckpoint:  detectCheckpoint,
	MetadataKeywords:  []string{"krea2", "krea-2", "krea_2"},
	MatchLoRA:         matchLoRA,
	LatentFormat:      &discovery.LatentFormat{ChannelCount: 16, MatchVAE: matchVAE},
	HasFrozenEncoders: true,
	PipelineClasses:   []string{"Krea2Pipeline"},
	Layout:            Spec.BuildLayout(),
	LoadDirectory:     loadDirectory,
	LoadCheckpoint:    Spec.LoadCheckpoint,
}

// QwenOptions select twelve layers of Qwen3-VL, and the system prompt with which Krea 2 was trained.
var QwenOptions = textencoder.QwenOptions{
	Layers: []int{2, 5, 8, 11, 14, 17, 20, 23, 26, 29, 32, 35},
	SystemPrompt: "Describe the image by detailing the color, shape, size, texture, quantity, text, " +
		"spatial relationships of the objects and background:",
	DropsPadding:     true,
	IsVisionLanguage: true,
}

// Spec configures the transformer pipeline for this family.
var Spec = flowpipeline.Spec[Config]{
	FamilyName:               familyName,
	DefaultTransformerConfig: DefaultTransformerConfig,
	InferTransformerConfig:   InferConfig,
	TextEncoderSpecs: []flowpipeline.TextEncoderSpec{{
		BundleName:      "qwen3vl_4b",
		Load:            QwenOptions.Load,
		Source:          components.QwenVL4B,
		InferHiddenSize: func(textDim int) int { return textDim / len(QwenOptions.Layers) },
	}},
	BuildSamplingPlan:          scheduler.PlanShiftedSteps,
	SelectDefaults:             selectDefaults,
	FormatVariantHint:          formatVariantHint,
	AdaptScheduler:             adaptScheduler,
	DescribeTrainingLimitation: describeTrainingLimitation,
	VAESource:                  components.QwenImageVAE,
	VAEPatchSize:               1,
	DefaultVAEConfig:           vae.DefaultQwenImageConfig(),
	DefaultSchedulerConfig:     newSchedulerConfig(),
}

// loadDirectory rejects a pipeline that reads other layers of the text encoder, which no tensor shape would reveal.
func loadDirectory(directory fsutil.Directory, options family.LoadOptions) (engine.Model, error) {
	var index struct {
		Layers []int `json:"text_encoder_select_layers"`
	}
	if err := directory.ReadJSON(diffusers.IndexFileName, &index); err != nil {
		return nil, err
	}
	if index.Layers != nil && !slices.Equal(index.Layers, QwenOptions.Layers) {
		return nil, fmt.Errorf("text_encoder_select_layers in %s is not %v, which Eddy requires; use another model",
			directory.JoinPath(diffusers.IndexFileName), QwenOptions.Layers)
	}
	return Spec.LoadDirectory(directory, options)
}

func detectCheckpoint(shapes discovery.TensorShapes) (discovery.FamilyMarker, bool) {
	marker := discovery.FamilyMarker{Substring: ".attn.", Family: familyName}
	return marker, shapes.HasAny(string(layerProjector), string(originalLayers[layerProjector]))
}

// matchLoRA uses the shape of the key projection if a LoRA has only layer names that other families share.
func matchLoRA(shapes discovery.TensorShapes, isDeclared bool) bool {
	config := DefaultTransformerConfig()
	keyShape := discovery.LinearShape{
		InFeatures:  config.hiddenSize(),
		OutFeatures: config.NumKeyValueHeads * config.AttentionHeadDim,
	}
	return isDeclared && shapes.HasAny("blocks") ||
		shapes.HasAny("txtfusion", "text_fusion", "attn.wq", "attn_wq", "attn.to_gate", "attn_to_gate") ||
		shapes.InferLoRALayerShape("transformer_blocks", "to_k") == keyShape
}

func matchVAE(source weights.Source) bool {
	return discovery.TensorShapes(source.Shapes()).IsQwenImageVAE()
}
