package cli

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"eddy/engine"
	"eddy/engine/imageproc"
	"eddy/engine/metadata"
	"eddy/engine/request"
	"eddy/models/filematch"
)

type parametersReport struct {
	Width       int                        `json:"width,omitempty"`
	Height      int                        `json:"height,omitempty"`
	Program     string                     `json:"program,omitempty"`
	Model       string                     `json:"model,omitempty"`
	Hashes      engine.ContentHashes       `json:"hashes,omitzero"`
	Settings    map[string]json.RawMessage `json:"settings,omitempty"`
	Unsupported []string                   `json:"not_honoured"`
	Parameters  string                     `json:"parameters,omitempty"`
}

func isImageOrParametersFile(path string) bool {
	if metadata.IsTextFile(path) || imageproc.HasKnownExtension(path) {
		return !isDirectory(path)
	}
	file, _ := metadata.ReadFile(path) // an image without parameters has an error, but also a width
	return file.Width > 0
}

func (p *Program) describeImage(path string) error {
	file, err := metadata.ReadFile(path)
	report := parametersReport{
		Width:       file.Width,
		Height:      file.Height,
		Program:     file.Program,
		Model:       file.Model,
		Hashes:      file.Hashes,
		Settings:    encodeSettingValues(file.SettingValues),
		Unsupported: []string{},
		Parameters:  file.ParametersText,
	}
	if errors.Is(err, metadata.ErrNoParameters) && !metadata.IsTextFile(path) {
		size := request.Size{Width: file.Width, Height: file.Height}
		rows := removeEmptyRows(
			newRow("size", size.String()),
			newRow("settings", "none were saved in this image"),
			newRow("comment", file.ParametersText),
		)
		return p.printResult(report, rows...)
	}
	if err != nil {
		return err
	}
	matcher := filematch.NewQuickMatcher(p.ModelLoader)
	_, parameters := matcher.MatchModel(file.ImportedParameters)
	report.Unsupported = append(report.Unsupported, matcher.MatchOverrides(parameters).Unsupported...)
	rows := []resultRow{newRow("program", file.Program), newRow("model", file.Model)}
	rows = append(rows, formatRecordedSettingRows(file.SettingValues)...)
	rows = append(rows, newRow("left out", strings.Join(report.Unsupported, "\n")))
	return p.printResult(report, removeEmptyRows(rows...)...)
}

func formatRecordedSettingRows(settingValues map[string]string) []resultRow {
	req, _ := request.DefaultRequest.WithSettings(settingValues)
	return formatSettingRows(req, func(setting request.Setting) bool {
		isDefault := setting.FormatValue(req) == setting.FormatValue(request.DefaultRequest)
		isHidden := isDefault && isHiddenAtDefault(setting)
		return settingValues[setting.Key] != "" && !isHidden
	})
}

// isHiddenAtDefault reports whether a setting gets a row only if its value differs from the default.
func isHiddenAtDefault(setting request.Setting) bool {
	return setting.ModelSpecific ||
		strings.Contains(setting.Key, "variation") ||
		strings.Contains(setting.Key, "strength") ||
		setting.Key == "upscale"
}

// encodeSettingValues encodes validated settingValues as a request's JSON does, with numbers as JSON numbers.
func encodeSettingValues(settingValues map[string]string) map[string]json.RawMessage {
	req, _ := request.DefaultRequest.WithSettings(settingValues)
	encodedRequest, _ := json.Marshal(req)
	var encodedValues map[string]json.RawMessage
	_ = json.Unmarshal(encodedRequest, &encodedValues)
	maps.DeleteFunc(encodedValues, func(key string, _ json.RawMessage) bool { return !hasKey(settingValues, key) })
	return encodedValues
}
