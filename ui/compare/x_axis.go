package compare

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"eddy/engine/request"
	"eddy/engine/sweep"
	"eddy/ui/form"
)

// The X axis is the CFG scale, or the distilled guidance scale of a model that has one. The other is then a slider.

// formatListKey returns the key of the field that lists the X axis values of a setting.
func formatListKey(settingKey string) string { return settingKey + "-list" }

func addXAxisFields(f *form.Form) []*form.Field {
	addListField := func(settingKey, label string) *form.Field {
		const hint = "A list such as 1, 2, 4, or a range such as 1-9 (+2)."
		return f.AddTextField(request.Setting{Key: formatListKey(settingKey), Label: label, Hint: hint}, 1, nil)
	}
	fields := []*form.Field{
		f.AddSelectField(request.Setting{Key: xAxisKey, Label: "X axis", EnumOptions: []request.EnumOption{
			{Name: "distilled", Label: "Distilled guidance", Hint: "This model is guidance-distilled."},
			{Name: "guidance", Label: "CFG scale (w)", Hint: "Adds true CFG, at two model evaluations a step."},
		}}),
		addListField("distilled", "Distilled guidance values"),
		addListField("guidance", "CFG scale (w) values"),
	}
	return append(fields, f.AddGuidanceFields(func() {})...)
}

// supportsDistilledXAxis reports whether the X axis can be distilled guidance, which models on the Y axis may lack.
func (t *Tab) supportsDistilledXAxis() bool {
	yAxis := t.readYAxisSetting()
	return t.deps.ActiveModel.Info().IsGuidanceDistilled() && yAxis != "distilled" && yAxis != sweep.ModelSetting.Key
}

// readXAxisSetting returns the key of the setting that varies between columns.
func (t *Tab) readXAxisSetting() string {
	if t.supportsDistilledXAxis() {
		return t.form.Field(xAxisKey).Text()
	}
	return "guidance"
}

func (t *Tab) updateXAxisVisibility(xAxis string) {
	for key, isVisible := range map[string]bool{
		xAxisKey:                   t.supportsDistilledXAxis(),
		formatListKey("guidance"):  xAxis == "guidance",
		formatListKey("distilled"): xAxis == "distilled",
		"guidance":                 xAxis != "guidance",
		"distilled":                xAxis != "distilled" && t.deps.ActiveModel.Info().IsGuidanceDistilled(),
	} {
		t.form.SetFieldVisible(t.form.Field(key), isVisible)
	}
}

// addXAxisValues adds the columns that text lists to the latest sweep, ignoring later edits of the form.
func (t *Tab) addXAxisValues(text string) {
	s := *t.latestSweep
	if len(s.ColumnAxes) == 0 {
		return
	}
	currentValues := s.ColumnAxes[0].Values
	axis, err := sweep.ParseAxis(s.ColumnAxes[0].Key, text)
	t.deps.Notifier.ShowError(err)
	if err != nil {
		return
	}
	axis.Values = slices.Concat(currentValues, axis.Values)
	slices.SortStableFunc(axis.Values, func(a, b string) int { return cmp.Compare(parseScale(a), parseScale(b)) })
	axis.Values = slices.Compact(axis.Values)
	s.ColumnAxes = []sweep.Axis{axis}
	if err := validateCellCount(s); err != nil {
		t.deps.Notifier.ShowError(err)
		return
	}
	listField := t.form.Field(formatListKey(axis.Key))
	formAxis, _ := sweep.ParseAxis(axis.Key, listField.Text()) // an invalid list does not match currentValues
	if s.Model == t.deps.ActiveModel.Reference && slices.Equal(formAxis.Values, currentValues) {
		t.form.SetFieldValues(map[string]string{listField.Key: strings.Join(axis.Values, ", ")})
	}
	t.resolveSweep(s, false, nil)
}

// parseScale parses a value of the X axis, which sweep.ParseAxis has validated.
func parseScale(text string) float64 {
	scale, _ := strconv.ParseFloat(text, 64)
	return scale
}
