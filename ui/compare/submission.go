package compare

import (
	"context"

	"eddy/engine/modelcache"
	"eddy/engine/sweep"
	"eddy/models/filematch"
	"eddy/ui/form"
	"eddy/ui/widgets"
)

// submitForm rejects a malformed form at once, and otherwise validates and resolves its sweep in the background.
func (t *Tab) submitForm() {
	t.updateFieldStates(t.readXAxisSetting())
	s, axisErr := t.parseSweep()
	submission := t.form.NewSubmission()
	if axisErr != nil || submission.HasParseError() || validateCellCount(s) != nil {
		t.form.ShowValidationError(t.validateForm())
		return
	}
	t.form.ShowValidationError(nil)
	t.resolveSweep(s, true, submission)
}

// startSweep shows validationError if there is one, and otherwise starts s.
func (t *Tab) startSweep(s sweep.Sweep, validationError error) {
	if t.form.ShowValidationError(validationError) {
		return
	}
	t.actionPanel.ShowProgress(0, "Starting…")
	t.form.AddPromptToHistory(s.SettingValues["prompt"])
	t.resolveSweep(s, true, nil)
}

// resolveSweep resolves s into a grid in the background, superseding any sweep that is still being resolved.
// isNewSweep is false if s only adds columns to the current grid. Unless submission is nil, it is validated first.
func (t *Tab) resolveSweep(s sweep.Sweep, isNewSweep bool, submission *form.Submission) {
	if t.cancelResolve != nil {
		t.cancelResolve()
	}
	t.latestSweep = &s
	var grid sweep.Grid
	var validationErr error
	resolve := func(ctx context.Context, cache *modelcache.ModelCache) (err error) {
		if submission != nil {
			// The form shows the result even after Stop, so it must be complete.
			validationErr = submission.Validate(context.WithoutCancel(ctx))
		}
		if validationErr != nil {
			return validationErr
		}
		grid, err = t.resolveGrid(ctx, cache, s)
		return err
	}
	t.cancelResolve = t.deps.Scheduler.SubmitLookupJob(resolve, func(err error) {
		if submission != nil && validationErr == nil {
			t.form.AddPromptToHistory(s.SettingValues["prompt"])
		}
		if t.latestSweep != &s {
			return
		}
		t.cancelResolve = nil
		if submission != nil {
			t.form.ShowSubmissionResult(submission, validationErr)
		}
		switch {
		case validationErr != nil:
			t.latestSweep = &t.resultPane.sweep
		case err != nil:
			t.deps.Notifier.ShowError(err)
			t.deps.Scheduler.InvalidateModelsOnError(err)
			t.latestSweep = &t.resultPane.sweep
		default:
			t.setGridCells(grid, isNewSweep)
			t.resultPane.showGrid(s, grid, isNewSweep)
		}
		t.scheduleNextJob()
	})
}

// resolveGrid runs on the lookup queue, and shows its status in the action panel.
func (t *Tab) resolveGrid(ctx context.Context, cache *modelcache.ModelCache, s sweep.Sweep) (sweep.Grid, error) {
	var statusUpdater widgets.CoalescingUpdater
	onStatus := func(text string) { statusUpdater.PostUpdate(func() { t.actionPanel.ShowProgress(0, text) }) }
	grid, err := s.ResolveGrid(ctx, cache, onStatus)
	for _, key := range grid.SelectCellPerFileSet() {
		filematch.RecordUsedPaths(t.deps.ActiveModel.Loader, key.ModelReference, key.Request)
	}
	return grid, err
}
