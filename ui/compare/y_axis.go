package compare

import (
	"strings"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/engine/sweep"
	"eddy/models/discovery"
	"eddy/ui/form"
)

// noAxis is the value of the Y axis field for a single-row grid.
const noAxis = "none"

// suggestedAxisValues holds the initial Y axis values by setting key. They also demonstrate the list syntax.
var suggestedAxisValues = map[string]string{
	"seed":             "1-4",
	"sampler":          "euler, heun, dpmpp-2m, euler-a",
	"steps":            "2, 4, 8, 20",
	"sigma":            "0, 0.5, 1, 2",
	"schedule":         "all",
	"remedy":           "all",
	"interval":         "0-1, 0-0.3, 0.1-1",
	"fast":             "off, on",
	"clip-skip":        "1, 2",
	"prediction":       "noise, v",
	"distilled":        "2, 3.5, 5",
	"weights":          "16, 8, 4",
	"strength":         "0.3, 0.5, 0.7, 0.9",
	"upscale":          "1, 1.5, 2",
	"upscale-strength": "0.3, 0.5, 0.7",
	"reference-image":  "none |",
}

// listYAxisOptions returns "None", and each Y axis setting that the model of info supports.
func listYAxisOptions(info engine.ModelInfo) []request.EnumOption {
	options := []request.EnumOption{
		{Name: noAxis, Label: "None", Hint: "For an X/Y plot, select a setting to vary by row."},
	}
	for _, setting := range sweep.ListAxisSettings() {
		hint := "A row for each value."
		if setting.Kind == request.KindText {
			hint = "A row for each. Separate them with |."
		}
		if setting.Key == "lora" {
			hint = "Strengths as in ink:0-1 [5], or LoRAs as in ink | fox:0.5."
		}
		if setting.Kind == request.KindImageList {
			hint = "Drop files here, or type none | a.png | a.png + b.png."
		}
		if setting.Key != "guidance" && form.SupportsSetting(info, setting) {
			options = append(options, request.EnumOption{Name: setting.Key, Label: setting.Label, Hint: hint})
		}
	}
	return options
}

func (t *Tab) addYAxisField() *form.Field {
	valuesField := t.form.AddUnlabeledField(yValuesKey)
	valuesField.Entry.OnChanged = func(text string) {
		if !t.form.IsSettingValues {
			t.yValuesBySetting[t.readYAxisSetting()] = text
		}
		t.form.NotifyChanged()
	}
	axisField := t.form.AddSelectField(request.Setting{Key: yAxisKey, Label: "Y axis"}, valuesField.View)
	axisField.OnSelected = t.fillYValues
	return axisField
}

// readYAxisSetting returns the key of the setting that varies between rows, or noAxis.
func (t *Tab) readYAxisSetting() string { return t.form.Field(yAxisKey).Text() }

func (t *Tab) setYValues(text string) { t.form.SetFieldValues(map[string]string{yValuesKey: text}) }

// fillYValues sets the values of a newly selected Y axis to the list last entered for it, or else to a suggestion.
func (t *Tab) fillYValues() {
	settingKey := t.readYAxisSetting()
	values := t.yValuesBySetting[settingKey]
	if values == "" {
		values = t.suggestYValues(settingKey)
	}
	t.setYValues(values)
	if settingKey == "sigma" {
		t.form.ReplaceFieldValues(map[string]string{"sampler": request.EulerMaruyama})
	}
}

func (t *Tab) suggestYValues(settingKey string) string {
	switch settingKey {
	case sweep.ModelSetting.Key:
		return strings.Join(t.deps.Prefs.RecentModels, " | ") + " |"
	case "lora":
		req := request.Request{LoRAs: t.form.Field(settingKey).Text()}
		if loras, _ := req.ListLoRAs(); len(loras) == 1 {
			return formatAblationValues(discovery.LoRA, loras[0].Name)
		}
		fallthrough
	case "vae":
		text := t.form.Field(settingKey).Text()
		if text == "" {
			kind := discovery.Kind(settingKey)
			t.form.ShowInstalledItemPicker(kind, func(name string) { t.setYValues(formatAblationValues(kind, name)) })
		}
		return " | " + text
	case "prompt", "negative", "size":
		return t.form.Field(settingKey).Text() + " | "
	}
	return suggestedAxisValues[settingKey]
}

// formatAblationValues returns axis values that generate with and without the named LoRA or VAE.
func formatAblationValues(kind discovery.Kind, name string) string {
	switch {
	case kind == discovery.VAE:
		return " | " + name
	case strings.Contains(name, ","): // a list of strengths cannot contain a comma
		return " | " + request.FormatLoRATag(name)
	}
	return name + ":0-1 [3]"
}
