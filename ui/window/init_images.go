package window

import (
	"context"
	"errors"

	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/imagestore"
	"eddy/ui/widgets"
)

// addInitImageRow shows the size of the image store, with a button that clears it.
func (d *preferencesDialog) addInitImageRow() {
	const title = "Delete the stored init images, masks and reference images?"
	const question = "Images that were generated from them can then be repeated only with the original files."
	sizeLabel := widget.NewLabel("")
	clearButton := widgets.NewFlatButton("Clear…", theme.DeleteIcon(), func() {
		dialog.ShowConfirm(title, question, func(isConfirmed bool) {
			if isConfirmed {
				d.updateImageStore(sizeLabel, imagestore.Clear)
			}
		}, d.window.Window)
	})
	d.rows.Append("Init images", container.NewBorder(nil, nil, nil, clearButton, sizeLabel))
	d.updateImageStore(sizeLabel, func() error { return nil })
}

// updateImageStore runs update in the background, and then shows the size of the store in sizeLabel.
func (d *preferencesDialog) updateImageStore(sizeLabel *widget.Label, update func() error) {
	d.window.scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		updateErr := update()
		usage, usageErr := imagestore.MeasureUsage()
		widgets.RunOnUIThread(func() {
			sizeLabel.SetText(usage.String())
			if err := errors.Join(updateErr, usageErr); err != nil {
				d.showStatus(err, "")
			}
		})
	})
}
