package discovery

import (
	"cmp"
	"path/filepath"
	"slices"

	"eddy/engine/fsutil"
)

// The VAEs of two families may have the same shapes, although each decodes the other's latents to noise.
// A latent family is the family whose Signature defines a LatentFormat.

// IsQwenImageVAE reports whether t is an AutoencoderKLQwenImage, under Wan's keys or under those of diffusers. The VAEs
// of Wan 2.2 and Qwen-Image 2.1 have other upsampler keys.
func (t TensorShapes) IsQwenImageVAE() bool {
	return t.HasAny("decoder.upsamples.0.residual.0.gamma", "decoder.up_blocks.0.upsamplers.0.resample.")
}

// findLatentFamily returns the latent family of the named family, or "".
func (s Scanner) findLatentFamily(name string) string {
	for _, family := range s.families {
		if family.Name == name && family.LatentFamily != "" {
			return family.LatentFamily
		}
	}
	return s.findFamily(func(family Signature) bool {
		format := family.LatentFormat
		return format != nil && (family.Name == name || slices.Contains(format.SharedWith, name))
	})
}

func (s Scanner) findFamilyByScalingFactor(scalingFactor float64) string {
	return s.findFamily(func(family Signature) bool {
		return scalingFactor != 0 && family.LatentFormat != nil && family.LatentFormat.ScalingFactor == scalingFactor
	})
}

// detectLatentFamily examines the weights of vae, then its config, then its metadata.
func (s Scanner) detectLatentFamily(vae Component, metadata map[string]string) string {
	matchesWeights := func(family Signature) bool {
		format := family.LatentFormat
		return format != nil && format.MatchVAE != nil && format.MatchVAE(vae.Source)
	}
	if name := s.findFamily(matchesWeights); name != "" {
		return name
	}
	var vaeConfig struct {
		ScalingFactor float64 `json:"scaling_factor"`
	}
	_ = fsutil.NewOSDirectory(vae.Path).ReadJSON(configFileName, &vaeConfig) // a single file has no config
	if name := s.findFamilyByScalingFactor(vaeConfig.ScalingFactor); name != "" {
		return name
	}
	return s.findLatentFamily(s.findDeclaredFamily(metadata))
}

// IsLatentMismatch reports whether latentFamily is known, and is not that of the latents with scalingFactor.
func (s Scanner) IsLatentMismatch(latentFamily string, scalingFactor float64) bool {
	expected := s.findFamilyByScalingFactor(scalingFactor)
	return latentFamily != "" && expected != "" && latentFamily != expected
}

// listNamedLatentFamilies returns the latent families with channelCount and a NamePattern, in matching order.
func (s Scanner) listNamedLatentFamilies(channelCount int) (families []Signature) {
	for _, family := range s.families {
		format := family.LatentFormat
		if format != nil && format.NamePattern != nil && format.ChannelCount == channelCount {
			families = append(families, family)
		}
	}
	slices.SortStableFunc(families, func(a, b Signature) int {
		return cmp.Compare(b.LatentFormat.NamePriority, a.LatentFormat.NamePriority)
	})
	return families
}

// ListCompatibleFamilies returns the latent families that the content of a VAE does not rule out.
func (c Component) ListCompatibleFamilies() (names []string) {
	if c.LatentFamily != "" {
		return []string{c.LatentFamily}
	}
	for _, family := range slices.Backward(c.scanner.listNamedLatentFamilies(c.ChannelCount)) {
		names = append(names, family.Name)
	}
	return names
}

// InferFamilyFromPath returns the latent family that the name of a VAE, or else of its directory, suggests.
func (c Component) InferFamilyFromPath() string {
	families := c.scanner.listNamedLatentFamilies(c.ChannelCount)
	for _, name := range []string{c.Name, filepath.Base(filepath.Dir(c.Path))} {
		for _, family := range families {
			if family.LatentFormat.NamePattern.MatchString(name) {
				return family.Name
			}
		}
	}
	return ""
}
