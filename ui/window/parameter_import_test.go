package window

import (
	"image"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/storage"
	"fyne.io/fyne/v2/test"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/gallery"
	"eddy/engine/request"
	"eddy/models"
	"eddy/models/discovery/discoverytest"
	"eddy/ui/uitest"
)

// waitForImport calls startImport, and waits until the banner reports the import from sourceName.
func waitForImport(
	w *Window, app uitest.App, sourceName string, startImport func(),
) (message string, values map[string]string) {
	w.notifier.Label.SetText("")
	startImport()
	app.WaitUntil("the import", func() bool {
		return strings.Contains(w.notifier.Label.Text, "settings from "+sourceName)
	})
	return w.notifier.Label.Text, w.prefs.GenerateForms[w.activeModel.Reference].Values
}

func dropPath(w *Window, path string) {
	w.handleDrop(fyne.Position{}, []fyne.URI{storage.NewFileURI(path)})
}

func dropAndImport(w *Window, app uitest.App, path string) (message string, values map[string]string) {
	return waitForImport(w, app, filepath.Base(path), func() { dropPath(w, path) })
}

func assertFieldValues(t *testing.T, actual, expected map[string]string) {
	t.Helper()
	for key, expectedValue := range expected {
		if actual[key] != expectedValue {
			t.Errorf("%s = %q, expected %q", key, actual[key], expectedValue)
		}
	}
}

func pasteText(target any, text string) {
	clipboard := fyne.CurrentApp().Clipboard()
	clipboard.SetContent(text)
	target.(fyne.Shortcutable).TypedShortcut(&fyne.ShortcutPaste{Clipboard: clipboard})
}

func TestDroppedImageFillsFormAndLoadsItsModel(t *testing.T) {
	w, app := openWindow(t)
	directory := filepath.Join(appconfig.LoadConfig().ModelsDirectory, "dream")
	devicetest.Must(0, os.CopyFS(directory, os.DirFS(devicetest.ResolveRepoPath("models/testdata/tiny-sd1"))))
	w.showTab(w.modelsTab)
	message, values := dropAndImport(w, app, devicetest.ResolveRepoPath("engine/metadata/testdata/comfy.webp"))
	if w.activeModel.Reference != directory || w.activeTab != tab(w.generateTab) {
		t.Errorf("model = %s, tab = %s", w.activeModel.Reference, w.activeTab.Title())
	}
	assertFieldValues(t, values, map[string]string{
		"prompt": "a (fox:1.2), 猫", "sampler": "euler-a", "clip-skip": "2", "lora": "",
	})
	expectedFragments := []string{"ComfyUI's", "prompt weights", "FreeU", `LoRA "fox.safetensors"`, `embedding "easy"`}
	for _, expected := range expectedFragments {
		if !strings.Contains(message, expected) {
			t.Errorf("the banner lacks %q: %s", expected, message)
		}
	}
	test.Tap(w.notifier.ActionButton)
	app.WaitUntil("the init image", func() bool { return w.prefs.GenerateForms[directory].Values["image"] != "" })

	message, values = dropAndImport(w, app, devicetest.ResolveRepoPath("engine/metadata/testdata/a1111.jpg"))
	if !strings.Contains(message, `model "dream, v8"`) {
		t.Errorf("banner = %q", message)
	}
	assertFieldValues(t, values, map[string]string{"noise": request.PhiloxNoise, "variation": "3", "image": ""})
}

func TestPastedParametersFillFormAndOtherTextIsInserted(t *testing.T) {
	w, app := openWindow(t)
	prompt := w.Canvas().Focused()
	pasteText(prompt, "style: ink, mood: calm, size: small")
	if w.generateTab.Prompt() != "style: ink, mood: calm, size: small" {
		t.Errorf("prompt = %q", w.generateTab.Prompt())
	}
	message, values := waitForImport(w, app, "the pasted text", func() {
		pasteText(prompt, "a fox\r\nNegative prompt: snow\r\n"+
			"Steps: 7, Sampler: Restart, Schedule type: Karras, CFG scale: 3, Seed: 5, Size: 128x128, Model: starter")
	})
	assertFieldValues(t, values, map[string]string{"prompt": "a fox", "negative": "snow", "steps": "7", "seed": "5"})
	if strings.Count(message, "•") != 1 || !strings.Contains(message, "Restart") {
		t.Errorf("banner = %q, fields = %q", message, values)
	}
	_, values = waitForImport(w, app, "the pasted text", func() {
		pasteText(w.Canvas(), "a cat\nSteps: 3, Sampler: Heun, Seed: -1")
	})
	if values["prompt"] != "a cat" || values["negative"] != "" || values["seed"] != "" || values["guidance"] != "2" {
		t.Errorf("fields = %q", values)
	}
}

func TestImportedParametersStartNoDownload(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	discoverytest.SetTempHome(t)
	hub := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Error("unexpected hub request for", r.URL)
	}))
	defer hub.Close()
	t.Setenv("HF_ENDPOINT", hub.URL)
	t.Setenv("HF_HUB_OFFLINE", "")
	w, app := reopenWindow(t)
	w.prefs.RecentModels = append(w.prefs.RecentModels, "owner/model") // loaded once, and since deleted
	generated := gallery.GeneratedImage{
		Model:   "owner/model",
		Request: request.DefaultRequest,
		Image:   image.NewRGBA(image.Rect(0, 0, 1, 1)),
	}
	generated.Request.Prompt = "a fox <lora:owner/tag:1>"
	generated.Request.LoRAs = "owner/lora:1"
	message, values := dropAndImport(w, app, devicetest.Must(generated.SaveToDirectory(t.TempDir())))
	if strings.Count(message, "owner/") != 3 || values["lora"] != "" || values["prompt"] != "a fox " {
		t.Errorf("banner = %q, fields = %q", message, values)
	}
	w.importer.ReuseParameters(generated.GenerationParameters)
	app.WaitUntil("the error", func() bool { return w.notifier.Label.Text != message })
	if w.activeModel.Reference != models.BuiltInModelName {
		t.Errorf("loaded %s", w.activeModel.Reference)
	}
}

func TestReuseFindsLoRAThatWasUsedByPath(t *testing.T) {
	w, app := openWindow(t)
	modelPath := devicetest.ResolveRepoPath("models/testdata/tiny-sd1")
	req := request.DefaultRequest
	req.LoRAs = devicetest.ResolveRepoPath("models/testdata/tiny-sd1-overrides/kohya.safetensors") + ":0.5"
	req.Prompt = "a fox"
	req.Steps = 1
	req.Size = request.Size{Width: 64, Height: 64}
	isSaved := false
	w.fileEvents.AddSaveListener(func(string) { isSaved = true })
	w.activeModel.RunWithModel(modelPath, func() { w.EnqueueGeneration(req.FormatSettings(), 1) })
	app.WaitUntil("the image", func() bool { return isSaved })
	w.importer.ReuseParameters(gallery.GenerationParameters{Model: "tiny-sd1", Request: req.RedactPaths()})
	app.WaitUntil("the LoRA", func() bool { return w.prefs.GenerateForms[modelPath].Values["lora"] != "" })
	if actual := w.prefs.GenerateForms[modelPath].Values["lora"]; actual != req.LoRAs {
		t.Errorf("fields = %q", actual)
	}
}

func TestImportWithUnsupportedSettingsIsNotShownAsAnError(t *testing.T) {
	w, app := openWindow(t)
	message, _ := dropAndImport(w, app, devicetest.ResolveRepoPath("engine/metadata/testdata/a1111.jpg"))
	if !strings.Contains(message, "•") || w.notifier.IsShowingError() {
		t.Errorf("drop: error color = %t for %q", w.notifier.IsShowingError(), message)
	}
	message, _ = waitForImport(w, app, "the pasted text", func() {
		pasteText(w.Canvas(), "a fox\nSteps: 7, Sampler: Restart, Seed: 5")
	})
	if !strings.Contains(message, "•") || w.notifier.IsShowingError() {
		t.Errorf("paste: error color = %t for %q", w.notifier.IsShowingError(), message)
	}
	w.notifier.ShowError(os.ErrPermission)
	if !w.notifier.IsShowingError() {
		t.Error("an error lacks the error color")
	}
}
