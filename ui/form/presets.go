package form

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/request"
	"eddy/engine/textutil"
	"eddy/ui/prefs"
	"eddy/ui/widgets"
)

// perImageSettings are the keys of the settings that a preset omits.
var perImageSettings = []string{
	"prompt", "seed", "variation", "variation-strength", "image", "mask", "strength", request.ReferenceImageKey,
}

type presetsDialog struct {
	form      *Form
	modal     dialog.Dialog
	nameEntry *widgets.Entry
	rows      *fyne.Container
	hintLabel *widget.Label
}

// ShowPresets shows the dialog that applies, saves and deletes presets.
func (f *Form) ShowPresets() {
	d := &presetsDialog{
		form:      f,
		nameEntry: widgets.NewEntry(1),
		rows:      container.NewVBox(),
		hintLabel: widgets.NewHintLabel(""),
	}
	d.nameEntry.PlaceHolder = "A name for the current settings"
	d.nameEntry.OnSubmitted = func(string) { d.savePreset() }
	saveButton := widgets.NewButton("Save", nil, widget.HighImportance, d.savePreset)
	header := container.NewBorder(nil, nil, nil, saveButton, d.nameEntry)
	content := container.NewBorder(header, d.hintLabel, nil, nil, container.NewVScroll(d.rows))
	d.modal = f.deps.Dialogs.ShowDialog("Presets", content, fyne.NewSize(560, 440))
	f.deps.Window.Canvas().Focus(d.nameEntry)
	d.updatePresets(nil)
}

// updatePresets applies update, unless it is nil, to the presets file in the background, and then lists the file.
func (d *presetsDialog) updatePresets(update func(*prefs.PresetValues)) {
	d.form.deps.Scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		var updateErr error
		if update != nil {
			updateErr = d.form.deps.Prefs.Presets.Update(update)
		}
		presets, loadErr := d.form.deps.Prefs.Presets.Load()
		widgets.RunOnUIThread(func() { d.showRows(presets, errors.Join(updateErr, loadErr)) })
	})
}

func (d *presetsDialog) showRows(presets prefs.PresetValues, err error) {
	d.rows.RemoveAll()
	for _, name := range slices.Sorted(maps.Keys(presets)) {
		d.rows.Add(d.newRow(name, presets[name]))
	}
	hint := "A preset stores the settings, without the prompt and the seed. Click one to apply it."
	if err != nil {
		hint = widgets.FormatError(err)
	}
	d.hintLabel.SetText(hint)
}

func (d *presetsDialog) newRow(name string, values map[string]string) fyne.CanvasObject {
	applyButton := widgets.NewFlatButton(textutil.TruncateText(name, 50), nil, func() {
		d.modal.Hide()
		d.form.ReplaceFieldValues(values)
	})
	applyButton.Alignment = widget.ButtonAlignLeading
	deleteButton := widgets.NewFlatButton("Delete", theme.DeleteIcon(), func() {
		d.updatePresets(func(presets *prefs.PresetValues) { delete(*presets, name) })
	})
	return container.NewBorder(nil, nil, nil, deleteButton, applyButton)
}

// savePreset never overwrites a preset: a duplicate name gets a numeric suffix.
func (d *presetsDialog) savePreset() {
	name := strings.TrimSpace(d.nameEntry.Text)
	if name == "" {
		d.hintLabel.SetText("Type a name first.")
		return
	}
	values := d.form.ReadFieldValues()
	for _, key := range perImageSettings {
		delete(values, key)
	}
	d.nameEntry.SetText("")
	d.updatePresets(func(presets *prefs.PresetValues) {
		uniqueName := name
		for suffix := 2; (*presets)[uniqueName] != nil; suffix++ {
			uniqueName = fmt.Sprintf("%s %d", name, suffix)
		}
		updated := prefs.PresetValues{uniqueName: values}
		maps.Copy(updated, *presets)
		*presets = updated
	})
}
