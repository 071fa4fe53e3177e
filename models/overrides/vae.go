package overrides

import (
	"fmt"

	"eddy/engine/device"
	"eddy/engine/request"
	"eddy/models/autoencoder"
	"eddy/models/contenthash"
	"eddy/models/discovery"
	"eddy/models/runner"
)

// ReplaceVAE replaces vae with the requested VAE, which then shares its session slots.
func (b *Builder) ReplaceVAE(vae *autoencoder.Autoencoder, dev *device.Device) error {
	if b.VAE == "" {
		return nil
	}
	item, err := b.locator.ResolveItem(discovery.VAE, b.VAE)
	if err != nil {
		return request.NewSettingError("vae", err)
	}
	replacement, err := vae.LoadReplacement(item, b.locator.Scanner, dev)
	if err != nil {
		return request.NewSettingError("vae", err)
	}
	b.info.Hashers.VAE = contenthash.FileFormat.NewHasher(item.Path, b.locator.ReadLayout)
	if !vae.HasSameLatents(replacement) {
		err := fmt.Errorf("%s is made for other latents than this model's; choose a VAE for %s", b.VAE, b.info.Family)
		return request.NewSettingError("vae", err)
	}
	if replacement.IsEqual(*vae) {
		b.addWarning("The VAE %s has no effect: its weights are those of the model's default VAE.", item.Name)
	}
	replacement.ShareResources(*vae)
	*vae = replacement
	b.imageSources = append(b.imageSources, runner.AsNetwork(replacement.Decoder).Source())
	return nil
}
