package metadata

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"eddy/engine/request"
)

const swarmParametersKey = "sui_image_params"

var (
	swarmSettingByKey = map[string]string{
		"prompt": "prompt", "negativeprompt": "negative", "seed": "seed", "steps": "steps", "cfgscale": "guidance",
		"fluxguidancescale": "distilled", "variationseed": "variation", "variationseedstrength": "variation-strength",
	}
	// swarmKeyPattern matches the keys that parseSwarmUI reads itself, and those without effect on the image.
	swarmKeyPattern = regexp.MustCompile(`^(model|vae|width|height|(comfyui)?(sampler|scheduler)|clipstopatlayer|` +
		`loras|lora(tenc)?weights|initimagecreativity|swarm_version|date|generation_time|aspectratio|sidelength|` +
		`images|batchsize|automaticvae|nopreviews|imageformat|wildcardseed|original_\w+|used_\w+|donotsave\w*)$`)

	swarmHashPattern      = regexp.MustCompile(`^0x([[:xdigit:]]{12})[[:xdigit:]]{52}$`)
	swarmEmbeddingPattern = regexp.MustCompile(`<embed(?:ding)?:([^<>]+)>`)
	swarmOtherTagPattern  = regexp.MustCompile(
		`<(?:segment|region|object|clear|refiner|break|alternate|fromto)\b[^<>]*>`)
)

// parseSwarmUI reads the sui_image_params object. SwarmUI generates through ComfyUI, and has its sampler names.
func parseSwarmUI(parameters jsonObject) ImportedParameters {
	p := newImportedParameters(ProgramSwarmUI)
	p.Model = parameters.getText("model")
	p.setValue("noise", request.TorchNoise)
	p.importValues(parameters, swarmSettingByKey)
	p.setSampler(cmp.Or(parameters.getText("sampler", "comfyuisampler"), "euler"))
	p.setSchedule(cmp.Or(parameters.getText("scheduler", "comfyuischeduler"), "normal"))
	if layer := parameters.getText("clipstopatlayer"); layer != "" {
		p.setValue("clip-skip", strings.TrimPrefix(layer, "-"))
	}
	if name := parameters.getText("vae"); !slices.Contains([]string{"", "None", "Automatic"}, name) {
		p.setValue("vae", name)
	}
	if parameters.getText("initimagecreativity") != "" {
		p.reportMissingInitImage()
	}
	p.importSwarmLoRAs(parameters)
	p.convertSwarmPrompt("prompt")
	p.convertSwarmPrompt("negative")
	p.reportUnknownKeys(parameters, swarmSettingByKey, swarmKeyPattern)
	return p
}

// importSwarmLoRAs reads the parallel lists of names and strengths. They may repeat the tags of the prompt.
func (p *ImportedParameters) importSwarmLoRAs(parameters jsonObject) {
	p.extractLoRATags()
	tagged := p.LoRAs()
	denoiserStrengths := listSwarmValues(parameters["loraweights"])
	textStrengths := listSwarmValues(parameters["loratencweights"])
	var loras []request.LoRA
	for index, name := range listSwarmValues(parameters["loras"]) {
		lora := request.LoRA{Name: name, DenoiserStrength: parseListedNumber(denoiserStrengths, index, 1)}
		lora.TextEncoderStrength = parseListedNumber(textStrengths, index, lora.DenoiserStrength)
		loras = append(loras, lora)
		tagged = slices.DeleteFunc(tagged, func(other request.LoRA) bool { return isSameSwarmName(name, other.Name) })
	}
	p.SetLoRAs(append(loras, tagged...))
}

// importSwarmHashes reads the sui_models array. Its SHA-256 hashes cover the tensors alone, as A1111's Lora hashes do,
// and are abbreviated like those.
func (p *ImportedParameters) importSwarmHashes(metadata jsonObject) {
	items, _ := metadata["sui_models"].([]any)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		entry := jsonObject(fields)
		match := swarmHashPattern.FindStringSubmatch(entry.getText("hash"))
		if match == nil {
			continue
		}
		switch entry.getText("param") {
		case "model":
			p.Hashes.Model = match[1]
		case "vae":
			p.Hashes.VAE = match[1]
		case "loras", "used_loras":
			name := strings.TrimSuffix(entry.getText("name"), ".safetensors")
			p.Hashes.LoRAs = p.Hashes.LoRAs.WithEntry(name, match[1])
		}
	}
}

// isSameSwarmName allows for a tag that omits the directories or has the extension.
func isSameSwarmName(listedName, taggedName string) bool {
	normalize := func(name string) string { return "/" + strings.TrimSuffix(strings.ToLower(name), ".safetensors") }
	return strings.HasSuffix(normalize(listedName), normalize(taggedName))
}

// listSwarmValues reads an array, or the comma-separated string that early versions write.
func listSwarmValues(value any) (values []string) {
	if text, _ := formatScalar(value); text != "" {
		return strings.Split(text, ",")
	}
	items, _ := value.([]any)
	for _, item := range items {
		text, _ := formatScalar(item)
		values = append(values, text)
	}
	return values
}

func parseListedNumber(values []string, index int, fallback float64) float64 {
	if index >= len(values) {
		return fallback
	}
	return parseNumber(values[index], fallback)
}

func (p *ImportedParameters) convertSwarmPrompt(setting string) {
	if tag := swarmOtherTagPattern.FindString(p.SettingValues[setting]); tag != "" {
		p.AddUnsupported("Eddy reads SwarmUI's tag %.80q as plain text.", tag)
	}
	text := swarmEmbeddingPattern.ReplaceAllStringFunc(p.SettingValues[setting], func(embeddingTag string) string {
		return "embedding:" + embeddingTag[strings.LastIndexAny(embeddingTag, ":/")+1:len(embeddingTag)-1]
	})
	p.SettingValues[setting] = strings.TrimSpace(text)
	p.convertComfyPrompt(setting)
}
