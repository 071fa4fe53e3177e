// Package modelconfig parses eddy.json, which holds the settings of a model that diffusers has no key for.
package modelconfig

import (
	"encoding/json"
	"fmt"
	"maps"

	"eddy/engine"
	"eddy/engine/fsutil"
	"eddy/engine/request"
)

const (
	// FileName is the name of the model config in a diffusers directory.
	FileName = "eddy.json"
	// Version is the newest supported version of the file format.
	Version = 1

	maxTextTokens = 4096
)

// A Config holds the settings that diffusers has no key for. Each field is optional, and so is the file.
type Config struct {
	Version         int      `json:"version"`
	TextTokenCount  int      `json:"text_tokens"` // the padded sequence length of T5 or Qwen, which affects the image
	Examples        []string `json:"examples"`
	Subjects        []string `json:"subjects"`
	ConfigDirectory string   `json:"configs"` // for a checkpoint, a sibling directory with diffusers' config files
	// AcceptsReferences overrides the detection of whether an editing model takes reference images.
	AcceptsReferences *bool `json:"accepts_references"`

	Defaults request.Request // from the members whose keys are setting keys
}

// GeneralExamplePrompts are the example prompts of a general-purpose text-to-image model.
var GeneralExamplePrompts = []string{
	"a lighthouse in a storm, oil painting",
	"a photo of a red fox in the snow",
	"a cosy reading nook, watercolour",
	"a steam train on a viaduct at dawn",
}

// NewConfig returns the default config.
func NewConfig() Config { return Config{TextTokenCount: 512, Defaults: request.DefaultRequest} }

// ReadFile decodes the file name over c, if it exists. It skips ignoredKeys, which the caller decodes separately.
func (c *Config) ReadFile(directory fsutil.Directory, name string, ignoredKeys ...string) error {
	if !directory.HasEntry(name) {
		return nil
	}
	members, err := readMembers(directory, name)
	if err != nil {
		return err
	}
	for _, key := range ignoredKeys {
		delete(members, key)
	}
	if err := c.decodeMembers(members); err != nil {
		return NewFileError(directory.JoinPath(name), err)
	}
	return nil
}

func (c *Config) decodeMembers(members map[string]json.RawMessage) error {
	settings, others := splitSettings(members, func(request.Setting) bool { return true })
	if err := decodeStrictly(others, c); err != nil {
		return err
	}
	if err := json.Unmarshal(settings, &c.Defaults); err != nil {
		return err
	}
	if c.TextTokenCount < 2 || c.TextTokenCount > maxTextTokens {
		return fmt.Errorf("text_tokens must be from 2 to %d, not %d", maxTextTokens, c.TextTokenCount)
	}
	return nil
}

// EncodeWithReferenceSupport returns the config file of directory, which may be absent, with accepts_references set.
func EncodeWithReferenceSupport(directory fsutil.Directory) (fsutil.WriteFunc, error) {
	members := map[string]json.RawMessage{}
	if directory.HasEntry(FileName) {
		stored, err := readMembers(directory, FileName)
		if err != nil {
			return nil, err
		}
		maps.Copy(members, stored)
	}
	members["accepts_references"] = json.RawMessage("true")
	return fsutil.NewJSONWriteFunc(members), nil
}

// NewFileError attributes cause to the config file at path. It does not wrap cause, since a validation error would be
// attributed to the request.
func NewFileError(path string, cause error) error {
	return fmt.Errorf("in %s, %s", path, cause.Error())
}

// UpdateModelInfo copies the defaults, the example prompts and the supported subjects to info.
func (c Config) UpdateModelInfo(info *engine.ModelInfo) {
	info.Defaults = c.Defaults
	info.ExamplePrompts = c.Examples
	info.SupportedSubjects = c.Subjects
	info.SingleResolution = len(c.Subjects) > 0
}

// readMembers reads a JSON object. It checks the version before any other key, since a newer version may add keys.
func readMembers(directory fsutil.Directory, name string) (map[string]json.RawMessage, error) {
	var members map[string]json.RawMessage
	if err := directory.ReadJSON(name, &members); err != nil {
		return nil, err
	}
	var version int
	_ = json.Unmarshal(members["version"], &version) // decodeStrictly reports a malformed version
	if version > Version {
		return nil, fmt.Errorf("%s was written for a newer Eddy; update Eddy", directory.JoinPath(name))
	}
	return members, nil
}

// splitSettings returns one JSON object of the members that are selected settings, and one of the other members.
func splitSettings(
	members map[string]json.RawMessage, isSelected func(request.Setting) bool,
) (settings, others json.RawMessage) {
	settingMembers := map[string]json.RawMessage{}
	otherMembers := map[string]json.RawMessage{}
	for key, value := range members {
		if setting, ok := request.LookupSetting(key); ok && isSelected(setting) {
			settingMembers[key] = value
		} else {
			otherMembers[key] = value
		}
	}
	settings, _ = json.Marshal(settingMembers)
	others, _ = json.Marshal(otherMembers)
	return settings, others
}
