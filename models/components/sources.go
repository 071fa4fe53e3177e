package components

import (
	"cmp"
	"strings"

	"eddy/models/catalog"
	"eddy/models/discovery"
	"eddy/models/hub"
)

// A Source describes a component that is published separately from the models that use it.
type Source struct {
	catalog.Entry
	ChannelCount int // as in Requirement, for the downloaded component

	architecture string // the Family of its discovery.Component
	namePrefix   string // the lowercase prefix of the standard file names, or ""
	latentFamily string // only for a VAE
}

// NewVAESource returns the download source of the VAE of latentFamily.
func NewVAESource(latentFamily string, channelCount int, reference, license string, downloadBytes int64) Source {
	return Source{
		Name: reference, Kind: discovery.VAE, License: license, DownloadBytes: downloadBytes,
		ChannelCount: channelCount,

		architecture: discovery.AutoencoderKL,
		latentFamily: latentFamily,
	}
}

// FLUXVAE is the download source of the VAE of FLUX.1, which other families also use.
var FLUXVAE = NewVAESource(
	"FLUX", 16, "Comfy-Org/z_image_turbo/split_files/vae/ae.safetensors", catalog.LicenseApache, 335e6)

// QwenImageVAE is the download source of the VAE of Qwen-Image, which Krea 2 uses.
var QwenImageVAE = Source{
	Name:          "Comfy-Org/Krea-2/vae/qwen_image_vae.safetensors",
	Kind:          discovery.VAE,
	License:       catalog.LicenseApache,
	DownloadBytes: 254e6,
	ChannelCount:  16,
	architecture:  discovery.AutoencoderKLQwenImage,
	namePrefix:    "qwen_image_vae",
	latentFamily:  "Krea 2",
}

// DiffusersVAEPath is the path of the VAE's weights within a diffusers repository.
const DiffusersVAEPath = "/vae/diffusion_pytorch_model.safetensors"

// The download sources of the text encoders.
var (
	CLIPL = Source{
		Name:          "comfyanonymous/flux_text_encoders/clip_l.safetensors",
		Kind:          discovery.TextEncoder,
		License:       catalog.LicenseMIT,
		DownloadBytes: 246e6,
		ChannelCount:  768,
		architecture:  discovery.CLIP,
		namePrefix:    "clip_l",
	}
	CLIPG = Source{
		Name:          "stabilityai/stable-diffusion-xl-base-1.0/text_encoder_2/model.fp16.safetensors",
		Kind:          discovery.TextEncoder,
		License:       catalog.LicenseOpenRAILPlus,
		DownloadBytes: 1_389e6,
		ChannelCount:  1280,
		architecture:  discovery.CLIP,
		namePrefix:    "clip_g",
	}
	T5XXL = Source{
		Name:          "comfyanonymous/flux_text_encoders/t5xxl_fp16.safetensors",
		Kind:          discovery.TextEncoder,
		License:       catalog.LicenseApache,
		DownloadBytes: 9_788e6,
		ChannelCount:  4096,
		architecture:  discovery.T5,
		namePrefix:    "t5xxl",
	}
	Qwen4B = Source{
		Name:          "Comfy-Org/z_image_turbo/split_files/text_encoders/qwen_3_4b.safetensors",
		Kind:          discovery.TextEncoder,
		License:       catalog.LicenseApache,
		DownloadBytes: 8_045e6,
		ChannelCount:  2560,
		architecture:  discovery.Qwen3,
		namePrefix:    "qwen_3_",
	}
	QwenVL4B = Source{
		Name:          "Comfy-Org/Krea-2/text_encoders/qwen3vl_4b_bf16.safetensors",
		Kind:          discovery.TextEncoder,
		License:       catalog.LicenseApache,
		DownloadBytes: 8_876e6,
		ChannelCount:  2560,
		architecture:  discovery.Qwen3VL,
		namePrefix:    "qwen3vl_",
	}
)

// isDownloadedAs reports whether component is the copy of s in the hub cache.
func (s Source) isDownloadedAs(component discovery.Component) bool {
	name, ok := hub.ResolveRepoName(component.Path)
	return ok && strings.HasPrefix(s.Name+"/", name+"/")
}

// formatDisplayPath returns the repository name for a path in the hub cache, and any other path unchanged.
func formatDisplayPath(path string) string {
	name, _ := hub.ResolveRepoName(path)
	return cmp.Or(name, path)
}
