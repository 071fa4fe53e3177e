package krea2

import (
	"regexp"

	"eddy/models/catalog"
	"eddy/models/flowpipeline"
	"eddy/models/scheduler"
	"eddy/models/trainable"
)

// Raw and Turbo have the same tensor shapes. These patterns match lowercase variant hints. A hint that matches neither
// generates as Turbo, from which most fine-tunes derive.
var (
	rawPattern   = regexp.MustCompile(`(^|[^a-z]|krea)(raw|base)([^a-z]|$)`)
	turboPattern = regexp.MustCompile(`turbo|distill`)
	// undistilledPattern matches the names of Turbo fine-tunes whose distillation was reversed.
	undistilledPattern = regexp.MustCompile(`(^|[^a-z])(de.?turbo|(de|un).?distill)`)
)

// turboMu is the time shift of Turbo at every resolution, as diffusers' μ.
const turboMu = 1.15

// isTurbo reports whether variantHint names Turbo. That includes merges that also name Raw.
func isTurbo(variantHint string) bool {
	return turboPattern.MatchString(variantHint) && !undistilledPattern.MatchString(variantHint)
}

func isRaw(variantHint string) bool {
	return undistilledPattern.MatchString(variantHint) || rawPattern.MatchString(variantHint) && !isTurbo(variantHint)
}

func formatVariantHint(metadata flowpipeline.DirectoryMetadata) string {
	if metadata.IsDistilled {
		return "turbo"
	}
	return "raw"
}

func selectDefaults(_ Config, variantHint string) flowpipeline.GenerationDefaults {
	if isRaw(variantHint) {
		return flowpipeline.GenerationDefaults{Steps: 28, GuidanceScale: 5.5, TextTokenCount: 512}
	}
	return flowpipeline.GenerationDefaults{Steps: 8, GuidanceScale: 1, TextTokenCount: 512}
}

// newSchedulerConfig returns the config of Raw, whose time shift increases with the resolution.
func newSchedulerConfig() scheduler.FlowMatchConfig {
	config := scheduler.NewFlowMatchConfig(1, true)
	config.MaxImageSeqLen = 6400
	return config
}

func adaptScheduler(config scheduler.FlowMatchConfig, variantHint string) scheduler.FlowMatchConfig {
	if !isRaw(variantHint) {
		config.BaseShift = turboMu
		config.MaxShift = turboMu
	}
	return config
}

// describeTrainingLimitation rejects Turbo, since the flow matching loss undoes its distillation.
func describeTrainingLimitation(variantHint string) trainable.Limitation {
	const explanation = "a distilled model, whose few-step sampling degrades in training; " +
		"train Krea 2 Raw, " + catalog.Krea2Raw + ", whose LoRAs also load on Turbo"
	switch {
	case isRaw(variantHint):
		return trainable.Limitation{}
	case isTurbo(variantHint):
		return trainable.Limitation{Predicate: "is Krea 2 Turbo, " + explanation, IsFatal: true}
	}
	return trainable.Limitation{Predicate: "may derive from Krea 2 Turbo, " + explanation}
}
