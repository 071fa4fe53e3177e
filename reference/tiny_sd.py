"""Tiny Stable Diffusion pipelines with the options of 1.5 and 2.1, and their single-file checkpoints."""

import json
import re
import shutil
import string
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler, PNDMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from diffusers.loaders.single_file_utils import convert_ldm_unet_checkpoint, convert_ldm_vae_checkpoint
from safetensors.torch import save_file
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from tiny_flux import randomize_weights, save_legacy_clip

Weights = dict[str, torch.Tensor]
SCHEDULER_CONFIG = {
    "beta_schedule": "scaled_linear",
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "steps_offset": 1,
    "set_alpha_to_one": False,
}
CHARACTERS = string.ascii_lowercase + "!,"
WORD_FINAL_CHARACTERS = CHARACTERS.replace("q", "1")  # so that a number in a caption has a token of its own
TOKENS = [*CHARACTERS, *(sign + "</w>" for sign in WORD_FINAL_CHARACTERS), "fo", "<|startoftext|>", "<|endoftext|>"]
VOCABULARY = {word: i for i, word in enumerate(TOKENS)}
TEXT_WIDTH = 16
TEXT_LAYER_COUNT = 3


def build_vae() -> Any:
    return AutoencoderKL(
        block_out_channels=(8, 8, 16),
        layers_per_block=1,
        norm_num_groups=4,
        force_upcast=False,
        down_block_types=("DownEncoderBlock2D",) * 3,
        up_block_types=("UpDecoderBlock2D",) * 3,
    )


def build_tokenizer(pad: str) -> Any:
    return CLIPTokenizer(vocab=VOCABULARY, merges=[("f", "o")], model_max_length=77, pad_token=pad)


def write_model(directory: Path, version: int) -> None:
    torch.manual_seed(version)
    is_sd2 = version == 2
    unet = UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(8, 16, 16),
        layers_per_block=1 if is_sd2 else 2,
        norm_num_groups=4,
        down_block_types=("CrossAttnDownBlock2D", "CrossAttnDownBlock2D", "DownBlock2D"),
        cross_attention_dim=TEXT_WIDTH,
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D", "CrossAttnUpBlock2D"),
        attention_head_dim=(1, 2, 4) if is_sd2 else 2,
        use_linear_projection=is_sd2,
        upcast_attention=is_sd2,
    )
    vae = build_vae()
    clip = CLIPTextConfig(
        vocab_size=len(TOKENS),
        hidden_size=TEXT_WIDTH,
        intermediate_size=24,
        num_attention_heads=2,
        num_hidden_layers=TEXT_LAYER_COUNT,
        hidden_act="gelu" if is_sd2 else "quick_gelu",
        bos_token_id=0,
        eos_token_id=2,
    )
    scheduler = (
        DDIMScheduler(**SCHEDULER_CONFIG, prediction_type="v_prediction", clip_sample=False)
        if is_sd2
        else PNDMScheduler(**SCHEDULER_CONFIG, skip_prk_steps=True)
    )
    tokenizer = build_tokenizer("!" if is_sd2 else TOKENS[-1])
    pipe = StableDiffusionPipeline(
        randomize_weights(vae),
        randomize_weights(CLIPTextModel(clip)),
        tokenizer,
        randomize_weights(unet),
        scheduler,
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    shutil.rmtree(directory, ignore_errors=True)
    if is_sd2:
        pipe.to(torch.bfloat16).save_pretrained(directory, max_shard_size="120KB")
    else:
        pipe.to(torch.float16).save_pretrained(directory, variant="fp16")
        (directory / "text_encoder/model.fp16.safetensors").rename(directory / "text_encoder/model.safetensors")
        save_legacy_clip(directory, VOCABULARY)
    save_file(convert_to_single_file(pipe, is_sd2), directory.parent / f"{directory.name}-single.safetensors")
    (directory.parent / f"{directory.name}-single.eddy.json").write_text(json.dumps({"configs": directory.name}) + "\n")


def convert_to_single_file(pipe: Any, is_sd2: bool) -> Weights:
    clip = pipe.text_encoder.state_dict()
    layers = pipe.text_encoder.config.num_hidden_layers
    if is_sd2:  # it holds a last layer and a projection, and never runs them
        last = f"layers.{layers - 1}."
        clip |= {name.replace(last, f"layers.{layers}."): -x for name, x in clip.items() if last in name}
        text = convert_to_open_clip(clip, torch.eye(pipe.text_encoder.config.hidden_size), "cond_stage_model.model.")
    else:
        text = convert_to_openai_clip(clip, "cond_stage_model.transformer.")
    unused = {"alphas_cumprod": torch.ones(1000), "model_ema.num_updates": torch.tensor(5, dtype=torch.int32)}
    return convert_unet_and_vae(pipe) | text | unused


def convert_unet_and_vae(pipe: Any) -> Weights:
    """diffusers only loads this format, so its loader validates the converted keys."""
    unet = {
        "model.diffusion_model." + convert_unet_key(name, pipe.unet.config): x
        for name, x in pipe.unet.state_dict().items()
    }
    vae = {
        "first_stage_model." + convert_vae_key(name, pipe.vae.config): convert_vae_tensor(name, x)
        for name, x in pipe.vae.state_dict().items()
    }
    for network, converted in [
        (pipe.unet, convert_ldm_unet_checkpoint(unet.copy(), pipe.unet.config)),
        (pipe.vae, convert_ldm_vae_checkpoint(vae.copy(), pipe.vae.config)),
    ]:
        assert all(torch.equal(converted[name], x) for name, x in network.state_dict().items())
    return unet | vae


def replace_substrings(name: str, replacements: dict[str, str]) -> str:
    for old, new in replacements.items():
        name = name.replace(old, new)
    return name


def convert_unet_key(name: str, config: Any) -> str:
    if "resnets" in name:
        name = replace_substrings(
            name,
            {
                "norm1": "in_layers.0",
                "conv1": "in_layers.2",
                "time_emb_proj": "emb_layers.1",
                "norm2": "out_layers.0",
                "conv2": "out_layers.3",
                "conv_shortcut": "skip_connection",
            },
        )
    if key_match := re.match(r"(down|up)_blocks\.(\d)\.(\w+)\.(\d)\.(.*)", name):
        direction, level, kind, index, key_suffix = key_match.groups()
        row = int(level) * (config.layers_per_block + 1) + (
            config.layers_per_block if "sampler" in kind else int(index)
        )
        if direction == "down":
            return f"input_blocks.{row + 1}.{int(kind == 'attentions')}.{key_suffix.replace('conv.', 'op.')}"
        module_index = {"resnets": 0, "attentions": 1, "upsamplers": 1 + ("Attn" in config.up_block_types[int(level)])}[
            kind
        ]
        return f"output_blocks.{row}.{module_index}.{key_suffix}"
    return replace_substrings(
        name,
        {
            "time_embedding.linear_1": "time_embed.0",
            "time_embedding.linear_2": "time_embed.2",
            "add_embedding.linear_1": "label_emb.0.0",
            "add_embedding.linear_2": "label_emb.0.2",
            "conv_in": "input_blocks.0.0",
            "conv_norm_out": "out.0",
            "conv_out": "out.2",
            "mid_block.resnets.0": "middle_block.0",
            "mid_block.attentions.0": "middle_block.1",
            "mid_block.resnets.1": "middle_block.2",
        },
    )


def convert_vae_key(name: str, config: Any) -> str:
    name = re.sub(
        r"up_blocks\.(\d)", lambda key_match: f"up.{len(config.block_out_channels) - 1 - int(key_match[1])}", name
    )
    return replace_substrings(
        name,
        {
            "down_blocks": "down",
            "mid_block.resnets.0": "mid.block_1",
            "mid_block.resnets.1": "mid.block_2",
            "resnets": "block",
            "samplers.0": "sample",
            "mid_block.attentions.0": "mid.attn_1",
            "group_norm": "norm",
            "to_out.0": "proj_out",
            "to_": "",
            "conv_shortcut": "nin_shortcut",
            "conv_norm_out": "norm_out",
        },
    )


def convert_vae_tensor(name: str, x: torch.Tensor) -> torch.Tensor:
    """The original attention is made of 1×1 convolutions."""
    return x[..., None, None] if "to_" in name and x.ndim == 2 else x


def convert_to_openai_clip(clip: Weights, prefix: str) -> Weights:
    return {
        f"{prefix}text_model.{name}": x
        for name, x in (clip | {"embeddings.position_ids": torch.arange(77)[None]}).items()
    }


def convert_to_open_clip(clip: Weights, projection: torch.Tensor, prefix: str) -> Weights:
    fused = {
        name.replace("q_proj.", "in_proj_"): torch.cat(
            [clip[name.replace("q_", infix)] for infix in ("q_", "k_", "v_")]
        )
        if "q_proj" in name
        else x
        for name, x in clip.items()
        if not re.search("[kv]_proj", name)
    }
    names = {
        "embeddings.token": "token",
        "embeddings.position_embedding.weight": "positional_embedding",
        "final_layer_norm": "ln_final",
        "encoder.layers": "transformer.resblocks",
        "layer_norm": "ln_",
        "fc1": "c_fc",
        "fc2": "c_proj",
        "self_attn": "attn",
    }
    projection_weights = {"text_projection": projection, "logit_scale": torch.tensor(4.6)}
    return {prefix + replace_substrings(name, names): x for name, x in (fused | projection_weights).items()}
