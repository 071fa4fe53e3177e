"""Write a tiny Z-Image model, its LoRAs, and what diffusers computes with them, for the Go tests."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from diffusers.loaders.single_file_utils import convert_z_image_transformer_checkpoint_to_diffusers
from safetensors.torch import save_file

from common import (
    GUIDANCE_SCALE,
    NEGATIVE_PROMPT,
    PROMPT,
    TESTDATA,
    Vectors,
    load_pipeline,
    record_case,
    save_vectors,
    to_channels_first,
    to_channels_last,
)
from img2img_vectors import run_pipeline
from tiny_sd import Weights, replace_substrings
from tiny_transformers import build_shifted_vae, build_zimage
from transformer_files import convert_components, format_kohya_layer, format_peft_layer, sample_lora_factors
from transformer_vectors import MODEL_CONFIG, TEXT_TOKEN_COUNT, generate_image

NAME = "tiny-zimage"
ORIGINAL_NAMES = {
    "all_x_embedder.2-1": "x_embedder",
    "all_final_layer.2-1": "final_layer",
    "to_out.0": "out",
    "norm_q": "q_norm",
    "norm_k": "k_norm",
}


def convert_key(key: str) -> str:
    return re.sub(r"to_[qkv]\b", "qkv", replace_substrings(key, ORIGINAL_NAMES))


def fuse_original_tensors(tensors: Weights) -> Weights:
    """Rename tensors to the original keys. The query, key and value of a block must be in that order."""
    groups: dict[str, list[torch.Tensor]] = {}
    for key, x in tensors.items():
        groups.setdefault(convert_key(key), []).append(x)
    return {key: torch.cat(group) for key, group in groups.items()}


def convert_to_single_file(network: Any) -> Weights:
    """Return the original checkpoint, after checking it with diffusers' loader for that format."""
    original = fuse_original_tensors(network.state_dict()) | {"norm_final.weight": torch.ones(network.dim)}
    converted = convert_z_image_transformer_checkpoint_to_diffusers(dict(original))
    assert converted.keys() == network.state_dict().keys()
    assert all(torch.equal(converted[key], x) for key, x in network.state_dict().items())
    return {"model.diffusion_model." + key: x for key, x in original.items()}


def write_loras(network: Any, directory: Path) -> None:
    """One LoRA of every block in five key formats. The query, key and value share their down matrix."""
    downs: Weights = {}
    ups: Weights = {}
    for layer, module in network.named_modules():
        if isinstance(module, torch.nn.Linear) and re.match("layers|noise_refiner|context_refiner", layer):
            down, ups[layer] = sample_lora_factors(module.weight)
            downs.setdefault(convert_key(layer), down)
    files: dict[str, Weights] = {name: {} for name in ("diffusers", "ai-toolkit", "diffsynth", "lycoris", "kohya")}
    for layer, up in ups.items():
        down = downs[convert_key(layer)].clone()
        files["diffusers"] |= format_peft_layer("transformer." + layer, down, up)
        files["ai-toolkit"] |= format_peft_layer("diffusion_model." + layer, down, up)
        files["diffsynth"] |= {f"{layer}.lora_A.default.weight": down, f"{layer}.lora_B.default.weight": up}
        files["lycoris"] |= format_kohya_layer("lycoris_" + layer, down, up)
    for layer, up in fuse_original_tensors(ups).items():
        files["kohya"] |= format_kohya_layer("lora_unet_" + layer, downs[layer], up)
    for key_format, tensors in files.items():
        save_file(tensors, directory / f"{key_format}.safetensors")


def encode_prompts(pipe: Any, prompts: list[str]) -> list[torch.Tensor]:
    return pipe.encode_prompt(prompts, do_classifier_free_guidance=False, max_sequence_length=TEXT_TOKEN_COUNT)[0]


def run_transformer(network: Any, x: torch.Tensor, sigma: torch.Tensor, text: Any) -> torch.Tensor:
    """Return noise − data. text holds the hidden states of each sample's prompt."""
    outputs = network(list(to_channels_first(x).unsqueeze(2)), 1 - sigma, list(text)).sample
    return -to_channels_last(torch.stack(outputs).squeeze(2))


def record_transformer(pipe: Any) -> Vectors:
    """The sequences of the first case are padded. Those of the second have exactly 32 tokens."""
    vectors: Vectors = {}
    for name, prompt, rows, columns in (("padded", PROMPT, 6, 10), ("aligned", "a fox on grass", 8, 16)):
        text = encode_prompts(pipe, [prompt])[0][None]
        assert (text.shape[1] % 32 == 0) == (name == "aligned")
        x = torch.randn(1, rows, columns, pipe.transformer.in_channels)
        vectors |= record_case(name, pipe.transformer, run_transformer, x=x, sigma=torch.tensor([0.875]), text=text)
    return vectors


def record_img2img(pipe: Any) -> Vectors:
    options = {"negative_prompt": NEGATIVE_PROMPT, "guidance_scale": GUIDANCE_SCALE - 1, "width": 48, "height": 32}
    return {f"latent.{kind}": to_channels_last(run_pipeline(pipe, kind, 0.6, **options)) for kind in ("image", "mask")}


def write_published_shapes() -> None:
    """Write the shapes of the published transformer under its original keys, of Qwen3-4B and of the VAE."""
    qwen_config = transformers.Qwen3Config(
        hidden_size=2560, intermediate_size=9728, num_hidden_layers=36, num_key_value_heads=8
    )
    with torch.device("meta"):
        components = {
            "transformer": fuse_original_tensors(diffusers.ZImageTransformer2DModel().state_dict()),
            "text_encoder": transformers.Qwen3Model(qwen_config).state_dict(prefix="model."),
            "vae": build_shifted_vae(0.3611, 0.1159, 16).state_dict(),
        }
    shapes = {name: {key: list(x.shape) for key, x in tensors.items()} for name, tensors in components.items()}
    (TESTDATA / "zimage-shapes.json").write_text(json.dumps(shapes, separators=(",", ":")) + "\n")


def write_model(directory: Path, lora_directory: Path) -> None:
    torch.manual_seed(0)
    pipe = build_zimage().to(torch.float16)
    pipe.transformer.t_embedder.mlp[0].weight[48:] = 0  # the config cannot shrink this layer, but git compresses zeros
    pipe.save_pretrained(directory)
    (directory / "text_encoder/generation_config.json").unlink(missing_ok=True)
    (directory / "eddy.json").write_text(json.dumps(MODEL_CONFIG) + "\n")
    tensors = convert_to_single_file(pipe.transformer) | convert_components(pipe, {"text_encoder": "qwen3_4b"})
    save_file(tensors, TESTDATA / f"{NAME}-single.safetensors")
    (TESTDATA / f"{NAME}-single.eddy.json").write_text(json.dumps(MODEL_CONFIG | {"configs": NAME}) + "\n")
    lora_directory.mkdir()
    write_loras(pipe.transformer, lora_directory)


def write_model_and_vectors() -> None:
    directory, lora_directory = TESTDATA / NAME, TESTDATA / f"{NAME}-overrides"
    for stale_directory in (directory, lora_directory):
        shutil.rmtree(stale_directory, ignore_errors=True)
    write_model(directory, lora_directory)
    pipe = load_pipeline(directory)
    prompt_text, negative_text = encode_prompts(pipe, [PROMPT, NEGATIVE_PROMPT])
    assert len(negative_text) < 32 < len(prompt_text)  # so the two guidance passes differ in length
    latent, image = generate_image(pipe)
    vectors = record_transformer(pipe) | {"latent": latent, "image": image} | record_img2img(pipe)
    pipe.load_lora_weights(lora_directory, weight_name="diffusers.safetensors", adapter_name="lora")
    pipe.set_adapters("lora", 0.8)
    vectors["latent.lora"] = generate_image(pipe)[0]
    save_vectors(vectors, TESTDATA / f"{NAME}.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    write_published_shapes()
    write_model_and_vectors()
