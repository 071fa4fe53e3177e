package window

import (
	"context"
	"os"
	"strings"
	"testing"

	"fyne.io/fyne/v2/test"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/engine/weights"
	"eddy/models"
	"eddy/models/discovery"
	"eddy/models/discovery/discoverytest"
	"eddy/models/hub/hubtest"
	"eddy/ui/uitest"
	"eddy/ui/widgets"
)

// openWindow opens a window with an empty EDDY_HOME, and waits for the built-in model.
func openWindow(t *testing.T) (*Window, uitest.App) {
	devicetest.IsolateEnvironment(t)
	discoverytest.SetTempHome(t)
	return reopenWindow(t)
}

// reopenWindow is openWindow with the current EDDY_HOME.
func reopenWindow(t *testing.T) (*Window, uitest.App) {
	app := uitest.NewApp(t)
	loader := models.NewLoader(os.DirFS(devicetest.ResolveRepoPath("assets/starter/model")), appconfig.LoadConfig())
	w := New(app, loader, "", func(ctx context.Context, name string, onStatus func(string)) (engine.Model, error) {
		return loader.LoadModel(ctx, name, device.NewCPU(), onStatus)
	})
	t.Cleanup(func() {
		devicetest.Must(0, w.Shutdown())
		if w.activeModel.Model != nil {
			w.activeModel.Model.Close() // Windows cannot delete a memory-mapped file
		}
	})
	app.WaitUntil("the model", func() bool { return w.activeModel.Model != nil })
	return w, app
}

func TestCorruptConfigIsReportedAndNotOverwritten(t *testing.T) {
	devicetest.IsolateEnvironment(t)
	discoverytest.SetTempHome(t)
	path := string(appconfig.NewPreferencesStore(appconfig.LoadConfig().ConfigDirectory))
	devicetest.Must(0, fsutil.WriteFileAtomic(path, fsutil.NewBytesWriteFunc([]byte("{"))))
	w, _ := reopenWindow(t)
	content := devicetest.Must(os.ReadFile(path))
	if !w.notifier.View.Visible() || !strings.Contains(w.notifier.Label.Text, "choices.json") || len(content) != 1 {
		t.Errorf("banner = %q, file = %q", w.notifier.Label.Text, content)
	}
	if banner := w.notifier.Label.Text; !strings.Contains(banner, "delete it") || strings.Contains(banner, "download") {
		t.Errorf("banner = %q, expected it to suggest deleting the file, and no download", banner)
	}
}

// writeBuiltInModelLoRA writes a rank-2 LoRA for one layer of the built-in model.
func writeBuiltInModelLoRA(t *testing.T, fileName string) (path string) {
	const layer = "transformer_blocks.0.attn.to_q"
	weightsPath := devicetest.ResolveRepoPath("assets/starter/model/transformer/diffusion_pytorch_model.safetensors")
	hiddenSize := devicetest.Must(weights.OpenPath(weightsPath)).Shapes()[layer+".weight"][0]
	return discoverytest.WriteSafetensors(t, t.TempDir(), fileName, discoverytest.Shapes{
		"transformer." + layer + ".lora_A.weight": {2, hiddenSize},
		"transformer." + layer + ".lora_B.weight": {hiddenSize, 2},
	})
}

func TestLoRASelectedAsModelIsSuggestedAsLoRA(t *testing.T) {
	w, app := openWindow(t)
	loraPath := writeBuiltInModelLoRA(t, "ink, v2.safetensors")
	for range 2 {
		w.showTab(w.modelsTab)
		dropPath(w, loraPath)
		app.WaitUntil("the load to start", w.activeModel.IsLoading)
		app.WaitUntil("the suggestion", func() bool { return !w.activeModel.IsLoading() })
		if w.notifier.ActionButton.Text != "Use as a LoRA" {
			t.Fatalf("banner = %q", w.notifier.Label.Text)
		}
		test.Tap(w.notifier.ActionButton)
		app.WaitUntil("the Generate tab", func() bool { return w.activeTab == tab(w.generateTab) })
	}
	w.UseItem(discovery.Embedding, "easy")
	vaePath := discoverytest.WriteSafetensors(t, t.TempDir(), "other.safetensors", discoverytest.VAEShapes)
	w.UseItem(discovery.VAE, vaePath)
	app.WaitUntil("the error for the incompatible VAE", w.notifier.IsShowingError)
	assertFieldValues(t, w.prefs.GenerateForms[models.BuiltInModelName].Values, map[string]string{
		"lora": request.FormatLoRATag(loraPath + ":1"), "prompt": "easy", "vae": "",
	})
}

func TestDroppedDirectoryBecomesSearchPath(t *testing.T) {
	w, app := openWindow(t)
	dropPath(w, t.TempDir())
	locator := newTestLoader().Locator()
	app.WaitUntil("the search path", func() bool { return len(devicetest.Must(locator.ListSearchPaths())) == 1 })
}

func TestWelcomeScreenSuggestsModelThatFitsAndDownloadsOnlyOnClick(t *testing.T) {
	originalQuery := device.QuerySystemMemory
	t.Cleanup(func() { device.QuerySystemMemory = originalQuery })
	for memoryBytes, expectsSuggestion := range map[uint64]bool{2e9: false, 16e9: true} {
		device.QuerySystemMemory = func() uint64 { return memoryBytes }
		devicetest.IsolateEnvironment(t)
		discoverytest.SetTempHome(t)
		files := hubtest.Files{"a.safetensors": discoverytest.EncodeSafetensors(discoverytest.SD1Shapes)}
		hub := hubtest.New(t, map[string]hubtest.Files{"stable-diffusion-v1-5/stable-diffusion-v1-5": files})
		w, app := reopenWindow(t)
		var downloadButton *widgets.Button
		for _, object := range test.LaidOutObjects(w.generateTab.View()) {
			if button, ok := object.(*widgets.Button); ok && strings.Contains(button.Text, "Get it") {
				downloadButton = button
			}
		}
		if (downloadButton != nil) != expectsSuggestion || hub.DrainRequestedFiles() != "" {
			t.Fatalf("with %d bytes of RAM, download button = %v", memoryBytes, downloadButton)
		}
		if expectsSuggestion {
			test.Tap(downloadButton)
			app.WaitUntil("the download", func() bool { return strings.HasPrefix(w.notifier.Label.Text, "Downloaded") })
		}
	}
}

// newTestLoader returns a Loader for the current environment, without a built-in model.
func newTestLoader() models.Loader { return models.NewLoader(nil, appconfig.LoadConfig()) }
