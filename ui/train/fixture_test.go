package train

import (
	"context"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"fyne.io/fyne/v2/test"
	"github.com/disintegration/imaging"

	"eddy/engine"
	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/models"
	"eddy/ui/apptest"
	"eddy/ui/widgets"
)

// A fixture is the tab with the built-in model, and a dataset of three images and a corrupt file.
// The last image has no caption.
type fixture struct {
	*Tab
	apptest.Fixture
	datasetDirectory string
	lastEvaluation   *evaluation // nil until the tab calls an EvaluateLoRAFunc
}

type evaluation struct{ lora, prompt string }

func newFixture(t *testing.T) *fixture {
	devicetest.IsolateEnvironment(t)
	f := &fixture{datasetDirectory: filepath.Join(t.TempDir(), "My Inks")}
	for name, text := range map[string]string{"0.txt": "a fox", "1.txt": "an owl", "broken.png": "not an image"} {
		path := filepath.Join(f.datasetDirectory, name)
		devicetest.Must(0, fsutil.WriteFileAtomic(path, fsutil.NewBytesWriteFunc([]byte(text))))
	}
	for i := range 3 {
		pixels := imaging.New(128, 128, color.NRGBA{R: uint8(100 * i), G: 90, B: 20, A: 255})
		devicetest.Must(0, imaging.Save(pixels, filepath.Join(f.datasetDirectory, fmt.Sprint(i, ".png"))))
	}
	f.openWindow(t)
	f.SetDatasetDirectory(filepath.Join(f.datasetDirectory, "0.png"))
	f.WaitUntil("the dataset", func() bool { return len(f.datasetPage.items) == 4 })
	return f
}

func (f *fixture) openWindow(t *testing.T) {
	loader := models.NewLoader(os.DirFS(devicetest.ResolveRepoPath("assets/starter/model")), appconfig.LoadConfig())
	loadModel := func(ctx context.Context, name string, onStatus func(string)) (engine.Model, error) {
		return loader.LoadModel(ctx, name, device.NewCPU(), onStatus)
	}
	f.Fixture = apptest.RestartApp(t, loadModel)
	deps := Dependencies{
		Window:      f.Window,
		Config:      f.Config,
		Prefs:       f.Prefs,
		ActiveModel: f.ActiveModel,
		Scheduler:   f.Scheduler,
		Notifier:    f.Notifier,
		Dialogs:     f.Dialogs,
		FileManager: f.FileManager,
	}
	recordEvaluation := func(lora string, transformPrompt func(string) string) {
		f.lastEvaluation = &evaluation{lora: lora, prompt: transformPrompt("")}
	}
	f.Tab = New(deps, recordEvaluation, recordEvaluation)
	f.ShowView(f.View())
	f.SetShown(true)
}

func (f *fixture) setFields(keysAndValues ...string) {
	for pair := range slices.Chunk(keysAndValues, 2) {
		f.configPanel.Field(pair[0]).SetText(pair[1])
	}
}

func (f *fixture) startRun(keysAndValues ...string) {
	f.setFields("batch", "1", "size", "64", "samples", "a cat")
	f.setFields(keysAndValues...)
	test.Tap(f.actionPanel.Button)
}

func (f *fixture) waitForSessionEnd() {
	f.WaitUntil("the end of the session", func() bool { return f.session == nil })
}

func (f *fixture) waitForStepAfter(step int) {
	f.WaitUntil("more steps", func() bool { return f.runPage.runInfo.Step > step })
}

// submitDialog enters text in the focused entry, and presses Enter.
func (f *fixture) submitDialog(text string) {
	entry := f.Window.Canvas().Focused().(*widgets.Entry)
	entry.SetText(text)
	entry.OnSubmitted(text)
}

// assertCaptionFile waits for pending caption writes, and checks the contents of the named file.
func (f *fixture) assertCaptionFile(t *testing.T, name, expected string) {
	t.Helper()
	f.WaitUntil("the scan", func() bool { return f.datasetPage.activeScan == nil })
	if actual := string(devicetest.Must(os.ReadFile(filepath.Join(f.datasetDirectory, name)))); actual != expected {
		t.Errorf("%s = %q, expected %q", name, actual, expected)
	}
}
