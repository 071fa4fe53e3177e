package maskeditor

import (
	"image"
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"
	"github.com/disintegration/imaging"

	"eddy/engine/appconfig"
	"eddy/engine/enginetest"
	"eddy/engine/gallery"
	"eddy/engine/imagestore"
	"eddy/engine/pipeline"
	"eddy/engine/request"
	"eddy/ui/apptest"
	"eddy/ui/form"
	"eddy/ui/widgets"
)

type panelFixture struct {
	*InitImagePanel
	apptest.Fixture
	t *testing.T
}

var blue = color.NRGBA{B: 200, A: 255}

// newPanelFixture returns a panel with a blue init image of 32×16.
func newPanelFixture(t *testing.T) panelFixture {
	app := apptest.New(t, apptest.NewStubLoader(&enginetest.Model{}))
	parentForm := form.New(newFormDependencies(app), app.Prefs.GenerateForms, nil)
	getNoImage := func() *gallery.GeneratedImage { return nil }
	panel := NewInitImagePanel(newDependencies(app), parentForm, getNoImage, func() {})
	f := panelFixture{InitImagePanel: panel, Fixture: app, t: t}
	parentForm.OnValidate = func() error {
		_, err := parentForm.ParseRequest()
		return err
	}
	mainFields := slices.Concat(f.Fields, parentForm.AddSamplerFields(nil))
	seedField := parentForm.AddInlineField(form.LookupSetting("seed"), widgets.SelectFieldWidth)
	stepsField := parentForm.AddInlineField(form.LookupSetting("steps"), widgets.SelectFieldWidth)
	parentForm.ArrangeFields(mainFields, parentForm.AddAdvancedFields(seedField, stepsField))
	app.ActiveModel.AddModelListener(func() { f.PreserveInitImage(func() { parentForm.LoadState(nil) }) })
	app.ShowView(parentForm.View)
	path := filepath.Join(t.TempDir(), "photo.png")
	_ = imaging.Save(imaging.New(32, 16, blue), path)
	f.SetInitImage(path)
	f.WaitUntil("the init image", func() bool { return f.preview.image != nil })
	return f
}

// dragVertically drags from top to bottom at widthFraction of the image.
func (f panelFixture) dragVertically(widthFraction float64) {
	canvas := f.editor.canvas
	origin, scale := canvas.computeTransform()
	imageSize := canvas.initImage.Rect.Size()
	end := origin + scale*complex(widthFraction*float64(imageSize.X), float64(imageSize.Y))
	canvas.Dragged(&fyne.DragEvent{
		Position: fyne.NewPos(float32(real(end)), float32(imag(end))),
		Dragged:  fyne.NewDelta(0, canvas.Size().Height),
	})
	canvas.DragEnd()
}

// submitForm validates the form as a tab does, but synchronously.
func (f panelFixture) submitForm() (request.Request, error) {
	submission := f.form.NewSubmission()
	err := submission.Validate(f.t.Context())
	f.form.ShowSubmissionResult(submission, err)
	return submission.Request, err
}

// findChangedColumns generates an image, and returns a # for each column that is no longer blue, or else a dot.
func (f panelFixture) findChangedColumns() (columns string) {
	req, err := f.submitForm()
	var generated *image.RGBA
	if err == nil {
		generated, err = pipeline.GenerateImage(f.t.Context(), f.ActiveModel.Model, req, pipeline.Callbacks{})
	}
	if err != nil {
		f.t.Fatal(err)
	}
	for x := range generated.Rect.Dx() {
		if generated.RGBAAt(x, 8) == color.RGBA(blue) {
			columns += "."
		} else {
			columns += "#"
		}
	}
	return columns
}

func (f panelFixture) confirmMask() {
	previousNames := f.names
	test.Tap(f.editor.doneButton)
	f.WaitUntil("the mask", func() bool { return f.names != previousNames && f.preview.image != nil })
}

func TestInpaintingChangesOnlyMaskedRegion(t *testing.T) {
	f := newPanelFixture(t)
	if actual := f.findChangedColumns(); actual != strings.Repeat("#", 32) {
		t.Errorf("without a mask: %s", actual)
	}
	test.Tap(f.editMaskButton)
	f.editor.sizeSlider.SetValue(25)
	f.dragVertically(0.25)
	f.dragVertically(0.75)
	test.Tap(f.editor.undoButton)
	test.Tap(f.editor.clearButton)
	f.editor.canvas.TypedShortcut(&fyne.ShortcutUndo{})
	test.Tap(f.editor.eraserButton)
	f.editor.sizeSlider.SetValue(6)
	f.dragVertically(0.25)
	f.Window.Canvas().Overlays().Top().Hide() // as Escape does
	test.Tap(f.editMaskButton)
	f.confirmMask()
	const expected = "....###..###...................."
	if actual := f.findChangedColumns(); actual != expected {
		t.Errorf("painted: %s", actual)
	}

	test.Tap(f.editMaskButton)
	f.dragVertically(0.9)
	test.Tap(f.editor.cancelButton)
	f.ActiveModel.SelectModel("another")
	f.WaitUntil("the model", func() bool { return !f.ActiveModel.IsLoading() && f.preview.image != nil })
	if actual := f.findChangedColumns(); actual != expected {
		t.Errorf("after Cancel, with another model: %s", actual)
	}

	test.Tap(f.editMaskButton)
	test.Tap(f.editor.clearButton)
	for _, key := range []fyne.KeyName{fyne.KeyRight, fyne.KeyRight, fyne.KeySpace} {
		f.Window.Canvas().Focused().TypedKey(&fyne.KeyEvent{Name: key})
	}
	f.confirmMask()
	if actual := f.findChangedColumns(); actual != "................####............" {
		t.Errorf("by keyboard: %s", actual)
	}

	test.Tap(f.removeImageButton)
	req, err := f.submitForm()
	if err != nil || req != f.ActiveModel.Model.Info().Defaults || f.strengthField.View.Visible() {
		t.Errorf("after removing the init image: %+v, %v", req, err)
	}
}

func TestModelSwitchFitsSizeToInitImage(t *testing.T) {
	f := newPanelFixture(t)
	sizeField := f.form.Field("size")
	expected := sizeField.Text()
	values := f.form.ReadFieldValues()
	f.removeInitImage()
	clear(f.imageSizes)
	f.form.SetFieldValues(values)
	var actual string
	f.ActiveModel.SelectModel("second", func(bool) { actual = sizeField.Text() })
	f.WaitUntil("the second model", func() bool { return !f.ActiveModel.IsLoading() })
	if actual != expected {
		t.Errorf("size when the load completes = %q, expected %q", actual, expected)
	}

	f.removeInitImage()
	clear(f.imageSizes)
	f.ActiveModel.SelectModel("third")
	f.form.SetFieldValues(values) // its size is read only after the load
	f.WaitUntil("the third model", func() bool { return !f.ActiveModel.IsLoading() })
	f.FlushDiskQueue()
	if actual := sizeField.Text(); actual != expected {
		t.Errorf("size for an image that was set during the load = %q, expected %q", actual, expected)
	}
}

func TestNewInitImageScrollsFieldsIntoView(t *testing.T) {
	f := newPanelFixture(t)
	name := f.names.image
	test.Tap(f.removeImageButton)
	f.Window.Resize(fyne.NewSize(400, 330))
	f.selectInitImage(name)
	f.WaitUntil("the init image", func() bool { return f.names.image == name })
	f.form.View.Refresh()
	top := fyne.CurrentApp().Driver().AbsolutePositionForObject(f.editMaskButton).Y
	bottom := top + f.editMaskButton.Size().Height
	if bottom > 330 || f.form.View.Offset.Y == 0 {
		t.Errorf("the mask button ends at y = %v, expected it to be scrolled into view", bottom)
	}
}

func TestMissingInitImageShowsFieldError(t *testing.T) {
	f := newPanelFixture(t)
	if err := imagestore.Persist(f.names.image); err != nil {
		t.Fatal(err)
	}
	_ = os.RemoveAll(appconfig.LoadConfig().InitImageDirectory)
	_, err := f.submitForm()
	if err == nil || !strings.Contains(f.imageField.HintLabel.Text, "choose its file again") {
		t.Errorf("error = %v, hint = %q", err, f.imageField.HintLabel.Text)
	}
}
