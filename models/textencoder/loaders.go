package textencoder

import (
	"eddy/engine/device"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/clip"
	"eddy/models/runner"
	"eddy/models/t5"
	"eddy/models/tokenizer"
)

// A LoadFunc loads a text encoder. CLIP ignores sequenceLength, since its config fixes the length.
type LoadFunc func(files ComponentFiles, sequenceLength int, dev *device.Device) (Encoder, error)

// NewCLIPLoader returns a loader of CLIP that outputs the pooled embedding. If isProjected, that embedding is
// projected, and the hidden states of the penultimate layer follow it.
func NewCLIPLoader(fallback clip.Config, padToken string, isProjected bool) LoadFunc {
	loadDefaultTokenizer := func() *tokenizer.Tokenizer { return tokenizer.LoadStandardCLIP(padToken) }
	return func(files ComponentFiles, _ int, dev *device.Device) (Encoder, error) {
		config, err := ReadConfigOrDefault(files, clip.DefaultConfig, fallback)
		if err != nil {
			return Encoder{}, err
		}
		encoder := Encoder{SequenceLength: config.MaxPositionEmbeddings, pooledSize: config.HiddenSize}
		encoder.tokenizer, err = files.loadTokenizer(tokenizer.LoadCLIP, loadDefaultTokenizer, config.VocabSize)
		if err != nil {
			return Encoder{}, err
		}
		source := config.MapWeightKeys(files.Source, isProjected)
		// The common CLIP L file has no projection, which is equivalent to the identity.
		_, hasProjection := source.Shapes()["text_projection.weight"]
		if hasProjection {
			encoder.pooledSize = config.ProjectionDim
		}
		if isProjected {
			encoder.hiddenSize = config.HiddenSize
		}
		encoder.Runner, err = dev.NewNetwork(source, graph.Float16, func(g *graph.Graph) []graph.Value {
			ids := g.DeclareInput("ids", runner.BatchDim, runner.TokensDim)
			hiddenStates, lastHiddenState := config.ComputeHiddenStates(config.EmbedTokens(ids), 2)
			pooled := clip.PoolEOSToken(ids, lastHiddenState, encoder.tokenizer.EOSTokenID())
			if hasProjection {
				pooled = config.ApplyTextProjection(pooled)
			}
			if isProjected {
				return []graph.Value{pooled, hiddenStates}
			}
			return []graph.Value{pooled}
		})
		return encoder, err
	}
}

// LoadT5 is the LoadFunc of the T5 encoder.
func LoadT5(files ComponentFiles, sequenceLength int, dev *device.Device) (Encoder, error) {
	config, err := ReadConfigOrDefault(files, t5.DefaultConfig, t5.ConfigXXL)
	if err != nil {
		return Encoder{}, err
	}
	encoder := Encoder{SequenceLength: sequenceLength, hiddenSize: config.DModel}
	encoder.tokenizer, err = files.loadTokenizer(tokenizer.LoadT5, tokenizer.LoadStandardT5, config.VocabSize)
	if err != nil {
		return Encoder{}, err
	}
	encoder.Runner, err = newLanguageModel(dev, files.Source, func(g *graph.Graph) graph.Value {
		return config.Forward(g.DeclareInput("ids", runner.BatchDim, runner.TokensDim))
	})
	return encoder, err
}

// LargeParameterCount is the parameter count above which a text encoder's weights may have a lower precision.
const LargeParameterCount = 1e9

// newLanguageModel returns a network that never computes in float16, which trained language models overflow. A large
// one uses bfloat16 if the device supports it, and otherwise float16 weights with float32 arithmetic.
func newLanguageModel(
	dev *device.Device, source weights.Source, forward func(*graph.Graph) graph.Value,
) (*device.Network, error) {
	parameterCount := 0
	for _, shape := range source.Shapes() {
		parameterCount += tensor.CountElements(shape)
	}
	minPrecision := graph.Float32
	if parameterCount > LargeParameterCount {
		minPrecision = graph.BFloat16
	}
	define := func(g *graph.Graph) []graph.Value { return []graph.Value{forward(g)} }
	return dev.NewNetwork(source, minPrecision, define)
}
