package metadata

import (
	"cmp"
	"regexp"
	"strings"

	"eddy/engine"
	"eddy/engine/request"
)

var (
	// settingByInfotextKey lists the lowercase keys whose values need no conversion.
	settingByInfotextKey = map[string]string{
		"steps": "steps", "cfg scale": "guidance", "distilled cfg scale": "distilled", "guidance": "distilled",
		"seed": "seed", "size": "size", "variation seed": "variation", "variation seed strength": "variation-strength",
		"clip skip": "clip-skip", "vae": "vae", "fast": "fast", "weight bits": "weights", "sigma": "sigma",
		"cfg remedy": "remedy", "cfg interval": "interval", "prediction": "prediction",
	}
	// rngAliases maps the normalized values of the key RNG to noise sources.
	rngAliases = map[string]string{
		"cpu": request.TorchNoise, "gpu": request.PhiloxNoise, "nv": request.PhiloxNoise, "cuda": request.PhiloxNoise,
	}

	// ignoredKeyPattern matches the keys that do not affect generation or name components that Eddy locates itself.
	ignoredKeyPattern = regexp.MustCompile(`^(version|user|te|module \d+|batch (size|pos)|created date|` +
		`civitai metadata|.*hash(es)?|hires .*|first pass size)$`)
	// promptEditingPattern matches A1111's prompt editing, alternation and composable diffusion.
	promptEditingPattern = regexp.MustCompile(`\[[^\[\]]*(\||:\s*[\d.]+\s*\])|\bAND\b`)
)

func (p *ImportedParameters) importPairs(pairs []infotextPair, valueByKey map[string]string) {
	var unknownKeys []string
	for _, pair := range pairs {
		key := strings.ToLower(pair.key)
		isKnown := p.importPair(key, pair.value)
		if !isKnown && !ignoredKeyPattern.MatchString(key) {
			unknownKeys = append(unknownKeys, pair.key)
		}
	}
	if p.SettingValues["schedule"] == "" && valueByKey["schedule type"] == "" {
		p.setSchedule("Automatic")
	}
	p.importDenoisingStrength(valueByKey)
	if seedDelta := valueByKey["ensd"]; seedDelta != "" && seedDelta != "0" && p.hasStochasticSampler() {
		p.AddUnsupported("ENSD is left out, so the sampler's per-step noise differs.")
	}
	prompts := p.SettingValues["prompt"] + "\n" + p.SettingValues["negative"]
	if p.Program != ProgramEddy && p.Program != ProgramSDCpp && promptEditingPattern.MatchString(prompts) {
		p.AddUnsupported("Eddy reads [a:b:0.5], [a|b] and AND as plain text, not as prompt editing.")
	}
	p.reportUnsupportedKeys(unknownKeys)
}

// importPair imports the value of a lowercase key.
func (p *ImportedParameters) importPair(key, value string) (isKnown bool) {
	const randomSeed = "-1"
	switch key {
	case "model", "unet":
		p.Model = cmp.Or(p.Model, value)
	case "sampler":
		p.setSamplerAndSchedule(value)
	case "schedule type":
		p.setSchedule(value)
	case "rng":
		p.setEnumValue("noise", value, rngAliases)
	case "ti hashes":
		p.Hashes.Embeddings = engine.HashList(value)
		p.Embeddings = p.Hashes.Embeddings.ListNames()
	case "lora hashes":
		p.Hashes.LoRAs = engine.HashList(value)
	case "model hash":
		p.Hashes.Model = value
	case "vae hash":
		p.Hashes.VAE = value
	case "eta": // stable-diffusion.cpp writes it even at its default
		return p.Program == ProgramSDCpp && (strings.Trim(value, "0.") == "" || value == "inf")
	case "ensd", "denoising strength": // importPairs reads these
	default:
		settingKey, ok := settingByInfotextKey[key]
		if ok && (key != "seed" || value != randomSeed) {
			p.setValue(settingKey, value)
		}
		return ok
	}
	return true
}

// importDenoisingStrength assigns the denoising strength to hires fix if that is enabled, and otherwise to img2img.
// With both, Eddy writes that of hires fix as "Hires strength".
func (p *ImportedParameters) importDenoisingStrength(valueByKey map[string]string) {
	strength := cmp.Or(valueByKey["hires strength"], valueByKey["denoising strength"])
	hiresScale := valueByKey["hires upscale"]
	hasHiresFix := hiresScale != "" || valueByKey["hires resize"] != "" || valueByKey["first pass size"] != ""
	switch {
	case hiresScale != "" && strength != "":
		p.setValue("upscale", hiresScale)
		p.setValue("upscale-strength", strength)
		if p.Program != ProgramEddy {
			p.AddUnsupported("Hires fix is imported without its upscaler and steps, so details will differ.")
		}
	case hasHiresFix:
		p.AddUnsupported("Hires fix is left out.")
	}
	if valueByKey["hires strength"] != "" || strength != "" && !hasHiresFix {
		p.reportMissingInitImage()
	}
}
