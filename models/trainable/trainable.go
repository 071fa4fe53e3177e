// Package trainable defines the view of a model that training needs, and saves trained weights.
package trainable

import (
	"fmt"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/graph"
	"eddy/engine/request"
	"eddy/engine/sampling"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/diffusers"
	"eddy/models/mmdit"
	"eddy/models/scheduler"
)

// An Objective is the training target of a network: a prediction type, and a distribution of noise levels.
type Objective struct {
	// SampleLevel maps a uniform random number from 0 to 1 to a noise level of the training distribution.
	SampleLevel    func(quantile float64) sampling.NoiseLevel
	PredictionType sampling.PredictionType
}

// NewObjective returns the objective of a network with this parameterization.
func NewObjective(parameterization scheduler.Parameterization) Objective {
	return Objective{
		SampleLevel:    parameterization.NewTimestepSampler(),
		PredictionType: parameterization.PredictionType,
	}
}

// A Model extends engine.Model with what training needs.
type Model struct {
	engine.Model
	Objective
	// BuildInputs returns the denoiser's inputs for a batch with one noise level and one conditioning per sample.
	BuildInputs func(x tensor.Tensor, levels []sampling.NoiseLevel, conditionings []engine.Conditioning) graph.Inputs
	// IsLoRATarget reports whether a LoRA is trained for layer.
	IsLoRATarget     func(layer string) bool
	ClassConditional bool // the prompts are class names

	Network           *device.Network
	Forward           func(*graph.Graph) []graph.Value
	DenoiserDirectory string // the denoiser's subdirectory
	UsesKohyaKeys     bool   // LoRAs are saved with kohya's keys, which every program reads for this family
	PixelsPerPosition int    // image pixels per unit of the symbolic dimensions rows and columns
	TokenCount        int
	// HasVariableTokenCount is true if TokenCount is only the maximum, so that a batch can hold only one sample.
	HasVariableTokenCount bool
	Limitation            Limitation

	// EditingForward is Forward with inputs for reference images, or nil if the model takes none.
	EditingForward func(*graph.Graph) []graph.Value
	// ReferenceCount is the most reference images of any sample. The caller sets it to train EditingForward.
	ReferenceCount int

	ReadLayout       diffusers.LayoutReader // for SavePipeline
	FrozenWeights    weights.Source         // the denoiser's tensors that Forward does not read, or nil
	HasPositionTable bool                   // the denoiser gathers position embeddings, which has no gradient rule
}

// A Limitation explains why a model should not be trained. The zero value means that there is none.
type Limitation struct {
	Predicate string // completes a sentence whose subject is the model's name
	IsFatal   bool   // training is rejected, instead of starting with a warning
}

// New returns the trainable view of a loaded model, or a validation error if it cannot be trained.
func New(model engine.Model) (Model, error) {
	info := model.Info()
	if info.ExternalONNX {
		err := fmt.Errorf("%s is an ONNX model, which Eddy cannot train; use the model's safetensors", info.Name)
		return Model{}, request.NewValidationError(err)
	}
	builder, ok := model.(interface{ BuildTrainableModel() Model })
	if !ok {
		err := fmt.Errorf("%s is a %s model, which Eddy cannot train; choose a model of another family",
			info.Name, info.Family)
		return Model{}, request.NewValidationError(err)
	}
	if info.InpaintingCheckpoint {
		err := fmt.Errorf("%s is an inpainting model, which Eddy cannot train; "+
			"train the base version, whose LoRAs work on this one too", info.Name)
		return Model{}, request.NewValidationError(err)
	}
	result := builder.BuildTrainableModel()
	if result.Limitation.IsFatal {
		return Model{}, request.NewValidationError(fmt.Errorf("%s %s", info.Name, result.Limitation.Predicate))
	}
	result.Model = model
	return result, nil
}

// WithWeightPrecision returns m with its weights stored in precision. Of the model config's default overrides, only the
// prediction type applies, since the others configure generation and not the network.
func (m Model) WithWeightPrecision(precision string) (Model, error) {
	req := m.Info().Defaults
	req.WeightPrecision = precision
	req.LoRAs = ""
	req.VAE = ""
	req.ClipSkip = 1
	req.Fast = false
	quantized, err := m.WithOverrides(req)
	if err != nil {
		return m, err
	}
	result, err := New(quantized)
	result.ReferenceCount = m.ReferenceCount
	return result, err
}

// BuildNetwork returns the denoiser with the outputs that defineOutputs derives from its prediction. The result shares
// a session slot with the denoiser that generates images.
func (m Model) BuildNetwork(
	variant string, defineOutputs func(prediction graph.Value) []graph.Value,
) (*device.Network, error) {
	forward := m.Forward
	if m.ReferenceCount > 0 {
		forward = m.EditingForward
		variant += " with references"
	}
	define := func(g *graph.Graph) []graph.Value { return defineOutputs(forward(g)[0]) }
	return m.Network.WithTrainingPrecision().WithGraph(variant, define)
}

// Device returns the device that runs the denoiser.
func (m Model) Device() *device.Device { return m.Network.Device() }

// DenoiserWeights returns the denoiser's weights.
func (m Model) DenoiserWeights() weights.Source { return m.Network.Source() }

// ComputeSymbolValues returns the denoiser's symbolic dimensions for batchSize images of this size. Each reference
// image is taken to have the same pixel count.
func (m Model) ComputeSymbolValues(batchSize int, size request.Size) graph.SymbolValues {
	symbols := graph.SymbolValues{
		"batch":   batchSize,
		"rows":    size.Height / m.PixelsPerPosition,
		"columns": size.Width / m.PixelsPerPosition,
		"tokens":  m.TokenCount,
	}
	symbols[mmdit.ReferenceTokensSymbol] = m.ReferenceCount * symbols["rows"] * symbols["columns"]
	return symbols
}

// ValidateFullFineTuning rejects a model that SavePipeline cannot copy, or that has weights without a gradient.
func (m Model) ValidateFullFineTuning() error {
	info := m.Info()
	if info.Directory.FS == nil {
		err := fmt.Errorf("%s is a single-file checkpoint, and a full fine-tune needs a diffusers directory; "+
			"choose one, or train a LoRA", info.Name)
		return request.NewValidationError(err)
	}
	if m.HasPositionTable {
		err := fmt.Errorf("%s is a %s model, which Eddy cannot fine-tune in full; train a LoRA", info.Name, info.Family)
		return request.NewValidationError(err)
	}
	return nil
}
