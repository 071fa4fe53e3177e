package window

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"eddy/engine/appconfig"
	"eddy/engine/device/devicetest"
	"eddy/engine/fsutil"
	"eddy/engine/storage"
	"eddy/ui/uitest"
	"eddy/ui/widgets"
)

// invokeMenuItem runs the first main menu item that has one of labels.
func invokeMenuItem(t *testing.T, w *Window, labels ...string) {
	t.Helper()
	for _, menu := range w.MainMenu().Items {
		for _, item := range menu.Items {
			if slices.Contains(labels, item.Label) {
				item.Action()
				return
			}
		}
	}
	t.Fatalf("no menu item is labeled %q", labels)
}

func openPreferences(t *testing.T, w *Window) (modal fyne.CanvasObject) {
	t.Helper()
	invokeMenuItem(t, w, "Preferences…", "Settings…", "Options…")
	return w.Canvas().Overlays().Top()
}

func TestMenusHaveUniqueShortcutsAndShowEachTab(t *testing.T) {
	w, app := openWindow(t)
	usedShortcuts := map[string]bool{}
	for _, menu := range w.MainMenu().Items {
		for _, item := range menu.Items {
			if item.Shortcut == nil {
				continue
			}
			if usedShortcuts[item.Shortcut.ShortcutName()] {
				t.Errorf("%s has the shortcut of another item", item.Label)
			}
			usedShortcuts[item.Shortcut.ShortcutName()] = true
		}
	}
	for _, expectedTab := range w.tabs {
		invokeMenuItem(t, w, expectedTab.Title())
		if w.activeTab != expectedTab {
			t.Errorf("%s is not shown", expectedTab.Title())
		}
	}

	invokeMenuItem(t, w, "Generate")
	invokeMenuItem(t, w, "Copy diagnostics")
	invokeMenuItem(t, w, "Paste")
	homePrefix := devicetest.Must(os.UserHomeDir()) + string(filepath.Separator)
	pasted := w.generateTab.Prompt()
	if !strings.Contains(pasted, "Model: starter") || strings.Contains(app.Clipboard().Content(), homePrefix) {
		t.Errorf("diagnostics = %q", pasted)
	}
}

func TestPreferencesAreValidatedAndApplied(t *testing.T) {
	w, app := openWindow(t)
	directory := t.TempDir()
	savedPath := ""
	w.fileEvents.AddSaveListener(func(path string) { savedPath = path })
	modal := openPreferences(t, w)
	entries := uitest.FindVisibleObjects[*widgets.Entry](modal)
	const galleryIndex, cacheIndex, deviceIndex, memoryIndex = 0, 3, 5, 6
	entries[galleryIndex].SetText(` "` + directory + `" `)
	entries[cacheIndex].SetText(directory)
	entries[deviceIndex].SetText("invalid")
	entries[memoryIndex].SetText("7,5 GB")
	enterKey := &fyne.KeyEvent{Name: fyne.KeyReturn}
	entries[memoryIndex].TypedKey(enterKey)
	isDeviceError := func(label string) bool { return strings.HasPrefix(label, "There is no device") }
	app.WaitUntil("the error", func() bool { return slices.ContainsFunc(listLabels(modal), isDeviceError) })

	// Simulate a concurrent change by another instance.
	store := appconfig.NewPreferencesStore(w.config.Get().ConfigDirectory)
	devicetest.Must(0, store.Update(func(preferences *appconfig.Preferences) { preferences.CacheGB = "3" }))
	entries[deviceIndex].SetText("CPU")
	entries[memoryIndex].TypedKey(enterKey)
	app.WaitUntil("the dialog to close", func() bool { return w.Canvas().Overlays().Top() == nil })
	expected := appconfig.Preferences{
		OutputDirectory: directory,
		CacheDirectory:  directory,
		CacheGB:         "3",
		Device:          "cpu",
		MemoryBudget:    "7.5",
	}
	if actual := appconfig.LoadConfig().Preferences; actual != expected {
		t.Errorf("config = %+v, expected %+v", actual, expected)
	}
	if actual := storage.GetCacheDirectory(); filepath.Dir(actual) != directory {
		t.Errorf("cache directory = %s, expected a subdirectory of %s", actual, directory)
	}

	w.generateTab.LoadSettings(map[string]string{"prompt": "a fox", "steps": "1"})
	invokeMenuItem(t, w, "Start")
	app.WaitUntil("the image", func() bool { return savedPath != "" })
	markerPath := filepath.Join(appconfig.LoadConfig().CacheDirectory, "marker")
	devicetest.Must(0, fsutil.WriteFileAtomic(markerPath, fsutil.NewBytesWriteFunc(nil)))
	for _, button := range uitest.FindVisibleObjects[*widgets.Button](openPreferences(t, w)) {
		if button.Text == "Clear now" {
			test.Tap(button)
		}
	}
	app.WaitUntil("the cache to be cleared", func() bool {
		_, err := os.Stat(markerPath)
		return err != nil
	})
	if !fsutil.NewOSDirectory(directory).HasEntry(filepath.Base(savedPath)) {
		t.Errorf("%s is not in the configured directory, or was deleted with the cache", savedPath)
	}
}

func TestEveryTappableControlIsFocusable(t *testing.T) {
	w, _ := openWindow(t)
	for _, currentTab := range w.tabs {
		w.showTab(currentTab)
		for _, object := range uitest.FindVisibleObjects[fyne.Tappable](w.Content()) {
			_, isFocusable := object.(fyne.Focusable)
			// Fyne's internal parts of an entry or a scroll bar are not controls.
			if !isFocusable && !strings.HasPrefix(reflect.TypeOf(object).Elem().PkgPath(), "fyne.io") {
				t.Errorf("%s has a %T that is not focusable", currentTab.Title(), object)
			}
		}
	}
}
