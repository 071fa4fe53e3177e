package generate

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"fyne.io/fyne/v2/test"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/enginetest"
	"eddy/engine/gallery"
	"eddy/engine/metadata"
	"eddy/engine/request"
	"eddy/models"
	"eddy/models/discovery/discoverytest"
	"eddy/models/filematch"
	"eddy/ui/form"
)

func TestGenerateSavesEachImageAndRandomizesUnlockedSeed(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.setField("prompt", "a fox")
	f.generateAndWait()
	firstSeed := f.displayedRequest().Seed
	f.generateAndWait()
	if f.displayedRequest().Seed == firstSeed {
		t.Error("the unlocked seed did not change")
	}
	f.setField("seed", "7")
	f.setField("count", "2")
	f.generateAndWait()
	f.generateAndWait()
	actual := f.displayedRequest()
	if actual.Seed != 8 || actual.Prompt != "a fox" || f.countSavedImages() != 6 || f.thumbnailCount() != 6 {
		t.Errorf("displayed = %v, saved = %d, thumbnails = %d", actual, f.countSavedImages(), f.thumbnailCount())
	}
}

func TestSliderGeneratesUnsavedDraftOnlyWithFastModel(t *testing.T) {
	model := &enginetest.Model{}
	f := newFixture(t, model)
	f.generateWithPrompt("a fox")
	f.waitUntilIdle()
	seed := f.displayedRequest().Seed
	initialEvaluationCount := model.EvaluationCount.Load()
	f.livePreview.secondsPerCostUnit = 1e-9
	for scale := 3.0; scale <= 9; scale++ {
		f.form.Field("guidance").Slider.SetValue(scale)
	}
	f.waitUntilIdle()
	actual := f.displayedRequest()
	evaluationCount := model.EvaluationCount.Load() - initialEvaluationCount
	if actual.GuidanceScale != 9 || actual.Seed != seed || f.countSavedImages() != 1 || evaluationCount > 2*4 {
		t.Errorf("displayed = %v, saved = %d, evaluations = %d", actual, f.countSavedImages(), evaluationCount)
	}
	test.Tap(f.previewPane.saveButton)
	f.WaitUntil("the draft to be saved", f.previewPane.reuseButton.Visible)
	if count := f.countSavedImages(); count != 2 {
		t.Errorf("saved = %d, expected 2", count)
	}

	f.livePreview.secondsPerCostUnit = 1
	f.form.Field("guidance").Slider.SetValue(4)
	f.waitUntilIdle()
	if f.displayedRequest().GuidanceScale != 9 {
		t.Error("a slow model generated a draft")
	}
}

func TestSavingDraftRecordsItsLoRAPath(t *testing.T) {
	f := newFixture(t, &enginetest.Model{OptionalSettings: []string{"lora"}})
	loraPath := discoverytest.WriteSafetensors(t, t.TempDir(), "ink.safetensors", discoverytest.LoRAShapes)
	matchLoRA := func() string {
		parameters := metadata.ImportedParameters{SettingValues: map[string]string{"lora": "ink:1"}}
		matcher := filematch.NewQuickMatcher(models.NewLoader(nil, appconfig.LoadConfig()))
		return matcher.MatchOverrides(parameters).SettingValues["lora"]
	}
	f.generateWithPrompt("a fox")
	f.waitUntilIdle()
	f.form.SetFieldValues(map[string]string{"lora": loraPath})
	f.livePreview.secondsPerCostUnit = 1e-9
	f.form.Field("guidance").Slider.SetValue(9)
	f.waitUntilIdle()
	if matchLoRA() != "" {
		t.Error("an unsaved draft recorded its LoRA path")
	}
	test.Tap(f.previewPane.saveButton)
	f.WaitUntil("the draft to be saved", f.previewPane.reuseButton.Visible)
	if actual := matchLoRA(); actual != loraPath+":1" {
		t.Errorf("LoRA = %q, expected %q", actual, loraPath+":1")
	}
}

func TestStopRetainsStepPreviewAndSavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &enginetest.Model{}
		f := newFixture(t, model)
		blockingEvaluation := int(model.EvaluationCount.Load()) + 2
		model.BeforeEvaluation = func(ctx context.Context, evaluation int) error {
			if evaluation == blockingEvaluation {
				<-ctx.Done()
			} else {
				time.Sleep(300 * time.Millisecond) // on the fake clock; a faster step has no preview
			}
			return nil
		}
		test.Tap(f.actionPanel.Button)
		f.WaitUntil("a preview", func() bool { return f.previewPane.imageView.Image != nil })
		button := f.actionPanel.Button
		if status := f.actionPanel.StatusLabel.Text; button.Text != "Stop" || status != "Step 1 of 4" {
			t.Errorf("button = %q, status = %q", button.Text, status)
		}
		f.tapAndWait(button)
		caption := f.previewPane.detailsLabel.Text
		isUnfinished := strings.HasPrefix(caption, "Unfinished")
		if button.Text != "Generate" || f.Notifier.View.Visible() || f.countSavedImages() > 0 || !isUnfinished {
			t.Errorf("button = %q, caption = %q, saved = %d", button.Text, caption, f.countSavedImages())
		}
	})
}

func TestValidationErrorIsShownAtItsFieldAndStartsNoJob(t *testing.T) {
	model := &enginetest.Model{}
	f := newFixture(t, model)
	initialEvaluationCount := model.EvaluationCount.Load()
	for _, testCase := range []struct{ key, value string }{
		{key: "guidance", value: "NaN"},
		{key: "steps", value: "0"},
		{key: "size", value: "100000x100000"},
		{key: "size", value: "20x20"},
		{key: "count", value: "x"},
		{key: "seed", value: "-1"},
	} {
		field := f.form.Field(testCase.key)
		validValue := field.Text()
		field.SetText(testCase.value)
		f.generateAndWait()
		hint := field.HintLabel.Text
		if hint == field.Hint || f.bannerText() != hint || model.EvaluationCount.Load() != initialEvaluationCount {
			t.Errorf("%v: hint = %q, banner = %q", testCase, hint, f.bannerText())
		}
		field.SetText(validValue)
		if field.HintLabel.Text != field.Hint || f.Notifier.View.Visible() {
			t.Errorf("%v: the error remains after the correction", testCase)
		}
	}
	f.setField("prompt", "a spaceship")
	f.waitUntilIdle()
	if warning := f.form.WarningLabel.Text; !strings.Contains(warning, "names none") {
		t.Errorf("warning = %q", warning)
	}
}

func TestModelIsReloadedAfterFailure(t *testing.T) {
	var loadedModels []*enginetest.Model
	loadErr := errors.New("no runtime")
	f := newFixtureWithLoader(t, func(context.Context, string, func(string)) (engine.Model, error) {
		model := &enginetest.Model{}
		loadedModels = append(loadedModels, model)
		return model, loadErr
	})
	if !f.Notifier.View.Visible() || f.bannerText() != "No runtime." {
		t.Errorf("banner = %q", f.bannerText())
	}
	loadErr = nil
	f.generateAndWait()
	loadedModels[1].BeforeEvaluation = func(context.Context, int) error { return errors.New("the GPU is lost") }
	f.generateAndWait()
	if f.bannerText() != "The GPU is lost." {
		t.Errorf("banner = %q", f.bannerText())
	}
	f.generateAndWait()
	if !loadedModels[1].Closed.Load() || f.countSavedImages() != 2 || f.Notifier.View.Visible() {
		t.Errorf("loaded models = %d, saved = %d", len(loadedModels), f.countSavedImages())
	}
}

func TestSaveCanBeRetriedAfterFailure(t *testing.T) {
	model := &enginetest.Model{}
	f := newFixture(t, model)
	model.BeforeEvaluation = func(context.Context, int) error { return replaceOutputDirectoryWithFile() }
	f.generateAndWait()
	if !strings.Contains(f.bannerText(), "Cannot write") || !f.previewPane.saveButton.Visible() {
		t.Fatalf("banner = %q", f.bannerText())
	}
	devicetest.Must(0, os.Remove(appconfig.LoadConfig().OutputDirectory))
	test.Tap(f.previewPane.saveButton)
	f.WaitUntil("the image to be saved", f.previewPane.reuseButton.Visible)
	if count := f.countSavedImages(); count != 1 {
		t.Errorf("saved = %d, expected 1", count)
	}
}

func TestSettingsAndImagesPersistAcrossRestart(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	for key, value := range map[string]string{
		"prompt": "a fox", "guidance": "33.25", "sampler": "heun", "negative": "猫", "seed": "0", "size": "24x32",
	} {
		f.setField(key, value)
	}
	f.generateAndWait()
	expected := f.displayedRequest()
	f.Quit()

	f = restartFixture(t)
	f.WaitUntil("the thumbnail", func() bool { return f.thumbnailCount() == 1 })
	f.generateAndWait()
	if actual := f.displayedRequest(); actual != expected || expected.GuidanceScale != 33.25 {
		t.Errorf("request = %v, expected %v", actual, expected)
	}

	f.setField("seed", "")
	f.generateWithPrompt("a tiger")
	f.waitUntilIdle()
	test.Tap(f.thumbnailBar.row.Objects[2].(*thumbnail))
	f.WaitUntil("the first image", func() bool { return f.displayedRequest() == expected })
	test.Tap(f.previewPane.reuseButton)
	f.WaitUntil("its settings", func() bool { return f.Prompt() == expected.Prompt })
	f.generateAndWait()
	if actual := f.displayedRequest(); actual != expected || f.countSavedImages() != 4 {
		t.Errorf("request after Reuse = %v, expected %v", actual, expected)
	}
}

func TestDistilledGuidanceSliderIsVisibleOnlyIfSupported(t *testing.T) {
	f := newFixtureWithLoader(t, func(_ context.Context, name string, _ func(string)) (engine.Model, error) {
		return &enginetest.Model{OptionalSettings: map[string][]string{"dev": {"distilled"}}[name]}, nil
	})
	field := f.form.Field("distilled")
	if field.View.Visible() {
		t.Error("the field is visible for a model without distilled guidance")
	}
	f.ActiveModel.SelectModel("dev")
	f.waitUntilIdle()
	f.setField("prompt", "a fox")
	field.Slider.SetValue(6)
	f.waitUntilIdle()
	f.generateAndWait()
	if saved := f.readSavedRequests(); saved[0].DistilledGuidanceScale != 6 {
		t.Errorf("saved = %v", saved)
	}
}

func TestSettingsArePerModelAndUnconditionalModelDisablesGuidance(t *testing.T) {
	f := newFixtureWithLoader(t, func(_ context.Context, name string, _ func(string)) (engine.Model, error) {
		return &enginetest.Model{Unconditional: name == "unconditional"}, nil
	})
	f.form.SetFieldValues(map[string]string{"prompt": "a fox", "steps": "7"})
	f.ActiveModel.SelectModel("unconditional")
	f.generateAndWait()
	guidance := f.form.Field("guidance")
	isDisabled := guidance.Slider.Disabled() && guidance.HintLabel.Text == form.UnconditionalReason
	if saved := f.readSavedRequests(); !isDisabled || saved[0].Prompt != "" || saved[0].Steps != 4 {
		t.Errorf("guidance hint = %q, saved = %v", guidance.HintLabel.Text, saved)
	}

	f.setField("sampler", request.EulerMaruyama)
	f.setField("sigma", "50")
	f.waitUntilIdle()
	if warning := f.form.WarningLabel.Text; !strings.Contains(warning, "changes nothing more") {
		t.Errorf("warning without a prompt = %q", warning)
	}

	displayed := f.previewPane.result
	imported := gallery.GeneratedImage{Image: displayed.Image, GenerationParameters: displayed.GenerationParameters}
	imported.Request.Prompt = "an owl"
	imported.Request.Sampler = request.EulerMaruyama
	imported.Request.DiffusionCoefficient = 3
	f.ImportResult("starter", imported)
	f.WaitUntil("the image", func() bool {
		return f.previewPane.result != nil && f.displayedRequest() == imported.Request
	})
	f.waitUntilIdle()
	f.generateAndWait()
	saved := f.readSavedRequests()
	isSigmaVisible := f.form.Field("sigma").View.Visible()
	if f.ActiveModel.Reference != "starter" || !slices.Contains(saved, imported.Request) || !isSigmaVisible {
		t.Errorf("%s generated %v, expected %v", f.ActiveModel.Reference, saved, imported.Request)
	}
}

func writeCheckpoint(t *testing.T, directory, name string) string {
	return discoverytest.WriteSafetensors(t, directory, name+".safetensors", discoverytest.SD1Shapes)
}

func TestReuseFindsCheckpointAmongRecentOrInstalledModels(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	recentPath := writeCheckpoint(t, t.TempDir(), "dream")
	f.ActiveModel.SelectModel(recentPath, func(bool) { f.ActiveModel.SelectModel("another") })
	f.WaitUntil("the models", func() bool { return f.ActiveModel.Reference == "another" })
	f.waitUntilIdle()
	devicetest.Must(0, os.RemoveAll(appconfig.LoadConfig().CacheDirectory))
	installedPath := writeCheckpoint(t, appconfig.LoadConfig().ModelsDirectory, "real")
	f.setField("prompt", "a fox")
	f.generateAndWait()
	result := f.previewPane.result
	for name, expectedPath := range map[string]string{"dream": recentPath, "real": installedPath} {
		result.Model = name
		f.showResult(result)
		test.Tap(f.previewPane.reuseButton)
		f.WaitUntil(name+" to load", func() bool { return f.ActiveModel.Reference == expectedPath })
		f.waitUntilIdle()
	}
}

func TestReuseTreatsPathsInMetadataAsNames(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.setField("prompt", "a fox")
	f.generateAndWait()
	result := f.previewPane.result
	directory := t.TempDir()
	result.Request.LoRAs = writeCheckpoint(t, directory, "ink") + ":0.5"
	test.Tap(f.previewPane.reuseButton)
	f.WaitUntil("the LoRA", func() bool { return f.form.Field("lora").Text() != "" })
	if actual := f.form.Field("lora").Text(); actual != "ink:0.5" {
		t.Errorf("lora = %q, expected ink:0.5", actual)
	}
	result.Model = writeCheckpoint(t, directory, "dream")
	test.Tap(f.previewPane.reuseButton)
	f.WaitUntil("the error", func() bool { return strings.Contains(f.bannerText(), "open that model") })
}

func TestEnqueueGenerationLeavesFormUnchangedAndDeletedImageLosesThumbnail(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	f.setField("prompt", "an owl")
	f.setField("seed", "3")
	expectedValues := f.form.ReadFieldValues()
	values := map[string]string{"prompt": "a fox", "seed": "7", "variation": "1", "variation-strength": "0.2"}
	f.EnqueueGeneration(values, 2)
	f.waitUntilIdle()
	saved := f.readSavedRequests()
	if len(saved) != 2 || saved[0].Seed != 7 || !maps.Equal(f.form.ReadFieldValues(), expectedValues) {
		t.Fatalf("saved = %v, fields = %q", saved, f.form.ReadFieldValues())
	}
	devicetest.Must(0, os.Remove(f.previewPane.result.path))
	f.SetShown(true)
	f.WaitUntil("one thumbnail", func() bool { return f.thumbnailCount() == 1 })
}

func TestReuseCancelsPendingLoadAndRejectsModelWithOnlySameBaseName(t *testing.T) {
	model := &enginetest.Model{}
	f := newFixtureWithLoader(t, func(ctx context.Context, name string, _ func(string)) (engine.Model, error) {
		if name == "blocking" {
			<-ctx.Done()
		}
		return model, nil
	})
	f.Navigator.OnLoadSettings = f.LoadSettings
	parameters := gallery.GenerationParameters{Model: model.Info().Name, Request: model.Info().Defaults}
	parameters.Request.Prompt = "a fox"
	f.ActiveModel.SelectModel("blocking")
	f.Importer.ReuseParameters(parameters)
	f.WaitUntil("the prompt", func() bool { return f.Prompt() == "a fox" })
	if f.Notifier.View.Visible() {
		t.Errorf("banner = %q, expected none", f.bannerText())
	}
	writeCheckpoint(t, appconfig.LoadConfig().ModelsDirectory, "dream")
	parameters.Model = "alice/dream"
	f.Importer.ReuseParameters(parameters)
	f.WaitUntil("the error", func() bool { return strings.Contains(f.bannerText(), "open that model") })
}

func TestEnqueueGenerationRejectsMissingInitImage(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	missingImage := strings.Repeat("0", 32) + ".png"
	f.EnqueueGeneration(map[string]string{"prompt": "a fox", "size": "16x16", "image": missingImage}, 4)
	f.waitUntilIdle()
	if jobCount := len(f.queue.listJobs()); jobCount > 0 || !f.Notifier.View.Visible() {
		t.Errorf("jobs = %d, banner visible = %t", jobCount, f.Notifier.View.Visible())
	}
}
