package train

import (
	"image"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"

	"eddy/training/dataset"
	"eddy/ui/uitest"
)

func TestClickFocusesCaptionAndEnterSelectsNextImage(t *testing.T) {
	f := newFixture(t)
	canvas := f.Window.Canvas()
	for _, tile := range uitest.FindVisibleObjects[*datasetTile](f.datasetPage.grid) {
		if tile.captionLabel.Text == "an owl" {
			position := fyne.CurrentApp().Driver().AbsolutePositionForObject(tile)
			test.TapCanvas(canvas, position.AddXY(20, 20))
		}
	}
	for _, text := range []string{", asleep", "a cat"} {
		if canvas.Focused() != f.datasetPage.editor.entry {
			t.Fatalf("before typing %q, the focus is on %T", text, canvas.Focused())
		}
		test.Type(canvas.Focused(), text)
		uitest.PressKeys(canvas, fyne.KeyReturn)
	}
	f.assertCaptionFile(t, "1.txt", "an owl, asleep\n")
	f.assertCaptionFile(t, "2.txt", "a cat\n")
}

func TestBulkEditIsUndoneAfterRestart(t *testing.T) {
	f := newFixture(t)
	if f.datasetPage.undoButton.Visible() {
		t.Error("Undo is visible before any edit")
	}
	f.datasetPage.showBulkEditDialog()
	f.submitDialog("ink")
	f.assertCaptionFile(t, "0.txt", "ink, a fox\n")
	f.Quit()
	f.openWindow(t)
	p := f.datasetPage
	f.WaitUntil("Undo", func() bool { return len(p.items) == 4 && p.undoButton.Visible() })
	test.Tap(p.undoButton)
	f.assertCaptionFile(t, "0.txt", "a fox")
	if caption := p.items[3].Caption; caption != "" || p.undoButton.Visible() {
		t.Errorf("after Undo, the last caption is %q, or the button is still visible", caption)
	}
}

func TestProblemsShowAndCaptionsAreSaved(t *testing.T) {
	f := newFixture(t)
	p := f.datasetPage
	p.problemFilter.SetChecked(true)
	if len(p.items) != 2 ||
		!strings.HasPrefix(p.items[0].describeProblem(), "Skipped") || p.items[1].describeProblem() != "No caption" {
		t.Fatalf("items with problems = %v", p.items)
	}
	p.grid.Select(1)
	p.editor.entry.SetText("a cat")
	p.grid.Select(0)
	p.showBulkEditDialog() // before that caption has been written
	f.submitDialog("ink")
	f.assertCaptionFile(t, "2.txt", "ink, a cat\n")
	if len(p.items) != 1 || !p.editor.entry.Disabled() {
		t.Errorf("items with problems = %v, expected only the skipped file, with the editor disabled", p.items)
	}
}

func TestRecycledTileDiscardsStaleThumbnail(t *testing.T) {
	f := newFixture(t)
	tile := newDatasetTile()
	cache := newThumbnailCache(f.deps)
	tile.showItem(f.datasetPage.items[1], cache, f.Config.Get().CacheDirectory)
	tile.showItem(f.datasetPage.items[3], cache, f.Config.Get().CacheDirectory)
	f.WaitUntil("the thumbnail", func() bool { return tile.thumbnail.Image.Image != nil })
	if red := tile.thumbnail.Image.Image.(*image.RGBA).Pix[0]; red < 190 {
		t.Errorf("red channel of the thumbnail = %d, expected at least 190", red)
	}
}

func TestBulkEditListsOnlyChangedCaptions(t *testing.T) {
	for edit, expected := range map[bulkEdit]string{
		{operation: operationPrepend, text: "ink, "}:                  "ink, a fox|ink",
		{operation: operationAppend, text: "ink"}:                     "a fox, ink|ink",
		{operation: operationSet, text: "a fox"}:                      "a fox",
		{operation: operationSet, text: " "}:                          "",
		{operation: operationReplace, searchText: "fox", text: "cat"}: "a cat",
		{operation: operationReplace, searchText: "a "}:               "fox",
		{operation: operationReplace, text: "x"}:                      "",
	} {
		var captions []string
		for _, entry := range edit.listChangedImages([]dataset.Image{{Caption: "a fox"}, {}}) {
			captions = append(captions, entry.Caption)
		}
		if actual := strings.Join(captions, "|"); actual != expected {
			t.Errorf("%+v: captions = %q, expected %q", edit, actual, expected)
		}
	}
}
