package form

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"

	"eddy/engine/request"
	"eddy/ui/widgets"
)

func (p *Panel) addField(setting request.Setting, trailing fyne.CanvasObject, rows ...fyne.CanvasObject) *Field {
	field := &Field{Setting: setting, HintLabel: widgets.NewHintLabel(setting.Hint)}
	field.View = widgets.NewLabeledControl(setting.Label, trailing, field.HintLabel, rows...)
	p.fields = append(p.fields, field)
	return field
}

// AddTextField adds an entry of lineCount lines below its label. trailing, at the right of the label, may be nil.
func (p *Panel) AddTextField(setting request.Setting, lineCount int, trailing fyne.CanvasObject) *Field {
	entry := widgets.NewEntry(lineCount)
	field := p.addField(setting, trailing, entry)
	field.bindEntry(entry, p.onChanged)
	return field
}

// AddUnlabeledField adds an entry without a label or a hint, to be embedded in another field.
func (p *Panel) AddUnlabeledField(key string) *Field {
	entry := widgets.NewEntry(1)
	field := p.addField(request.Setting{Key: key}, nil)
	field.bindEntry(entry, p.onChanged)
	field.View = entry
	return field
}

// AddStoredImageField adds a field whose text, which holds names in the image store, is hidden. It shows rows instead,
// and calls onChanged when they are to be updated.
func (p *Panel) AddStoredImageField(
	key string, onChanged func(), trailing fyne.CanvasObject, rows ...fyne.CanvasObject,
) *Field {
	field := p.AddUnlabeledField(key)
	field.Setting = LookupSetting(key)
	field.View = widgets.NewLabeledControl(field.Label, trailing, field.HintLabel, rows...)
	field.SetError(nil)
	field.Entry.OnChanged = func(string) {
		onChanged()
		p.onChanged()
	}
	return field
}

// AddInlineField adds an entry beside its label, after leadingControls.
func (p *Panel) AddInlineField(setting request.Setting, width float32, leadingControls ...fyne.CanvasObject) *Field {
	entry := widgets.NewEntry(1)
	row := container.NewHBox(append(leadingControls, widgets.WithMinWidth(width, entry))...)
	field := p.addField(setting, row)
	field.bindEntry(entry, p.onChanged)
	return field
}

// AddCheckField adds a check box.
func (p *Panel) AddCheckField(setting request.Setting) *Field {
	check := widgets.NewCheck("", func(bool) { p.onChanged() })
	field := p.addField(setting, check)
	field.controls = append(field.controls, check)
	field.Text = func() string { return strconv.FormatBool(check.Checked) }
	field.SetText = func(text string) { check.SetChecked(text == "true") }
	return field
}

// AddSliderField adds a numeric entry with a slider. The entry also accepts values outside the slider's range.
func (p *Panel) AddSliderField(setting request.Setting, slider *widgets.Slider, onDragged func()) *Field {
	entry := widgets.NewEntry(1)
	slider.OnChanged = func(value float64) {
		entry.SetText(fmt.Sprint(math.Round(value*100) / 100))
		onDragged()
	}
	field := p.addField(setting, widgets.WithMinWidth(widgets.NumberFieldWidth, entry), slider.BuildThemedView())
	field.bindEntry(entry, func() {
		if req, err := request.DefaultRequest.WithSetting(setting.Key, entry.Text); err == nil {
			value, _ := strconv.ParseFloat(setting.FormatValue(req), 64)
			slider.SetValueSilently(value)
		}
		p.onChanged()
	})
	field.Slider = slider
	field.controls = append(field.controls, slider)
	return field
}

// AddSelectField adds a dropdown of the setting's options. Its hint describes the selected option.
func (p *Panel) AddSelectField(setting request.Setting, rows ...fyne.CanvasObject) *Field {
	dropdown := widgets.NewSelect(listLabels(setting.EnumOptions))
	field := p.addField(setting, widgets.WithMinWidth(widgets.SelectFieldWidth, dropdown), rows...)
	field.dropdown = dropdown
	field.controls = append(field.controls, dropdown)
	selectedName := ""
	field.Text = func() string { return selectedName }
	field.SetText = func(text string) {
		hasName := func(option request.EnumOption) bool { return option.Name == text }
		index := slices.IndexFunc(field.EnumOptions, hasName)
		dropdown.SetSelectedIndex(max(index, 0)) // the first option replaces a stored one that is unavailable
	}
	dropdown.OnChanged = func(string) {
		option := field.EnumOptions[dropdown.SelectedIndex()]
		selectedName = option.Name
		field.Hint = option.Hint
		field.SetError(nil)
		if field.OnSelected != nil && !p.IsSettingValues {
			field.OnSelected()
		}
		p.onChanged()
	}
	return field
}
