package metadata

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"eddy/engine/request"
)

var (
	// supportedNodeClassPattern matches the classes that are fully imported or do not affect the image.
	supportedNodeClassPattern = regexp.MustCompile(`^(KSampler(Advanced)?|CheckpointLoader(Simple)?|UNETLoader|` +
		`(Dual|Triple)?CLIPLoader|VAELoader|VAEDecode(Tiled)?|SamplerCustom(Advanced)?|(Basic|CFG)Guider|RandomNoise|` +
		`KSamplerSelect|(Basic|Flux2)Scheduler|LoraLoader(ModelOnly)?|CLIPTextEncode|CLIPSetLastLayer|FluxGuidance|` +
		`ConditioningZeroOut|Empty\w*LatentImage|Primitive\w+|(Save|Preview)(Image|AnimatedWEBP))$`)

	embeddingReferencePattern = regexp.MustCompile(`\bembedding:(?:[\pL\pN_.-]+[/\\])*([\pL\pN_-]+(?:\.[\pL\pN_-]+)*)`)
	embeddingExtensionPattern = regexp.MustCompile(`\.(pt|safetensors)$`)
	promptWeightPattern       = regexp.MustCompile(`(^|[^\\])[(\[]`)
)

// A comfyImporter copies the inputs of a graph's nodes to settings.
type comfyImporter struct {
	comfyGraph
	ImportedParameters
}

// importComfyGraph imports the first sampler that starts from empty latents, or else the first sampler.
func importComfyGraph(graph comfyGraph) (ImportedParameters, error) {
	samplers := graph.listSamplers()
	if len(samplers) == 0 {
		return ImportedParameters{}, errors.New(
			"has a ComfyUI graph without a KSampler or SamplerCustom node; type its settings in")
	}
	sampler := samplers[max(0, slices.IndexFunc(samplers, graph.hasEmptyLatent))]
	importer := comfyImporter{comfyGraph: graph, ImportedParameters: newImportedParameters(ProgramComfyUI)}
	importer.importSampler(sampler)
	importer.importLatent(sampler)
	importer.importModel(sampler)
	importer.importPrompt(sampler, "positive", "prompt")
	if sampler.Inputs["negative"] != nil {
		importer.importPrompt(sampler, "negative", "negative")
	}
	if len(samplers) > 1 {
		importer.AddUnsupported("The graph has %d samplers, and Eddy imports the first.", len(samplers))
	}
	importer.importRemainingNodes()
	return importer.ImportedParameters, nil
}

func (g comfyGraph) hasEmptyLatent(sampler comfyNode) bool {
	return strings.HasPrefix(g.findSourceNode(sampler, "latent_image").Class, "Empty")
}

func (c *comfyImporter) importInput(settingKey string, node comfyNode, inputNames ...string) {
	value, ok := c.resolveInput(node, inputNames...)
	if !ok {
		c.AddUnsupported("The setting %q is left out, since other nodes compute it.", settingKey)
		return
	}
	c.setValue(settingKey, value)
}

func (c *comfyImporter) importSampler(sampler comfyNode) {
	c.setValue("noise", request.TorchNoise)
	c.importInput("seed", sampler, "seed", "noise_seed")
	c.importInput("steps", sampler, "steps")
	c.importInput("guidance", sampler, "cfg")
	c.setSampler(c.resolveText(sampler, "sampler_name"))
	c.setSchedule(c.resolveText(sampler, "scheduler"))
	stepCount := c.resolveNumber(sampler, "steps", 0)
	startsLate := c.resolveNumber(sampler, "denoise", 1) < 1 || c.resolveNumber(sampler, "start_at_step", 0) > 0
	endsEarly := c.resolveNumber(sampler, "end_at_step", stepCount) < stepCount
	if startsLate || endsEarly {
		c.AddUnsupported("Its sampler ran only part of the schedule, and Eddy runs all of it.")
	}
}

func (c *comfyImporter) importLatent(sampler comfyNode) {
	if !c.hasEmptyLatent(sampler) {
		c.reportMissingInitImage()
		return
	}
	latent := c.findSourceNode(sampler, "latent_image")
	c.setValue("size", c.resolveText(latent, "width")+"x"+c.resolveText(latent, "height"))
	if c.resolveNumber(latent, "batch_size", 1) > 1 {
		c.AddUnsupported("It is one of a batch, and the seed gives only the batch's first image.")
	}
}

func (c *comfyImporter) importModel(sampler comfyNode) {
	var loras []request.LoRA
	for _, node := range slices.Backward(c.listUpstreamNodes(sampler, "model")) {
		c.Model = cmp.Or(c.Model, c.resolveText(node, "ckpt_name", "unet_name"))
		if name := c.resolveText(node, "lora_name"); name != "" {
			loras = append(loras, request.LoRA{
				Name:                name,
				TextEncoderStrength: c.resolveNumber(node, "strength_clip", 0),
				DenoiserStrength:    c.resolveNumber(node, "strength_model", 1),
			})
		}
	}
	c.SetLoRAs(loras)
}

func (c *comfyImporter) importPrompt(sampler comfyNode, inputName, settingKey string) {
	var encoder comfyNode // the most distant upstream node
	for _, node := range c.listUpstreamNodes(sampler, inputName, "conditioning") {
		if node.Class == "ConditioningZeroOut" {
			return
		}
		if _, hasGuidance := node.Inputs["guidance"]; hasGuidance && settingKey == "prompt" {
			c.importInput("distilled", node, "guidance")
		}
		encoder = node
	}
	c.importInput(settingKey, encoder, "text", "text_g", "t5xxl")
	for _, node := range c.listUpstreamNodes(encoder, "clip") {
		if layer := c.resolveText(node, "stop_at_clip_layer"); layer != "" {
			c.setValue("clip-skip", strings.TrimPrefix(layer, "-"))
		}
	}
	c.convertComfyPrompt(settingKey)
}

// parseEmbeddingName returns the name in a match of embeddingReference, without its directories and extension.
func parseEmbeddingName(reference string) string {
	return embeddingExtensionPattern.ReplaceAllString(embeddingReferencePattern.ReplaceAllString(reference, "$1"), "")
}

// convertComfyPrompt replaces each embedding:NAME with the bare name, and warns about prompt weights.
func (p *ImportedParameters) convertComfyPrompt(settingKey string) {
	prompt := p.SettingValues[settingKey]
	for _, reference := range embeddingReferencePattern.FindAllString(prompt, maxUnsupportedCount) {
		p.Embeddings = append(p.Embeddings, parseEmbeddingName(reference))
	}
	prompt = embeddingReferencePattern.ReplaceAllStringFunc(prompt, parseEmbeddingName)
	p.SettingValues[settingKey] = prompt
	if promptWeightPattern.MatchString(prompt) {
		p.AddUnsupported("%s applies prompt weights differently from Eddy, so the image will differ.", p.Program)
	}
}

// importRemainingNodes imports the VAE and the LoRA tags, and reports the unsupported node classes.
func (c *comfyImporter) importRemainingNodes() {
	unsupportedClasses := map[string]bool{}
	for _, node := range c.listNodes() {
		if node.Class == "VAELoader" {
			c.setValue("vae", c.resolveText(node, "vae_name"))
		} else if !supportedNodeClassPattern.MatchString(node.Class) {
			unsupportedClasses[node.Class] = true
		}
	}
	c.extractLoRATags()
	if len(unsupportedClasses) > 0 {
		classes := slices.Sorted(maps.Keys(unsupportedClasses))
		c.AddUnsupported("Eddy does not support these nodes: %s.", strings.Join(classes, ", "))
	}
}
