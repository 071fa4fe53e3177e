package sweep

import (
	"fmt"
	"slices"
	"strings"

	"eddy/engine/request"
)

// MaxAxisValueCount is the maximum number of values on an axis.
const MaxAxisValueCount = 100_000

// ModelSetting describes the model axis, the only axis that is not a setting of a request.
var ModelSetting = request.Setting{Key: "model", Label: "Model", Kind: request.KindText}

// axisKeyAliases maps a setting's mathematical symbol to its key.
var axisKeyAliases = map[string]string{"w": "guidance", "σ": "sigma"}

// An Axis is a setting and the values that a sweep gives it.
type Axis struct {
	request.Setting
	// Values are distinct, and in the format of Setting.FormatValue. Those of an image list hold paths instead, until
	// BuildPlan imports the files.
	Values []string
	labels []string // of imported images, whose values are hashes
}

// ListAxisSettings returns the settings that an axis can vary.
func ListAxisSettings() []request.Setting {
	isImage := func(setting request.Setting) bool { return setting.Kind == request.KindImage }
	return append(slices.DeleteFunc(slices.Clone(request.Settings), isImage), ModelSetting)
}

// ParseAxis parses a list of values for the setting with this key. It also accepts the key's plural or symbol.
func ParseAxis(key, list string) (Axis, error) {
	setting, err := lookupAxisSetting(key)
	if err != nil {
		return Axis{}, request.NewValidationError(err)
	}
	values, err := parseValueList(setting, list)
	if err != nil {
		return Axis{}, request.NewValidationError(err)
	}
	return NewAxis(setting, values)
}

func lookupAxisSetting(key string) (request.Setting, error) {
	key = strings.ToLower(strings.TrimSpace(key))
	if canonicalKey, isAlias := axisKeyAliases[key]; isAlias {
		key = canonicalKey
	}
	var validKeys []string
	for _, setting := range ListAxisSettings() {
		if key == setting.Key || key == setting.Key+"s" {
			return setting, nil
		}
		validKeys = append(validKeys, setting.Key)
	}
	choices := strings.Join(validKeys, ", ")
	return request.Setting{}, fmt.Errorf("there is no setting %q to vary; choose one of %s", key, choices)
}

// NewAxis validates and normalizes values, and removes duplicates.
func NewAxis(setting request.Setting, values []string) (Axis, error) {
	if len(values) == 0 || len(values) > MaxAxisValueCount {
		return Axis{}, request.NewValidationError(fmt.Errorf(
			"the list for %s has %d values; give it from 1 to %d", setting.Key, len(values), MaxAxisValueCount))
	}
	axis := Axis{Setting: setting}
	seen := map[string]bool{}
	for _, value := range values {
		if setting.Key != ModelSetting.Key && setting.Kind != request.KindImageList {
			req, err := request.DefaultRequest.WithSetting(setting.Key, value)
			if err != nil {
				return Axis{}, err
			}
			value = setting.FormatValue(req)
		}
		if !seen[value] {
			seen[value] = true
			axis.Values = append(axis.Values, value)
		}
	}
	return axis, nil
}
