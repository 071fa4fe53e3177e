package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"eddy/engine/request"
)

// settingUsages replace the label and hint of settings whose flag differs from the window's field.
var settingUsages = map[string]string{
	"lora":  "A LoRA's name or file, with an optional strength, as in ink:0.8. Repeat it for more.",
	"image": "The init image `file` for img2img and inpainting. It sets the default --size.",
	"mask":  "The mask `file` for inpainting. White on black, or transparency, marks the region to regenerate.",

	request.ReferenceImageKey: "An image `file` for an editing model to change or combine. Repeat it for more.\n" +
		"The first sets the default --size.",

	"prediction": "Prediction type. One of model (the model's default), noise (epsilon), v (v-prediction).",
}

var settingShorthands = map[string]string{"guidance": "w"}

// registerSettingFlags adds a flag for each generation setting but excludedKeys.
func registerSettingFlags(command *cobra.Command, settingValues map[string]string, excludedKeys ...string) {
	for _, setting := range request.Settings {
		if !slices.Contains(excludedKeys, setting.Key) {
			registerSettingFlag(command, setting, settingValues)
		}
	}
}

// registerSettingFlag adds a flag that stores its unparsed value in settingValues.
func registerSettingFlag(command *cobra.Command, setting request.Setting, settingValues map[string]string) {
	key := setting.Key
	command.Flags().FuncP(key, settingShorthands[key], formatSettingUsage(setting), func(value string) error {
		switch key { // each occurrence of these flags adds an entry
		case "lora":
			value = request.AddLoRA(settingValues[key], value)
		case request.ReferenceImageKey:
			value = settingValues[key] + pathSeparator + value
		}
		settingValues[key] = value
		return nil
	})
	if key == "mask" {
		registerMaskModeFlag(command, settingValues)
	}
	if setting.Kind == request.KindBoolean {
		command.Flags().Lookup(key).NoOptDefVal = "on"
	}
}

// formatSettingUsage returns the help text of a setting's flag. It starts with the window's label, which is the term
// that users search for, unless that only repeats the flag's name.
func formatSettingUsage(setting request.Setting) string {
	if usage, exists := settingUsages[setting.Key]; exists {
		return usage
	}
	usage := setting.Hint
	if !strings.EqualFold(setting.Label, strings.ReplaceAll(setting.Key, "-", " ")) {
		usage = setting.Label + ". " + usage
	}
	if setting.EnumOptions != nil {
		usage += "\nOne of " + request.JoinOptionNames(setting.EnumOptions) + "."
	}
	return usage + describeFlagAlias(setting.Key)
}
