package textencoder

import (
	"slices"
	"strings"

	"eddy/engine/device"
	"eddy/engine/graph"
	"eddy/engine/weights"
	"eddy/models/qwen"
	"eddy/models/runner"
	"eddy/models/tokenizer"
)

// QwenOptions select how a family encodes prompts with Qwen3.
type QwenOptions struct {
	// Layers are the numbers of the layers whose hidden states are concatenated. −1 is the penultimate layer.
	Layers []int
	// TemplateSuffix replaces the end of the chat template, which by default disables thinking.
	TemplateSuffix string
	DropsPadding   bool // the hidden states have one row for each token of the prompt and its template
	// SystemPrompt adds a system message. With DropsPadding, the hidden states then start at the first token of the
	// prompt, and the preceding tokens do not count toward the sequence length.
	SystemPrompt     string
	IsVisionLanguage bool // the files are those of Qwen3-VL, of which only the language model runs
}

// NewQwenLoader returns a loader of Qwen3 that concatenates the hidden states of the layers with these indices.
func NewQwenLoader(layers []int) LoadFunc { return QwenOptions{Layers: layers}.Load }

// Load is the LoadFunc of Qwen3.
func (o QwenOptions) Load(files ComponentFiles, sequenceLength int, dev *device.Device) (Encoder, error) {
	readModel := readQwenModel
	if o.IsVisionLanguage {
		readModel = readQwenVLLanguageModel
	}
	source, config, err := readModel(files)
	if err != nil {
		return Encoder{}, err
	}
	encoder := Encoder{
		SequenceLength: sequenceLength,
		hiddenSize:     len(o.Layers) * config.HiddenSize,
		dropsPadding:   o.DropsPadding,
	}
	encoder.tokenizer, err = files.loadTokenizer(tokenizer.LoadQwen, tokenizer.LoadStandardQwen, config.VocabSize)
	if err != nil {
		return Encoder{}, err
	}
	if o.TemplateSuffix != "" {
		encoder.tokenizer = encoder.tokenizer.WithTemplateSuffix(o.TemplateSuffix)
	}
	if o.SystemPrompt != "" {
		encoder.tokenizer = encoder.tokenizer.WithSystemPrompt(o.SystemPrompt)
		encoder.droppedPrefixLength = len(encoder.tokenizer.TokenizeText(""))
		encoder.SequenceLength += encoder.droppedPrefixLength
	}
	encoder.Runner, err = newLanguageModel(dev, source, func(g *graph.Graph) graph.Value {
		ids := g.DeclareInput("ids", graph.StaticDim(1), runner.TokensDim)
		return config.Forward(ids, encoder.tokenizer.PadTokenID(), o.resolveLayers(config.NumHiddenLayers)...)
	})
	return encoder, err
}

// resolveLayers returns the numbers of o.Layers in a network with layerCount layers.
func (o QwenOptions) resolveLayers(layerCount int) []int {
	layers := slices.Clone(o.Layers)
	for i, layer := range layers {
		if layer < 0 {
			layers[i] += layerCount
		}
	}
	return layers
}

func readQwenModel(files ComponentFiles) (weights.Source, qwen.Config, error) {
	source := addQwenModelPrefix(files.Source)
	config, err := ReadConfigOrDefault(files, qwen.DefaultConfig, inferQwenConfig(source))
	return source, config, err
}

// readQwenVLLanguageModel returns the language model of Qwen3-VL as a Qwen3. The two are equivalent on text, whose
// tokens have the same position on all three rotary axes.
func readQwenVLLanguageModel(files ComponentFiles) (weights.Source, qwen.Config, error) {
	source := weights.RenameTensors(files.Source, func(key string) string {
		key = strings.TrimPrefix(key, "model.")
		if strings.HasPrefix(key, "visual.") {
			return ""
		}
		return "model." + strings.TrimPrefix(key, "language_model.")
	})
	type visionLanguageConfig struct {
		TextConfig qwen.Config `json:"text_config"`
	}
	classDefaults := visionLanguageConfig{TextConfig: qwen.DefaultConfig}
	classDefaults.TextConfig.RoPETheta = 5e5
	published := visionLanguageConfig{TextConfig: inferQwenConfig(source)}
	published.TextConfig.RoPEParameters.RoPETheta = 5e6
	config, err := ReadConfigOrDefault(files, classDefaults, published)
	return source, config.TextConfig, err
}

// addQwenModelPrefix gives the tensors of a Qwen3Model the keys that they have in a Qwen3ForCausalLM.
func addQwenModelPrefix(source weights.Source) weights.Source {
	if source.Shapes()["embed_tokens.weight"] == nil {
		return source
	}
	return weights.RenameTensors(source, func(key string) string { return "model." + key })
}

// inferQwenConfig reads the two sizes in which Qwen3 8B differs from 4B.
func inferQwenConfig(source weights.Source) qwen.Config {
	config := qwen.Config4B
	if shape := source.Shapes()["model.layers.0.mlp.up_proj.weight"]; len(shape) == 2 {
		config.IntermediateSize = shape[0]
		config.HiddenSize = shape[1]
	}
	return config
}
