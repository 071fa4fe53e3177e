// Package components finds the text encoders and the VAE that a checkpoint lacks, or their download sources.
package components

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"eddy/engine"
	"eddy/engine/filehash"
	"eddy/engine/weights"
	"eddy/models/checkpoint"
	"eddy/models/discovery"
	"eddy/models/locator"
)

// A Requirement is a text encoder or a VAE that a checkpoint may lack.
type Requirement struct {
	Source       Source
	ChannelCount int // the hidden size of a text encoder, or the latent channel count of a VAE
	Destination  *weights.Source

	locator locator.Locator
}

var errNoCandidate = errors.New("no matching component")

// Resolve sets each Destination that is nil or has no tensors to a local component for the checkpoint at modelPath.
// The tensors keep their stored names: those of transformers for an encoder, and diffusers or original keys for a VAE.
// Resolve adds a warning to info for each component, and wraps info.ComputeDigest, which must already be set.
// It returns one MissingComponentsError for all the components that it cannot find.
func Resolve(fileLocator locator.Locator, modelPath string, info *engine.ModelInfo, requirements ...Requirement) error {
	listCandidates := sync.OnceValue(func() []discovery.Component { return fileLocator.ListComponents(modelPath) })
	missing := MissingComponentsError{ModelName: formatDisplayPath(modelPath)}
	for _, requirement := range requirements {
		if *requirement.Destination != nil && len((*requirement.Destination).Shapes()) > 0 {
			continue
		}
		requirement.locator = fileLocator
		component, err := requirement.findComponent(listCandidates, info.Defaults.VAE)
		switch {
		case errors.Is(err, errNoCandidate):
			missing.addRequirement(requirement)
			missing.addUnreadableEncoders(requirement, listCandidates())
		case err != nil:
			return fmt.Errorf("%s lacks its %s, and %w", modelPath, requirement.formatTitle(), err)
		default:
			*requirement.Destination = weights.RenameTensors(component.Source, mapTensorName)
			requirement.recordComponent(component, info)
			info.Warnings = append(info.Warnings, requirement.listSkippedEncoders(component, listCandidates)...)
		}
	}
	if missing.Components != nil {
		return missing
	}
	return nil
}

// formatTitle returns a name such as "T5-XXL text encoder" or "VAE".
func (r Requirement) formatTitle() string {
	if r.Source.Kind == discovery.VAE {
		return r.Source.Kind.DisplayName()
	}
	return discovery.FormatEncoderName(r.Source.architecture, r.ChannelCount) + " " + r.Source.Kind.DisplayName()
}

// mapTensorName omits the vision encoder of a full CLIP model, and trims the prefix of a checkpoint's VAE.
func mapTensorName(name string) string {
	if strings.HasPrefix(name, "vis") || name == "logit_scale" {
		return ""
	}
	return strings.TrimPrefix(name, checkpoint.VAEPrefix)
}

// listSkippedEncoders returns the error of each quantized copy of the encoder that is as near as the selected one.
func (r Requirement) listSkippedEncoders(selected discovery.Component, listCandidates candidateLister) []string {
	if r.Source.Kind != discovery.TextEncoder {
		return nil
	}
	var messages []string
	for _, other := range listCandidates() {
		isAsNear := other.SearchDistance <= selected.SearchDistance
		if other.Err != nil && isAsNear && other.IsNamedAfter(r.Source.architecture) {
			messages = append(messages, fmt.Sprintf("Skipped for the %s: %v.", r.formatTitle(), other.Err))
		}
	}
	return messages
}

// recordComponent adds a warning that names component to info, and includes component in the model's digest.
func (r Requirement) recordComponent(component discovery.Component, info *engine.ModelInfo) {
	warning := fmt.Sprintf("The %s is taken from %s.", r.formatTitle(), formatDisplayPath(component.Path))
	if r.rateMatch(component) != matchCertain {
		warning += " Its content does not say which family it is for; if the images are garbled, choose another VAE."
	}
	info.Warnings = append(info.Warnings, warning)
	computeModelDigest := info.ComputeDigest
	info.ComputeDigest = sync.OnceValues(func() (string, error) {
		modelDigest, modelErr := computeModelDigest()
		componentDigest, componentErr := component.Source.Digest()
		return filehash.ComputeCacheKey(modelDigest, componentDigest), cmp.Or(modelErr, componentErr)
	})
}
