package flowpipeline

import (
	"context"

	"eddy/engine/device"
	"eddy/engine/graph"
	"eddy/engine/weights"
	"eddy/models/discovery"
	"eddy/models/nn"
	"eddy/models/runner"
)

// A ContextEncoderConfig is a TransformerConfig whose first layers read only the prompt. Those layers are a network of
// their own, the context encoder, which runs once per prompt and is frozen in training. Forward takes its output.
type ContextEncoderConfig interface {
	// EncodeContext maps [batch, tokens, TextDim] to [batch, any token count, ContextDim].
	EncodeContext(text nn.Value) nn.Value
	// IsContextWeight reports whether EncodeContext, and not Forward, reads the transformer's tensor key.
	IsContextWeight(key string) bool
}

// DefineContextEncoder returns the graph of the context encoder for hidden states with textDim channels.
func DefineContextEncoder(config ContextEncoderConfig, textDim int) func(*graph.Graph) []graph.Value {
	return func(g *graph.Graph) []graph.Value {
		text := g.DeclareInput("text", runner.BatchDim, runner.TokensDim, graph.StaticDim(textDim))
		return []graph.Value{config.EncodeContext(text)}
	}
}

// loadTransformer builds the networks over the tensors of source. contextEncoder is nil if config has none.
func loadTransformer(
	config TransformerConfig, source weights.Source, dev *device.Device,
) (transformer, contextEncoder runner.Runner, err error) {
	contextConfig, hasContextEncoder := config.(ContextEncoderConfig)
	if !hasContextEncoder {
		transformer, err = runner.LoadNetworkStrict(dev, source, DefineTransformer(config))
		return transformer, nil, err
	}
	selectTensors := func(isContext bool) weights.Source {
		return weights.RenameTensors(source, func(key string) string {
			if contextConfig.IsContextWeight(key) != isContext {
				return ""
			}
			return key
		})
	}
	transformer, err = runner.LoadNetworkStrict(dev, selectTensors(false), DefineTransformer(config))
	if err != nil {
		return nil, nil, err
	}
	// The hidden states of a language model are close to the float16 maximum.
	contextSource := selectTensors(true)
	define := DefineContextEncoder(contextConfig, config.DescribeInputs().TextDim)
	network, err := dev.NewNetwork(contextSource, graph.Float16Weights, define)
	if err != nil {
		return nil, nil, err
	}
	isIgnorable := func(key string, _ []int) bool { return discovery.IsAddOnTensor(key) }
	return transformer, network, runner.CheckUnusedTensors(contextSource, isIgnorable, network.Graph)
}

// encodePrompt returns the transformer's inputs that depend on prompt.
func (m *Model) encodePrompt(ctx context.Context, prompt string) (graph.Inputs, error) {
	tensors, err := m.TextEncoders.EncodePrompt(ctx, prompt)
	if err != nil || m.ContextEncoder == nil {
		return tensors, err
	}
	tensors["text"], err = runner.RunSingleOutput(ctx, m.ContextEncoder, tensors)
	return tensors, err
}

// estimateContextMemory returns the bytes that the context encoder needs for the longest prompt.
func (m *Model) estimateContextMemory() float64 {
	if m.ContextEncoder == nil {
		return 0
	}
	return m.ContextEncoder.EstimateMemory(graph.SymbolValues{"batch": 1, "tokens": m.TextEncoders.TokenCount()})
}
