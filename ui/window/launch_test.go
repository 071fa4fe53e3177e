package window

import (
	"context"
	"slices"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/widget"

	"eddy/engine"
	"eddy/engine/device/devicetest"
	"eddy/engine/enginetest"
	"eddy/models"
	"eddy/models/discovery/discoverytest"
	"eddy/ui/uitest"
	"eddy/ui/widgets"
)

// launchWithBlockedModel builds a window whose model loads only when finishLoading is called.
func launchWithBlockedModel(t *testing.T, model engine.Model) (w *Window, app uitest.App, finishLoading func()) {
	app = uitest.NewApp(t)
	released := make(chan struct{})
	w = New(app, newTestLoader(), "", func(ctx context.Context, _ string, _ func(string)) (engine.Model, error) {
		select {
		case <-released:
		case <-ctx.Done():
		}
		return model, ctx.Err()
	})
	t.Cleanup(func() { devicetest.Must(0, w.Shutdown()) })
	return w, app, func() {
		close(released)
		app.WaitUntil("the model", func() bool { return w.activeModel.Model != nil })
	}
}

func listLabels(view fyne.CanvasObject) (values []string) {
	for _, label := range uitest.FindVisibleObjects[*widget.Label](view) {
		values = append(values, label.Text)
	}
	return values
}

func listEntryTexts(view fyne.CanvasObject) (values []string) {
	for _, entry := range uitest.FindVisibleObjects[*widgets.Entry](view) {
		values = append(values, entry.Text)
	}
	return values
}

func TestLaunchShowsTheLastStateBeforeTheModelLoads(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	discoverytest.SetTempHome(t)
	model := &enginetest.Model{OptionalSettings: []string{"lora", "clip-skip"}}
	w, app, finishLoading := launchWithBlockedModel(t, model)
	finishLoading()
	isSaved := false
	w.fileEvents.AddSaveListener(func(string) { isSaved = true })
	w.generateTab.LoadSettings(map[string]string{"prompt": "a fox", "steps": "7", "seed": "5", "clip-skip": "2"})
	w.generateTab.Start()
	app.WaitUntil("the image", func() bool { return isSaved })
	var expected [][]string
	for _, current := range w.tabs[:2] {
		w.showTab(current)
		expected = append(expected, listEntryTexts(current.View()))
	}
	devicetest.Must(0, w.Shutdown())

	w, app, _ = launchWithBlockedModel(t, model)
	app.WaitUntil("the thumbnail", func() bool { return countThumbnails(w) == 1 })
	for i, current := range w.tabs[:2] {
		w.showTab(current)
		if values := listEntryTexts(current.View()); !slices.Equal(values, expected[i]) {
			t.Errorf("%s: fields = %q, expected %q", current.Title(), values, expected[i])
		}
		if labels := listLabels(current.View()); slices.Contains(labels, "Distilled guidance") {
			t.Errorf("%s: labels = %q", current.Title(), labels)
		}
	}
}

func countThumbnails(w *Window) (count int) {
	for _, image := range uitest.FindVisibleObjects[*canvas.Image](w.generateTab.View()) {
		if image.MinSize() == fyne.NewSquareSize(64) {
			count++
		}
	}
	return count
}

func TestLaunchPersistsUserEditsButNotPlaceholderDefaults(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	discoverytest.SetTempHome(t)
	w, _, finishLoading := launchWithBlockedModel(t, &enginetest.Model{})
	entries := uitest.FindVisibleObjects[*widgets.Entry](w.generateTab.View())
	entries[0].SetText("an owl")
	entries[1].SetText("3.5")
	finishLoading()
	values := w.prefs.GenerateForms[models.BuiltInModelName].Values
	assertFieldValues(t, values, map[string]string{
		"prompt": "an owl", "guidance": "3.5", "steps": "4", "size": "16x16",
	})
}
