package generate

import (
	"image/color"
	"path/filepath"
	"slices"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/test"
	"fyne.io/fyne/v2/theme"
	"github.com/disintegration/imaging"

	"eddy/engine/enginetest"
	"eddy/engine/gallery"
	"eddy/engine/request"
	"eddy/ui/uitest"
	"eddy/ui/widgets"
)

func writeReferenceImage(t *testing.T, width, height int) string {
	path := filepath.Join(t.TempDir(), "reference.png")
	if err := imaging.Save(imaging.New(width, height, color.White), path); err != nil {
		t.Fatal(err)
	}
	return path
}

func (f tabFixture) listReferenceNames() []string {
	return request.ImageList(f.referencePanel.Field.Text()).ListNames()
}

// dropOnReferencePanel reports whether the tab accepted the drop.
func (f tabFixture) dropOnReferencePanel(paths ...string) bool {
	topLeft := fyne.CurrentApp().Driver().AbsolutePositionForObject(f.referencePanel.Field.View)
	return f.AcceptDrop(topLeft.AddXY(5, 5), paths)
}

// tapReferenceButton taps the button with icon in the row at index.
func (f tabFixture) tapReferenceButton(icon fyne.Resource, index int) {
	buttons := uitest.FindVisibleObjects[*widgets.Button](f.referencePanel.Field.View)
	test.Tap(slices.DeleteFunc(buttons, func(button *widgets.Button) bool { return button.Icon != icon })[index])
}

func (f tabFixture) assertReferences(expectedSize string, expectedNames ...string) {
	f.t.Helper()
	size := f.form.Field("size").Text()
	if names := f.listReferenceNames(); !slices.Equal(names, expectedNames) || size != expectedSize {
		f.t.Errorf("references = %q at %s, expected %q at %s", names, size, expectedNames, expectedSize)
	}
}

func TestReferencePanelIsHiddenForOtherModels(t *testing.T) {
	f := newFixture(t, &enginetest.Model{})
	if f.referencePanel.Field.View.Visible() || f.dropOnReferencePanel(writeReferenceImage(t, 24, 16)) {
		t.Error("the panel is visible, or accepts a drop")
	}
}

func TestReferenceImagesAreDroppedReorderedRemovedAndReused(t *testing.T) {
	f := newFixture(t, &enginetest.Model{MaxReferenceCount: 2})
	f.Navigator.OnLoadSettings = f.LoadSettings
	paths := []string{writeReferenceImage(t, 26, 16), writeReferenceImage(t, 16, 32)}
	if f.AcceptDrop(fyne.NewPos(700, 300), paths) || !f.dropOnReferencePanel(paths...) {
		t.Fatal("the tab must accept only a drop on the panel")
	}
	f.WaitUntil("the reference images", func() bool { return len(f.listReferenceNames()) == 2 })
	names := f.listReferenceNames()
	f.assertReferences("24x16", names...)
	hasThumbnail := func(view *canvas.Image) bool { return view.Image != nil && view.Image.Bounds().Dx() == 26 }
	if !slices.ContainsFunc(uitest.FindVisibleObjects[*canvas.Image](f.referencePanel.Field.View), hasThumbnail) {
		t.Error("the first image has no thumbnail")
	}
	f.referencePanel.AddFiles(paths[0])
	f.WaitUntil("the error for a third image", func() bool { return f.Notifier.LastError != nil })

	f.tapReferenceButton(theme.MoveUpIcon(), 1)
	f.assertReferences("16x32", names[1], names[0])
	f.generateAndWait()
	saved := f.readSavedRequests()[0]

	f.tapReferenceButton(theme.CancelIcon(), 0)
	f.assertReferences("24x16", names[0])
	f.tapReferenceButton(theme.CancelIcon(), 0)
	f.assertReferences("16x16")
	f.form.UndoLink.OnTapped()
	f.assertReferences("24x16", names[0])

	f.Importer.ReuseParameters(gallery.GenerationParameters{Model: "flat", Request: saved})
	f.WaitUntil("the settings", func() bool { return len(f.listReferenceNames()) == 2 })
	f.assertReferences("16x32", names[1], names[0])
}

func TestNewReferenceImageReplacesTheOnlyOne(t *testing.T) {
	f := newFixture(t, &enginetest.Model{MaxReferenceCount: 1})
	f.referencePanel.AddFiles(writeReferenceImage(t, 24, 16))
	f.referencePanel.AddFiles(writeReferenceImage(t, 16, 32))
	f.WaitUntil("the second image's size", func() bool { return f.form.Field("size").Text() == "16x32" })
	if names := f.listReferenceNames(); len(names) != 1 {
		t.Errorf("references = %q, expected one", names)
	}
}

func TestMissingReferenceImageIsRemovedFromRestoredForm(t *testing.T) {
	f := newFixture(t, &enginetest.Model{MaxReferenceCount: 1})
	f.setField(request.ReferenceImageKey, "0123456789abcdef0123456789abcdef-image.png")
	f.loadForm()
	f.WaitUntil("the removal", func() bool { return f.listReferenceNames() == nil })
}
