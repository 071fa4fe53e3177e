"""Write a tiny Krea 2 model, its LoRAs, and what diffusers computes with them, for the Go tests."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
import transformers
from diffusers.loaders import lora_conversion_utils, single_file_utils
from PIL import Image
from safetensors.torch import save_file

import img2img_vectors
from common import (
    GUIDANCE_SCALE,
    NEGATIVE_PROMPT,
    PROMPT,
    SEED,
    TESTDATA,
    Vectors,
    load_pipeline,
    record_case,
    save_vectors,
    to_channels_first,
    to_channels_last,
)
from tiny_sd import Weights, replace_substrings
from tiny_transformers import build_krea2
from transformer_files import format_kohya_layer, format_peft_layer, sample_lora_factors
from transformer_vectors import MODEL_CONFIG, TEXT_TOKEN_COUNT, generate_image

NAME = "tiny-krea2"
LONG_PROMPT = "a purple octopus on yellow, with a fox on grass behind it"  # exceeds TEXT_TOKEN_COUNT
ORIGINAL_NAMES = {
    "img_in": "first",
    "time_embed.linear_1": "tmlp.0",
    "time_embed.linear_2": "tmlp.2",
    "time_mod_proj": "tproj.1",
    "txt_in.norm.weight": "txtmlp.0.scale",
    "txt_in.linear_1": "txtmlp.1",
    "txt_in.linear_2": "txtmlp.3",
    "text_fusion": "txtfusion",
    "transformer_blocks": "blocks",
    "final_layer.scale_shift_table": "last.modulation.lin",
    "final_layer.norm.weight": "last.norm.scale",
    "final_layer": "last",
    "scale_shift_table": "mod.lin",
    "to_out.0": "wo",
    "to_gate": "gate",
    "to_": "w",
    "norm_q.weight": "qknorm.qnorm.scale",
    "norm_k.weight": "qknorm.knorm.scale",
    ".ff.": ".mlp.",
    "norm1.weight": "prenorm.scale",
    "norm2.weight": "postnorm.scale",
}
ORIGINAL_VAE_NAMES = {
    "conv_shortcut": "shortcut",
    "norm1": "residual.0",
    "conv1": "residual.2",
    "norm2": "residual.3",
    "conv2": "residual.6",
    "conv_in": "conv1",
    "post_quant_conv": "conv2",
    "quant_conv": "conv1",
    "norm_out": "head.0",
    "conv_out": "head.2",
    "mid_block.resnets.0": "middle.0",
    "mid_block.attentions.0": "middle.1",
    "mid_block.resnets.1": "middle.2",
    "down_blocks": "downsamples",
}


def convert_transformer(network: Any) -> Weights:
    """Return the original checkpoint, after checking it with diffusers' loader for that format."""
    tensors = network.state_dict()
    original = {replace_substrings(key, ORIGINAL_NAMES): x for key, x in tensors.items()}
    original = {key: x.flatten() if key.endswith("mod.lin") else x for key, x in original.items()}
    converted = single_file_utils.convert_krea2_transformer_checkpoint_to_diffusers(dict(original))
    assert converted.keys() == tensors.keys()
    assert all(x.is_meta or torch.equal(converted[key], x) for key, x in tensors.items())
    return original


def convert_vae(vae: Any) -> Weights:
    """Return the tensors under Wan's keys, which number the decoder's blocks and upsamplers consecutively."""
    resnet_count = vae.config.num_res_blocks + 1

    def format_decoder_block(key_match: re.Match[str]) -> str:
        index = int(key_match[3]) if key_match[2] == "resnets" else resnet_count
        return f"upsamples.{int(key_match[1]) * (resnet_count + 1) + index}"

    return {
        re.sub(r"up_blocks\.(\d+)\.(\w+)\.(\d+)", format_decoder_block, replace_substrings(key, ORIGINAL_VAE_NAMES)): x
        for key, x in vae.state_dict().items()
    }


def write_loras(network: Any, directory: Path) -> None:
    """One LoRA of every linear layer in four key formats."""
    files: dict[str, Weights] = {name: {} for name in ("diffusers", "comfy", "ai-toolkit", "kohya")}
    for layer, module in network.named_modules():
        if isinstance(module, torch.nn.Linear):
            down, up = sample_lora_factors(module.weight)
            original = replace_substrings(layer, ORIGINAL_NAMES)
            files["diffusers"] |= format_peft_layer("transformer." + layer, down, up)
            files["comfy"] |= format_peft_layer("diffusion_model." + original, down, up)
            files["ai-toolkit"] |= format_peft_layer("base_model.model." + original, down, up)
            files["kohya"] |= format_kohya_layer("lora_unet_" + original, down, up)
    converted = lora_conversion_utils._convert_non_diffusers_krea2_lora_to_diffusers(files["comfy"])
    assert all(torch.equal(converted[key], x) for key, x in files["diffusers"].items())
    for key_format, tensors in files.items():
        save_file(tensors, directory / f"{key_format}.safetensors")


def encode_prompt(pipe: Any, prompt: str) -> torch.Tensor:
    """Return [1, tokens, layers * channels], without the padding."""
    hidden_states, mask = pipe.encode_prompt(prompt, max_sequence_length=TEXT_TOKEN_COUNT)
    return hidden_states[mask].flatten(1)[None]


def run_transformer(network: Any, x: torch.Tensor, sigma: torch.Tensor, text: Any) -> torch.Tensor:
    """Return noise − data. text holds the hidden states of each sample's prompt."""
    outputs = []
    for index, hidden_states in enumerate(text):
        patches = to_channels_last(torch.pixel_unshuffle(to_channels_first(x[index, None]), 2))
        _, rows, columns, _ = patches.shape
        position_ids = diffusers.Krea2Pipeline.prepare_position_ids(len(hidden_states), rows, columns, x.device)
        layers = hidden_states.unflatten(1, (network.config.num_text_layers, -1))[None]
        output = network(patches.flatten(1, 2), layers, sigma[index, None], position_ids).sample
        outputs.append(torch.pixel_shuffle(to_channels_first(output.view_as(patches)), 2))
    return to_channels_last(torch.cat(outputs))


def normalize_latents(vae: Any, latents: torch.Tensor) -> torch.Tensor:
    """Convert [batch, channels, 1, height, width] to normalized latents with channels last."""
    mean, std = latents.new_tensor([vae.config.latents_mean, vae.config.latents_std])
    return (to_channels_last(latents[:, :, 0]) - mean) / std


def encode_distribution(vae: Any, pixels: torch.Tensor) -> Any:
    return vae.encode(to_channels_first(pixels).unsqueeze(2)).latent_dist


def record_networks(pipe: Any) -> Vectors:
    def encode_image(vae: Any, x: torch.Tensor) -> torch.Tensor:
        return normalize_latents(vae, encode_distribution(vae, x).mean)

    def decode_latents(vae: Any, x: torch.Tensor) -> torch.Tensor:
        """Call the layers directly, since vae.decode also clamps."""
        mean, std = x.new_tensor([vae.config.latents_mean, vae.config.latents_std])
        frames = vae.post_quant_conv(to_channels_first(x * std + mean).unsqueeze(2))
        return to_channels_last(vae.decoder(frames)[:, :, 0])

    x = torch.randn(1, 6, 10, pipe.vae.config.z_dim)
    text = encode_prompt(pipe, LONG_PROMPT)
    assert text.shape[1] == TEXT_TOKEN_COUNT
    vectors = record_case("transformer", pipe.transformer, run_transformer, x=x, sigma=torch.tensor([0.875]), text=text)
    vectors |= record_case("decoder", pipe.vae, decode_latents, x=x)
    return vectors | record_case("encoder", pipe.vae, encode_image, x=torch.rand(1, 16, 24, 3) * 2 - 1)


def run_img2img(pipe: Any, mask: torch.Tensor) -> torch.Tensor:
    """Apply the procedure of diffusers' QwenImageInpaintPipeline at strength 0.6, since Krea 2 has no such class."""
    width, height, step_count = img2img_vectors.WIDTH, img2img_vectors.HEIGHT, img2img_vectors.STEPS
    generator = torch.Generator().manual_seed(SEED)
    pixels = to_channels_last(pipe.image_processor.preprocess(Image.open(TESTDATA / "cat.png")))
    data = to_channels_first(normalize_latents(pipe.vae, encode_distribution(pipe.vae, pixels).sample(generator)))
    noise = torch.randn(data.shape, generator=generator)
    mask = torch.nn.functional.interpolate(mask[None, None], data.shape[2:]).expand_as(data)
    data, noise, mask = (pipe._pack_latents(x.contiguous(), *x.shape) for x in (data, noise, mask))

    def blend_latents(_pipe: Any, step: int, _time: Any, tensors: Vectors) -> Vectors:
        return {"latents": data.lerp(noise, pipe.scheduler.sigmas[step + 1]).lerp(tensors["latents"], mask)}

    sigmas = np.linspace(1, 1 / step_count, step_count)[int(step_count * (1 - 0.6)) :]
    pipe.scheduler.set_timesteps(sigmas=sigmas, mu=0.5 + 0.65 * (data.shape[1] - 256) / (6400 - 256))
    latents = pipe(
        prompt=PROMPT,
        negative_prompt=NEGATIVE_PROMPT,
        guidance_scale=GUIDANCE_SCALE - 1,
        width=width,
        height=height,
        sigmas=sigmas,
        latents=data.lerp(noise, pipe.scheduler.sigmas[0]),
        max_sequence_length=TEXT_TOKEN_COUNT,
        output_type="latent",
        callback_on_step_end=blend_latents,
    ).images
    return to_channels_last(pipe._unpack_latents(latents, height, width)[:, :, 0])


def record_img2img(pipe: Any) -> Vectors:
    mask = torch.tensor(np.array(Image.open(TESTDATA / "cat-mask.png"))) / 255
    return {"latent.image": run_img2img(pipe, torch.ones_like(mask)), "latent.mask": run_img2img(pipe, mask)}


def record_variants(pipe: Any, suffix: str) -> Vectors:
    vectors: Vectors = {}
    for variant in ("turbo", "raw"):
        pipe.register_to_config(is_distilled=variant == "turbo")
        vectors[f"latent.{variant}{suffix}"], image = generate_image(pipe)
        if not suffix:
            vectors[f"image.{variant}"] = image
    return vectors


def write_published_shapes() -> None:
    """Write the shapes of the published transformer, text encoder and VAE under the keys of their single files."""
    text_config = {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "num_key_value_heads": 8}
    qwen_config = transformers.Qwen3VLConfig(text_config=text_config, vision_config={"depth": 1})
    with torch.device("meta"):
        vae = diffusers.AutoencoderKLQwenImage()
        components = {
            "transformer": convert_transformer(diffusers.Krea2Transformer2DModel()),
            "text_encoder": transformers.Qwen3VLModel(qwen_config).state_dict(prefix="model."),
            "vae": convert_vae(vae),
        }
    converted = single_file_utils.convert_wan_vae_to_diffusers(components["vae"])  # assumes the published depth
    assert list(converted) == list(vae.state_dict())
    shapes = {name: {key: list(x.shape) for key, x in tensors.items()} for name, tensors in components.items()}
    (TESTDATA / "krea2-shapes.json").write_text(json.dumps(shapes, separators=(",", ":")) + "\n")


def write_model(directory: Path, lora_directory: Path) -> None:
    torch.manual_seed(0)
    pipe = build_krea2().to(torch.float16)
    pipe.save_pretrained(directory)
    (directory / "eddy.json").write_text(json.dumps(MODEL_CONFIG) + "\n")
    components = {
        "model.diffusion_model.": convert_transformer(pipe.transformer),
        "text_encoders.qwen3vl_4b.transformer.model.": pipe.text_encoder.language_model.state_dict(),
        "vae.": convert_vae(pipe.vae),
    }
    tensors = {prefix + key: x for prefix, component in components.items() for key, x in component.items()}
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
    assert len(pipe.tokenizer.encode(pipe.prompt_template_encode_prefix)) == pipe.prompt_template_encode_start_idx
    vectors = record_networks(pipe) | record_img2img(pipe) | record_variants(pipe, "")
    pipe.load_lora_weights(lora_directory, weight_name="diffusers.safetensors", adapter_name="lora")
    pipe.set_adapters("lora", 0.8)
    save_vectors(vectors | record_variants(pipe, ".lora"), TESTDATA / f"{NAME}.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    write_model_and_vectors()
    write_published_shapes()
