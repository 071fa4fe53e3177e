package train

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"eddy/training"
	"eddy/training/dataset"
	"eddy/ui/widgets"
)

// estimateDebounceDelay lets the next keystroke cancel an estimate before it starts.
const estimateDebounceDelay = 250 * time.Millisecond

// updateEstimate validates the settings and estimates their run. The estimate is deferred while the tab is hidden
// or a run is active.
func (t *Tab) updateEstimate() {
	t.cancelEstimate()
	t.updateAction()
	t.configPanel.updateTriggerField(t.deps.ActiveModel.Model)
	t.configPanel.updateReferencesField(t.deps.ActiveModel.Model)
	config, err := t.configPanel.parseConfig(t.deps.ActiveModel.Reference)
	config.DatasetDirectory = t.datasetPage.directory
	t.isEstimateStale = !t.isShown || t.session != nil
	switch {
	case err != nil:
		t.configPanel.showError(err)
	case t.isEstimateStale || len(t.datasetPage.dataset.Images) == 0 || t.deps.ActiveModel.Model == nil:
		t.configPanel.showEstimate("", nil)
	default:
		t.startEstimate(config, t.datasetPage.dataset)
	}
}

func (t *Tab) startEstimate(config training.Config, data dataset.Dataset) {
	isCurrent := true
	postUpdate := func(update func()) {
		widgets.RunOnUIThread(func() {
			if isCurrent {
				update()
			}
		})
	}
	cancel := t.trainingQueue.EnqueueJob(func(ctx context.Context) {
		if err := t.runEstimate(ctx, config, data, postUpdate); err != nil {
			postUpdate(func() { t.configPanel.showError(err) })
		}
	})
	t.cancelEstimate = func() {
		isCurrent = false
		cancel()
	}
}

// runEstimate shows the memory estimate first, since the time estimate must wait for the device.
func (t *Tab) runEstimate(
	ctx context.Context, config training.Config, data dataset.Dataset, postUpdate func(update func()),
) error {
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(estimateDebounceDelay):
	}
	plan, err := training.NewPlan(ctx, config, data, t.deps.newTrainingDependencies(), func(string) {})
	if err != nil {
		return err
	}
	memory := humanize.Bytes(uint64(plan.EstimatedMemoryBytes))
	defaultRunName := filepath.Base(t.findUnusedRunDirectory("", plan.DatasetDirectory))
	postUpdate(func() {
		t.configPanel.showDefaults(plan.Config, defaultRunName)
		t.configPanel.showEstimate(fmt.Sprintf("About %s of memory.", memory), plan.Warnings)
	})
	return t.deps.Scheduler.RunWhenIdle(ctx, func() error {
		seconds, err := plan.EstimateSeconds(ctx)
		if err != nil {
			return err
		}
		estimate := fmt.Sprintf("About %s, and %s of memory.", formatApproximateDuration(seconds), memory)
		postUpdate(func() { t.configPanel.showEstimate(estimate, plan.Warnings) })
		return nil
	})
}

func formatApproximateDuration(seconds float64) string {
	switch {
	case seconds < 100:
		return fmt.Sprintf("%.0f seconds", 5*math.Ceil(seconds/5))
	case seconds < 100*60:
		return fmt.Sprintf("%.0f minutes", seconds/60)
	}
	return fmt.Sprintf("%.1f hours", seconds/3600)
}
