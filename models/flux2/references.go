package flux2

import (
	"regexp"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/models/flowpipeline"
)

var referenceSpec = flowpipeline.ReferenceSpec{
	Format: engine.ReferenceFormat{
		MaxCount:       request.MaxReferenceImageCount,
		MaxPixelCount:  1024 * 1024,
		MinSideLength:  64,
		MaxAspectRatio: 8,
	},
	DetectSupport: detectReferenceSupport,
}

// kvVariantPattern matches klein 9B KV, which has the tensors of klein 9B but was trained with cached references.
var kvVariantPattern = regexp.MustCompile(`(^|[^a-z]|klein|9b)kv([^a-z]|$|pipeline)`)

func detectReferenceSupport(description string) (isSupported bool, unsupportedReason string) {
	const reason = "is the KV variant of klein, whose cached reference images Eddy does not support; choose another " +
		`klein model, or if it is not that variant, add "accepts_references": true to its eddy.json`
	return !kvVariantPattern.MatchString(description), reason
}
