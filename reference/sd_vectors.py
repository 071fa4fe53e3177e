"""Write tiny Stable Diffusion pipelines, LoRAs and embeddings; record diffusers' outputs for them and a real VAE."""

import copy
import re
import shutil
from pathlib import Path
from typing import Any

import diffusers
import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from safetensors.torch import save_file
from skimage import data

import tiny_sd
from common import (
    GUIDANCE_SCALE,
    NEGATIVE_PROMPT,
    PROMPT,
    ROOT,
    SEED,
    STEPS,
    TESTDATA,
    Vectors,
    load_pipeline,
    record_case,
    save_vectors,
    to_channels_first,
    to_channels_last,
    tokenize_prompts,
)

RANK = 4
ALPHA = 8
LAYERS = [
    "to_q",
    "to_k",
    "to_v",
    "to_out.0",
    "proj_in",
    "proj_out",
    "ff.net.0.proj",
    "ff.net.2",
    "conv1",
    "conv_shortcut",
    "conv",
    "time_emb_proj",
]


def load_tiny_pipeline(name: str) -> Any:
    pipe = load_pipeline(TESTDATA / name)
    pipe.scheduler = diffusers.DPMSolverMultistepScheduler.from_config(
        pipe.scheduler.config | {"timestep_spacing": "leading"}
    )
    return pipe


def generate_latents(pipe: Any, **options: Any) -> torch.Tensor:
    """Generate 14×10 latent pixels, which downsample to odd sides."""
    texts = {} if "prompt_embeds" in options else {"prompt": PROMPT, "negative_prompt": NEGATIVE_PROMPT}
    defaults = {
        "guidance_scale": GUIDANCE_SCALE,
        "num_inference_steps": STEPS,
        "width": 56,
        "height": 40,
        "output_type": "latent",
    }
    return to_channels_last(pipe(**defaults | texts | options, generator=torch.Generator().manual_seed(SEED)).images)


def record_vae(vae: Any, pixels: torch.Tensor, z: torch.Tensor) -> Vectors:
    def encode_image(network: Any, x: torch.Tensor) -> torch.Tensor:
        return to_channels_last(network.encode(to_channels_first(x)).latent_dist.mean * network.config.scaling_factor)

    def decode_latents(network: Any, x: torch.Tensor) -> torch.Tensor:
        return to_channels_last(network.decode(to_channels_first(x) / network.config.scaling_factor).sample)

    return record_case("encoder", vae, encode_image, x=pixels) | record_case("decoder", vae, decode_latents, x=z)


def record_networks(pipe: Any) -> Vectors:
    def denoise(network: Any, x: torch.Tensor, timestep: torch.Tensor, text: torch.Tensor) -> torch.Tensor:
        return to_channels_last(network(to_channels_first(x).expand(2, -1, -1, -1), timestep, text).sample)

    torch.manual_seed(0)
    clip = record_case(
        "clip",
        pipe.text_encoder,
        lambda network, ids: network(ids)[0],
        ids=tokenize_prompts(pipe.tokenizer, 77, NEGATIVE_PROMPT, PROMPT),
    )
    clip |= {
        "clip.in.token_mask": torch.ones(2, 77, 1),
        "clip.in.custom_embeddings": torch.zeros_like(clip["clip.out"]),
    }
    unet = record_case(
        "unet", pipe.unet, denoise, x=torch.randn(1, 7, 10, 4), timestep=torch.tensor([640.5]), text=clip["clip.out"]
    )
    return clip | unet | record_vae(pipe.vae, torch.rand(1, 20, 28, 3) * 2 - 1, torch.randn(1, 5, 7, 4) * 0.2)


def encode_with_clip_skip(pipe: Any, text: str) -> torch.Tensor:
    """A1111's clip skip 2. The pipeline's clip_skip option leaves the negative prompt out."""
    layers = pipe.text_encoder(tokenize_prompts(pipe.tokenizer, 77, text), output_hidden_states=True).hidden_states
    return pipe.text_encoder.final_layer_norm(layers[-2])


def apply_owl_weight(unweighted: torch.Tensor) -> torch.Tensor:
    """The encoding of "an owl…" as A1111 changes it for (owl:1.5)."""
    weighted = unweighted.clone()
    weighted[:, 3:6] *= 1.5
    return weighted * unweighted.mean() / weighted.mean()


def generate_with_long_prompt(pipe: Any) -> torch.Tensor:
    """A1111's encoding of a prompt with (owl:1.5) that breaks at its last comma."""

    def encode_text(text: str) -> torch.Tensor:
        return pipe.text_encoder(tokenize_prompts(pipe.tokenizer, 77, text))[0]

    conditional = torch.cat([encode_text("a fox, " * 17), apply_owl_weight(encode_text("an owl on a red fence"))], 1)
    negative = encode_text(NEGATIVE_PROMPT)
    return run_sampling_loop(pipe, {"encoder_hidden_states": negative}, {"encoder_hidden_states": conditional})


def run_sampling_loop(pipe: Any, negative: dict[str, Any], conditional: dict[str, Any]) -> torch.Tensor:
    """The pipeline's loop, but with each conditioning evaluated separately, so that their lengths may differ."""
    pipe.scheduler.set_timesteps(STEPS)
    x = torch.randn(1, 4, 10, 14, generator=torch.Generator().manual_seed(SEED))
    for t in pipe.scheduler.timesteps:
        guided = (1 - GUIDANCE_SCALE) * pipe.unet(x, t, **negative).sample + GUIDANCE_SCALE * pipe.unet(
            x, t, **conditional
        ).sample
        x = pipe.scheduler.step(guided, t, x).prev_sample
    return to_channels_last(x)


def add_random_lora(network: Any, layers: list[str]) -> Any:
    peft_model = get_peft_model(copy.deepcopy(network), LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=layers))
    for name, weight in peft_model.named_parameters():
        if "lora_" in name:
            weight.data = (
                (torch.randn_like(weight) * (0.05 if "lora_B" in name else weight[0].numel() ** -0.5)).half().float()
            )
    return peft_model


def extract_lora_weights(peft_model: Any) -> tiny_sd.Weights:
    state_dict = get_peft_model_state_dict(peft_model)
    return {name.removeprefix("base_model.model."): x.half() for name, x in state_dict.items()}


def convert_to_kohya(prefix: str, weights: tiny_sd.Weights) -> tiny_sd.Weights:
    converted: tiny_sd.Weights = {}
    for name, x in weights.items():
        layer, matrix = name.split(".lora_")
        layer = prefix + layer.replace(".", "_")
        converted |= {
            f"{layer}.lora_{'down' if matrix[0] == 'A' else 'up'}.weight": x,
            f"{layer}.alpha": torch.tensor(ALPHA),
        }
    return converted


def write_loras(pipe: Any, directory: Path) -> None:
    """One LoRA of the U-Net in each spelling, and one of the text encoder."""
    torch.manual_seed(0)
    unet = add_random_lora(pipe.unet, LAYERS)
    clip = add_random_lora(pipe.text_encoder, ["q_proj", "v_proj", "out_proj", "fc1"])
    unet.half().save_pretrained(directory / "peft")
    (directory / "peft/README.md").unlink()
    config = directory / "peft/adapter_config.json"
    config.write_text(re.sub(r'("base_model_name_or_path": )".*"', r"\1null", config.read_text()))

    pipe.save_lora_weights(
        directory / "diffusers",
        extract_lora_weights(unet),
        unet_lora_adapter_metadata=unet.peft_config["default"].to_dict() | {"base_model_name_or_path": None},
    )
    save_file(convert_to_kohya("lora_unet_", extract_lora_weights(unet)), directory / "kohya.safetensors")
    save_file(convert_to_kohya("lora_te_text_model_", extract_lora_weights(clip)), directory / "text.safetensors")
    save_file(
        {
            "diffusion_model." + tiny_sd.convert_unet_key(name, pipe.unet.config): x
            * (ALPHA / RANK if "lora_B" in name else 1)
            for name, x in extract_lora_weights(unet).items()
        },
        directory / "ai-toolkit.safetensors",
    )


def generate_with_loras(name: str, directory: Path, strengths: dict[str, float]) -> torch.Tensor:
    pipe = load_tiny_pipeline(name)
    for lora in strengths:
        pipe.load_lora_weights(directory, weight_name=f"{lora}.safetensors", adapter_name=lora)
    pipe.set_adapters(list(strengths), list(strengths.values()))
    return generate_latents(pipe)


def generate_with_embedding(name: str, path: Path) -> torch.Tensor:
    torch.manual_seed(0)
    vectors = torch.randn(2, tiny_sd.TEXT_WIDTH)
    pipe = load_tiny_pipeline(name)
    save_file({"emb_params": vectors}, path)
    pipe.load_textual_inversion({"plush": vectors})
    return generate_latents(pipe, prompt="a plush fox")


def write_pipeline_vectors(version: int) -> None:
    name = f"tiny-sd{version}"
    tiny_sd.write_model(TESTDATA / name, version)
    pipe = load_tiny_pipeline(name)
    overrides_directory = TESTDATA / f"{name}-overrides"
    shutil.rmtree(overrides_directory, ignore_errors=True)
    write_loras(pipe, overrides_directory)
    if version == 2:  # one model is enough for the other spellings
        for other in ("peft", "diffusers"):
            shutil.rmtree(overrides_directory / other)
        (overrides_directory / "ai-toolkit.safetensors").unlink()
    skipped = {
        key: encode_with_clip_skip(pipe, text)
        for key, text in (("prompt_embeds", PROMPT), ("negative_prompt_embeds", NEGATIVE_PROMPT))
    }
    save_vectors(
        record_networks(pipe)
        | {
            "latent": generate_latents(pipe),
            "pixels": generate_latents(pipe, output_type="pt") * 2 - 1,
            "latent.long": generate_with_long_prompt(pipe),
            "latent.skip": generate_latents(pipe, **skipped),
            "latent.lora": generate_with_loras(name, overrides_directory, {"kohya": 0.8}),
            "latent.loras": generate_with_loras(name, overrides_directory, {"kohya": 0.5, "text": 1.2}),
            "latent.embedding": generate_with_embedding(name, overrides_directory / "plush.safetensors"),
        },
        TESTDATA / f"{name}.safetensors",
    )


def write_vae_vectors() -> None:
    """Use crops of two public-domain photographs: NASA's of Eileen Collins and Stefan van der Walt's of a cat."""
    vae = diffusers.AutoencoderKL.from_pretrained(ROOT / "build/models/sd-vae-ft-mse")
    crops = [data.astronaut()[20:220:5, 90:370:5], data.chelsea()[50:250:5, 90:370:5]]
    pixels = torch.stack([torch.tensor(crop) for crop in crops]) / 127.5 - 1
    z = to_channels_last(vae.encode(to_channels_first(pixels)).latent_dist.mean) * vae.config.scaling_factor
    save_vectors(record_vae(vae, pixels, z), TESTDATA / "sd-vae-ft-mse.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    write_pipeline_vectors(1)
    write_pipeline_vectors(2)
    write_vae_vectors()
