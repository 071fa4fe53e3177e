// Package autoencoder runs a VAE, in tiles if necessary, and computes latent previews.
package autoencoder

import (
	"context"
	"fmt"
	"strings"

	"eddy/engine/device"
	"eddy/engine/fsutil"
	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/diffusers"
	"eddy/models/nn"
	"eddy/models/runner"
	"eddy/models/vae"
)

// An Autoencoder implements the EncodeImage, DecodeLatents and DecodePreview of an engine.Model.
type Autoencoder struct {
	Encoder, Decoder runner.Runner // each has the input "x"
	VAEConfig        vae.Autoencoder
	MemoryBudget     float64              // bytes of device memory; 0 is unlimited
	LatentPreview    *LatentRGBProjection // nil if decoding is cheap enough for previews
}

// ReadConfig reads the config file in directory, as the class that it names.
func ReadConfig(directory fsutil.Directory) (vae.Autoencoder, error) {
	var header struct {
		ClassName string `json:"_class_name"`
	}
	if err := directory.ReadJSON(diffusers.ConfigFileName, &header); err != nil {
		return nil, err
	}
	switch header.ClassName {
	case "AutoencoderKL":
		return diffusers.ReadConfig(directory, vae.DefaultKLConfig())
	case "AutoencoderKLFlux2":
		return diffusers.ReadConfig(directory, vae.DefaultKLFlux2Config())
	case "AutoencoderKLQwenImage":
		return diffusers.ReadConfig(directory, vae.DefaultQwenImageConfig())
	case "AutoencoderTiny":
		return diffusers.ReadConfig(directory, vae.DefaultTinyConfig())
	}
	return nil, fmt.Errorf("%s is an %.60q, which Eddy cannot run; "+
		"it takes AutoencoderKL, AutoencoderKLFlux2, AutoencoderKLQwenImage and AutoencoderTiny",
		directory.Name, header.ClassName)
}

// Load loads a VAE from its diffusers directory.
func Load(directory fsutil.Directory, dev *device.Device) (Autoencoder, error) {
	config, err := ReadConfig(directory)
	if err != nil {
		return Autoencoder{}, err
	}
	source, err := weights.Open(directory, diffusers.WeightsBaseName)
	if err != nil {
		return Autoencoder{}, err
	}
	return New(config, source, dev)
}

// New builds a VAE. source may have diffusers' keys or the original checkpoint keys.
func New(config vae.Autoencoder, source weights.Source, dev *device.Device) (Autoencoder, error) {
	a := Autoencoder{MemoryBudget: dev.MemoryBudget}
	if klConfig, ok := config.(interface{ MapOriginalKeys() nn.KeyMap }); ok {
		convertWeights := convertKLWeights
		if _, isVideoVAE := config.(vae.QwenImageConfig); isVideoVAE {
			convertWeights = convertVideoWeights
		}
		source = convertWeights(source, klConfig.MapOriginalKeys().Inverse())
		a.LatentPreview = &LatentRGBProjection{}
	}
	if flux2Config, ok := config.(vae.KLFlux2Config); ok {
		config = flux2Config.InferDecoderWidths(source.Shapes())
	}
	a.VAEConfig = config
	// The decoder scales its residual stream into the range of float16. The encoder cannot: SDXL's has attention scores
	// above 1,000.
	encoderPrecision := graph.Float16
	if config.LatentSpace().ForceUpcast {
		encoderPrecision = graph.Float16Weights
	}
	encoder, err := dev.NewNetwork(source, encoderPrecision, a.defineEncoder)
	if err != nil {
		return Autoencoder{}, err
	}
	decoder, err := dev.NewNetwork(source, graph.Float16, a.defineDecoder)
	if err != nil {
		return Autoencoder{}, err
	}
	a.Encoder = encoder
	a.Decoder = decoder
	return a, runner.CheckUnusedTensors(source, runner.IsIgnorableInVAE, encoder.Graph, decoder.Graph)
}

// defineEncoder outputs the mean of the latents, followed by their log-variance if diffusers samples them.
func (a Autoencoder) defineEncoder(g *graph.Graph) []graph.Value {
	const typicalImageSide = 512
	sideMultiple := 1
	if a.patchSize() > 1 { // patchifying requires that the graph can divide the sides
		sideMultiple = a.VAEConfig.SpatialCompressionRatio()
	}
	x := declareImageInput(g, typicalImageSide, sideMultiple, 3)
	switch config := a.VAEConfig.(type) {
	case vae.KLConfig:
		return config.EncodeMoments(x)
	case vae.QwenImageConfig:
		return config.EncodeMoments(x)
	}
	return []graph.Value{a.VAEConfig.Encode(x)}
}

func (a Autoencoder) defineDecoder(g *graph.Graph) []graph.Value {
	latents := declareImageInput(g, a.preferredTileSize(), 1, a.LatentChannels())
	return []graph.Value{a.VAEConfig.Decode(latents)}
}

// declareImageInput declares the input "x", whose height and width are multiples of sideMultiple.
func declareImageInput(g *graph.Graph, typicalSide, sideMultiple, channelCount int) graph.Value {
	sideHint := typicalSide / sideMultiple
	g.SetShapeHints(graph.SymbolValues{"batch": 1, "rows": sideHint, "columns": sideHint})
	height := runner.RowsDim.Mul(graph.StaticDim(sideMultiple))
	width := runner.ColumnsDim.Mul(graph.StaticDim(sideMultiple))
	return g.DeclareInput("x", runner.BatchDim, height, width, graph.StaticDim(channelCount))
}

// convertKLWeights maps source to diffusers' keys, drops the training state, and reshapes the 1×1 convolutions of the
// original attention to linear layers.
func convertKLWeights(source weights.Source, keyMap nn.KeyMap) weights.Source {
	return weights.NewView(source, func(view weights.TensorView) []weights.TensorView {
		isTrainingState := strings.HasPrefix(view.Name, "loss.") || strings.HasPrefix(view.Name, "model_ema.") ||
			view.Name == "bn.num_batches_tracked"
		if isTrainingState {
			return nil
		}
		view.Name = nn.UpgradeLegacyKey(keyMap.MapKey(view.Name))
		if strings.Contains(view.Name, ".attentions.") && len(view.Shape) == 4 && view.Shape[2]*view.Shape[3] == 1 {
			view.Shape = view.Shape[:2]
		}
		return []weights.TensorView{view}
	})
}

// LatentChannels returns the channel count of the latents.
func (a Autoencoder) LatentChannels() int { return a.VAEConfig.LatentSpace().LatentChannels }

// patchSize returns the side of the patch of encoder outputs that one latent pixel holds.
func (a Autoencoder) patchSize() int {
	if _, ok := a.VAEConfig.(vae.KLFlux2Config); ok {
		return 2
	}
	return 1
}

// EncodeImage returns the mean of the latent distribution of pixels.
func (a Autoencoder) EncodeImage(ctx context.Context, pixels tensor.Tensor) (tensor.Tensor, error) {
	return runner.RunSingleOutput(ctx, a.Encoder, graph.Inputs{"x": pixels})
}

// DecodeLatents decodes latents, in tiles if they exceed MemoryBudget.
func (a Autoencoder) DecodeLatents(ctx context.Context, latents tensor.Tensor) (tensor.Tensor, error) {
	return a.RunTiled(latents, a.MemoryBudget, func(tile tensor.Tensor) (tensor.Tensor, error) {
		return runner.RunSingleOutput(ctx, a.Decoder, graph.Inputs{"x": tile})
	})
}

// DecodePreview returns a cheap approximation of DecodeLatents, which may have a lower resolution.
func (a Autoencoder) DecodePreview(ctx context.Context, latents tensor.Tensor) (tensor.Tensor, error) {
	if a.LatentPreview == nil {
		return a.DecodeLatents(ctx, latents)
	}
	return a.LatentPreview.projectLatents(ctx, a, latents)
}
