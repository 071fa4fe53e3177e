// Package zimage is the Z-Image family, whose denoiser is a single-stream transformer.
package zimage

import (
	"slices"

	"eddy/models/components"
	"eddy/models/discovery"
	"eddy/models/family"
	"eddy/models/flowpipeline"
	"eddy/models/scheduler"
	"eddy/models/textencoder"
)

// familyName is the persisted name of the family.
const familyName = "Z-Image"

// Family describes Z-Image and Z-Image Turbo, which use the latents of FLUX.1.
var Family = family.Family{
	Name:              familyName,
	DisplayName:       familyName,
	PipelineKeywords:  []string{"ZImage"},
	DetectCheckpoint:  detectCheckpoint,
	MetadataKeywords:  []string{"zimage", "z-image", "z_image"},
	MatchLoRA:         matchLoRA,
	LatentFamily:      "FLUX",
	HasFrozenEncoders: true,
	PipelineClasses:   []string{"ZImagePipeline", "ZImageImg2ImgPipeline", "ZImageInpaintPipeline"},
	Layout:            Spec.BuildLayout(),
	LoadDirectory:     Spec.LoadDirectory,
	LoadCheckpoint:    Spec.LoadCheckpoint,
}

// qwenOptions select the penultimate layer, and the chat template with thinking enabled.
var qwenOptions = textencoder.QwenOptions{
	Layers:         []int{-1},
	TemplateSuffix: "<|im_end|>\n<|im_start|>assistant\n",
	DropsPadding:   true,
}

// Spec configures the transformer pipeline for this family.
var Spec = flowpipeline.Spec[Config]{
	FamilyName:               familyName,
	DefaultTransformerConfig: DefaultTransformerConfig,
	InferTransformerConfig:   InferConfig,
	TextEncoderSpecs: []flowpipeline.TextEncoderSpec{{
		BundleName:      "qwen3_4b",
		Load:            qwenOptions.Load,
		Source:          components.Qwen4B,
		InferHiddenSize: func(textDim int) int { return textDim },
	}},
	BuildSamplingPlan:          scheduler.PlanShiftedSteps,
	SelectDefaults:             selectDefaults,
	FormatVariantHint:          formatVariantHint,
	DescribeTrainingLimitation: describeTrainingLimitation,
	ConfigureCheckpoint:        configureCheckpoint,
	VAESource:                  components.FLUXVAE,
	VAEPatchSize:               1,
	DefaultVAEConfig:           flowpipeline.FLUXVAEConfig,
	DefaultSchedulerConfig:     scheduler.NewFlowMatchConfig(turboShift, false),
}

// detectCheckpoint distinguishes this family from Lumina 2, which has the same blocks but no pad tokens.
func detectCheckpoint(shapes discovery.TensorShapes) (discovery.FamilyMarker, bool) {
	marker := discovery.FamilyMarker{Substring: ".feed_forward.w", Family: familyName}
	return marker, shapes.HasAny(textPadToken) && shapes.HasAny("noise_refiner.0.")
}

// matchLoRA uses the width of the blocks, since Lumina 2 has the same layer names.
func matchLoRA(shapes discovery.TensorShapes, isDeclared bool) bool {
	if isDeclared {
		return shapes.HasAny("attention", "feed_forward")
	}
	hasWidth := func(layer string) bool {
		return shapes.InferLoRALayerShape("layers", layer).InFeatures == DefaultTransformerConfig().Dim
	}
	return slices.ContainsFunc([]string{"to_q", "to.q", "qkv", "w1"}, hasWidth)
}
