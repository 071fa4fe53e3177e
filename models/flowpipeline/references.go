package flowpipeline

import (
	"maps"
	"strings"
	"sync"

	"eddy/engine"
	"eddy/engine/device"
	"eddy/engine/filehash"
	"eddy/engine/graph"
	"eddy/engine/request"
	"eddy/engine/tensor"
	"eddy/models/checkpoint"
	"eddy/models/diffusers"
	"eddy/models/nn"
	"eddy/models/runner"
)

// A ReferenceSpec describes the editing models of a family. It is zero for a family without any.
type ReferenceSpec struct {
	Format engine.ReferenceFormat
	// DetectSupport reports whether a model takes reference images, which its tensors do not show. description joins
	// the model's name, its pipeline class and the descriptive entries of its header, in lowercase. unsupportedReason
	// is that of engine.ReferenceFormat.
	DetectSupport func(description string) (isSupported bool, unsupportedReason string)
}

// An editingConfig is the config of a transformer that can read reference images. That of a family with a
// ReferenceSpec must be one.
type editingConfig interface {
	TransformerConfig
	DeclareReferences(latents, textEmbeddings nn.Value) *nn.References
	BuildReferenceInputs(referenceLatents []tensor.Tensor, latentShape []int, textTokenCount int) graph.Inputs
}

// configWithReferences adds the inputs for reference images to the graph of a transformer.
type configWithReferences struct{ editingConfig }

func (c configWithReferences) Forward(latents, sigma nn.Value, conditioning nn.Conditioning) nn.Value {
	conditioning.References = c.DeclareReferences(latents, conditioning.TextEmbeddings)
	return c.editingConfig.Forward(latents, sigma, conditioning)
}

// A referenceState is the part of an editing Model that concerns reference images.
type referenceState struct {
	config            configWithReferences
	defineTransformer func(*graph.Graph) []graph.Value
	// getTransformer returns the transformer with inputs for them. A request without any uses the default graph.
	getTransformer func() (*device.Network, error)

	tokenCount    int     // of the request's images
	encodingBytes float64 // the peak memory of the VAE on those
}

// descriptiveMetadataKeys are the entries of a safetensors header that name the model.
var descriptiveMetadataKeys = []string{"modelspec.architecture", "modelspec.title"}

// describeCheckpoint returns the header entries and the pipeline class that identify the variant in file.
func describeCheckpoint(file checkpoint.Checkpoint) string {
	parts := []string{file.BaseName}
	for _, key := range descriptiveMetadataKeys {
		parts = append(parts, file.Metadata[key])
	}
	var index struct {
		ClassName string `json:"_class_name"`
	}
	if configDirectory, err := file.FindConfigDirectory(); err == nil && configDirectory.FS != nil {
		_ = configDirectory.ReadJSON(diffusers.IndexFileName, &index) // a config directory needs no index
	}
	return strings.Join(append(parts, index.ClassName), " ")
}

// initReferenceSupport makes m accept reference images if it is an editing model. override may be nil.
func (m *Model) initReferenceSupport(description string, override *bool) {
	if m.References.DetectSupport == nil {
		return
	}
	isSupported, unsupportedReason := m.References.DetectSupport(strings.ToLower(description))
	if override != nil {
		isSupported = *override
		unsupportedReason = ""
	}
	if !isSupported {
		m.ModelInfo.ReferenceFormat.UnsupportedReason = unsupportedReason
		return
	}
	m.ModelInfo.ReferenceFormat = m.References.Format
	m.ModelInfo.OptionalSettings = append(m.ModelInfo.OptionalSettings, request.ReferenceImageKey)
	transformer := runner.AsNetwork(m.Transformer)
	config := configWithReferences{editingConfig: m.TransformerConfig.(editingConfig)}
	m.references.config = config
	m.references.defineTransformer = DefineTransformer(config)
	m.references.getTransformer = sync.OnceValues(func() (*device.Network, error) {
		return transformer.WithGraph("references ", m.references.defineTransformer)
	})
}

// applyReferences selects the transformer's graph for images. It must precede all other changes to the transformer.
func (m *Model) applyReferences(images request.ImageList) error {
	if images == "" {
		return nil
	}
	plans, err := m.ModelInfo.PlanReferenceImages(images)
	if err != nil {
		return err
	}
	for _, plan := range plans {
		m.references.tokenCount += m.countPatches(plan.Size)
		m.references.encodingBytes = max(m.references.encodingBytes, m.EstimateTiledMemory(plan.Size))
	}
	m.Transformer, err = m.references.getTransformer()
	return err
}

// extendOverridesKey distinguishes the models whose reference images give different memory estimates.
func (m *Model) extendOverridesKey() {
	if state := m.references; state.tokenCount > 0 {
		info := &m.ModelInfo
		info.OverridesKey = filehash.ComputeCacheKey(info.OverridesKey, state.tokenCount, state.encodingBytes)
	}
}

// setReferenceInputs adds the reference images of a batch of conditionings to inputs, which holds x and the text.
// The conditionings must have equally many references, of equal sizes.
func (m *Model) setReferenceInputs(inputs graph.Inputs, conditionings []engine.Conditioning) {
	latents := make([]tensor.Tensor, len(conditionings[0].References.Latents))
	if len(latents) == 0 {
		return
	}
	for i := range latents {
		samples := make([]tensor.Tensor, len(conditionings))
		for sampleIndex, conditioning := range conditionings {
			samples[sampleIndex] = conditioning.References.Latents[i]
		}
		latents[i] = tensor.ConcatBatch(samples...)
	}
	maps.Copy(inputs, m.references.config.BuildReferenceInputs(latents, inputs["x"].Shape, inputs["text"].Shape[1]))
}
