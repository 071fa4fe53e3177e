package discovery

import (
	"regexp"
	"slices"

	"eddy/engine/fsutil"
	"eddy/engine/weights"
)

// A Signature holds the rules that attribute files to one family. Only Name is required.
type Signature struct {
	Name string // persisted in LoRA headers and printed by --json

	// PipelineKeywords are substrings of _class_name in model_index.json.
	PipelineKeywords []string
	// DetectPipeline returns the family of a pipeline whose class has no family's keyword, or "".
	DetectPipeline func(className string, directory fsutil.Directory) string
	// DetectCheckpoint marks the denoiser's tensors in a single file. The marker may name a related family.
	DetectCheckpoint func(TensorShapes) (FamilyMarker, bool)

	// MetadataKeywords are lowercase substrings of the base model that a safetensors header declares.
	MetadataKeywords []string
	// MatchLoRA recognizes the denoiser's layers. isDeclared reports whether the header names this family.
	MatchLoRA func(shapes TensorShapes, isDeclared bool) bool
	// LoRAEncoderKeys are substrings of the names of text encoder layers that only this family has.
	LoRAEncoderKeys []string
	// EmbeddingKey is a tensor name that only this family's textual inversion embeddings have.
	EmbeddingKey string
	// CrossAttentionDims identify the U-Nets, ControlNets, LoRAs and embeddings that no other rule does.
	CrossAttentionDims []int

	// LatentFormat is nil for a family that has no VAE, or that uses the latents of another family.
	LatentFormat *LatentFormat
	// LatentFamily is the name of that other family.
	LatentFamily string
	// HasFrozenEncoders is true if the family's pipelines and fine-tunes keep the pretrained text encoders.
	HasFrozenEncoders bool
}

// A LatentFormat identifies the VAEs of one latent space.
type LatentFormat struct {
	ChannelCount  int
	ScalingFactor float64                   // scaling_factor in the VAE's config, or 0 if that identifies nothing
	MatchVAE      func(weights.Source) bool // optional; recognizes the VAE by its weights
	NamePattern   *regexp.Regexp            // optional; matches the names of the VAE's files and directories
	NamePriority  int                       // of two formats whose NamePattern matches, the higher is selected
	SharedWith    []string                  // the unsupported families and variants that use these latents
}

// A Scanner finds and identifies local files.
type Scanner struct {
	families       []Signature
	getDirectories func() Directories
}

// Directories configure a Scanner. With the zero value it has no search paths, and persists nothing.
type Directories struct {
	Models   string // the first search path
	HubCache string // the last search path
	Config   string // contains the list of the other search paths
	Cache    string // contains the header cache
}

// NewScanner returns a Scanner that applies each kind of rule in the order of families. It calls getDirectories at
// each scan, since a loaded model retains its Scanner after the preferences change.
func NewScanner(families []Signature, getDirectories func() Directories) Scanner {
	return Scanner{families: families, getDirectories: getDirectories}
}

// findFamily returns the name of the first family that matches, or "".
func (s Scanner) findFamily(matches func(Signature) bool) string {
	if index := slices.IndexFunc(s.families, matches); index >= 0 {
		return s.families[index].Name
	}
	return ""
}

func (s Scanner) findFamilyByCrossAttentionDim(dim int) string {
	return s.findFamily(func(family Signature) bool { return slices.Contains(family.CrossAttentionDims, dim) })
}

func (s Scanner) listFamilyNames() (names []string) {
	for _, family := range s.families {
		names = append(names, family.Name)
	}
	return names
}

// HasFrozenEncoders reports whether the pipelines of the named family keep the pretrained text encoders.
func (s Scanner) HasFrozenEncoders(name string) bool {
	isFrozen := func(family Signature) bool { return family.Name == name && family.HasFrozenEncoders }
	return name == Lumina || slices.ContainsFunc(s.families, isFrozen)
}
