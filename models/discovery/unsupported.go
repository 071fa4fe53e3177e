package discovery

import (
	"fmt"
	"slices"
)

// The names of some families that Eddy identifies but cannot run.
const (
	UnCLIP = "Stable Diffusion unCLIP"
	Chroma = "Chroma"
	Lumina = "Lumina 2"
	Sana   = "SANA"
)

// unsupportedPipelines are matched after the PipelineKeywords of the supported families.
var unsupportedPipelines = []Signature{
	{Name: UnCLIP, PipelineKeywords: []string{"StableUnCLIP"}},
	{Name: Lumina, PipelineKeywords: []string{"Lumina2"}},
	{Name: Sana, PipelineKeywords: []string{"Sana"}},
}

// MarkDoubleStreamBlocks attributes the double-stream blocks to family, unless the other tensors show an unsupported
// architecture that has such blocks too.
func (t TensorShapes) MarkDoubleStreamBlocks(family string) FamilyMarker {
	switch {
	case t.HasAny("distilled_guidance_layer."):
		family = Chroma
	case t.HasAny("txt_in.individual_token_refiner."):
		family = "HunyuanVideo or HunyuanImage"
	}
	return FamilyMarker{Substring: "double_", Family: family}
}

// An architectureSignature names a family that Eddy cannot run. A file matches if each substring is in a tensor's name.
type architectureSignature struct {
	family     string
	substrings []string
}

func newArchitectureSignature(family string, substrings ...string) architectureSignature {
	return architectureSignature{family: family, substrings: substrings}
}

// unsupportedDenoisers cover the original and the diffusers tensor names. The first match is selected.
var unsupportedDenoisers = []architectureSignature{
	newArchitectureSignature(Chroma, "distilled_guidance_layer."),
	newArchitectureSignature(Lumina, "cap_embedder.0.weight"),
	newArchitectureSignature("PixArt", "blocks.0.cross_attn.q_linear.weight", "blocks.0.mlp.fc1."),
	newArchitectureSignature(Sana, "blocks.0.cross_attn.q_linear.weight"),
	newArchitectureSignature(Sana, "transformer_blocks.0.ff.conv_inverted."),
	newArchitectureSignature("PixArt", "adaln_single.", "pos_embed.proj."),
	newArchitectureSignature("LTX-Video", "adaln_single.", "patchify_proj."),
	newArchitectureSignature("Qwen-Image", "txt_norm.weight", "transformer_blocks.0.img_mod."),
	newArchitectureSignature("Wan", "head.modulation"),
	newArchitectureSignature("Wan", "condition_embedder.text_embedder.", "patch_embedding."),
	newArchitectureSignature("HiDream", "caption_projection.0.linear."),
	newArchitectureSignature("AuraFlow", "double_layers.0.attn.w1q."),
	newArchitectureSignature("AuraFlow", "joint_transformer_blocks.0.", "register_tokens"),
	newArchitectureSignature("Hunyuan-DiT", "mlp_t5.0.weight"),
	newArchitectureSignature("Stable Cascade", "clf.1.weight", "down_blocks."),
	newArchitectureSignature("OmniGen2", "time_caption_embed.", "ref_image_refiner."),
	newArchitectureSignature("Mochi", "t5_yproj.weight"),
	newArchitectureSignature("Cosmos", "blocks.0.adaln_modulation_self_attn."),
	newArchitectureSignature("CogVideoX or CogView", "patch_embed.text_proj."),
	newArchitectureSignature("AnimateDiff motion module", "motion_modules.0.temporal_transformer."),
}

// unsupportedLoRATargets match both the dotted and the underscored spelling of layer names.
var unsupportedLoRATargets = []architectureSignature{
	newArchitectureSignature("Qwen-Image", "transformer_blocks", "img_mlp", "txt_mlp", "add_k_proj"),
	newArchitectureSignature("Wan", "blocks", "cross_attn", "self_attn", "ffn"),
}

// matchSignature returns the family of the first signature that t matches, or "".
func (t TensorShapes) matchSignature(signatures []architectureSignature) string {
	for _, candidate := range signatures {
		if t.hasAll(candidate.substrings) {
			return candidate.family
		}
	}
	return ""
}

func (t TensorShapes) hasAll(substrings []string) bool {
	for _, substring := range substrings {
		if !t.HasAny(substring) {
			return false
		}
	}
	return true
}

// CheckSupported returns an error if the kind or the family of item is unsupported.
func CheckSupported(item Item) error {
	switch item.Kind {
	case Model:
		return nil // loading reports an unsupported family
	case VAE:
		classNames := []string{AutoencoderKL, AutoencoderTiny, AutoencoderKLFlux2, AutoencoderKLQwenImage}
		if slices.Contains(classNames, item.Family) {
			return nil
		}
	case LoRA, Embedding:
		if item.LoRAType == OFT {
			return fmt.Errorf("%s is an %s, and Eddy applies LoRA, DoRA, LoHa and LoKr", item.Path, item.LoRAType)
		}
		return nil
	case TextEncoder:
		if IsSupportedEncoder(item.Family) {
			return nil
		}
	}
	return fmt.Errorf("%s is %s, which Eddy cannot use", item.Path, item.DescribeKind())
}
