// Package sd3 is the Stable Diffusion 3 family.
package sd3

import (
	"regexp"
	"strings"

	"eddy/models/catalog"
	"eddy/models/clip"
	"eddy/models/components"
	"eddy/models/discovery"
	"eddy/models/family"
	"eddy/models/flowpipeline"
	"eddy/models/mmdit"
	"eddy/models/scheduler"
	"eddy/models/textencoder"
	"eddy/models/tokenizer"
)

// familyName is the persisted name of the family.
const familyName = "Stable Diffusion 3"

// Family describes Stable Diffusion 3 and 3.5.
var Family = family.Family{
	Name:             familyName,
	DisplayName:      "Stable Diffusion",
	PipelineKeywords: []string{"StableDiffusion3"},
	DetectCheckpoint: detectCheckpoint,
	MetadataKeywords: []string{"sd3", "diffusion-3", "diffusion-v3"},
	MatchLoRA:        matchLoRA,
	LatentFormat: &discovery.LatentFormat{
		ChannelCount:  16,
		ScalingFactor: scalingFactor,
		NamePattern:   regexp.MustCompile(`(?i)sd[-_ ]?3|diffusion[-_ ]?3`),
		NamePriority:  1,
	},
	HasFrozenEncoders: true,
	PipelineClasses:   []string{"StableDiffusion3Pipeline"},
	Layout:            Spec.BuildLayout(),
	LoadDirectory:     Spec.LoadDirectory,
	LoadCheckpoint:    Spec.LoadCheckpoint,
}

const (
	scalingFactor = 1.5305
	shiftFactor   = 0.0609
	vaeReference  = "stabilityai/stable-diffusion-3.5-medium" + components.DiffusersVAEPath
	vaeLicense    = catalog.LicenseStabilityCommunity + ", to be accepted on its page first"
)

// Spec configures the transformer pipeline for this family.
var Spec = flowpipeline.Spec[mmdit.Config]{
	FamilyName:               familyName,
	DefaultTransformerConfig: DefaultTransformerConfig,
	InferTransformerConfig:   mmdit.InferConfig,
	TextEncoderSpecs: []flowpipeline.TextEncoderSpec{
		{
			BundleName: "clip_l",
			Load:       textencoder.NewCLIPLoader(clip.ConfigViTL, tokenizer.PadTokenEOS, true),
			Source:     components.CLIPL,
		},
		{
			BundleName: "clip_g",
			Load:       textencoder.NewCLIPLoader(clip.ConfigViTBigG, tokenizer.PadTokenExclamation, true),
			Source:     components.CLIPG,
		},
		{BundleName: "t5xxl", Load: textencoder.LoadT5, Source: components.T5XXL, IsOptional: true},
	},
	BuildSamplingPlan:      planSampling,
	SelectDefaults:         selectDefaults,
	OptionalLoRAPattern:    optionalModulePattern,
	HasPositionTable:       true,
	ConcatenatesCLIPStates: true,
	VAESource:              components.NewVAESource(familyName, 16, vaeReference, vaeLicense, 168e6),
	VAEPatchSize:           1,
	DefaultVAEConfig:       flowpipeline.NewShiftedKLConfig(scalingFactor, shiftFactor),
	DefaultSchedulerConfig: scheduler.NewFlowMatchConfig(3, false),
}

func selectDefaults(config mmdit.Config, variantHint string) flowpipeline.GenerationDefaults {
	switch {
	case strings.Contains(variantHint, "turbo"):
		return flowpipeline.GenerationDefaults{Steps: 4, GuidanceScale: 1, TextTokenCount: 256}
	case config.QKNorm != "": // version 3.5
		return flowpipeline.GenerationDefaults{Steps: 28, GuidanceScale: 4.5, TextTokenCount: 256}
	}
	return flowpipeline.GenerationDefaults{Steps: 28, GuidanceScale: 7, TextTokenCount: 256}
}

func detectCheckpoint(shapes discovery.TensorShapes) (discovery.FamilyMarker, bool) {
	marker := discovery.FamilyMarker{Substring: "joint_blocks.", Family: familyName}
	return marker, shapes.HasAny("joint_blocks.0.context_block.")
}

func matchLoRA(shapes discovery.TensorShapes, _ bool) bool {
	const (
		mediumHiddenSize = 1536
		largeHiddenSize  = 2432
	)
	if shapes.HasAny("joint_blocks") {
		return true
	}
	hiddenSize := shapes.InferLoRALayerShape("transformer_blocks", ".attn.to_k").InFeatures
	return hiddenSize == mediumHiddenSize || hiddenSize == largeHiddenSize
}

// optionalModulePattern matches the second attention and the query and key norms that Stable Diffusion 3.5 adds.
var optionalModulePattern = regexp.MustCompile(
	`^(joint|transformer)_blocks_\d+_(.+_)?(attn2_.+|(ln|norm|norm_added)_[qk])$`)
