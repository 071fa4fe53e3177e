package zimage

import (
	"path/filepath"
	"regexp"
	"strings"

	"eddy/models/catalog"
	"eddy/models/flowpipeline"
	"eddy/models/scheduler"
	"eddy/models/trainable"
)

// A variant is the base model or Turbo. They have the same tensor shapes, so only names and configs distinguish them.
type variant int

const (
	unknownVariant variant = iota // generates as Turbo, from which most fine-tunes derive
	baseVariant
	turboVariant
)

// The published time shifts.
const (
	baseShift  = 6
	turboShift = 3
)

// These patterns match lowercase names. The file name of the published base model has only a precision after "z_image".
var (
	undistilledPattern = regexp.MustCompile(`(^|[^a-z])(de.?turbo|(de|un|non).?distill)`)
	basePattern        = regexp.MustCompile(`base|(^|[^a-z])zib|(^|/)z.?image([-_. ](b?f|fp|int|nvfp|mxfp|q)\d.*)?$`)
	turboPattern       = regexp.MustCompile(`turbo|distill|(^|[^a-z])zit([^a-z]|$)`)
)

// identifyVariant prefers Turbo for a name that matches both, since a distillation of the base model takes few steps.
func identifyVariant(name string) variant {
	switch name = strings.ToLower(name); {
	case undistilledPattern.MatchString(name):
		return baseVariant
	case turboPattern.MatchString(name):
		return turboVariant
	case basePattern.MatchString(name):
		return baseVariant
	}
	return unknownVariant
}

// formatVariantHint uses the time shift if the name of a directory does not identify the variant.
func formatVariantHint(metadata flowpipeline.DirectoryMetadata) string {
	switch {
	case identifyVariant(metadata.Name) != unknownVariant:
		return metadata.Name
	case metadata.SchedulerConfig.Shift == turboShift:
		return "turbo"
	}
	return "base"
}

func selectDefaults(_ Config, variantHint string) flowpipeline.GenerationDefaults {
	if identifyVariant(variantHint) == baseVariant {
		return flowpipeline.GenerationDefaults{Steps: 28, GuidanceScale: 5, TextTokenCount: 512}
	}
	return flowpipeline.GenerationDefaults{Steps: 8, GuidanceScale: 1, TextTokenCount: 512}
}

func configureCheckpoint(path string, _ Config, schedulerConfig *scheduler.FlowMatchConfig) error {
	baseName := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if identifyVariant(baseName) == baseVariant {
		schedulerConfig.Shift = baseShift
	}
	return nil
}

// describeTrainingLimitation rejects Turbo, since the flow matching loss undoes its distillation.
func describeTrainingLimitation(variantHint string) trainable.Limitation {
	const explanation = "a distilled model, whose few-step sampling degrades in training; " +
		"train the base model, " + catalog.ZImageBase + ", whose LoRAs also load on Turbo"
	switch identifyVariant(variantHint) {
	case turboVariant:
		return trainable.Limitation{Predicate: "is Z-Image Turbo, " + explanation, IsFatal: true}
	case unknownVariant:
		return trainable.Limitation{Predicate: "may derive from Z-Image Turbo, " + explanation}
	case baseVariant:
	}
	return trainable.Limitation{}
}
