package pipeline

import (
	"errors"

	"eddy/engine"
	"eddy/engine/memoryplan"
	"eddy/engine/request"
)

// ValidateRequest rejects a request that the model does not support, or that exceeds the memory budget.
func ValidateRequest(m engine.Model, req request.Request) error {
	_, err := PrepareModel(m, req)
	return err
}

// PrepareModel is ValidateRequest that also returns the model with the overrides of req.
func PrepareModel(m engine.Model, req request.Request) (engine.Model, error) {
	if _, err := req.WithSettings(req.FormatSettings()); err != nil { // checks the limits of each field
		return nil, err
	}
	info := m.Info()
	if reasons := info.ListUnsupportedSettings(req); reasons != nil {
		return nil, request.NewValidationError(errors.New(reasons[0]))
	}
	if rounded := req.Size.RoundToMultiple(info.SizeMultiple); rounded != req.Size {
		const format = "this model needs sides that are multiples of %d; try %s for %s"
		return nil, request.NewInvalidSettingError("size", format, info.SizeMultiple, rounded, req.Size)
	}
	if err := req.ValidateInitImage(); err != nil {
		return nil, err
	}
	if err := memoryplan.CheckInitImageMemory(info, req.InitImage, req.Mask != ""); err != nil {
		return nil, err
	}
	if err := memoryplan.CheckReferenceImageMemory(info, req.ReferenceImages); err != nil {
		return nil, err
	}
	return memoryplan.ApplyOverridesWithinBudget(m, req)
}
