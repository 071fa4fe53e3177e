package train

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/widget"

	"eddy/engine"
	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/models/trainable"
	"eddy/training"
	"eddy/ui/form"
	"eddy/ui/prefs"
	"eddy/ui/widgets"
)

var (
	datasetSetting = request.Setting{
		Key:   "folder", // persisted in the preferences
		Label: "Dataset",
		Hint:  "Drop or choose a directory, or type it and press Enter.",
	}
	runNameSetting    = request.Setting{Key: "name", Label: "Name", Hint: "Of the run and its result."}
	basicOptionKeys   = []string{"method", "trigger", "steps", "path", "objective"}
	defaultEnumOption = request.EnumOption{Label: "Default", Hint: "Derived from the other settings."}
)

// A configPanel holds the settings of the next run, below its time and memory estimate.
type configPanel struct {
	*form.Panel
	datasetField, nameField     *form.Field
	estimateLabel, warningLabel *widget.Label
	estimateView                *fyne.Container
	onTargetEdited              func() // called when the dataset directory or the run name is edited
}

func newConfigPanel(store *prefs.Store, onChanged func(), openDataset func(path string), onBrowse func()) *configPanel {
	c := &configPanel{
		estimateLabel: &widget.Label{Wrapping: fyne.TextWrapWord},
		warningLabel:  widgets.NewHintLabel(""),
		estimateView:  widgets.NewColumn(5),
	}
	c.warningLabel.Importance = widget.WarningImportance
	saveState := func() {
		store.TrainForm = c.State()
		store.ScheduleSave()
	}
	c.Panel = form.NewPanel(func() {
		if !c.IsSettingValues {
			saveState()
			onChanged()
		}
	})
	c.IsSettingValues = true
	c.addFields(onBrowse)
	c.datasetField.Entry.OnSubmitted = openDataset
	c.restoreState(store.TrainForm)
	c.IsSettingValues = false
	for _, field := range []*form.Field{c.datasetField, c.nameField} { // editing these does not change the plan
		field.Entry.OnChanged = func(string) {
			saveState()
			c.onTargetEdited()
		}
	}
	c.showEstimate("", nil)
	_, _ = c.parseConfig("") // hides the fields of other methods
	return c
}

func (c *configPanel) addFields(onBrowse func()) {
	browseLink := container.NewCenter(widgets.TrimPadding(widgets.NewLink("Choose…", onBrowse)))
	c.datasetField = c.AddTextField(datasetSetting, 1, browseLink)
	c.nameField = c.AddInlineField(runNameSetting, widgets.SelectFieldWidth)
	var basicFields, advancedFields []*form.Field
	for _, option := range training.Options {
		field := c.addOptionField(option)
		if slices.Contains(basicOptionKeys, option.Key) {
			basicFields = append(basicFields, field)
		} else {
			advancedFields = append(advancedFields, field)
		}
	}
	header := widgets.NewColumn(8, c.datasetField.View, c.estimateView)
	c.ArrangeFields(header, append(basicFields, c.nameField), advancedFields)
}

func (c *configPanel) addOptionField(option training.Option) *form.Field {
	switch {
	case option.EnumOptions != nil:
		if option.Key == "path" { // its default depends on the objective
			option.EnumOptions = append([]request.EnumOption{defaultEnumOption}, option.EnumOptions...)
		}
		field := c.AddSelectField(option.Setting)
		field.SetText(option.EnumOptions[0].Name)
		return field
	case option.Key == "trigger" || option.Key == "samples" || option.Key == training.ReferencesOptionKey:
		return c.AddTextField(option.Setting, 1, nil)
	}
	return c.AddInlineField(option.Setting, widgets.NumberFieldWidth+20)
}

func (c *configPanel) restoreState(state prefs.FormState) {
	c.datasetField.SetText(state.Values[datasetSetting.Key])
	c.nameField.SetText(state.Values[runNameSetting.Key])
	for _, option := range training.Options {
		c.Field(option.Key).SetText(state.Values[option.Key])
	}
	c.SetAdvancedVisible(state.Flags["more"])
}

// updateTriggerField disables the trigger words if the trained model would use no captions. model may be nil.
func (c *configPanel) updateTriggerField(model engine.Model) {
	usesCaptions := c.Field("method").Text() != training.MethodScratch
	if usesCaptions && model != nil {
		trainableModel, _ := trainable.New(model) // the estimate reports a model that cannot be trained
		usesCaptions = !model.Info().Unconditional && !trainableModel.ClassConditional
	}
	reason := ""
	if !usesCaptions {
		reason = "This model uses no captions, so this does not apply."
	}
	c.Field("trigger").SetDisabledReason(reason)
}

// updateReferencesField disables the reference directories unless model, which may be nil, is an editing model.
func (c *configPanel) updateReferencesField(model engine.Model) {
	isScratch := c.Field("method").Text() == training.MethodScratch
	reason := ""
	if isScratch || model != nil && model.Info().ReferenceFormat.MaxCount == 0 {
		reason = "This model takes no reference images, so this does not apply."
	}
	c.Field(training.ReferencesOptionKey).SetDisabledReason(reason)
}

// parseConfig shows only the fields of the selected method, marks the invalid ones, and returns the first error.
func (c *configPanel) parseConfig(modelReference string) (config training.Config, firstErr error) {
	config.Model = modelReference
	method := c.Field("method").Text()
	for _, option := range training.Options {
		field := c.Field(option.Key)
		c.SetFieldVisible(field, option.RequiredMethod == "" || option.RequiredMethod == method)
		var err error
		if field.IsActive() {
			config, err = config.WithSettings(map[string]string{option.Key: field.Text()})
		}
		field.SetError(err)
		firstErr = cmp.Or(firstErr, err)
	}
	return config, firstErr
}

// showDefaults sets the placeholder of each empty field to the value that the plan uses.
func (c *configPanel) showDefaults(planConfig training.Config, defaultRunName string) {
	for _, option := range training.Options {
		if entry := c.Field(option.Key).Entry; entry != nil && entry.Text == "" {
			entry.SetPlaceHolder(option.FormatValue(planConfig))
		}
	}
	c.nameField.Entry.SetPlaceHolder(defaultRunName)
}

// showEstimate shows estimate and warnings. An empty one takes no space.
func (c *configPanel) showEstimate(estimate string, warnings []string) {
	c.estimateLabel.Text = estimate
	c.warningLabel.Text = strings.Join(warnings, "\n")
	c.estimateView.Objects = nil
	for _, label := range []*widget.Label{c.estimateLabel, c.warningLabel} {
		if label.Text != "" {
			c.estimateView.Add(widgets.TrimPadding(label))
		}
	}
	widgets.SetVisible(c.estimateView, len(c.estimateView.Objects) > 0)
	c.View.Refresh()
}

// showError shows err instead of the estimate, and marks the field that err names.
func (c *configPanel) showError(err error) {
	settingErr, isSettingErr := errors.AsType[request.SettingError](err)
	hasErrorKey := func(option training.Option) bool { return option.Key == settingErr.SettingKey }
	if isSettingErr && slices.ContainsFunc(training.Options, hasErrorKey) {
		c.Field(settingErr.SettingKey).SetError(err)
	}
	c.showEstimate("", []string{widgets.FormatError(err)})
}

// resolveDatasetDirectory returns the absolute path in the dataset field, or "" if the field is blank.
func (c *configPanel) resolveDatasetDirectory() string {
	if strings.TrimSpace(c.datasetField.Text()) == "" {
		return ""
	}
	return fsutil.ResolveUserPath(c.datasetField.Text())
}
