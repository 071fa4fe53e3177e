package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"eddy/engine/fsutil"
	"eddy/engine/request"
	"eddy/engine/sweep"
)

// parseSweep builds the sweep that the flags define, and reports all their errors together.
// Whether the CFG scale is the default axis is decided later, when the model is loaded.
func (c *compareCommand) parseSweep(ctx context.Context) (sweep.Sweep, error) {
	promptAxes, promptsErr := parseAxes(c.promptsPaths, readPromptAxis)
	seedAxes, seedsErr := parseAxes(c.seedLists, newAxisParser("seed"))
	rowAxes, rowsErr := parseAxes(c.rowAxes, parseNamedAxis)
	columnAxes, columnsErr := parseAxes(c.columnAxes, parseNamedAxis)
	guidanceAxes, guidanceErr := parseAxes(c.guidanceScaleLists, newAxisParser("guidance"))
	definition := sweep.Sweep{
		SettingValues: c.settingValues,
		RowAxes:       slices.Concat(promptAxes, seedAxes, rowAxes),
		ColumnAxes:    slices.Concat(columnAxes, guidanceAxes),
	}
	conflictErr := checkAxisConflicts(definition)
	_, settingsErr := request.DefaultRequest.WithSettings(c.settingValues)
	if definition.HasAxis("sigma") && c.settingValues["sampler"] == "" {
		definition.SettingValues["sampler"] = request.EulerMaruyama
	}
	c.model.vae = c.settingValues["vae"]
	importErr := c.parameterImport.readParameters(ctx, &c.model, importOptions{
		loader:       c.ModelLoader,
		isOverridden: func(key string) bool { return isDefinedBySweep(definition, key) },
		setStatus:    c.setStatus,
	})
	definition.Model = c.model.reference
	return definition, errors.Join(
		promptsErr, seedsErr, rowsErr, columnsErr, guidanceErr, conflictErr, settingsErr, importErr)
}

// isDefinedBySweep reports whether definition fixes or varies a setting.
// Without a column axis, it may vary the distilled guidance by default.
func isDefinedBySweep(definition sweep.Sweep, key string) bool {
	mayBeDefaultAxis := key == "distilled" && len(definition.ColumnAxes) == 0
	return hasKey(definition.SettingValues, key) || definition.HasAxis(key) || mayBeDefaultAxis
}

// checkAxisConflicts rejects each setting that has both a fixed value and an axis.
func checkAxisConflicts(definition sweep.Sweep) error {
	var errs []error
	for key := range definition.SettingValues {
		if definition.HasAxis(key) {
			errs = append(errs, newUsageErrorf("the %s is provided both alone and as a list; omit one", key))
		}
	}
	return errors.Join(errs...)
}

// An axisParser converts the value of one flag to an axis.
type axisParser func(flagValue string) (sweep.Axis, error)

// parseAxes returns one axis for each of flagValues, even for those that are invalid.
func parseAxes(flagValues []string, parse axisParser) ([]sweep.Axis, error) {
	axes := make([]sweep.Axis, len(flagValues))
	errs := make([]error, len(flagValues))
	for i, flagValue := range flagValues {
		axes[i], errs[i] = parse(flagValue)
	}
	return axes, errors.Join(errs...)
}

func newAxisParser(settingKey string) axisParser {
	return func(list string) (sweep.Axis, error) { return sweep.ParseAxis(settingKey, list) }
}

func parseNamedAxis(flagValue string) (sweep.Axis, error) {
	settingKey, list, hasSeparator := strings.Cut(flagValue, "=")
	if !hasSeparator {
		return sweep.Axis{}, newUsageErrorf("an axis is written SETTING=LIST, as in seed=1,2,3, not %.40q", flagValue)
	}
	return sweep.ParseAxis(settingKey, list)
}

// readPromptAxis reads a file of prompts. Unlike `eddy generate`, it accepts a pipe, and allows more lines.
func readPromptAxis(path string) (sweep.Axis, error) {
	content, err := readTextFileOrPipe(path)
	if err != nil {
		return sweep.Axis{}, fmt.Errorf("cannot read the prompts in %s: %w", path, fsutil.UnwrapPathError(err))
	}
	lines, err := request.SplitPrompts(filepath.Base(path), string(content), sweep.MaxAxisValueCount)
	if err != nil {
		return sweep.Axis{}, err
	}
	prompts := make([]string, len(lines))
	for i, line := range lines {
		prompts[i] = line.Prompt
	}
	setting, _ := request.LookupSetting("prompt")
	axis, err := sweep.NewAxis(setting, prompts)
	if err != nil {
		return axis, fmt.Errorf("in %s, %w", path, err)
	}
	return axis, nil
}

func readTextFileOrPipe(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return fsutil.ReadText(file)
}
