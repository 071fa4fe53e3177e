package metadata

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"eddy/engine"
	"eddy/engine/request"
	"eddy/engine/textutil"
)

const (
	maxUnsupportedCount = 20
	maxMessageLength    = 400
)

var extraNetworkTagPattern = regexp.MustCompile(`(?i)<\s*(?:lora|lyco|hypernet)\s*:[^<>]*>`)

// ImportedParameters are the generation parameters of an image, converted to Eddy's settings.
type ImportedParameters struct {
	Program       string
	Model         string            // a name, or "" if the metadata has none
	SettingValues map[string]string // by setting key; an absent key means the model's default
	Hashes        engine.ContentHashes
	Embeddings    []string // the textual inversion embeddings that the prompts reference
	Unsupported   []string // one sentence for each parameter that Eddy cannot reproduce
}

func newImportedParameters(program string) ImportedParameters {
	values := map[string]string{"prompt": "", "negative": "", "lora": ""}
	return ImportedParameters{Program: program, SettingValues: values}
}

// AddUnsupported appends a message to Unsupported, unless it is a duplicate.
func (p *ImportedParameters) AddUnsupported(format string, values ...any) {
	message := textutil.TruncateText(fmt.Sprintf(format, values...), maxMessageLength)
	if len(p.Unsupported) >= maxUnsupportedCount {
		message = "There is more that is left out."
	}
	if !slices.Contains(p.Unsupported, message) {
		p.Unsupported = append(p.Unsupported, message)
	}
}

func (p *ImportedParameters) reportUnsupportedKeys(keys []string) {
	if len(keys) > 0 {
		p.AddUnsupported("Eddy does not support these parameters, which are left out: %s.", strings.Join(keys, ", "))
	}
}

func (p *ImportedParameters) reportMissingInitImage() {
	p.AddUnsupported("It was generated from an init image, which it does not contain.")
}

// setValue stores the canonical form of a valid value, and reports an invalid one as unsupported.
func (p *ImportedParameters) setValue(key, value string) {
	req, err := request.DefaultRequest.WithSetting(key, value)
	if err != nil {
		p.AddUnsupported("A value is left out, since %v.", err)
		return
	}
	setting, _ := request.LookupSetting(key)
	p.SettingValues[key] = setting.FormatValue(req)
}

// extractLoRATags moves the LoRA tags of the prompt to the lora setting, so that they survive an edit of the prompt.
func (p *ImportedParameters) extractLoRATags() {
	var validTags []string
	for _, key := range []string{"prompt", "negative"} {
		for _, tag := range extraNetworkTagPattern.FindAllString(p.SettingValues[key], request.MaxLoRACount+1) {
			if _, err := (request.Request{Prompt: tag}).ListLoRAs(); err != nil || key == "negative" {
				p.AddUnsupported("The tag %.80q is left out: Eddy supports <lora:NAME:STRENGTH> in the prompt.", tag)
				continue
			}
			validTags = append(validTags, tag)
		}
		p.SettingValues[key] = extraNetworkTagPattern.ReplaceAllString(p.SettingValues[key], "")
	}
	if validTags != nil {
		p.setValue("lora", strings.Join(slices.Concat(formatLoRATags(p.LoRAs()), validTags), " "))
	}
}

// LoRAs returns the parsed lora setting.
func (p ImportedParameters) LoRAs() []request.LoRA {
	loras, _ := request.Request{LoRAs: p.SettingValues["lora"]}.ListLoRAs() // setValue has validated it
	return loras
}

// SetLoRAs replaces the lora setting.
func (p *ImportedParameters) SetLoRAs(loras []request.LoRA) {
	p.SettingValues["lora"] = ""
	p.setValue("lora", strings.Join(formatLoRATags(loras), " "))
}

func formatLoRATags(loras []request.LoRA) (tags []string) {
	for _, lora := range loras {
		tags = append(tags, request.FormatLoRATag(lora.String()))
	}
	return tags
}

// FilterForModel returns a copy of p without the settings that model does not support, and with a valid size.
func (p ImportedParameters) FilterForModel(model engine.Model) ImportedParameters {
	info := model.Info()
	p.SettingValues = maps.Clone(p.SettingValues)
	p.Unsupported = slices.Clone(p.Unsupported)
	p.removeUnsupportedSettings(info)
	req, _ := info.Defaults.WithSettings(p.SettingValues)
	if size := info.RoundSize(req.Size); size != req.Size {
		p.AddUnsupported("This model needs sides that are multiples of %d, so %s stands in for %s.",
			info.SizeMultiple, size, req.Size)
		p.setValue("size", size.String())
	}
	// Other programs apply the model's timestep shift to uniform steps, as Eddy's default schedule does.
	if p.Program != ProgramEddy && req.Schedule == uniformSchedule && model.PlanSampling(req).Shift > 1 {
		delete(p.SettingValues, "schedule")
	}
	return p
}

// removeUnsupportedSettings reports only those that differ from their defaults.
func (p *ImportedParameters) removeUnsupportedSettings(info engine.ModelInfo) {
	for _, setting := range request.Settings {
		value, isSet := p.SettingValues[setting.Key]
		if !isSet || info.SupportsSetting(setting) {
			continue
		}
		delete(p.SettingValues, setting.Key)
		if value != setting.FormatValue(request.DefaultRequest) && value != setting.FormatValue(info.Defaults) {
			p.AddUnsupported("The model %s.", info.ExplainUnsupportedSetting(setting))
		}
	}
}
