package referencepanel

import (
	"context"
	"fmt"
	"image"
	"maps"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/layout"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/imageproc"
	"eddy/engine/request"
	"eddy/ui/widgets"
)

const (
	thumbnailSide      = 52 // in Fyne's units
	thumbnailPixelSide = 3 * thumbnailSide
)

// A preview is what the panel knows of a stored image. It is zero until the image is loaded.
type preview struct {
	imageSize request.Size
	thumbnail image.Image
}

func decodePreview(source imageproc.Source) (preview, error) {
	imageSize, err := imageproc.ReadImageSize(source)
	if err != nil {
		return preview{}, err
	}
	thumbnail, err := imageproc.ResizeToFit(source, thumbnailPixelSide)
	return preview{imageSize: request.NewSize(imageSize), thumbnail: thumbnail}, err
}

// loadPreviews caches the previews of names on the disk queue, and then calls onDone, even if some are unreadable.
func (p *Panel) loadPreviews(names []string, onDone func()) {
	p.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		loaded := map[string]preview{}
		for _, name := range names {
			decoded, err := request.ReadStoredImage(request.ReferenceImageKey, name, decodePreview)
			if err == nil { // the form's validation shows the error under the field
				loaded[name] = decoded
			}
		}
		widgets.RunOnUIThread(func() {
			maps.Copy(p.previews, loaded)
			onDone()
		})
	})
}

func (p *Panel) handleFieldChange() {
	p.rebuildRows()
	isCached := func(name string) bool { return p.previews[name].thumbnail != nil }
	if uncached := slices.DeleteFunc(p.listNames(), isCached); len(uncached) > 0 {
		p.loadPreviews(uncached, p.rebuildRows)
	}
}

func (p *Panel) rebuildRows() {
	names := p.listNames()
	p.rows.Objects = nil
	for index := range names {
		p.rows.Objects = append(p.rows.Objects, p.newRow(names, index))
	}
	widgets.SetVisible(p.rows, len(names) > 0)
	p.form.View.Refresh()
}

// newRow shows the image at index, with the buttons that move and remove it.
func (p *Panel) newRow(names []string, index int) fyne.CanvasObject {
	thumbnail := widgets.NewImageView(6)
	thumbnail.Image = p.previews[names[index]].thumbnail
	thumbnail.SetMinSize(fyne.NewSquareSize(thumbnailSide))
	removeButton := widgets.NewFlatButton("", theme.CancelIcon(), func() {
		p.setNames(slices.Delete(slices.Clone(names), index, index+1))
	})
	buttons := container.NewHBox(
		p.newSwapButton(theme.MoveUpIcon(), names, index, index-1),
		p.newSwapButton(theme.MoveDownIcon(), names, index, index+1),
		removeButton,
	)
	label := widget.NewLabel(fmt.Sprint("Image ", index+1))
	return container.NewHBox(thumbnail, container.NewCenter(label), layout.NewSpacer(), container.NewCenter(buttons))
}

// newSwapButton is disabled if otherIndex is out of range, and hidden if there is nothing to reorder.
func (p *Panel) newSwapButton(icon fyne.Resource, names []string, index, otherIndex int) *widgets.Button {
	button := widgets.NewFlatButton("", icon, func() {
		swapped := slices.Clone(names)
		swapped[index] = names[otherIndex]
		swapped[otherIndex] = names[index]
		p.setNames(swapped)
	})
	widgets.SetEnabled(0 <= otherIndex && otherIndex < len(names), button)
	widgets.SetVisible(button, len(names) > 1)
	return button
}
