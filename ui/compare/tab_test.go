package compare

import (
	"context"
	"errors"
	"image/color"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"
	"github.com/disintegration/imaging"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/enginetest"
	"eddy/engine/imagestore"
	"eddy/engine/metadata"
	"eddy/engine/modelcache"
	"eddy/engine/request"
	"eddy/models"
	"eddy/models/discovery/discoverytest"
	"eddy/models/filematch"
	"eddy/ui/form"
)

func TestCellsAreLabeledAndGeneratedOnce(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.runComparison()
	labels := f.joinCellLabels()
	scales := f.listDisplayedScales()
	if labels != "w = 1, w = 2, w = 4, w = 7, w = 12" || !slices.Equal(scales, []int{1, 2, 4, 5, 5}) {
		t.Errorf("labels = %q, displayed scales = %v", labels, scales)
	}
	if count := f.model.EvaluationCount.Load(); count != 5*3+1 || f.model.PromptEncodingCount.Load() != 2 {
		t.Errorf("%d model evaluations, %d prompt encodings", count, f.model.PromptEncodingCount.Load())
	}
	var clippedFractions []float64
	for _, c := range f.gridCells {
		clippedFractions = append(clippedFractions, c.clippedFraction)
	}
	if !slices.Equal(clippedFractions, []float64{0, 0, 0, 1, 1}) {
		t.Errorf("clipped fractions for cells.csv = %v", clippedFractions)
	}

	f.submitXAxisValue("3")
	f.waitUntilIdle()
	f.compareGuidanceList("12, 3")
	f.compareGuidanceList("1 2 3")
	scales = f.listDisplayedScales()
	if !slices.Equal(scales, []int{1, 2, 3}) || f.model.EvaluationCount.Load() != 6*3+1 {
		t.Errorf("displayed scales = %v after %d model evaluations", scales, f.model.EvaluationCount.Load())
	}
	test.Tap(f.resultPane.cellViews[2].button)
	if req := f.importedImage.Request; req.GuidanceScale != 3 || req.Prompt != "a fox" {
		t.Errorf("imported request = %v", req)
	}
}

func TestCellsShowPreviewsAndStopIndividually(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, &enginetest.Model{BeforeEvaluation: func(ctx context.Context, evaluationNumber int) error {
			switch evaluationNumber {
			case 1:
				time.Sleep(300 * time.Millisecond) // on synctest's fake clock; a faster image gets no preview
			case 2:
				<-ctx.Done()
			}
			return nil
		}})
		pane := f.resultPane
		test.Tap(f.actionPanel.Button)
		f.WaitUntil("a preview", func() bool {
			return len(pane.cellViews) > 0 && pane.cellViews[0].imagePane.imageLayer.Image != nil
		})
		test.Tap(pane.cellViews[3].button)
		test.Tap(pane.cellViews[0].button)
		f.waitUntilIdle()
		expected := []cellState{stateStopped, stateFinished, stateFinished, stateStopped, stateFinished}
		if actual := f.listCellStates(); !slices.Equal(actual, expected) || f.actionPanel.Button.Text != "Compare" {
			t.Errorf("states = %v, expected %v; button = %q", actual, expected, f.actionPanel.Button.Text)
		}
		test.Tap(pane.cellViews[3].button)
		f.waitUntilIdle()
		expected[3] = stateFinished
		if actual := f.listCellStates(); !slices.Equal(actual, expected) {
			t.Errorf("after the restart, states = %v, expected %v", actual, expected)
		}
	})
}

func TestStepSliderAppliesToAllCellsAndHeatmapShowsGuidanceDelta(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	pane := f.resultPane
	f.form.SetFieldValues(map[string]string{"guidance-list": "2, 3", "steps": "100", "interval": "0-0.495"})
	f.runComparison()
	if scales := f.listDisplayedScales(); !slices.Equal(scales, []int{1, 1}) {
		t.Errorf("after the guidance interval, displayed scales = %v", scales)
	}
	pane.stepSlider.SetValue(5)
	f.waitUntilIdle()
	scales := f.listDisplayedScales()
	if !slices.Equal(scales, []int{2, 3}) || pane.stepLabel.Text != "Step 20 of 100" {
		t.Errorf("at %q, displayed scales = %v", pane.stepLabel.Text, scales)
	}
	pane.heatmapCheck.SetChecked(true)
	heatmap := pane.cellViews[1].imagePane.heatmapLayer
	expected := float32(0.2 * 1.7320508 / 0.81)
	if !heatmap.Visible() || pane.maxDeltaNorm < 0.999*expected || pane.maxDeltaNorm > 1.001*expected {
		t.Errorf("maxDeltaNorm = %v, expected %v", pane.maxDeltaNorm, expected)
	}
	pane.stepSlider.SetValue(20)
	if heatmap.Visible() {
		t.Error("the heatmap is visible outside the guidance interval")
	}
}

func TestCellsShareViewportAndOpenInSplitView(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.runComparison()
	left := f.resultPane.cellViews[0]
	right := f.resultPane.cellViews[2]
	layer := right.imagePane.imageLayer
	initialSize := layer.Size()
	f.resultPane.zoomSlider.SetValue(2)
	left.surface.Dragged(&fyne.DragEvent{Dragged: fyne.NewDelta(1e4, 0)})
	if layer.Size().Width != 4*initialSize.Width || layer.Position() != fyne.NewPos(0, -1.5*initialSize.Height) {
		t.Errorf("another cell's image has size %v and position %v", layer.Size(), layer.Position())
	}

	test.Tap(left.surface)
	test.Tap(right.surface)
	split := f.resultPane.splitView
	quarterWidth := split.surface.Size().Width / 4
	split.handle.Dragged(&fyne.DragEvent{Dragged: fyne.NewDelta(-quarterWidth, 0)})
	scales := [2]int{readDisplayedScale(split.imagePanes[0]), readDisplayedScale(split.imagePanes[1])}
	leftWidth := split.imagePanes[0].view.Size().Width
	if !split.Visible() || scales != [2]int{1, 4} || split.labels[1].Text != "w = 4" || leftWidth != quarterWidth {
		t.Errorf("displayed scales = %v, right label = %q, left width = %v", scales, split.labels[1].Text, leftWidth)
	}
	f.Stop()
	if split.Visible() || !f.resultPane.gridView.view.Visible() {
		t.Error("Escape did not return to the grid")
	}
}

func TestYAxisGridIsGeneratedAndExported(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	pane := f.resultPane
	f.setField("axis", "seed")
	f.runComparison()
	if len(pane.cellViews) != 4*5 || len(pane.plot.points) != 5 || f.form.Field("seed").IsActive() {
		t.Errorf("%d cell views, %d similarity points", len(pane.cellViews), len(pane.plot.points))
	}
	countFiles := func(pattern string) int {
		return len(devicetest.Must(filepath.Glob(filepath.Join(appconfig.LoadConfig().OutputDirectory, pattern))))
	}
	f.WaitUntil("the autosaved image grid", func() bool { return countFiles("[^.]*compared*.png") > 0 })
	for pattern, export := range map[string]struct {
		save          func()
		expectedCount int
	}{
		"*compared*.png": {save: f.saveImageGrid, expectedCount: 1},
		"*cells/*":       {save: f.saveCells, expectedCount: 21},
	} {
		f.Notifier.ShowError(nil)
		export.save()
		f.WaitUntil("the export", f.Notifier.View.Visible)
		banner := f.Notifier.Label.Text
		if count := countFiles(pattern); count != export.expectedCount || !strings.HasPrefix(banner, "Saved") {
			t.Errorf("%s: %d files, expected %d; banner = %q", pattern, count, export.expectedCount, banner)
		}
	}
	f.setField("axis", "sigma")
	if sampler := f.form.Field("sampler").Text(); sampler != "euler-maruyama" {
		t.Errorf("sampler = %q, which ignores sigma", sampler)
	}
}

func TestValidationAndDeviceErrorsAreShown(t *testing.T) {
	f := newFixture(t, &enginetest.Model{
		BeforeEvaluation: func(context.Context, int) error { return errors.New("the GPU is lost") },
	})
	for _, testCase := range []struct{ list, expected string }{
		{list: "1,5 2,5", expected: "comma could"},
		{list: "0-50 (+0.1)", expected: "limit is 400"},
		{list: "1, 2", expected: "GPU is lost"},
	} {
		f.compareGuidanceList(testCase.list)
		banner := f.Notifier.Label.Text
		count := f.model.EvaluationCount.Load()
		if !strings.Contains(banner, testCase.expected) || f.actionPanel.Button.Text != "Compare" || count > 1 {
			t.Errorf("%s: banner = %q after %d model evaluations", testCase.list, banner, count)
		}
	}
}

func TestUnconditionalModelDisablesPromptAndGuidanceFields(t *testing.T) {
	f := newFixture(t, &enginetest.Model{Unconditional: true})
	for _, key := range []string{"prompt", "guidance-list", "negative"} {
		field := f.form.Field(key)
		if !field.Entry.Disabled() || !strings.Contains(field.HintLabel.Text, form.UnconditionalReason) {
			t.Errorf("%s: hint = %q", key, field.HintLabel.Text)
		}
	}
	f.runComparison()
	if labels := f.joinCellLabels(); labels != "seed 1, seed 2, seed 3, seed 4" {
		t.Errorf("labels = %q", labels)
	}
}

func TestDistilledModelOffersEitherGuidanceScaleAsXAxis(t *testing.T) {
	f := newFixture(t, &enginetest.Model{OptionalSettings: []string{"distilled", "weights"}})
	pane := f.resultPane
	assertGrid := func(expectedLabels string, lastCFGScale, lastDistilledScale float64, activeKeys ...string) {
		t.Helper()
		f.waitUntilIdle()
		req := pane.cellViews[len(pane.cellViews)-1].cell.Request
		hasExpectedScales := req.GuidanceScale == lastCFGScale && req.DistilledGuidanceScale == lastDistilledScale
		if labels := f.joinCellLabels(); labels != expectedLabels || !hasExpectedScales {
			t.Errorf("labels = %q, last request = %v", labels, req)
		}
		for _, key := range []string{"across", "guidance", "distilled", "guidance-list", "distilled-list"} {
			if isActive := f.form.Field(key).IsActive(); isActive != slices.Contains(activeKeys, key) {
				t.Errorf("%s: %s is active: %t, expected only %q", expectedLabels, key, isActive, activeKeys)
			}
		}
	}
	f.setField("guidance", "1")
	f.runComparison()
	if f.model.SampleCount.Load() != f.model.EvaluationCount.Load() || !pane.heatmapCheck.Disabled() {
		t.Errorf("at CFG scale 1, %d model evaluations took %d samples, or the heatmap is enabled",
			f.model.EvaluationCount.Load(), f.model.SampleCount.Load())
	}
	f.setField("guidance", "1.5")
	f.runComparison()
	f.submitXAxisValue("4")
	assertGrid("distilled 1, distilled 2, distilled 3.5, distilled 4, distilled 5, distilled 8", 1.5, 8,
		"across", "distilled-list", "guidance")

	f.form.SetFieldValues(map[string]string{"across": "guidance", "guidance-list": "1, 3", "distilled": "6"})
	f.runComparison()
	assertGrid("w = 1, w = 3", 3, 6, "across", "guidance-list", "distilled")

	f.form.SetFieldValues(map[string]string{"across": "distilled", "guidance-list": "2"})
	f.setField("axis", "distilled")
	f.runComparison()
	assertGrid("w = 2, w = 2, w = 2", 2, 5, "guidance-list")

	f.setField("axis", "weights")
	f.runComparison()
	if strings.Join(pane.grid.RowLabels, ", ") != "weights in 16 bits, weights in 8 bits, weights in 4 bits" {
		t.Errorf("row labels = %q", pane.grid.RowLabels)
	}
}

func TestRunningSweepAcceptsNewColumnsAndStop(t *testing.T) {
	f := newFixture(t, &enginetest.Model{BeforeEvaluation: func(ctx context.Context, evaluationNumber int) error {
		if evaluationNumber == 3*3+2 { // in the fourth cell
			<-ctx.Done()
		}
		return nil
	}})
	pane := f.resultPane
	test.Tap(f.actionPanel.Button)
	f.WaitUntil("three cells", func() bool { return len(f.gridCells) == 5 && f.gridCells[3].state == stateRunning })
	f.setField("prompt", "an owl")
	f.submitXAxisValue("3")
	f.submitXAxisValue("5")
	f.WaitUntil("both columns", func() bool { return len(pane.cellViews) == 7 })
	list := f.form.Field("guidance-list").Text()
	if pane.titleLabel.Text != "a fox" || f.gridCells[0].state != stateFinished || list != "1, 2, 3, 4, 5, 7, 12" {
		t.Errorf("title = %q, guidance-list = %q", pane.titleLabel.Text, list)
	}

	test.Tap(pane.cellViews[0].surface)
	test.Tap(pane.cellViews[1].surface)
	test.Tap(f.actionPanel.Button)
	f.waitUntilIdle()
	if !pane.splitView.Visible() || f.gridCells[6].state != stateStopped {
		t.Error("Stop closed the split view, or did not stop the last cell")
	}
}

func TestModelAxisEnablesPromptForUnconditionalModel(t *testing.T) {
	f := newFixture(t, &enginetest.Model{Unconditional: true})
	f.setField("axis", "model")
	if !f.form.Prompt.IsActive() || !f.form.Field("guidance-list").IsActive() || f.form.Field("size").IsActive() {
		t.Error("expected prompt and guidance-list to be active, and size to be inactive")
	}
}

func TestLoRAAxisOffersInstalledLoRAs(t *testing.T) {
	f := newFixture(t, &enginetest.Model{OptionalSettings: []string{"lora"}})
	modelsDirectory := appconfig.LoadConfig().ModelsDirectory
	discoverytest.WriteSafetensors(t, modelsDirectory, "ink.safetensors", discoverytest.LoRAShapes)
	f.setField("axis", "lora")
	windowCanvas := f.Window.Canvas()
	f.WaitUntil("the picker", func() bool { return windowCanvas.Overlays().Top() != nil })
	windowCanvas.Focused().TypedKey(&fyne.KeyEvent{Name: fyne.KeyReturn})
	f.runComparison()
	if values := f.form.Field("values").Text(); values != "ink:0-1 [3]" || len(f.gridCells) != 15 {
		t.Errorf("values = %q, with %d cells", values, len(f.gridCells))
	}
}

// A staleModel is a model whose files have changed since it was loaded.
type staleModel struct{ *enginetest.Model }

func (m staleModel) WithOverrides(request.Request) (engine.Model, error) { return m, nil }

func (m staleModel) Info() engine.ModelInfo {
	info := m.Model.Info()
	info.ComputeDigest = func() (string, error) { return "", errors.New("it changed; try again") }
	return info
}

func TestOverwrittenModelIsReloaded(t *testing.T) {
	model := &enginetest.Model{}
	var nextModel engine.Model = staleModel{Model: model}
	f := newFixtureWithLoader(t, model, func(context.Context, string, func(string)) (engine.Model, error) {
		loadedModel := nextModel
		nextModel = model
		return loadedModel, nil
	})
	f.runComparison()
	isDeviceIdle := false
	emptyJob := func(context.Context, *modelcache.ModelCache) error { return nil }
	f.Scheduler.SubmitDeviceJob(emptyJob, func(error) { isDeviceIdle = true })
	f.WaitUntil("the device queue", func() bool { return isDeviceIdle })
	firstCellCount := len(f.gridCells)
	f.runComparison()
	if firstCellCount != 0 || len(f.gridCells) != 5 {
		t.Errorf("cell counts = %d and %d, expected 0 and 5", firstCellCount, len(f.gridCells))
	}
}

func TestDenoisingStrengthAxisUsesInitImage(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	path := filepath.Join(t.TempDir(), "photo.png")
	devicetest.Must(0, imaging.Save(imaging.New(16, 16, color.Black), path))
	name := devicetest.Must(imagestore.ImportImage(path))
	f.form.SetFieldValues(map[string]string{
		"image": name, "guidance-list": "2", "axis": "strength", "values": "0, 0.5",
	})
	f.runComparison()
	rowLabels := f.resultPane.grid.RowLabels
	scales := f.listDisplayedScales()
	if !slices.Equal(rowLabels, []string{"strength 0", "strength 0.5"}) || !slices.Equal(scales, []int{-5, 2}) {
		t.Errorf("row labels = %q, displayed scales = %v", rowLabels, scales)
	}
}

func TestComparisonRecordsUsedPathsForMatchingByName(t *testing.T) {
	f := newFixture(t, &enginetest.Model{OptionalSettings: []string{"lora"}})
	directory := t.TempDir()
	modelPath := discoverytest.WriteSafetensors(t, directory, "big.safetensors", discoverytest.SDXLShapes)
	loraPath := discoverytest.WriteSafetensors(t, directory, "ink.safetensors", discoverytest.LoRAShapes)
	f.form.SetFieldValues(map[string]string{
		"guidance-list": "2", "lora": loraPath, "axis": "model", "values": "starter | " + modelPath,
	})
	f.runComparison()
	imported := metadata.ImportedParameters{Model: "big", SettingValues: map[string]string{"lora": "ink:1"}}
	matcher := filematch.NewQuickMatcher(models.NewLoader(nil, appconfig.LoadConfig()))
	reference, matched := matcher.MatchModel(matcher.MatchOverrides(imported))
	if reference != modelPath || matched.SettingValues["lora"] != loraPath+":1" {
		t.Errorf("model = %q, lora = %q, unsupported = %q",
			reference, matched.SettingValues["lora"], matched.Unsupported)
	}
}
