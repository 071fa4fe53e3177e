// Package flowpipeline loads and runs the pipeline of any family whose denoiser is a flow transformer.
package flowpipeline

import (
	"regexp"
	"strings"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/engine/weights"
	"eddy/models/components"
	"eddy/models/modelconfig"
	"eddy/models/scheduler"
	"eddy/models/textencoder"
	"eddy/models/trainable"
	"eddy/models/vae"
)

// Traits are the properties of a family that do not depend on the type of its transformer's config.
type Traits struct {
	FamilyName        string
	TextEncoderSpecs  []TextEncoderSpec // in diffusers' order
	BuildSamplingPlan func(config scheduler.FlowMatchConfig, patchCount, stepCount int) engine.SamplingPlan

	OptionalLoRAPattern    *regexp.Regexp // matches the modules that only some models of the family have
	HasPositionTable       bool           // a position embedding table limits the size and prevents full fine-tuning
	ConcatenatesCLIPStates bool           // the hidden states of the first two text encoders must have equal lengths

	References ReferenceSpec
}

// A Spec holds what differs between the families. C is the config of the family's transformer.
type Spec[C TransformerConfig] struct {
	Traits
	DefaultTransformerConfig func() C
	// InferTransformerConfig derives the config of a single-file checkpoint from the shapes in source.
	InferTransformerConfig func(defaults C, source weights.Source) C
	// SelectDefaults identifies the variant by config. For variants with the same tensor shapes it uses variantHint,
	// which is usually the lowercase model name.
	SelectDefaults func(config C, variantHint string) GenerationDefaults
	// FormatVariantHint optionally replaces the name that SelectDefaults receives for a diffusers directory.
	FormatVariantHint func(DirectoryMetadata) string
	// AdaptScheduler optionally changes the scheduler for a variant that shares its config file with another.
	AdaptScheduler func(config scheduler.FlowMatchConfig, variantHint string) scheduler.FlowMatchConfig
	// DescribeTrainingLimitation optionally explains why a variant should not be trained.
	DescribeTrainingLimitation func(variantHint string) trainable.Limitation

	// ConfigureCheckpoint optionally adjusts the default scheduler to the inferred config, or rejects the file at path.
	ConfigureCheckpoint func(path string, config C, schedulerConfig *scheduler.FlowMatchConfig) error
	VAESource           components.Source
	VAEPatchSize        int // the VAE patchifies this many latent pixels along each side

	// The default configs, for a single-file checkpoint.
	DefaultVAEConfig       vae.Autoencoder
	DefaultSchedulerConfig scheduler.FlowMatchConfig
}

// DirectoryMetadata distinguishes the diffusers directories of variants that have the same tensor shapes.
type DirectoryMetadata struct {
	Name            string
	IsDistilled     bool // is_distilled in model_index.json
	SchedulerConfig scheduler.FlowMatchConfig
}

// A TextEncoderSpec describes one of a family's text encoders.
type TextEncoderSpec struct {
	BundleName string // its name in the keys of ComfyUI's all-in-one checkpoints
	Load       textencoder.LoadFunc
	Source     components.Source
	IsOptional bool
	// InferHiddenSize optionally derives the encoder's hidden size from the channel count of its output.
	InferHiddenSize func(textDim int) int
}

// GenerationDefaults are the settings that the authors of a model recommend.
type GenerationDefaults struct {
	Steps          int
	GuidanceScale  float64
	TextTokenCount int
}

// FLUXVAEConfig is the config of the VAE of FLUX.1.
var FLUXVAEConfig = NewShiftedKLConfig(0.3611, 0.1159)

// NewShiftedKLConfig returns the config of a 16-channel KL autoencoder without quant convolutions.
func NewShiftedKLConfig(scalingFactor, shiftFactor float64) vae.KLConfig {
	config := vae.DefaultKLConfig()
	config.LatentConfig = vae.LatentConfig{
		LatentChannels: 16,
		ScalingFactor:  scalingFactor,
		ShiftFactor:    shiftFactor,
		ForceUpcast:    true,
	}
	config.UseQuantConv = false
	config.UsePostQuantConv = false
	return config
}

// newDefaultModelConfig returns the config of a model without an eddy.json.
func (s Spec[C]) newDefaultModelConfig(transformerConfig C, variantHint string) modelconfig.Config {
	defaults := s.SelectDefaults(transformerConfig, strings.ToLower(variantHint))
	config := modelconfig.NewConfig()
	config.Defaults.Steps = defaults.Steps
	config.Defaults.GuidanceScale = defaults.GuidanceScale
	config.Defaults.Size = request.Size{Width: 1024, Height: 1024}
	config.TextTokenCount = defaults.TextTokenCount
	config.Examples = modelconfig.GeneralExamplePrompts
	return config
}
