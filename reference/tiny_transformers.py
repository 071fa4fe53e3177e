"""Pipelines of the flow transformer families with the published models' options, tiny by default."""

import string
from typing import Any

import diffusers
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

import tiny_sd
from tiny_flux import randomize_weights

Components = dict[str, Any]
ATTENTION_OPTIONS = {"num_attention_heads": 2, "attention_head_dim": 8}
T5_VOCABULARY = [(piece, -1.0) for piece in ["<pad>", "</s>", "<unk>", "▁", *string.ascii_lowercase]]
SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>", "</think>"]
QWEN_TOKENS = [*sorted(ByteLevel.alphabet()), "fo"]
CHAT_TEMPLATE = (
    "<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n{{ '' }}"
)
THINKING_CHAT_TEMPLATE = CHAT_TEMPLATE.replace("<think>\n\n</think>\n\n", "")  # Qwen3's, with enable_thinking
# With these tokens, the prefix and the suffix of Krea 2's template have the 34 and 5 tokens that diffusers assumes.
KREA2_TEMPLATE_TOKENS = [
    "Describe the image by detailing the color, shape, size, texture, quantity, text, "
    "spatial relationships of the object",
    "assistant",
]


def build_clip(suffix: str, width: int, projected: bool, second: bool = False) -> Components:
    """The second of a pair is built like CLIP G."""
    config = transformers.CLIPTextConfig(
        vocab_size=len(tiny_sd.TOKENS),
        hidden_size=width,
        intermediate_size=24,
        num_attention_heads=2,
        num_hidden_layers=2,
        hidden_act="gelu" if second else "quick_gelu",
        projection_dim=width,
        bos_token_id=0,
        eos_token_id=2,
    )
    network = transformers.CLIPTextModelWithProjection if projected else transformers.CLIPTextModel
    return {
        "text_encoder" + suffix: randomize_weights(network(config)),
        "tokenizer" + suffix: tiny_sd.build_tokenizer("!" if second else tiny_sd.TOKENS[-1]),
    }


def build_t5(suffix: str, width: int) -> Components:
    config = transformers.T5Config(
        vocab_size=len(T5_VOCABULARY),
        d_model=width,
        d_kv=8,
        d_ff=24,
        num_layers=1,
        num_heads=2,
        dropout_rate=0,
        feed_forward_proj="gated-gelu",
    )
    return {
        "text_encoder" + suffix: randomize_weights(transformers.T5EncoderModel(config)),
        "tokenizer" + suffix: transformers.T5Tokenizer(vocab=T5_VOCABULARY, extra_ids=0),
    }


def build_qwen_tokenizer(special_tokens: list[str], **options: Any) -> Any:
    return transformers.Qwen2Tokenizer(
        vocab={word: i for i, word in enumerate(QWEN_TOKENS + special_tokens)},
        merges=[("f", "o")],
        extra_special_tokens=special_tokens[1:],
        **options,
    )


def build_qwen(width: int, layer_count: int = 28, chat_template: str = CHAT_TEMPLATE) -> Components:
    """FLUX.2 reads the 27th layer, which must not be the last."""
    config = transformers.Qwen3Config(
        vocab_size=len(QWEN_TOKENS + SPECIAL_TOKENS),
        hidden_size=width,
        intermediate_size=8,
        num_hidden_layers=layer_count,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=8,
        tie_word_embeddings=True,
        rope_parameters={"rope_type": "default", "rope_theta": 1e6},
    )
    tokenizer = build_qwen_tokenizer(SPECIAL_TOKENS, chat_template=chat_template)
    return {"text_encoder": randomize_weights(transformers.Qwen3ForCausalLM(config)), "tokenizer": tokenizer}


def build_vae_options(full_size: bool) -> dict[str, Any]:
    widths = (128, 256, 512, 512) if full_size else (8, 8, 8)
    return {
        "block_out_channels": widths,
        "layers_per_block": 2 if full_size else 1,
        "norm_num_groups": 32 if full_size else 4,
        "down_block_types": ("DownEncoderBlock2D",) * len(widths),
        "up_block_types": ("UpDecoderBlock2D",) * len(widths),
    }


def build_shifted_vae(scale: float, shift: float, channels: int) -> Any:
    return randomize_weights(
        diffusers.AutoencoderKL(
            **build_vae_options(channels == 16),
            latent_channels=channels,
            scaling_factor=scale,
            shift_factor=shift,
            use_quant_conv=False,
            use_post_quant_conv=False,
        )
    )


def build_sd3(
    clips: tuple[int, int] = (8, 12), text: int = 24, channels: int = 4, with_t5: bool = True, **options: Any
) -> Any:
    options = ATTENTION_OPTIONS | {"num_layers": 2, "pos_embed_max_size": 11, "sample_size": 8} | options
    transformer = diffusers.SD3Transformer2DModel(
        in_channels=channels,
        out_channels=channels,
        joint_attention_dim=text,
        pooled_projection_dim=sum(clips),
        caption_projection_dim=options["num_attention_heads"] * options["attention_head_dim"],
        **options,
    )
    return diffusers.StableDiffusion3Pipeline(
        transformer=randomize_weights(transformer),
        vae=build_shifted_vae(1.5305, 0.0609, channels),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=3),
        **build_clip("", clips[0], True),
        **build_clip("_2", clips[1], True, True),
        **(build_t5("_3", text) if with_t5 else {"text_encoder_3": None, "tokenizer_3": None}),
    )


def build_flux1(pooled: int = 8, text: int = 24, channels: int = 4, **options: Any) -> Any:
    options = (
        ATTENTION_OPTIONS
        | {"num_layers": 1, "num_single_layers": 1, "axes_dims_rope": (2, 2, 4), "guidance_embeds": True}
        | options
    )
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=4 * channels, joint_attention_dim=text, pooled_projection_dim=pooled, **options
    )
    return diffusers.FluxPipeline(
        transformer=randomize_weights(transformer),
        vae=build_shifted_vae(0.3611, 0.1159, channels),
        **build_clip("", pooled, False),
        **build_t5("_2", text),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=3, use_dynamic_shifting=True),
    )


def build_flux2(text: int = 8, channels: int = 4, **options: Any) -> Any:
    options = (
        ATTENTION_OPTIONS
        | {"num_layers": 2, "num_single_layers": 2, "attention_head_dim": 16, "axes_dims_rope": (4,) * 4}
        | options
    )
    transformer = diffusers.Flux2Transformer2DModel(
        in_channels=4 * channels, joint_attention_dim=3 * text, guidance_embeds=False, **options
    )
    vae = diffusers.AutoencoderKLFlux2(**build_vae_options(channels == 32), latent_channels=channels)
    vae.bn.running_mean.normal_(std=0.3)
    vae.bn.running_var.uniform_(0.01, 3)
    return diffusers.Flux2KleinPipeline(
        transformer=randomize_weights(transformer),
        vae=randomize_weights(vae),
        **build_qwen(text),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=3, use_dynamic_shifting=True),
    )


def build_zimage(text: int = 8, channels: int = 4, **options: Any) -> Any:
    options = {"dim": 24, "n_heads": 2, "n_layers": 2, "n_refiner_layers": 1, "axes_dims": [2, 4, 6]} | options
    transformer = diffusers.ZImageTransformer2DModel(
        in_channels=channels, cap_feat_dim=text, n_kv_heads=options["n_heads"], **options
    )
    return diffusers.ZImagePipeline(
        transformer=randomize_weights(transformer),
        vae=build_shifted_vae(0.3611, 0.1159, channels),
        **build_qwen(text, 3, THINKING_CHAT_TEMPLATE),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=6),
    )


def build_qwen_vl(width: int) -> Components:
    """Krea 2 reads layers up to the 35th of 36. The vision tower never runs."""
    tokenizer = build_qwen_tokenizer(SPECIAL_TOKENS + KREA2_TEMPLATE_TOKENS)
    text_config = {
        "vocab_size": len(tokenizer),
        "hidden_size": width,
        "intermediate_size": 8,
        "num_hidden_layers": 36,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 8,
        "rope_parameters": {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [2, 1, 1]},
    }
    vision_sizes = ("hidden_size", "intermediate_size", "out_hidden_size", "num_position_embeddings", "patch_size")
    vision_config = dict.fromkeys(vision_sizes, 4) | {"depth": 1, "num_heads": 1, "deepstack_visual_indexes": []}
    config = transformers.Qwen3VLConfig(text_config=text_config, vision_config=vision_config)
    return {"text_encoder": randomize_weights(transformers.Qwen3VLModel(config)), "tokenizer": tokenizer}


def build_qwen_image_vae(channels: int) -> Any:
    tiny_options = {
        "base_dim": 6,
        "z_dim": channels,
        "dim_mult": [1, 2, 2],
        "num_res_blocks": 1,
        "temperal_downsample": [False, True],
        "latents_mean": torch.linspace(-0.75, 1.5, channels).tolist(),
        "latents_std": torch.linspace(3, 1.125, channels).tolist(),
    }
    vae = randomize_weights(diffusers.AutoencoderKLQwenImage(**({} if channels == 16 else tiny_options)))
    for name, weight in vae.named_parameters():
        if name.endswith("gamma"):
            torch.nn.init.normal_(weight, mean=1, std=0.2)
    return vae


def build_krea2(text: int = 8, channels: int = 4, **options: Any) -> Any:
    tiny_options = {
        "num_layers": 2,
        "attention_head_dim": 8,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "intermediate_size": 40,
        "timestep_embed_dim": 16,
        "text_num_attention_heads": 2,
        "text_num_key_value_heads": 2,
        "text_intermediate_size": 24,
        "num_layerwise_text_blocks": 1,
        "num_refiner_text_blocks": 1,
        "axes_dims_rope": (2, 2, 4),
    }
    options = options if channels == 16 else tiny_options | options
    transformer = diffusers.Krea2Transformer2DModel(in_channels=4 * channels, text_hidden_dim=text, **options)
    for name, weight in randomize_weights(transformer).named_parameters():
        if "norm" in name:
            weight.data -= 1  # these norms multiply by 1 + weight
    return diffusers.Krea2Pipeline(
        transformer=transformer,
        vae=build_qwen_image_vae(channels),
        **build_qwen_vl(text),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True, max_image_seq_len=6400),
    )
