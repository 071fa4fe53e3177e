package compare

import (
	"fmt"

	"fyne.io/fyne/v2/theme"

	"eddy/engine/request"
	"eddy/engine/sweep"
	"eddy/models/discovery"
	"eddy/ui/form"
	"eddy/ui/maskeditor"
	"eddy/ui/referencepanel"
	"eddy/ui/widgets"
)

// Keys of the axis fields. They are persisted in the preferences.
const (
	xAxisKey   = "across"
	yAxisKey   = "axis"
	yValuesKey = "values"
)

func (t *Tab) buildForm() {
	f := form.New(t.deps.buildFormDependencies(), t.deps.Prefs.CompareForms, func(prompt string) {
		t.form.ReplaceFieldValues(map[string]string{"prompt": prompt})
		t.Start()
	})
	t.form = f
	f.OnValidate = t.validateForm
	t.references = referencepanel.New(t.deps.buildFormDependencies(), f, nil)
	basicFields := append([]*form.Field{t.references.Field}, addXAxisFields(f)...)
	basicFields = append(basicFields, t.addYAxisField())
	basicFields = append(basicFields, f.AddInlineField(form.LookupSetting("steps"), widgets.NumberFieldWidth))
	basicFields = append(basicFields, f.AddSamplerFields(func() {})...)
	t.initImage = maskeditor.NewInitImagePanel(t.deps.buildInitImageDependencies(), f, nil, func() {})
	t.initImage.ComputeDefaultSize = t.references.ComputeDefaultSize
	basicFields = append(basicFields, t.initImage.Fields...)

	randomSeedButton := widgets.NewFlatButton("", theme.ViewRefreshIcon(), func() {
		f.SetFieldValues(map[string]string{"seed": fmt.Sprint(request.NewRandomSeed())})
	})
	seedField := f.AddInlineField(form.LookupSetting("seed"), widgets.SelectFieldWidth, randomSeedButton)
	loraField := f.AddInstalledItemField(form.LookupSetting("lora"), discovery.LoRA)
	f.ArrangeFields(basicFields, f.AddAdvancedFields(seedField, loraField))
}

// LoadForm fills the form for the active model, which need not be loaded yet.
func (t *Tab) LoadForm() {
	info := t.deps.ActiveModel.Info()
	defaultYAxis := noAxis
	if info.Unconditional {
		defaultYAxis = "seed"
	}
	t.initImage.PreserveInitImage(func() {
		t.form.IsSettingValues = true // or the removal of the selected axis would be saved as an edit
		t.form.Field(yAxisKey).SetOptions(listYAxisOptions(info))
		t.form.LoadState(map[string]string{
			xAxisKey:                   "distilled",
			formatListKey("guidance"):  sweep.DefaultGuidanceScales,
			formatListKey("distilled"): sweep.DefaultDistilledGuidanceScales,
			yAxisKey:                   defaultYAxis,
			yValuesKey:                 suggestedAxisValues[defaultYAxis],
			"seed":                     fmt.Sprint(request.NewRandomSeed()),
		})
	})
	t.references.RemoveMissingImages()
	t.yValuesBySetting = map[string]string{t.readYAxisSetting(): t.form.Field(yValuesKey).Text()}
}

// updateFieldStates hides or disables the fields that have no effect with the selected axes.
func (t *Tab) updateFieldStates(xAxis string) {
	f := t.form
	yAxis := t.readYAxisSetting()
	t.updateXAxisVisibility(xAxis)
	f.SetFieldVisible(f.Field(yValuesKey), yAxis != noAxis)
	takesReferences := t.deps.ActiveModel.Info().SupportsSetting(t.references.Field.Setting)
	f.SetFieldVisible(t.references.Field, takesReferences && yAxis != request.ReferenceImageKey)
	f.IsMultiModel = yAxis == sweep.ModelSetting.Key
	disabledReasons := map[string]string{yAxis: "The Y axis sets this."}
	xAxisDisabledReason := ""
	if f.IsMultiModel {
		disabledReasons["size"] = "Each model uses its default size."
	} else if t.deps.ActiveModel.Info().Unconditional {
		xAxisDisabledReason = form.UnconditionalReason
	}
	f.Field(formatListKey(xAxis)).SetDisabledReason(xAxisDisabledReason)
	f.DisableFields(disabledReasons)
}
