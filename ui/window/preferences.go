package window

import (
	"context"
	"fmt"
	"os"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"eddy/engine/appconfig"
	"eddy/engine/device"
	"eddy/engine/fsutil"
	"eddy/engine/modelcache"
	"eddy/engine/request"
	"eddy/engine/storage"
	"eddy/ui/widgets"
)

// A preferenceAccessor returns a pointer to one field of preferences.
type preferenceAccessor func(preferences *appconfig.Preferences) *string

// A preferenceParser validates text and returns its canonical form.
type preferenceParser func(text string) (string, error)

// A preferenceField edits one field of appconfig.Preferences. An empty text selects the default, and is not parsed.
type preferenceField struct {
	label       string
	placeholder string
	accessory   fyne.CanvasObject // shown after the entry
	accessor    preferenceAccessor
	parse       preferenceParser

	entry       *widgets.Entry
	initialText string
}

type preferencesDialog struct {
	window      *Window
	fields      []*preferenceField
	rows        *widget.Form
	statusLabel *widget.Label
	modal       dialog.Dialog
}

func (w *Window) showPreferences() {
	d := &preferencesDialog{
		window:      w,
		rows:        widget.NewForm(),
		statusLabel: widgets.NewHintLabel("An empty field uses its default. Existing files are not moved."),
	}
	d.addThemeRow()
	d.addStorageRows()
	d.addInitImageRow()
	d.addDeviceRows()
	content := container.NewBorder(nil, d.statusLabel, nil, nil, container.NewVScroll(d.rows))
	saveButton := widgets.NewButton("Save", nil, widget.HighImportance, d.saveChanges)
	d.modal = w.dialogs.ShowDialog("Preferences", content, fyne.NewSize(720, 500), saveButton)
	w.Canvas().FocusNext()
}

func (d *preferencesDialog) addThemeRow() {
	dropdown := widgets.NewSelect(nil)
	for _, option := range themeOptions {
		dropdown.Options = append(dropdown.Options, option.label)
		if string(option.mode) == d.window.prefs.Theme {
			dropdown.Selected = option.label
		}
	}
	dropdown.OnChanged = func(string) { d.window.setTheme(themeOptions[dropdown.SelectedIndex()].mode) }
	d.rows.Append("Theme", dropdown)
}

func (d *preferencesDialog) addStorageRows() {
	config := d.window.config.Get()
	d.addDirectoryRow("Gallery", config.OutputDirectory,
		func(p *appconfig.Preferences) *string { return &p.OutputDirectory })
	d.addDirectoryRow("Models", config.ModelsDirectory,
		func(p *appconfig.Preferences) *string { return &p.ModelsDirectory })
	d.addDirectoryRow("Training runs", config.RunsDirectory,
		func(p *appconfig.Preferences) *string { return &p.RunsDirectory })
	d.addDirectoryRow("Cache", config.CacheDirectory,
		func(p *appconfig.Preferences) *string { return &p.CacheDirectory })
	d.addFieldRow(&preferenceField{
		label:       "Cache limit (GB)",
		placeholder: "32",
		accessory:   widgets.NewFlatButton("Clear now", theme.DeleteIcon(), d.clearCache),
		accessor:    func(p *appconfig.Preferences) *string { return &p.CacheGB },
		parse:       newGigabyteParser("the cache limit", 0),
	})
}

func (d *preferencesDialog) addDeviceRows() {
	d.addFieldRow(&preferenceField{
		label:       "Device",
		placeholder: "auto; or cpu, webgpu, cuda or cuda:N",
		accessory:   newRestartHint(),
		accessor:    func(p *appconfig.Preferences) *string { return &p.Device },
		parse: func(text string) (string, error) {
			selector, err := device.ParseSelector(text)
			return string(selector), err
		},
	})
	d.addFieldRow(&preferenceField{
		label:       "VRAM or RAM (GB)",
		placeholder: "Detected automatically",
		accessory:   newRestartHint(),
		accessor:    func(p *appconfig.Preferences) *string { return &p.MemoryBudget },
		parse:       newGigabyteParser("the memory", 0.1),
	})
}

func newRestartHint() fyne.CanvasObject {
	return container.NewCenter(&widget.Label{
		Text:       "after a restart",
		Importance: widget.LowImportance,
		SizeName:   theme.SizeNameCaptionText,
	})
}

// newGigabyteParser returns a parser that accepts an optional GB suffix. Its errors start with noun.
func newGigabyteParser(noun string, minimum float64) preferenceParser {
	return func(text string) (string, error) {
		gigabytes, err := request.NewFloatParser(minimum, 1e5)(strings.TrimSuffix(strings.ToUpper(text), "GB"))
		if err != nil {
			return "", fmt.Errorf("%s %w", noun, err)
		}
		return fmt.Sprint(gigabytes), nil
	}
}

func (d *preferencesDialog) addFieldRow(field *preferenceField) {
	preferences := d.window.config.Get().Preferences
	field.initialText = *field.accessor(&preferences)
	field.entry = widgets.NewEntry(1)
	field.entry.Text = field.initialText
	field.entry.PlaceHolder = field.placeholder
	field.entry.OnSubmitted = func(string) { d.saveChanges() }
	d.fields = append(d.fields, field)
	d.rows.Append(field.label, container.NewBorder(nil, nil, nil, field.accessory, field.entry))
}

func (d *preferencesDialog) addDirectoryRow(label, currentDirectory string, accessor preferenceAccessor) {
	field := &preferenceField{
		label:       label,
		placeholder: currentDirectory,
		accessor:    accessor,
		parse:       parseWritableDirectory,
	}
	field.accessory = widgets.NewFlatButton("Choose…", theme.FolderOpenIcon(), func() {
		d.window.dialogs.ShowDirectoryDialog(field.entry.SetText)
	})
	d.addFieldRow(field)
	if field.initialText != "" { // currentDirectory is then not the default
		field.entry.SetPlaceHolder("The default directory")
	}
}

func parseWritableDirectory(text string) (string, error) {
	directory := fsutil.ResolveUserPath(text)
	return directory, fsutil.EnsureWritableDirectory(directory)
}

// saveChanges writes only the edited fields, since another instance of Eddy may have changed the others.
func (d *preferencesDialog) saveChanges() {
	changes := map[*preferenceField]string{}
	for _, field := range d.fields {
		if text := strings.TrimSpace(field.entry.Text); text != field.initialText {
			changes[field] = text
		}
	}
	d.window.scheduler.DiskQueue.EnqueueJob(func(context.Context) {
		err := d.window.applyPreferenceChanges(changes)
		widgets.RunOnUIThread(func() {
			d.showStatus(err, "")
			if err == nil {
				d.modal.Hide()
			}
		})
	})
}

// applyPreferenceChanges saves changes and reloads the Config. It does neither if any of changes is invalid.
func (w *Window) applyPreferenceChanges(changes map[*preferenceField]string) error {
	for field, text := range changes {
		if text == "" {
			continue
		}
		canonicalText, err := field.parse(text)
		if err != nil {
			return err
		}
		changes[field] = canonicalText
	}
	store := appconfig.NewPreferencesStore(w.config.Get().ConfigDirectory)
	err := store.Update(func(preferences *appconfig.Preferences) {
		for field, text := range changes {
			*field.accessor(preferences) = text
		}
	})
	if err != nil {
		return err
	}
	config := appconfig.LoadConfig()
	storage.Configure(config)
	w.config.Set(config)
	return nil
}

func (d *preferencesDialog) clearCache() {
	d.showStatus(nil, "The cache will be cleared as soon as the device is idle.")
	d.window.scheduler.SubmitDeviceJob(func(_ context.Context, cache *modelcache.ModelCache) error {
		cache.Close()
		return os.RemoveAll(d.window.config.Get().CacheDirectory)
	}, func(err error) { d.showStatus(err, "The cache is empty.") })
}

// showStatus shows err, or message if err is nil.
func (d *preferencesDialog) showStatus(err error, message string) {
	d.statusLabel.Importance = widget.LowImportance
	if err != nil {
		message = widgets.FormatError(err)
		d.statusLabel.Importance = widget.DangerImportance
	}
	d.statusLabel.SetText(message)
}
