package train

import (
	"context"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"fyne.io/fyne/v2/test"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/modelcache"
	"eddy/training"
)

func TestConfigPanelShowsPlanDefaultsAndErrors(t *testing.T) {
	f := newFixture(t)
	panel := f.configPanel
	f.WaitUntil("the estimate", func() bool { return strings.Contains(panel.estimateLabel.Text, ", and ") })
	rankField := panel.Field("rank")
	if name := panel.nameField.Entry.PlaceHolder; rankField.Entry.PlaceHolder == "" || name != "my-inks" {
		t.Errorf("default rank = %q, default name = %q", rankField.Entry.PlaceHolder, name)
	}
	if panel.Field("path").IsActive() || !strings.Contains(panel.warningLabel.Text, "no caption") {
		t.Errorf("path is active: %t, warnings = %q", panel.Field("path").IsActive(), panel.warningLabel.Text)
	}
	f.setFields("rank", "many")
	f.Start()
	if f.session != nil || !strings.Contains(rankField.HintLabel.Text, "many") {
		t.Errorf("hint of an invalid rank = %q", rankField.HintLabel.Text)
	}
	f.setFields("method", training.MethodFull, "size", "33") // hides the invalid rank
	f.WaitUntil("the size error", func() bool {
		return strings.Contains(panel.Field("size").HintLabel.Text, "multiple")
	})
}

func TestCheckpointsAreEvaluatedAndSaved(t *testing.T) {
	f := newFixture(t)
	f.startRun("steps", "2", "trigger", "ink")
	f.waitForSessionEnd()
	p := f.runPage
	f.WaitUntil("the samples", func() bool { return len(p.samples.imagesByPath) == 3 })
	hasAllLosses := len(p.plot.trainingLoss) == 2 && len(p.plot.validationLoss) == 3
	if p.resumeButton.Visible() || p.actions.checkpoint.Step != 2 || !hasAllLosses {
		t.Fatalf("the run ended at %q: %v", p.detailLabel.Text, f.Notifier.LastError)
	}
	test.Tap(p.samples.columns[1])
	test.Tap(p.actions.generateButton)
	actual := f.lastEvaluation
	if !strings.HasSuffix(actual.lora, "my-inks-000001.safetensors") || actual.prompt != "ink, a cat" {
		t.Errorf("evaluation = %+v", actual)
	}
	test.Tap(p.actions.saveButton)
	f.submitDialog("Best Ink")
	f.WaitUntil("the LoRA", func() bool {
		return fsutil.NewOSDirectory(appconfig.LoadConfig().LoRADirectory()).HasEntry("best-ink.safetensors")
	})

	f.startRun("steps", "1", "method", training.MethodFull)
	f.waitForSessionEnd()
	f.WaitUntil("the second run", func() bool { return len(f.pastRuns) == 2 && p.actions.checkpoint.Step == 1 })
	test.Tap(p.actions.generateButton)
	f.WaitUntil("the fine-tuned model", func() bool { return f.lastEvaluation.lora == "" })
	if filepath.Base(f.ActiveModel.Reference) != "my-inks-2-000001" || p.actions.saveButton.Visible() {
		t.Errorf("active model = %s, Save is visible: %t", f.ActiveModel.Reference, p.actions.saveButton.Visible())
	}
	f.pastRunSelect.SetSelectedIndex(1)
	f.WaitUntil("the first run's samples", func() bool { return len(p.samples.columns) == 3 })
}

func TestRunYieldsPausesStopsResumesAndIsSavedOnQuit(t *testing.T) {
	f := newFixture(t)
	f.startRun("steps", "1000000")
	f.waitForStepAfter(0)
	p := f.runPage
	isOtherJobDone := false
	emptyJob := func(context.Context, *modelcache.ModelCache) error { return nil }
	f.Scheduler.SubmitDeviceJob(emptyJob, func(error) { isOtherJobDone = true })
	f.WaitUntil("the other job", func() bool { return isOtherJobDone })
	f.waitForStepAfter(p.runInfo.Step + 1)

	readSavedStep := func() int { return devicetest.Must(training.ReadRunInfo(p.runInfo.Directory)).Step }
	test.Tap(p.pauseButton)
	f.WaitUntil("the pause", func() bool { return f.actionPanel.StatusLabel.Text == "Paused" })
	if readSavedStep() < p.runInfo.Step || f.Scheduler.HasExclusiveJob() {
		t.Errorf("paused at step %d, saved step = %d", p.runInfo.Step, readSavedStep())
	}
	test.Tap(p.resumeButton)
	f.waitForStepAfter(readSavedStep())
	test.Tap(f.actionPanel.Button)
	f.waitForSessionEnd()
	if readSavedStep() != p.runInfo.Step || !p.resumeButton.Visible() || f.Notifier.View.Visible() {
		t.Errorf("stopped at step %d, saved step = %d: %v", p.runInfo.Step, readSavedStep(), f.Notifier.LastError)
	}
	test.Tap(p.resumeButton)
	f.waitForStepAfter(readSavedStep())
	f.Quit()
	if readSavedStep() < p.runInfo.Step {
		t.Errorf("quit at step %d, saved step = %d", p.runInfo.Step, readSavedStep())
	}
}

func TestDivergedRunShowsWarning(t *testing.T) {
	f := newFixture(t)
	f.startRun("steps", "40", "rate", "1000")
	f.waitForSessionEnd()
	f.WaitUntil("the checkpoints", func() bool { return len(f.runPage.samples.columns) > 0 })
	if warning := f.runPage.warningLabel.Text; !strings.Contains(warning, "learning rate") {
		t.Errorf("warning = %q", warning)
	}
}

func TestRunWithoutSamplesUsesTriggerAsPrompt(t *testing.T) {
	f := newFixture(t)
	f.startRun("steps", "1", "trigger", "ink", "samples", "none")
	f.waitForSessionEnd()
	f.WaitUntil("the checkpoint", func() bool { return f.runPage.actions.checkpoint.Step == 1 })
	test.Tap(f.runPage.actions.generateButton)
	f.WaitUntil("the evaluation", func() bool { return f.lastEvaluation != nil })
	if f.lastEvaluation.prompt != "ink" {
		t.Errorf("prompt = %q, expected only the trigger", f.lastEvaluation.prompt)
	}
}

func TestConfigPanelIsRestoredAfterRestart(t *testing.T) {
	f := newFixture(t)
	f.configPanel.SetAdvancedVisible(true)
	f.setFields("method", training.MethodScratch, "path", training.ProbabilityPaths[1].Name,
		"steps", "70", "rate", "not yet a number", "name", "pen")
	expected := f.configPanel.State()
	f.Quit()
	f.openWindow(t)
	actual := f.configPanel.State()
	if !reflect.DeepEqual(actual, expected) || !f.configPanel.Field("path").IsActive() {
		t.Errorf("state = %v, expected %v", actual, expected)
	}
	f.WaitUntil("the dataset", func() bool { return len(f.datasetPage.items) == 4 })
}
