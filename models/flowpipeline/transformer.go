package flowpipeline

import (
	"cmp"

	"eddy/engine/graph"
	"eddy/engine/weights"
	"eddy/models/mmdit"
	"eddy/models/nn"
	"eddy/models/runner"
)

// A TransformerConfig is the config of a flow transformer. Its JSON form is the transformer's diffusers config.
type TransformerConfig interface {
	// Forward predicts noise − data for latents = (1 − sigma)·data + sigma·noise.
	Forward(latents, sigma nn.Value, conditioning nn.Conditioning) nn.Value
	DescribeInputs() nn.TransformerInputs
	PatchSize() int
	LatentChannels() int
	// HasImageInput reports whether the network has input channels besides the noisy latents.
	HasImageInput() bool

	// MapWeightKeys returns a view of a single-file checkpoint under diffusers' keys.
	MapWeightKeys(weights.Source) weights.Source
	// BuildKeyMapping maps the other layer names that LoRAs use to diffusers' layers.
	BuildKeyMapping() weights.KeyMapping
}

// DefineTransformer returns the graph of the denoiser. Its symbolic dimensions rows and columns count patches.
func DefineTransformer(config TransformerConfig) func(*graph.Graph) []graph.Value {
	inputs := config.DescribeInputs()
	textDim := cmp.Or(inputs.ContextDim, inputs.TextDim)
	return func(g *graph.Graph) []graph.Value {
		g.SetShapeHints(graph.SymbolValues{
			"batch": 2, "rows": 64, "columns": 64, "tokens": 512, mmdit.ReferenceTokensSymbol: 64 * 64,
		})
		batch := runner.BatchDim
		height := runner.RowsDim.Mul(graph.StaticDim(config.PatchSize()))
		width := runner.ColumnsDim.Mul(graph.StaticDim(config.PatchSize()))
		x := g.DeclareInput("x", batch, height, width, graph.StaticDim(config.LatentChannels()))
		conditioning := nn.Conditioning{
			TextEmbeddings: g.DeclareInput("text", batch, runner.TokensDim, graph.StaticDim(textDim)),
		}
		if inputs.PooledDim != 0 {
			conditioning.PooledEmbeddings = g.DeclareInput("pooled", batch, graph.StaticDim(inputs.PooledDim))
		}
		if inputs.HasGuidance {
			conditioning.GuidanceScale = g.DeclareInput("guidance", batch)
		}
		sigma := g.DeclareInput("sigma", batch)
		return []graph.Value{config.Forward(x, sigma, conditioning)}
	}
}
