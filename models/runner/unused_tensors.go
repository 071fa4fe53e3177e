package runner

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"eddy/engine/graph"
	"eddy/engine/tensor"
	"eddy/engine/weights"
	"eddy/models/discovery"
)

// An ignoreRule reports whether a tensor that a network does not read is known to have no effect on its output.
type ignoreRule func(name string, shape []int) bool

var (
	// derivedBufferPattern matches buffers that the network recomputes or that only training reads.
	derivedBufferPattern = regexp.MustCompile(`(^|\.)(position_ids|num_batches_tracked|inv_freq)$`)
	// unrelatedModulePattern matches training state and the other components of a pipeline.
	unrelatedModulePattern = regexp.MustCompile(`^(model_ema|ema|ema_model|optimizer|loss|loss_fn|logvar\w*|` +
		`model\.logvar|discriminator|denoiser|model_sampling|embedding_manager|first_stage_model|vae|` +
		`cond_stage_model|conditioner|text_encoders?(_\d)?|text_model|vision_model|safety_checker)(\.|$)`)

	clipModulePattern = regexp.MustCompile(`^(embeddings|encoder|final_layer_norm|text_projection)\.`)
	vaeModulePattern  = regexp.MustCompile(`^(encoder|decoder|quant_conv|post_quant_conv|bn)\.`)
)

func isAlwaysIgnorable(name string) bool {
	return derivedBufferPattern.MatchString(name) || discovery.IsAddOnTensor(name)
}

// isIgnorableInDenoiser is false for an unknown module, since other architectures add their modules at the top level.
// A top-level vector is a marker or a noise schedule.
func isIgnorableInDenoiser(name string, shape []int) bool {
	isTopLevelVector := !strings.Contains(name, ".") && (len(shape) <= 1 || tensor.CountElements(shape) <= 1)
	return isTopLevelVector || isAlwaysIgnorable(name) || unrelatedModulePattern.MatchString(name)
}

// IsIgnorableInCLIP is true outside the modules of the text encoder, as for the image encoder of a full CLIP model.
func IsIgnorableInCLIP(name string, _ []int) bool {
	return isAlwaysIgnorable(name) || !clipModulePattern.MatchString(name)
}

// IsIgnorableInVAE is true outside the modules of the autoencoder, as for its loss network.
func IsIgnorableInVAE(name string, _ []int) bool {
	return isAlwaysIgnorable(name) || !vaeModulePattern.MatchString(name)
}

// A tensorSubset lists only some of the tensors of a source.
type tensorSubset struct {
	weights.Source
	shapes map[string][]int
}

func (s tensorSubset) Shapes() map[string][]int { return s.shapes }

// CheckUnusedTensors returns an error that names the tensors of source that no graph reads and that are not ignorable.
func CheckUnusedTensors(source weights.Source, isIgnorable ignoreRule, graphs ...*graph.Graph) error {
	areUsed := func(shapes map[string][]int) bool {
		return graph.ValidateAllWeightsUsed(tensorSubset{Source: source, shapes: shapes}, graphs...) == nil
	}
	if areUsed(source.Shapes()) {
		return nil
	}
	required := maps.Clone(source.Shapes())
	maps.DeleteFunc(required, isIgnorable)
	if areUsed(required) {
		return nil
	}
	maps.DeleteFunc(required, func(name string, shape []int) bool { return areUsed(map[string][]int{name: shape}) })
	return fmt.Errorf("%s has an unsupported architecture or does not match its config: it has tensors that would "+
		"change the output and that Eddy does not evaluate (%s); use another model",
		source.Name(), SummarizeNames(slices.Sorted(maps.Keys(required))))
}

// SummarizeNames lists the first names and counts the others.
func SummarizeNames(names []string) string {
	const maxListed = 3
	var listed []string
	for _, name := range names[:min(len(names), maxListed)] {
		listed = append(listed, fmt.Sprintf("%.100q", name))
	}
	if len(names) > maxListed {
		listed = append(listed, fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return strings.Join(listed, ", ")
}
