package gallery

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/test"
	"github.com/disintegration/imaging"

	"eddy/engine/appconfig"
	"eddy/engine/enginetest"
	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/engine/request"
	"eddy/ui/apptest"
)

// A tabFixture is the tab with ten images, "animal n0" to "animal n9", each a day older and redder than the previous.
type tabFixture struct {
	*Tab
	apptest.Fixture
	t     *testing.T
	paths []string
}

func newTabFixture(t *testing.T) *tabFixture {
	f := &tabFixture{t: t, Fixture: apptest.New(t, apptest.NewStubLoader(&enginetest.Model{}))}
	for i := range 10 {
		f.paths = append(f.paths, f.saveImage(i, []string{"starter", "other"}[i%2]))
	}
	f.openTab()
	f.waitForEntries("0123456789")
	return f
}

func (f *tabFixture) openTab() {
	f.Tab = New(newDependencies(f.Fixture))
	f.ShowView(f.View())
	f.SetShown(true)
}

func (f *tabFixture) requireNoError(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *tabFixture) saveImage(index int, model string) string {
	req := request.DefaultRequest
	req.Prompt = fmt.Sprint("animal n", index)
	req.Seed = uint64(100 + index)
	baseName := gallery.FormatBaseName(time.Now().AddDate(0, 0, -index), req.Prompt)
	path := filepath.Join(appconfig.LoadConfig().OutputDirectory, baseName+".png")
	pixels := imaging.New(8, 8, color.NRGBA{R: uint8(20 * index), A: 255})
	generated := gallery.GeneratedImage{Model: model, Request: req, Image: pixels}
	f.requireNoError(fsutil.WriteFileAtomic(path, generated.EncodePNG))
	return path
}

// formatEntryIndices concatenates the digit in the prompt of each entry.
func formatEntryIndices(entries []*gallery.Entry) (indices string) {
	for _, entry := range entries {
		indices += strings.TrimSuffix(entry.Path[strings.LastIndex(entry.Path, "-n")+2:], ".png")
	}
	return indices
}

func (f *tabFixture) waitForEntries(expected string) {
	f.t.Helper()
	f.WaitUntil("the entries "+expected, func() bool {
		return formatEntryIndices(f.grid.entries) == expected && f.pendingWriteCount == 0
	})
}

func (f *tabFixture) assertSelection(expected string) {
	f.t.Helper()
	if formatEntryIndices(f.grid.listSelectedEntries()) != expected {
		f.t.Fatalf("selection = %q, expected %q", formatEntryIndices(f.grid.listSelectedEntries()), expected)
	}
}

func (f *tabFixture) findTile(index int) *tile {
	for _, object := range test.LaidOutObjects(f.grid) {
		if candidate, ok := object.(*tile); ok && candidate.index == index {
			return candidate
		}
	}
	return nil
}

func (f *tabFixture) clickTile(index int, modifiers fyne.KeyModifier) {
	f.findTile(index).MouseDown(&desktop.MouseEvent{Button: desktop.MouseButtonPrimary, Modifier: modifiers})
}

func (f *tabFixture) typeKeys(names ...fyne.KeyName) {
	for _, name := range names {
		f.Window.Canvas().Focused().TypedKey(&fyne.KeyEvent{Name: name})
	}
}

func TestGridFollowsFiltersAndDirectoryChanges(t *testing.T) {
	f := newTabFixture(t)
	f.WaitUntil("a thumbnail", func() bool { return f.findTile(9).thumbnail.Image.Image != nil })
	if red := f.findTile(9).thumbnail.Image.Image.(*image.RGBA).Pix[0]; red != 180 {
		t.Errorf("the last tile's red is %d", red)
	}
	f.clickTile(2, 0)
	f.grid.TypedShortcut(&desktop.CustomShortcut{KeyName: fyne.KeyF, Modifier: fyne.KeyModifierShortcutDefault})
	test.Type(f.Window.Canvas().Focused(), "N3 anim")
	f.waitForEntries("3")
	f.filters.searchEntry.SetText("")
	f.assertSelection("")
	f.filters.modelSelect.SetSelected("other")
	f.waitForEntries("13579")
	f.filters.dateSelect.SetSelected("Last 7 days")
	f.waitForEntries("135")
	f.requireNoError(os.Remove(f.paths[2]))
	f.saveImage(2, "other")
	f.requireNoError(os.Remove(f.paths[5]))
	f.waitForEntries("123")
	f.filters.dateSelect.SetSelected("Yesterday")
	f.waitForEntries("1")
	f.requireNoError(os.RemoveAll(appconfig.LoadConfig().OutputDirectory))
	f.WaitUntil("the empty gallery", func() bool { return strings.HasPrefix(f.emptyLabel.Text, "No images yet") })
}

func TestSelectionByMouseAndKeyboard(t *testing.T) {
	f := newTabFixture(t)
	f.clickTile(1, 0)
	f.clickTile(4, fyne.KeyModifierShift)
	f.clickTile(2, fyne.KeyModifierShortcutDefault)
	f.assertSelection("134")
	f.typeKeys(fyne.KeyEnd, fyne.KeyLeft)
	f.grid.KeyDown(&fyne.KeyEvent{Name: desktop.KeyShiftLeft})
	f.typeKeys(fyne.KeyLeft)
	f.grid.KeyUp(&fyne.KeyEvent{Name: desktop.KeyShiftLeft})
	f.grid.TypedShortcut(&desktop.CustomShortcut{KeyName: fyne.KeyHome, Modifier: fyne.KeyModifierShortcutDefault})
	f.typeKeys(fyne.KeySpace)
	f.assertSelection("078")
	f.grid.TypedShortcut(&fyne.ShortcutSelectAll{})
	f.assertSelection("0123456789")
	f.Stop()
	f.typeKeys(fyne.KeyDown, fyne.KeyReturn, fyne.KeyRight)
	f.WaitUntil("the enlarged image", func() bool {
		return f.details.title.Text == "animal n1" && f.details.enlargedImage.Image != nil
	})
	f.Stop()
	if f.viewer.Visible() || !strings.Contains(f.details.description.Text, "seed 101") {
		t.Errorf("the details are %q", f.details.description.Text)
	}
	f.assertSelection("1")
}

func TestFavoritesAndUndoSurviveRestartWithoutCache(t *testing.T) {
	f := newTabFixture(t)
	f.clickTile(1, 0)
	f.clickTile(3, fyne.KeyModifierShift)
	f.typeKeys(fyne.KeyF, fyne.KeyDelete)
	f.waitForEntries("0456789")
	f.assertSelection("4")
	f.Quit()
	f.requireNoError(os.RemoveAll(appconfig.LoadConfig().CacheDirectory))

	f.Fixture = apptest.RestartApp(t, apptest.NewStubLoader(&enginetest.Model{}))
	f.openTab()
	f.WaitUntil("the restore button", f.restoreButton.Visible)
	test.Tap(f.restoreButton)
	f.waitForEntries("0123456789")
	f.assertSelection("123")
	test.Tap(f.filters.favoritesCheck)
	f.waitForEntries("123")
	f.clickTile(0, 0)
	test.Tap(f.buttons.favorite)
	f.waitForEntries("23")
}

func TestBackspaceIsIgnoredAndDeleteReportsTrashRetention(t *testing.T) {
	f := newTabFixture(t)
	f.clickTile(1, 0)
	f.typeKeys(fyne.KeyBackspace, fyne.KeyDelete)
	f.WaitUntil("the deletion", func() bool { return f.pendingWriteCount == 0 })
	f.waitForEntries("023456789")
	if !strings.HasPrefix(f.Notifier.Label.Text, "1 image is in the trash for 30 days") {
		t.Errorf("notification = %q", f.Notifier.Label.Text)
	}
}

func TestCopyOmitsMetadataAndExportSkipsCorruptFiles(t *testing.T) {
	f := newTabFixture(t)
	directory := t.TempDir()
	var copied []byte
	f.writeClipboard = func(png []byte) error {
		copied = png
		return nil
	}
	f.clickTile(5, 0)
	f.grid.TypedShortcut(&fyne.ShortcutCopy{})
	f.WaitUntil("the copy", func() bool { return strings.HasPrefix(f.statusLabel.Text, "Copied") })
	pixels, err := png.Decode(bytes.NewReader(copied))
	if err != nil || imaging.Clone(pixels).Pix[0] != 100 || bytes.Contains(copied, []byte("animal")) {
		t.Errorf("clipboard = %q, error = %f", copied, err)
	}

	f.clickTile(7, fyne.KeyModifierShift)
	f.requireNoError(os.Truncate(f.paths[6], 60))
	test.Tap(f.buttons.export)
	f.exportForm.formatSelect.SetSelected("JPEG")
	f.exportForm.directoryEntry.SetText(` "` + directory + `" `)
	test.Tap(f.exportForm.confirmButton)
	f.WaitUntil("the export", func() bool { return f.pendingWriteCount == 0 })
	exportedPaths, _ := filepath.Glob(filepath.Join(directory, "*-n[57].jpg"))
	if len(exportedPaths) != 2 || !strings.HasPrefix(f.Notifier.Label.Text, "1 of the 3") {
		t.Errorf("exported files = %v, notification = %q", exportedPaths, f.Notifier.Label.Text)
	}
}

func TestActionButtonsForwardGenerationParameters(t *testing.T) {
	f := newTabFixture(t)
	var loadedValues, comparisonValues map[string]string
	count := 0
	f.Navigator.OnLoadSettings = func(values map[string]string) { loadedValues = values }
	f.Navigator.OnStartComparison = func(values map[string]string) { comparisonValues = values }
	f.Navigator.OnEnqueueGeneration = func(values map[string]string, imageCount int) {
		loadedValues = values
		count = imageCount
	}
	tapAndWait := func(button fyne.Tappable) {
		loadedValues = nil
		comparisonValues = nil
		test.Tap(button)
		f.WaitUntil("the settings", func() bool { return loadedValues != nil || comparisonValues != nil })
	}
	f.clickTile(4, 0)
	tapAndWait(f.buttons.reuseParameters)
	if loadedValues["prompt"] != "animal n4" || loadedValues["seed"] != "104" || count != 0 {
		t.Errorf("all settings are %v", loadedValues)
	}
	tapAndWait(f.buttons.reuseSeed)
	if len(loadedValues) != 1 || loadedValues["seed"] != "104" {
		t.Errorf("the seed is %v", loadedValues)
	}
	tapAndWait(f.buttons.compare)
	if comparisonValues["seed"] != "104" {
		t.Errorf("comparison values = %v", comparisonValues)
	}
	f.Navigator.OnSetInitImage = func(path string) { loadedValues = map[string]string{"image": path} }
	tapAndWait(f.buttons.initImage)
	if loadedValues["image"] != f.paths[4] {
		t.Errorf("init image values = %v", loadedValues)
	}
	tapAndWait(f.buttons.variations)
	if loadedValues["seed"] != "104" || loadedValues["variation-strength"] != "0.15" || count != 4 {
		t.Errorf("the variations are %v", loadedValues)
	}
}

func TestShowInFileManagerFallsBackToOpeningDirectory(t *testing.T) {
	f := newTabFixture(t)
	selectedPaths := make(chan string, 1)
	f.FileManager.SelectFile = func(path string) error {
		selectedPaths <- path
		return errors.New("no file manager is available")
	}
	f.clickTile(4, 0)
	f.showInFileManager()
	f.WaitUntil("the directory", func() bool { return len(f.OpenedURLs) > 0 })
	path := <-selectedPaths
	url := <-f.OpenedURLs
	if path != f.paths[4] || !strings.HasPrefix(url, "file:///") || !strings.HasSuffix(url, "/gallery") {
		t.Errorf("selected path = %s, opened URL = %s", path, url)
	}
}

func TestReuseImportsA1111Parameters(t *testing.T) {
	f := newTabFixture(t)
	var loadedValues map[string]string
	f.Navigator.OnLoadSettings = func(values map[string]string) { loadedValues = values }
	content, err := os.ReadFile(f.paths[0])
	f.requireNoError(err)
	withA1111TextOnly := bytes.Replace(content, []byte("tEXteddy"), []byte("tEXtelse"), 1)
	f.requireNoError(os.WriteFile(f.paths[0], withA1111TextOnly, 0o666))
	f.clickTile(0, 0)
	f.WaitUntil("the change", f.buttons.variations.Disabled)
	test.Tap(f.buttons.reuseParameters)
	f.WaitUntil("the settings", func() bool { return loadedValues != nil })
	if loadedValues["prompt"] != "animal n0" || loadedValues["seed"] != "100" {
		t.Errorf("the settings are %v", loadedValues)
	}
}
