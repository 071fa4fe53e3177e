// Package maskeditor provides a form's img2img controls and the editor for the inpaint mask.
package maskeditor

import (
	"context"
	"errors"
	"image"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"

	"eddy/engine/gallery"
	"eddy/engine/imageproc"
	"eddy/engine/imagestore"
	"eddy/engine/request"
	"eddy/ui/form"
	"eddy/ui/widgets"
)

var errNoDisplayedImage = errors.New("no image is shown yet; generate one, or choose a file as the init image")

// An InitImagePanel contains the fields for the init image, the denoising strength and the inpaint mask.
// It must be used on the UI goroutine.
type InitImagePanel struct {
	Fields []*form.Field // for the form to arrange
	// ComputeDefaultSize returns the generation size without an init image. It is initially the model's default.
	ComputeDefaultSize func() request.Size

	deps                                 Dependencies
	form                                 *form.Form
	imageField, strengthField, maskField *form.Field
	thumbnail                            *canvas.Image
	thumbnailRow                         *fyne.Container // visible only with an init image

	removeImageButton, editMaskButton, removeMaskButton *widgets.Button

	imageSizes map[string]image.Point // by stored name, which is a content hash

	names   storedNames
	preview preview     // of names; empty until it is loaded
	editor  *maskEditor // retained until Done or Cancel, so that Escape loses no strokes
}

// NewInitImagePanel adds the fields to parentForm. getDisplayedImage returns the image in the tab's preview pane, or
// nil; it is itself nil for a tab without that pane. onStrengthDragged is called while that slider is dragged.
func NewInitImagePanel(
	deps Dependencies,
	parentForm *form.Form,
	getDisplayedImage func() *gallery.GeneratedImage,
	onStrengthDragged func(),
) *InitImagePanel {
	p := &InitImagePanel{
		deps:       deps,
		form:       parentForm,
		thumbnail:  widgets.NewImageView(6),
		imageSizes: map[string]image.Point{},
	}
	p.ComputeDefaultSize = func() request.Size { return deps.ActiveModel.Info().Defaults.Size }
	p.thumbnail.SetMinSize(fyne.NewSquareSize(96))
	useShownLink := widgets.NewLink("Use shown", func() { p.useGeneratedImage(getDisplayedImage()) })
	widgets.SetVisible(useShownLink, getDisplayedImage != nil)
	p.removeImageButton = widgets.NewFlatButton("Remove", theme.CancelIcon(), p.removeInitImage)
	p.editMaskButton = widgets.NewFlatButton("Paint…", theme.DocumentCreateIcon(), p.openMaskEditor)
	p.removeMaskButton = widgets.NewFlatButton("", theme.CancelIcon(), func() { p.setMask("") })
	p.thumbnailRow = container.NewHBox(p.thumbnail, container.NewCenter(p.removeImageButton))

	imageButtons := container.NewHBox(container.NewCenter(useShownLink), p.newBrowseButton(p.SetInitImage))
	p.imageField = parentForm.AddStoredImageField("image", p.updateControlsFromFields, imageButtons, p.thumbnailRow)
	strengthSlider := widgets.NewSlider(0, 1, 0.01)
	p.strengthField = parentForm.AddSliderField(form.LookupSetting("strength"), strengthSlider, onStrengthDragged)
	maskButtons := container.NewHBox(p.removeMaskButton, p.editMaskButton, p.newBrowseButton(p.importMaskFile))
	p.maskField = parentForm.AddStoredImageField("mask", p.updateControlsFromFields, maskButtons)
	p.Fields = []*form.Field{p.imageField, p.strengthField, p.maskField}

	p.thumbnailRow.Hide()
	p.strengthField.View.Hide()
	p.maskField.View.Hide()
	return p
}

func (p *InitImagePanel) newBrowseButton(onSelected func(path string)) fyne.CanvasObject {
	return widgets.NewFlatButton("", theme.FolderOpenIcon(), func() { p.deps.Dialogs.ShowFileDialog(onSelected) })
}

func (p *InitImagePanel) setMask(name string) { p.form.SetFieldValues(map[string]string{"mask": name}) }

func (p *InitImagePanel) updateControlsFromFields() {
	names := storedNames{image: p.imageField.Text(), mask: p.maskField.Text()}
	p.names = names
	p.preview = preview{}
	p.editor = nil
	hasImage := names.image != ""
	widgets.SetVisible(p.thumbnailRow, hasImage)
	widgets.SetVisible(p.removeMaskButton, names.mask != "")
	widgets.SetVisible(p.strengthField.View, hasImage)
	widgets.SetVisible(p.maskField.View, hasImage)
	p.editMaskButton.Disable()
	p.form.View.Refresh()
	if !hasImage {
		return
	}
	p.prefetchImageSize(names.image)
	p.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		loaded, _ := loadPreview(names) // the form's validation shows the error under the field
		widgets.RunOnUIThread(func() {
			if p.names == names {
				p.showPreview(loaded)
			}
		})
	})
}

func (p *InitImagePanel) showPreview(loaded preview) {
	p.preview = loaded
	p.thumbnail.Image = nil
	if loaded.image != nil {
		p.thumbnail.Image = loaded.thumbnail
		p.editMaskButton.Enable()
	}
	p.thumbnail.Refresh()
}

// storeImageAsync runs storeImage on the disk queue, and passes the stored name to onStored once a model is loaded.
func (p *InitImagePanel) storeImageAsync(storeImage func() (string, error), onStored func(name string)) {
	p.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		name, err := storeImage()
		widgets.RunOnUIThread(func() {
			p.deps.Notifier.ShowError(err)
			if err != nil {
				return
			}
			p.deps.ActiveModel.RunWhenLoaded(func(isLoaded bool) {
				if isLoaded {
					onStored(name)
				}
			})
		})
	})
}

// IsImageFile reports whether path has the extension of an image format.
func IsImageFile(path string) bool {
	return imageproc.HasKnownExtension(path)
}

// SetInitImage imports the file at path as the init image.
func (p *InitImagePanel) SetInitImage(path string) {
	p.storeImageAsync(func() (string, error) { return imagestore.ImportImage(path) }, p.selectInitImage)
}

func (p *InitImagePanel) useGeneratedImage(generated *gallery.GeneratedImage) {
	if generated == nil {
		p.deps.Notifier.ShowError(errNoDisplayedImage)
		return
	}
	p.storeImageAsync(func() (string, error) { return imagestore.AddImage(generated.Image) }, p.selectInitImage)
}

// selectInitImage reads the size of the stored image in the background. It then sets the init image, removes the
// previous mask, and scrolls the fields into view.
func (p *InitImagePanel) selectInitImage(name string) {
	p.loadImageSize(name, func() {
		p.form.ReplaceFieldValues(p.buildFieldValues(storedNames{image: name}))
		p.scrollFieldsIntoView()
	})
}

func (p *InitImagePanel) scrollFieldsIntoView() {
	driver := fyne.CurrentApp().Driver()
	scroll := p.form.View
	fieldTop := driver.AbsolutePositionForObject(p.imageField.View).Y - driver.AbsolutePositionForObject(scroll).Y
	overflow := fieldTop - scroll.Size().Height
	for _, field := range p.Fields { // MinSize, since they are not laid out yet
		overflow += field.View.MinSize().Height + widgets.ControlGap
	}
	if overflow > 0 {
		scroll.ScrollToOffset(scroll.Offset.AddXY(0, overflow))
	}
}

// BuildRemovalValues returns the field values that remove the init image, its mask and its size.
// The map is empty if there is no init image.
func (p *InitImagePanel) BuildRemovalValues() map[string]string {
	if p.names == (storedNames{}) {
		return map[string]string{}
	}
	return p.buildFieldValues(storedNames{})
}

func (p *InitImagePanel) removeInitImage() { p.form.ReplaceFieldValues(p.BuildRemovalValues()) }

func (p *InitImagePanel) openMaskEditor() {
	if p.editor == nil {
		p.editor = newMaskEditor(p.preview)
	}
	p.editor.showDialog(p.deps.Window, func(mask *image.Alpha) {
		p.editor = nil
		switch {
		case mask == nil:
		case isMaskEmpty(mask):
			p.setMask("")
		default:
			p.storeImageAsync(func() (string, error) { return imagestore.AddMask(mask) }, p.setMask)
		}
	})
}
