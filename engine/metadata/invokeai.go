package metadata

import (
	"regexp"
	"strconv"
	"strings"

	"eddy/engine/request"
)

var (
	invokeSettingByKey = map[string]string{
		"positive_prompt": "prompt", "negative_prompt": "negative", "seed": "seed", "steps": "steps",
		"num_steps": "steps", "cfg_scale": "guidance", "guidance": "distilled",
	}
	// invokeKeyPattern matches the keys that parseInvokeAI reads itself, and those without effect of their own.
	invokeKeyPattern = regexp.MustCompile(`^(model|vae|width|height|scheduler|rand_device|clip_skip|loras|` +
		`generation_mode|strength|init_image|(posi|nega)tive_style_prompt|app_version|metadata_version|created_by|` +
		`id|type|t5_encoder|clip_embed_model|qwen3_encoder|canvas_v2_metadata|hrf_(method|strength)|` +
		`refiner_(cfg_scale|steps|scheduler|start|\w*aesthetic_\w+))$`)

	// compelSyntaxPattern matches InvokeAI's prompt weights and operators, such as fox++, (fox)1.2 and .blend(…).
	compelSyntaxPattern = regexp.MustCompile(`[\w)](\++|-+)([\s,.]|$)|\)\d|\.(blend|and|swap)\(`)
)

func isInvokeAIMetadata(metadata jsonObject) bool {
	_, hasPrompt := metadata["positive_prompt"]
	return hasPrompt && metadata.getText("generation_mode", "app_version") != ""
}

// parseInvokeAI reads the invokeai_metadata object of InvokeAI 3 and later.
func parseInvokeAI(metadata jsonObject) ImportedParameters {
	p := newImportedParameters(ProgramInvokeAI)
	p.Model = getInvokeModelName(metadata, "model")
	p.importValues(metadata, invokeSettingByKey)
	p.importInvokeSampling(metadata)
	if name := getInvokeModelName(metadata, "vae"); name != "" {
		p.setValue("vae", name)
	}
	mode := metadata.getText("generation_mode")
	if mode != "" && !strings.HasSuffix(mode, "txt2img") {
		p.reportMissingInitImage()
	}
	skippedLayerCount, _ := strconv.Atoi(metadata.getText("clip_skip"))
	if skippedLayerCount > 0 && !strings.HasPrefix(mode, "sdxl") { // InvokeAI has no clip skip for SDXL
		p.setValue("clip-skip", strconv.Itoa(skippedLayerCount+1))
	}
	p.SetLoRAs(listInvokeLoRAs(metadata))
	p.reportInvokePrompts(metadata)
	p.extractLoRATags()
	p.reportUnknownKeys(metadata, invokeSettingByKey, invokeKeyPattern)
	return p
}

// importInvokeSampling reads the noise device and the scheduler, whose suffix _k stands for Karras sigmas.
func (p *ImportedParameters) importInvokeSampling(metadata jsonObject) {
	p.setValue("noise", request.TorchNoise)
	if metadata.getText("rand_device") == "cuda" {
		p.setValue("noise", request.PhiloxNoise)
	}
	sampler, isKarras := strings.CutSuffix(metadata.getText("scheduler"), "_k")
	if sampler != "" {
		p.setSampler(sampler)
	}
	if isKarras {
		p.setSchedule("karras")
	}
}

// getInvokeModelName reads a model reference, whose field is model_name in version 3 and name in later ones.
func getInvokeModelName(parent jsonObject, keys ...string) string {
	return parent.getObject(keys...).getText("name", "model_name")
}

func listInvokeLoRAs(metadata jsonObject) (loras []request.LoRA) {
	items, _ := metadata["loras"].([]any)
	for _, item := range items {
		entry, _ := item.(map[string]any)
		strength := parseNumber(jsonObject(entry).getText("weight"), 1)
		name := getInvokeModelName(entry, "model", "lora")
		loras = append(loras, request.LoRA{Name: name, TextEncoderStrength: strength, DenoiserStrength: strength})
	}
	return loras
}

func (p *ImportedParameters) reportInvokePrompts(metadata jsonObject) {
	for _, role := range []string{"positive", "negative"} {
		prompt := metadata.getText(role + "_prompt")
		stylePrompt := metadata.getText(role + "_style_prompt")
		if stylePrompt != "" && stylePrompt != prompt {
			p.AddUnsupported(
				"The %s style prompt is left out, since Eddy gives both text encoders the same prompt.", role)
		}
		if compelSyntaxPattern.MatchString(prompt) {
			p.AddUnsupported(
				"Eddy does not support InvokeAI's prompt weights and operators; write a weight as (fox:1.2).")
		}
	}
}
