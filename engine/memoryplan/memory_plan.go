// Package memoryplan selects the weight precision at which a request fits the memory budget.
package memoryplan

import (
	"errors"
	"fmt"
	"sort"
	"strings"

	"eddy/engine"
	"eddy/engine/request"
)

// selectWeightPrecision applies the overrides of req, at the highest weight precision that fits.
func selectWeightPrecision(m engine.Model, req request.Request) (prepared engine.Model, err error) {
	info := m.Info()
	images := estimateDeviceImageMemory(info, req)
	for _, req.WeightPrecision = range info.ListPrecisionFallbacks(req.WeightPrecision) {
		prepared, err = m.WithOverrides(req)
		if err != nil || info.CanFitInMemory(images.residentBytes+prepared.EstimateMemory(req.Size)) {
			return prepared, err
		}
	}
	total := images.residentBytes + prepared.EstimateMemory(req.Size)
	hint := suggestMemoryFixes(m, prepared, req, images.residentBytes) + describeInitImageMemory(images, total)
	if req.ReferenceImages != "" {
		hint += "; the tokens of the reference images are included, so using fewer of them helps"
	}
	return nil, request.NewSettingError("size", fmt.Errorf("%s %s; %s", req.Size, info.FormatMemoryError(total), hint))
}

// suggestMemoryFixes names a size at which prepared would fit, and a weight precision at which m would.
func suggestMemoryFixes(m, prepared engine.Model, req request.Request, imageBytes float64) string {
	info := m.Info()
	var fixes []string
	estimateMemory := func(size request.Size) float64 { return imageBytes + prepared.EstimateMemory(size) }
	if size, ok := FindLargestFittingSize(info, req.Size.ListSmallerSizes(info.SizeMultiple), estimateMemory); ok {
		fixes = append(fixes, size.String())
	}
	for _, req.WeightPrecision = range info.ListPrecisionFallbacks(request.AutoWeightPrecision) {
		candidate, err := m.WithOverrides(req)
		if err == nil && req.WeightPrecision != request.AutoWeightPrecision &&
			info.CanFitInMemory(imageBytes+candidate.EstimateMemory(req.Size)) {
			fixes = append(fixes, "weights of "+req.WeightPrecision+" bits")
			break
		}
	}
	if fixes == nil {
		return "choose a smaller model, or another device"
	}
	return strings.Join(fixes, " or ") + " would fit"
}

// FindLargestFittingSize returns the first of sizes, which are in descending order, that fits the budget.
func FindLargestFittingSize[S any](info engine.ModelInfo, sizes []S, estimateBytes func(S) float64) (size S, ok bool) {
	i := sort.Search(len(sizes), func(i int) bool { return info.CanFitInMemory(estimateBytes(sizes[i])) })
	if i == len(sizes) {
		return size, false
	}
	return sizes[i], true
}

// ApplyOverridesWithinBudget applies the overrides of req, at a weight precision that fits its largest pass.
func ApplyOverridesWithinBudget(m engine.Model, req request.Request) (engine.Model, error) {
	passes := m.Info().SplitPasses(req)
	prepared, err := selectWeightPrecision(m, req)
	if err != nil || len(passes) == 1 {
		return prepared, err
	}
	hiresPass := passes[1]
	if max(hiresPass.Size.Width, hiresPass.Size.Height) > request.MaxSideLength {
		const format = "the hires pass would be %s, and a side may have %d pixels; upscale less"
		return nil, request.NewInvalidSettingError("upscale", format, hiresPass.Size, request.MaxSideLength)
	}
	prepared, err = selectWeightPrecision(m, hiresPass)
	if settingErr, ok := errors.AsType[request.SettingError](err); ok && settingErr.SettingKey == "size" {
		err = request.NewSettingError("upscale", fmt.Errorf("in the hires pass, %w", settingErr.Unwrap()))
	}
	return prepared, err
}
