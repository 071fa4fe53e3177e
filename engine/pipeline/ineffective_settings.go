package pipeline

import (
	"fmt"
	"slices"

	"eddy/engine"
	"eddy/engine/request"
)

// An IneffectiveSetting is one whose value gives the same computation as its default.
type IneffectiveSetting struct {
	Key     string
	Warning string
}

// ListIneffectiveSettings resets each setting of req in turn, and lists those that leave the computation key
// unchanged. m is the model that PrepareModel returned for req.
func ListIneffectiveSettings(m engine.Model, req request.Request) (ineffective []IneffectiveSetting) {
	if skipsSampling(req) {
		warning := "At denoising strength 0 the init image is not denoised, " +
			"so the prompt and sampling settings have no effect."
		return []IneffectiveSetting{{Key: "strength", Warning: warning}}
	}
	info := m.Info()
	defaults := info.Defaults
	defaults.GuidanceScale = 1 // w is compared with no guidance, since its default is meant to have an effect
	defaults.Fast = false      // m does not record what Fast would change in a request without it
	req.Prompt = request.StripLoRATags(req.Prompt)
	key := BuildComputationKey(m, req)
	for _, setting := range request.Settings {
		isFile := setting.Kind == request.KindImage || setting.Key == "lora" || setting.Key == "vae"
		if isFile || !info.SupportsSetting(setting) || setting.FormatValue(req) == setting.FormatValue(defaults) {
			continue
		}
		reset, err := req.WithSetting(setting.Key, setting.FormatValue(defaults))
		if err == nil && BuildComputationKey(m, reset) == key {
			warning := formatIneffective(setting, req, defaults)
			ineffective = append(ineffective, IneffectiveSetting{Key: setting.Key, Warning: warning})
		}
	}
	return ineffective
}

func skipsSampling(req request.Request) bool {
	return req.InitImage != "" && req.DenoisingStrength == 0 && (req.HiresScale == 1 || req.HiresDenoisingStrength == 0)
}

func formatIneffective(setting request.Setting, req, defaults request.Request) string {
	cause, isUnused := findCause(setting.Key, req)
	if isUnused {
		return fmt.Sprintf("%s has no effect: %s.", setting.Label, cause)
	}
	return fmt.Sprintf("%s %s gives the same image as the default, %s: %s.",
		setting.Label, setting.FormatValue(req), setting.FormatValue(defaults), cause)
}

// ExplainEquivalence returns the reason that other values of settingKey give the same computation as req.
// The caller must have verified that they do.
func ExplainEquivalence(settingKey string, req request.Request) string {
	cause, _ := findCause(settingKey, req)
	return cause
}

// findCause also reports whether the setting is not read at all, as opposed to some of its values being equivalent.
func findCause(settingKey string, req request.Request) (cause string, isUnused bool) {
	if cause := explainUnusedSetting(settingKey, req); cause != "" {
		return cause, true
	}
	switch settingKey {
	case "strength", "upscale-strength":
		return fmt.Sprintf("the denoising strength selects an integer number of the %d steps", req.Steps), false
	case "steps":
		return "the denoising strength selects the same steps", false
	case "interval":
		return "the same steps start within the interval", false
	case "sampler":
		return "with this model and step count, the samplers take the same steps", false
	case "schedule":
		return "with this model and step count, the schedules have the same noise levels", false
	case "sigma":
		return "σ is limited to the same stable value at each step", false
	case "clip-skip":
		return "this model never reads CLIP's last layer", false
	case "prediction":
		return "that is the model's native prediction type", false
	case "upscale":
		return "the hires pass has the same size", false
	case "prompt":
		return "the text and the weights are the same", false
	}
	return "the weights are the same", false
}

// explainUnusedSetting returns the reason that req does not read the ineffective setting settingKey, or "".
func explainUnusedSetting(settingKey string, req request.Request) string {
	switch {
	case skipsSampling(req):
		return "at denoising strength 0 the init image is not denoised"
	case slices.Contains([]string{"prompt", "negative", "guidance", "remedy", "interval"}, settingKey):
		return explainUnusedGuidance(settingKey, req)
	case slices.Contains([]string{"seed", "variation", "variation-strength"}, settingKey):
		return explainUnusedSeed(req)
	case settingKey == "sigma" && !req.LookupSampler().UsesDiffusionCoefficient:
		return "it acts only with the Euler–Maruyama sampler"
	case settingKey == "strength" && req.InitImage == "":
		return "it acts only with an init image"
	case settingKey == "upscale-strength" && req.HiresScale == 1:
		return "it acts only with a hires fix factor above 1"
	case settingKey == "upscale" && req.HiresDenoisingStrength == 0:
		return "at hires denoising strength 0 the hires pass runs no step"
	case settingKey == "fast":
		return "this model, device, sampler and step count allow neither int8 arithmetic nor skipped evaluations"
	}
	return ""
}

func explainUnusedGuidance(settingKey string, req request.Request) string {
	switch {
	case settingKey == "prompt" && req.GuidanceScale == 0:
		return "at w = 0 only the negative prompt is evaluated"
	case settingKey == "prompt":
		return ""
	case settingKey == "remedy" && req.GuidanceScale <= 1:
		return "it acts only above w = 1"
	case settingKey != "guidance" && req.GuidanceScale == 1:
		return "at w = 1 only the prompt is evaluated"
	case request.StripLoRATags(req.Prompt) == req.NegativePrompt:
		return "the prompt and the negative prompt are the same"
	case settingKey == "interval":
		return ""
	}
	return "no step starts within the guidance interval"
}

func explainUnusedSeed(req request.Request) string {
	switch {
	case req.VariationStrength == 0:
		return "the variation strength is 0"
	case req.VariationSeed == req.Seed:
		return "the variation seed equals the seed"
	}
	return "at variation strength 1 the variation seed replaces the seed"
}
