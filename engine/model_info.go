package engine

import (
	"cmp"
	"fmt"
	"slices"

	"eddy/engine/fsutil"
	"eddy/engine/request"
)

// A ModelInfo describes a model.
type ModelInfo struct {
	Name           string
	Family         string
	Device         string  // the name of the device that runs the model
	MemoryBudget   float64 // in bytes, on that device; 0 if unknown
	OnGPU          bool    // so images in RAM do not count against MemoryBudget
	ParameterCount int
	Directory      fsutil.Directory // the diffusers directory, if the model has one
	// ComputeDigest changes whenever the model's files do. The first call may read them all.
	ComputeDigest func() (string, error)
	// Hashers compute the content hashes that a saved image records.
	Hashers ContentHashers

	// OverridesKey distinguishes the results of WithOverrides, and TextEncoderKey those that encode prompts
	// differently.
	OverridesKey, TextEncoderKey string
	WeightPrecision              string // the value that WithOverrides applied, if the model supports the setting

	Accelerated bool     // WithOverrides quantized the denoiser or enabled its feature cache, for Fast
	Warnings    []string // from WithOverrides

	Capabilities
	LatentFormat

	Defaults          request.Request
	StepsBySampler    map[string]int // for samplers that need far more than the default
	ExamplePrompts    []string       // prompts that give good results
	SupportedSubjects []string       // all that a small model can generate; empty for a general model
}

// Capabilities determine which settings and sizes a model accepts.
type Capabilities struct {
	Unconditional        bool     // it takes no prompt, so it cannot be guided
	OptionalSettings     []string // the keys of the model-specific settings that it supports
	ExternalONNX         bool     // its networks are ONNX files, whose weights Eddy cannot change
	InpaintingCheckpoint bool     // its denoiser's input is x, the mask and the masked image latents

	MinClipSkip          int    // lower values of the setting read the same layer as this one
	NativePredictionType string // the value of the setting that equals the model's native prediction type, if any

	FixedSize bool // it accepts only its default size
	// SingleResolution marks a model that runs at other sizes than its default, but gives no usable image there.
	SingleResolution bool

	ReferenceFormat ReferenceFormat
}

// A LatentFormat relates a model's latents to image pixels.
type LatentFormat struct {
	LatentChannels int
	VAEScaleFactor int // image pixels per latent pixel, along one side
	SizeMultiple   int // each side of an image must be a multiple of this
}

// ResolveWeightPrecision returns req with the weight precision that WithOverrides applied.
func (m ModelInfo) ResolveWeightPrecision(req request.Request) request.Request {
	req.WeightPrecision = cmp.Or(m.WeightPrecision, req.WeightPrecision)
	return req
}

// IsSmall reports whether the model has fewer than 100 million parameters, and so is fast on a CPU.
func (m ModelInfo) IsSmall() bool { return m.ParameterCount < 100e6 }

// IsGuidanceDistilled reports whether the model takes distilled guidance, and so is usually run at w = 1.
func (m ModelInfo) IsGuidanceDistilled() bool {
	return slices.Contains(m.OptionalSettings, "distilled")
}

func (m ModelInfo) hasSingleSize() bool { return m.FixedSize || m.SingleResolution }

// SupportsSetting reports whether setting applies to the model.
func (m ModelInfo) SupportsSetting(setting request.Setting) bool {
	if setting.IsForHiresPass() {
		return !m.hasSingleSize()
	}
	if m.Unconditional && setting.IsForTextConditioning() {
		return false
	}
	return !setting.ModelSpecific || slices.Contains(m.OptionalSettings, setting.Key)
}

// ListUnsupportedSettings returns an explanation for each unsupported setting that req changes.
func (m ModelInfo) ListUnsupportedSettings(req request.Request) (reasons []string) {
	for _, setting := range request.Settings {
		if m.SupportsSetting(setting) {
			continue
		}
		prompts := req.Prompt + req.NegativePrompt
		isSetByTag := setting.Key == "lora" && request.StripLoRATags(prompts) != prompts
		if isSetByTag || setting.FormatValue(req) != setting.FormatValue(m.Defaults) {
			reasons = append(reasons, m.ExplainUnsupportedSetting(setting))
		}
	}
	return slices.Compact(reasons)
}

// ExplainUnsupportedSetting returns the reason that the model does not support setting.
func (m ModelInfo) ExplainUnsupportedSetting(setting request.Setting) string {
	switch {
	case setting.IsForTextConditioning():
		return m.Name + " takes no text, so a prompt and the CFG scale do not apply to it"
	case setting.IsForHiresPass():
		return fmt.Sprintf("%s works only at %s, so it has no hires pass; omit upscale and upscale-strength, "+
			"or choose another model", m.Name, m.Defaults.Size)
	case setting.Key == request.ReferenceImageKey:
		return m.Name + " " + m.ReferenceFormat.explainUnsupported()
	case setting.Key == "distilled":
		return m.Name + " has no distilled guidance; use the CFG scale (w)"
	case m.ExternalONNX:
		return fmt.Sprintf("%s is an ONNX model, which Eddy cannot change, so %s does not apply to it; "+
			"use the model's safetensors for that", m.Name, setting.Noun)
	}
	return fmt.Sprintf("%s is a %s model, so %s does not apply to it", m.Name, m.Family, setting.Noun)
}

// NewRequest applies values, by setting key, to the model's defaults.
func (m ModelInfo) NewRequest(values map[string]string) (request.Request, error) {
	req, err := m.Defaults.WithSettings(values)
	if _, isProvided := values["steps"]; !isProvided {
		req.Steps = m.DefaultStepCount(req.Sampler)
	}
	if _, isProvided := values["size"]; !isProvided && err == nil {
		req.Size, err = m.ComputeDefaultSize(req.InitImage, req.ReferenceImages)
	}
	return req, err
}

// DefaultStepCount returns the default number of steps for sampler.
func (m ModelInfo) DefaultStepCount(sampler string) int {
	return cmp.Or(m.StepsBySampler[sampler], m.Defaults.Steps)
}

// ResetUnsupportedSettings returns req with each unsupported setting at the model's default.
func (m ModelInfo) ResetUnsupportedSettings(req request.Request) request.Request {
	for _, setting := range request.Settings {
		if !m.SupportsSetting(setting) {
			req, _ = req.WithSetting(setting.Key, setting.FormatValue(m.Defaults))
		}
	}
	return req
}
