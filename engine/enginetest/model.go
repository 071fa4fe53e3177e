// Package enginetest provides a fake model for tests that need no neural network.
package enginetest

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/engine/sampling"
	"eddy/engine/tensor"
)

// A Model generates a constant image in pixel space, whose value is a tenth of the prompt's word count.
type Model struct {
	// BeforeEvaluation, if set, runs before each denoiser call, and can block it or make it fail.
	BeforeEvaluation func(ctx context.Context, evaluation int) error

	Unconditional     bool
	OptionalSettings  []string
	MaxReferenceCount int

	EvaluationCount, SampleCount atomic.Int64 // denoiser calls, and the sum of their batch sizes
	PromptEncodingCount          atomic.Int64
	Closed                       atomic.Bool
}

// Info implements engine.Model.
func (m *Model) Info() engine.ModelInfo {
	defaults := request.DefaultRequest
	defaults.GuidanceScale = 2
	defaults.Steps = 4
	defaults.Size = request.Size{Width: 16, Height: 16}
	optionalSettings := m.OptionalSettings
	if m.MaxReferenceCount > 0 {
		optionalSettings = append(slices.Clip(optionalSettings), request.ReferenceImageKey)
	}
	return engine.ModelInfo{
		Name:              "flat",
		Device:            "abacus",
		MemoryBudget:      16e9,
		LatentChannels:    3,
		VAEScaleFactor:    1,
		SizeMultiple:      8,
		Defaults:          defaults,
		Unconditional:     m.Unconditional,
		OptionalSettings:  optionalSettings,
		ReferenceFormat:   engine.ReferenceFormat{MaxCount: m.MaxReferenceCount, MaxPixelCount: 64 * 64},
		ComputeDigest:     func() (string, error) { return "", nil },
		ExamplePrompts:    []string{"a fox"},
		SupportedSubjects: []string{"fox", "red apple", "tiger face", "thumbs up", "t-rex", "butterfly", "cherries"},
	}
}

// WithOverrides implements engine.Model.
func (m *Model) WithOverrides(request.Request) (engine.Model, error) { return m, nil }

// PlanSampling implements engine.Model.
func (*Model) PlanSampling(req request.Request) engine.SamplingPlan {
	pathRange := sampling.PathRange{Path: sampling.EvaluateRectifiedFlow, EndTime: 0.99}
	return engine.SamplingPlan{PathRange: pathRange, DefaultLevels: sampling.ComputeUniformLevels(pathRange, req.Steps)}
}

// FindTruncatedText returns the text after the first semicolon.
func (*Model) FindTruncatedText(prompt string) string {
	_, suffix, _ := strings.Cut(prompt, ";")
	return suffix
}

// CountTokens counts words, with a capacity of 9.
func (*Model) CountTokens(prompt string) (count, capacity int) { return len(strings.Fields(prompt)), 9 }

// EstimateMemory returns 1 MB per pixel.
func (*Model) EstimateMemory(size request.Size) float64 { return 1e6 * float64(size.Width*size.Height) }

// EncodeConditioning implements engine.Model.
func (m *Model) EncodeConditioning(_ context.Context, input engine.ConditioningInput) (engine.Conditioning, error) {
	m.PromptEncodingCount.Add(1)
	return engine.Conditioning{Input: input}, nil
}

// NewDenoiser implements engine.Model.
func (m *Model) NewDenoiser(conditionings ...engine.Conditioning) sampling.Denoiser {
	return func(ctx context.Context, x tensor.Tensor, _ sampling.NoiseLevel) (tensor.Tensor, error) {
		m.SampleCount.Add(int64(len(conditionings)))
		evaluation := int(m.EvaluationCount.Add(1))
		if m.BeforeEvaluation != nil {
			if err := m.BeforeEvaluation(ctx, evaluation); err != nil {
				return x, err
			}
		}
		var estimates []tensor.Tensor
		for _, c := range conditionings {
			estimates = append(estimates, tensor.Full(float64(len(strings.Fields(c.Input.Prompt)))/10, x.Shape...))
		}
		return tensor.ConcatBatch(estimates...), ctx.Err()
	}
}

// EncodeImage implements engine.Model.
func (*Model) EncodeImage(_ context.Context, x tensor.Tensor) (tensor.Tensor, error) { return x, nil }

// DecodeLatents implements engine.Model.
func (*Model) DecodeLatents(_ context.Context, x tensor.Tensor) (tensor.Tensor, error) { return x, nil }

// DecodePreview implements engine.Model.
func (*Model) DecodePreview(_ context.Context, x tensor.Tensor) (tensor.Tensor, error) { return x, nil }

// Close implements engine.Model.
func (m *Model) Close() { m.Closed.Store(true) }
