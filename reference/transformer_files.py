"""Checkpoints and LoRAs of the transformer families, with the keys of Stability AI and Black Forest Labs."""

import re
from pathlib import Path
from typing import Any

import torch
from diffusers.loaders import single_file_utils
from safetensors.torch import save_file

import tiny_sd
from tiny_sd import Weights, replace_substrings

RANK = 2
ALPHA = 4.0
FUSED_LAYERS = [
    "to_q",
    "to_k",
    "to_v",
    "add_q_proj",
    "add_k_proj",
    "add_v_proj",
    "proj_mlp",
]  # in the order of their rows


def is_sd3(network: Any) -> bool:
    return hasattr(network.config, "pos_embed_max_size")


def convert_layer_name(layer: str, sd3: bool) -> str:
    layer = re.sub(
        r"\b(to_[qkv]|add_[qkv]_proj)$", lambda key_match: "add_qkv" if "add" in key_match[1] else "qkv", layer
    )
    if key_match := re.match(r"single_transformer_blocks\.(\d+)\.(.*)", layer):
        key_suffix = {
            "attn.qkv": "linear1",
            "proj_mlp": "linear1",
            "attn.to_qkv_mlp_proj": "linear1",
            "proj_out": "linear2",
            "attn.to_out": "linear2",
            "norm.linear": "modulation.lin",
            "attn.norm_q": "norm.query_norm",
            "attn.norm_k": "norm.key_norm",
        }[key_match[2]]
        return f"single_blocks.{key_match[1]}.{key_suffix}"
    if key_match := re.match(r"transformer_blocks\.(\d+)\.(.*)", layer):
        text = "add" in layer or "context" in layer
        key_suffix = replace_substrings(
            key_match[2],
            {
                "_context": "",
                "added_": "",
                "add_": "",
                "to_out.0": "proj",
                "to_out": "proj",
                "ff.": "mlp.",
                "linear_in": "net.0.proj",
                "linear_out": "net.2",
            },
        )
        if sd3:
            return f"joint_blocks.{key_match[1]}.{'context' if text else 'x'}_block." + replace_substrings(
                key_suffix, {"net.0.proj": "fc1", "net.2": "fc2", "norm1.linear": "adaLN_modulation.1", "norm_": "ln_"}
            )
        return f"double_blocks.{key_match[1]}.{'txt' if text else 'img'}_" + replace_substrings(
            key_suffix,
            {
                "net.0.proj": "0",
                "net.2": "2",
                "norm1.linear": "mod.lin",
                "norm_q": "norm.query_norm",
                "norm_k": "norm.key_norm",
            },
        )
    embedder_names = (
        {
            "timestep_embedder": "t_embedder",
            "text_embedder.": "y_embedder.",
            "linear_1": "mlp.0",
            "linear_2": "mlp.2",
            "pos_embed.proj": "x_embedder.proj",
        }
        if sd3
        else {
            "timestep_embedder": "time_in",
            "text_embedder.": "vector_in.",
            "guidance_embedder": "guidance_in",
            "linear_1": "in_layer",
            "linear_2": "out_layer",
            "x_embedder": "img_in",
            "context_embedder": "txt_in",
            ".linear": ".lin",
        }
    )
    return replace_substrings(
        layer,
        {"time_text_embed.": "", "time_guidance_embed.": ""}
        | embedder_names
        | {
            "norm_out.linear": "final_layer.adaLN_modulation.1",
            "norm_out.lin": "final_layer.adaLN_modulation.1",
            "proj_out": "final_layer.linear",
        },
    )


def group_fused_layers(network: Any) -> dict[str, list[str]]:
    """Map each layer of the original checkpoint to the diffusers layers that it fuses."""
    layer_groups: dict[str, list[str]] = {}
    layers = [name.removesuffix(".weight") for name in network.state_dict() if name.endswith(".weight")]
    for layer in sorted(layers, key=lambda layer: [layer.endswith(suffix) for suffix in FUSED_LAYERS], reverse=True):
        layer_groups.setdefault(convert_layer_name(layer, is_sd3(network)), []).append(layer)
    return layer_groups


def fuse_tensors(network: Any, layers: list[str], tensors: Weights, suffix: str) -> torch.Tensor:
    """Where a modulation has no gate, the original checkpoint puts the shift before the scale."""
    x = torch.cat([tensors[layer + suffix] for layer in layers])
    return x.roll(len(x) // 2, 0) if "norm" in layers[0] and len(x) == 2 * network.inner_dim else x


def convert_to_single_file(network: Any) -> Weights:
    tensors = network.state_dict()
    state_dict = {}
    for original_name, layers in group_fused_layers(network).items():
        for suffix in (".weight", ".bias"):
            if layers[0] + suffix in tensors:
                state_dict[original_name + (".scale" if original_name.endswith("_norm") else suffix)] = fuse_tensors(
                    network, layers, tensors, suffix
                )
    return state_dict | ({"pos_embed": tensors["pos_embed.pos_embed"]} if is_sd3(network) else {})


def check_single_file(network: Any) -> None:
    """Check the conversion with diffusers' loader for this format, which assumes that FLUX.1 has its full width."""
    family = type(network).__name__.removesuffix("Transformer2DModel").lower()
    converted = getattr(single_file_utils, f"convert_{family}_transformer_checkpoint_to_diffusers")(
        convert_to_single_file(network)
    )
    assert all(torch.equal(converted[name], x) for name, x in network.state_dict().items())


def convert_pipeline_to_single_file(pipe: Any, encoders: dict[str, str]) -> Weights:
    state_dict = {"model.diffusion_model." + name: x for name, x in convert_to_single_file(pipe.transformer).items()}
    return state_dict | convert_components(pipe, encoders)


def convert_components(pipe: Any, encoders: dict[str, str]) -> Weights:
    """Return the VAE and the text encoders under their keys in an all-in-one checkpoint."""
    state_dict = {}
    vae = "first_stage_model." if is_sd3(pipe.transformer) else "vae."
    for name, x in pipe.vae.state_dict().items():
        original = re.sub(
            r"^(post_)?quant_conv", lambda key_match: ("decoder." if key_match[1] else "encoder.") + key_match[0], name
        )
        state_dict[vae + tiny_sd.convert_vae_key(original, pipe.vae.config)] = tiny_sd.convert_vae_tensor(name, x)
    for component, original_name in encoders.items():
        for name, x in getattr(pipe, component).state_dict().items():
            legacy_prefix = "text_model." if "clip" in original_name and not name.startswith("text_") else ""
            if name not in ("lm_head.weight", "encoder.embed_tokens.weight"):
                state_dict[f"text_encoders.{original_name}.transformer.{legacy_prefix}{name}"] = x
    return state_dict


def sample_lora_factors(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    rows, columns = weight.shape
    return (torch.randn(RANK, columns) * columns**-0.5).half(), (torch.randn(rows, RANK) * 0.05).half()


def format_peft_layer(layer: str, down: torch.Tensor, up: torch.Tensor) -> Weights:
    return {f"{layer}.lora_A.weight": down, f"{layer}.lora_B.weight": up}


def format_kohya_layer(layer: str, down: torch.Tensor, up: torch.Tensor) -> Weights:
    flat = layer.replace(".", "_")
    return {
        f"{flat}.lora_down.weight": down,
        f"{flat}.lora_up.weight": up.float() * RANK / ALPHA,
        f"{flat}.alpha": torch.tensor(ALPHA),
    }


def write_loras(network: Any, directory: Path) -> None:
    """One LoRA in three key formats. Fused layers share their down matrix."""
    weights = network.state_dict()
    files: dict[str, Weights] = {"diffusers": {}, "kohya": {}, "ai-toolkit": {}}
    for original_name, layers in group_fused_layers(network).items():
        if weights[layers[0] + ".weight"].ndim == 2 and re.search("blocks|final_layer", original_name):
            down = sample_lora_factors(weights[layers[0] + ".weight"])[0]
            ups = {layer: sample_lora_factors(weights[layer + ".weight"])[1] for layer in layers}
            for layer, layer_up in ups.items():
                files["diffusers"] |= format_peft_layer("transformer." + layer, down.clone(), layer_up)
            up = fuse_tensors(network, layers, ups, "")
            files["kohya"] |= format_kohya_layer("lora_unet_" + original_name, down, up)
            files["ai-toolkit"] |= format_peft_layer("diffusion_model." + original_name, down, up)
    for key_format, tensors in files.items():
        save_file(tensors, directory / f"{key_format}.safetensors")


def merge_text_lora(pipe: Any, encoders: dict[str, str], path: Path) -> None:
    """Write a LoRA of the values in each CLIP and T5, as kohya numbers them, and add it to their weights."""
    state_dict: Weights = {}
    for component, original_name in encoders.items():
        prefix = {"clip_l": "lora_te1_text_model.", "clip_g": "lora_te2_text_model.", "t5xxl": "lora_te3_"}[
            original_name
        ]
        for name, module in getattr(pipe, component).named_modules():
            if name.endswith((".v_proj", ".v")):
                down, up = sample_lora_factors(module.weight)
                module.weight += up.float() @ down.float()
                state_dict |= format_kohya_layer(prefix + name.removeprefix("text_model."), down, up)
    save_file(state_dict, path)
