package gallery

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/fsutil"
	"eddy/engine/gallery"
	"eddy/ui/widgets"
)

// An exportForm retains its values between exports.
type exportForm struct {
	formatSelect   *widgets.Select
	metadataCheck  *widgets.Check
	directoryEntry *widgets.Entry
	confirmButton  *widgets.Button
	view           fyne.CanvasObject
}

func newExportForm(deps Dependencies) *exportForm {
	f := &exportForm{
		formatSelect:   widgets.NewSelect([]string{string(gallery.PNG), string(gallery.JPEG), string(gallery.WebP)}),
		metadataCheck:  widgets.NewCheck("With the generation parameters", nil),
		directoryEntry: widgets.NewEntry(1),
		confirmButton:  widgets.NewButton("Export", nil, widget.HighImportance, nil),
	}
	f.formatSelect.Selected = string(gallery.PNG)
	f.metadataCheck.Checked = true
	f.directoryEntry.Text = deps.Config.Get().ExportDirectory
	f.directoryEntry.OnChanged = func(text string) {
		widgets.SetEnabled(strings.TrimSpace(text) != "", f.confirmButton)
	}
	f.directoryEntry.OnSubmitted = func(string) { f.confirmButton.Tapped(nil) }
	browseButton := widgets.NewFlatButton("", theme.FolderOpenIcon(), func() {
		deps.Dialogs.ShowDirectoryDialog(f.directoryEntry.SetText)
	})
	formatRow := widgets.NewLabeledControl("Format", widgets.WithMinWidth(widgets.SelectFieldWidth, f.formatSelect),
		widgets.NewSingleLineHint("PNG is lossless. JPEG and WebP are smaller."))
	directoryRow := widgets.NewLabeledControl("Directory", nil, widgets.NewSingleLineHint("No file is overwritten."),
		container.NewBorder(nil, nil, nil, browseButton, f.directoryEntry))
	column := widgets.NewColumn(widgets.ControlGap, formatRow, directoryRow, f.metadataCheck)
	f.view = widgets.WithMinWidth(440, widgets.WithPadding(0, 8, column))
	return f
}

func (t *Tab) showExportDialog() {
	selected := t.grid.listSelectedEntries()
	if selected == nil {
		return
	}
	form := t.exportForm
	exportDialog := dialog.NewCustomWithoutButtons("Export "+formatImageCount(len(selected)), form.view, t.deps.Window)
	form.confirmButton.OnTapped = func() {
		exportDialog.Hide()
		exporter := gallery.Exporter{
			Format:          gallery.ExportFormat(form.formatSelect.Selected),
			IncludeMetadata: form.metadataCheck.Checked,
		}
		t.exportImages(selected, exporter, fsutil.ResolveUserPath(form.directoryEntry.Text))
	}
	cancelButton := widgets.NewButton("Cancel", nil, widget.MediumImportance, exportDialog.Hide)
	exportDialog.SetButtons([]fyne.CanvasObject{cancelButton, form.confirmButton})
	exportDialog.Show()
	t.deps.Window.Canvas().Focus(form.directoryEntry)
}

func (t *Tab) exportImages(entries []*gallery.Entry, exporter gallery.Exporter, directory string) {
	var lastPath string
	exportEntry := func(entry *gallery.Entry) (err error) {
		lastPath, err = exporter.ExportImage(directory, entry)
		return err
	}
	t.enqueueWrite(t.newBatchJob(entries, "Exporting", exportEntry), func() {
		detail := ""
		if len(entries) > 1 {
			detail = fmt.Sprintf("It is one of %d.", len(entries))
		}
		t.deps.Notifier.ShowSavedPath(lastPath, detail)
	})
}
