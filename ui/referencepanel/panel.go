// Package referencepanel provides a form's control for the reference images of an editing model.
package referencepanel

import (
	"context"
	"errors"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/gallery"
	"eddy/engine/imagestore"
	"eddy/engine/request"
	"eddy/ui/form"
	"eddy/ui/widgets"
)

var errNoDisplayedImage = errors.New("no image is shown yet; generate one, or choose a file as the reference image")

// A Panel lists the reference images, above a drop target that adds more. The form shows it only for a model that
// takes them. It must be used on the UI goroutine.
type Panel struct {
	Field *form.Field // for the form to arrange

	deps     form.Dependencies
	form     *form.Form
	rows     *fyne.Container
	previews map[string]preview // by name in the image store, which is a content hash
}

// New adds the field to parentForm. getDisplayedImage returns the image in the tab's preview pane, or nil; it is itself
// nil for a tab without that pane.
func New(deps form.Dependencies, parentForm *form.Form, getDisplayedImage func() *gallery.GeneratedImage) *Panel {
	p := &Panel{deps: deps, form: parentForm, rows: widgets.NewColumn(5), previews: map[string]preview{}}
	useShownLink := widgets.NewLink("Use shown", func() { p.addGeneratedImage(getDisplayedImage()) })
	trailing := container.NewCenter(widgets.TrimPadding(useShownLink))
	widgets.SetVisible(trailing, getDisplayedImage != nil)
	dropTarget := widgets.NewButton("Drop an image here, or browse…", theme.ContentAddIcon(), widget.MediumImportance,
		func() { deps.Dialogs.ShowFileDialog(func(path string) { p.AddFiles(path) }) })
	p.Field = parentForm.AddStoredImageField(request.ReferenceImageKey, p.handleFieldChange,
		trailing, p.rows, widgets.WithMinHeight(thumbnailSide, dropTarget))
	p.rows.Hide()
	p.Field.View.Hide()
	return p
}

func (p *Panel) listNames() []string { return request.ImageList(p.Field.Text()).ListNames() }

// AcceptDrop adds the files at paths if position, in the canvas, is on the panel. It reports whether it is.
func (p *Panel) AcceptDrop(position fyne.Position, paths []string) bool {
	isOnPanel := widgets.ContainsPosition(p.form.View, position) && widgets.ContainsPosition(p.Field.View, position)
	if isOnPanel {
		p.AddFiles(paths...)
	}
	return isOnPanel
}

// AddFiles imports the image files at paths in the background, and appends them.
func (p *Panel) AddFiles(paths ...string) {
	p.addImagesAsync(func() (request.ImageList, error) { return request.ImportImageList(paths) })
}

func (p *Panel) addGeneratedImage(generated *gallery.GeneratedImage) {
	if generated == nil {
		p.deps.Notifier.ShowError(errNoDisplayedImage)
		return
	}
	p.addImagesAsync(func() (request.ImageList, error) {
		name, err := imagestore.AddImage(generated.Image)
		return request.NewImageList(name), err
	})
}

// addImagesAsync runs storeImages on the disk queue, and appends its result once a model is loaded.
func (p *Panel) addImagesAsync(storeImages func() (request.ImageList, error)) {
	p.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		images, err := storeImages()
		widgets.RunOnUIThread(func() {
			p.deps.Notifier.ShowError(err)
			if err == nil {
				p.loadPreviews(images.ListNames(), func() { p.appendWhenLoaded(images.ListNames()) })
			}
		})
	})
}

// appendWhenLoaded replaces the image of a model that takes only one.
func (p *Panel) appendWhenLoaded(names []string) {
	p.deps.ActiveModel.RunWhenLoaded(func(isLoaded bool) {
		if !isLoaded {
			return
		}
		info := p.deps.ActiveModel.Info()
		if info.ReferenceFormat.MaxCount > 1 {
			names = append(p.listNames(), names...)
		}
		if err := info.ValidateReferenceCount(len(names)); err != nil {
			p.deps.Notifier.ShowError(err)
			return
		}
		p.setNames(names)
	})
}

// setNames changes the list as one step of Undo.
func (p *Panel) setNames(names []string) { p.form.ReplaceFieldValues(p.buildFieldValues(names)) }

// buildFieldValues returns the field values that select names. They include the size if the first image changes and
// there is no init image, which has precedence.
func (p *Panel) buildFieldValues(names []string) map[string]string {
	values := map[string]string{request.ReferenceImageKey: string(request.NewImageList(names...))}
	if getFirstName(names) != getFirstName(p.listNames()) && p.form.Field("image").Text() == "" {
		values["size"] = p.computeSizeForImage(getFirstName(names)).String()
	}
	return values
}

// ComputeDefaultSize returns the generation size for the first reference image, or else the model's default.
func (p *Panel) ComputeDefaultSize() request.Size {
	return p.computeSizeForImage(getFirstName(p.listNames()))
}

func (p *Panel) computeSizeForImage(name string) request.Size {
	info := p.deps.ActiveModel.Info()
	plan, err := info.PlanReferenceImage(p.previews[name].imageSize)
	if err != nil { // the form's validation reports an invalid image
		return info.Defaults.Size
	}
	return plan.Size
}

func getFirstName(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

// RemoveMissingImages checks the image store in the background, for a form that was restored from the preferences.
// It removes all images if one is missing, since the prompt refers to them by number.
func (p *Panel) RemoveMissingImages() {
	names := p.listNames()
	if names == nil {
		return
	}
	p.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		isMissing := slices.ContainsFunc(names, func(name string) bool { return !imagestore.Contains(name) })
		widgets.RunOnUIThread(func() {
			if isMissing && slices.Equal(names, p.listNames()) {
				p.form.SetFieldValues(p.buildFieldValues(nil))
			}
		})
	})
}
