package compare

import (
	"cmp"
	"fmt"

	"eddy/engine/sweep"
	"eddy/ui/form"
)

const maxCellCount = 400

// validateForm marks the invalid fields, and returns the first known error. It does no I/O.
func (t *Tab) validateForm() error {
	t.updateFieldStates(t.readXAxisSetting())
	_, settingsErr := t.form.ParseRequest()
	s, axisErr := t.parseSweep()
	if err := cmp.Or(axisErr, settingsErr); err != nil {
		return err
	}
	err := validateCellCount(s)
	t.form.Field(yAxisKey).SetError(err)
	return err
}

// parseSweep returns the sweep that the form specifies, and marks the invalid axes. It does not validate the settings.
func (t *Tab) parseSweep() (sweep.Sweep, error) {
	xAxis := t.readXAxisSetting()
	s := sweep.Sweep{Model: t.deps.ActiveModel.Reference, SettingValues: t.form.ReadFieldValues()}
	var xAxisErr, yAxisErr error
	xValuesField := t.form.Field(formatListKey(xAxis))
	if xValuesField.IsActive() {
		s.ColumnAxes, xAxisErr = parseAxis(xAxis, xValuesField.Text(), xValuesField)
	}
	yAxisField := t.form.Field(yAxisKey)
	if yAxisField.Text() != noAxis {
		s.RowAxes, yAxisErr = parseAxis(yAxisField.Text(), t.form.Field(yValuesKey).Text(), yAxisField)
	}
	return s, cmp.Or(xAxisErr, yAxisErr)
}

// parseAxis parses values for settingKey, and sets or clears the error of errorField.
func parseAxis(settingKey, values string, errorField *form.Field) ([]sweep.Axis, error) {
	axis, err := sweep.ParseAxis(settingKey, values)
	errorField.SetError(err)
	return []sweep.Axis{axis}, err
}

func validateCellCount(s sweep.Sweep) error {
	if cellCount := s.CountCells(); cellCount > maxCellCount {
		return fmt.Errorf("the grid has %.0f cells, and the window's limit is %d; use `eddy compare` for more",
			cellCount, maxCellCount)
	}
	return nil
}
