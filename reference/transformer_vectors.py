"""Write tiny Stable Diffusion 3, FLUX.1 and FLUX.2 models, and what diffusers computes with them, for the Go tests."""

import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from diffusers import Flux2KleinPipeline, FluxPipeline, Krea2Pipeline, StableDiffusion3Pipeline, ZImagePipeline
from safetensors.torch import save_file

import flux_vectors
import tiny_transformers
import transformer_files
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

TEXT_TOKEN_COUNT = 48
STEPS = 3
DISTILLED_GUIDANCE_SCALE = 2.25
MODEL_CONFIG = {"size": "48x32", "text_tokens": TEXT_TOKEN_COUNT}
CLIP_NAMES = {"text_encoder": "clip_l", "text_encoder_2": "clip_g"}

# For each model: its pipeline, and what a single file calls its text encoders.
MODELS: dict[str, tuple[Callable[[], Any], dict[str, str]]] = {
    "tiny-sd3": (partial(tiny_transformers.build_sd3, with_t5=False), CLIP_NAMES),
    "tiny-sd35": (
        partial(tiny_transformers.build_sd3, qk_norm="rms_norm", dual_attention_layers=(0,)),
        CLIP_NAMES | {"text_encoder_3": "t5xxl"},
    ),
    "tiny-flux1": (tiny_transformers.build_flux1, {"text_encoder": "clip_l", "text_encoder_2": "t5xxl"}),
    "tiny-flux2": (tiny_transformers.build_flux2, {"text_encoder": "qwen3_4b"}),
}


def load_transformer_pipeline(directory: Path) -> Any:
    index = json.loads((directory / "model_index.json").read_text())
    absent = {
        component: None for component in ("text_encoder_3", "tokenizer_3") if index.get(component) == [None, None]
    }
    return load_pipeline(directory, **absent)


def encode_conditioning(pipe: Any, prompts: list[str], tokens: int = TEXT_TOKEN_COUNT, guidance: float = 1) -> Vectors:
    """The transformer's inputs besides the latent and the time."""
    if isinstance(pipe, Flux2KleinPipeline):
        return {"text": pipe.encode_prompt(prompts, max_sequence_length=tokens)[0]}
    if isinstance(pipe, FluxPipeline):
        text, pooled, _ = pipe.encode_prompt(prompts, None, max_sequence_length=tokens)
        return {"text": text, "pooled": pooled, "guidance": torch.full([len(prompts)], float(guidance))}
    text, _, pooled, _ = pipe.encode_prompt(
        prompts, None, None, do_classifier_free_guidance=False, max_sequence_length=tokens
    )
    return {"text": text, "pooled": pooled}


def run_transformer(
    network: Any, x: torch.Tensor, sigma: torch.Tensor, text: torch.Tensor, **extra_inputs: torch.Tensor
) -> torch.Tensor:
    if "guidance" in extra_inputs:
        return flux_vectors.run_transformer(network, x, sigma, text, **extra_inputs)
    if "pooled" in extra_inputs:
        return to_channels_last(network(to_channels_first(x), text, extra_inputs["pooled"], 1000 * sigma).sample)
    position_ids = Flux2KleinPipeline._prepare_latent_ids(to_channels_first(x))
    text_ids = Flux2KleinPipeline._prepare_text_ids(text)
    return network(x.flatten(1, 2), text, sigma, position_ids, text_ids).sample.view_as(x)


def get_latent_statistics(vae: Any) -> tuple[Any, Any]:
    """Return the mean and standard deviation of the latents, which FLUX.2 patchifies first."""
    if hasattr(vae, "bn"):
        return vae.bn.running_mean, (vae.bn.running_var + vae.config.batch_norm_eps).sqrt()
    return vae.config.shift_factor, 1 / vae.config.scaling_factor


def get_patch_size(vae: Any) -> int:
    return 2 if hasattr(vae, "bn") else 1


def record_networks(pipe: Any) -> Vectors:
    def encode_image(vae: Any, x: torch.Tensor) -> torch.Tensor:
        mean, std = get_latent_statistics(vae)
        return (
            to_channels_last(
                torch.pixel_unshuffle(vae.encode(to_channels_first(x)).latent_dist.mean, get_patch_size(vae))
            )
            - mean
        ) / std

    def decode_latents(vae: Any, x: torch.Tensor) -> torch.Tensor:
        mean, std = get_latent_statistics(vae)
        return to_channels_last(
            vae.decode(torch.pixel_shuffle(to_channels_first(x * std + mean), get_patch_size(vae))).sample
        )

    channels = pipe.vae.config.latent_channels * get_patch_size(pipe.vae) ** 2
    return (
        record_case(
            "transformer",
            pipe.transformer,
            run_transformer,
            x=torch.randn(2, 6, 10, channels),
            sigma=torch.tensor([0.875, 0.25]),
            **encode_conditioning(pipe, [NEGATIVE_PROMPT, PROMPT], guidance=3.5),
        )
        | record_case("encoder", pipe.vae, encode_image, x=torch.rand(1, 16, 24, 3) * 2 - 1)
        | record_case("decoder", pipe.vae, decode_latents, x=torch.randn(1, 2, 3, channels))
    )


def generate_image(
    pipe: Any, width: int = 48, height: int = 32, steps: int = STEPS, tokens: int = TEXT_TOKEN_COUNT
) -> tuple[Any, Any]:
    """Return the final latents, and the image, from −1 to 1."""
    latents = []

    def record_latents(_pipe: Any, _step: int, _time: Any, callback_tensors: Vectors) -> Vectors:
        x = callback_tensors["latents"]
        scale = pipe.vae_scale_factor
        if isinstance(pipe, Flux2KleinPipeline):
            latents.append(x.unflatten(1, (height // scale // 2, -1)))
        elif isinstance(pipe, Krea2Pipeline):
            latents.append(to_channels_last(pipe._unpack_latents(x, height, width)[:, :, 0]))
        else:
            latents.append(
                to_channels_last(pipe._unpack_latents(x, height, width, scale) if isinstance(pipe, FluxPipeline) else x)
            )
        return callback_tensors

    guidance: dict[str, Any] = {"guidance_scale": GUIDANCE_SCALE, "negative_prompt": NEGATIVE_PROMPT}
    if isinstance(pipe, FluxPipeline):
        guidance |= {"guidance_scale": DISTILLED_GUIDANCE_SCALE, "true_cfg_scale": GUIDANCE_SCALE}
    elif isinstance(pipe, ZImagePipeline | Krea2Pipeline):
        guidance["guidance_scale"] -= 1  # it adds the guidance delta to the conditional prediction
    elif not isinstance(pipe, StableDiffusion3Pipeline):
        guidance = {
            "guidance_scale": GUIDANCE_SCALE,
            "negative_prompt_embeds": encode_conditioning(pipe, [NEGATIVE_PROMPT], tokens)["text"],
        }
    image = pipe(
        prompt=PROMPT,
        **guidance,
        num_inference_steps=steps,
        width=width,
        height=height,
        max_sequence_length=tokens,
        generator=torch.Generator().manual_seed(SEED),
        output_type="pt",
        callback_on_step_end=record_latents,
    ).images
    return latents[-1], to_channels_last(image) * 2 - 1


def write_model_and_vectors(name: str) -> None:
    build_pipeline, encoders = MODELS[name]
    directory = TESTDATA / name
    overrides_directory = TESTDATA / f"{name}-overrides"
    for stale_directory in (directory, overrides_directory):
        shutil.rmtree(stale_directory, ignore_errors=True)
    torch.manual_seed(0)
    pipe = build_pipeline().to(torch.float16)
    pipe.save_pretrained(directory)
    (directory / "text_encoder/generation_config.json").unlink(missing_ok=True)
    (directory / "eddy.json").write_text(json.dumps(MODEL_CONFIG) + "\n")
    save_file(
        transformer_files.convert_pipeline_to_single_file(pipe, encoders), TESTDATA / f"{name}-single.safetensors"
    )
    (TESTDATA / f"{name}-single.eddy.json").write_text(json.dumps(MODEL_CONFIG | {"configs": name}) + "\n")
    if not isinstance(pipe, FluxPipeline):
        transformer_files.check_single_file(pipe.transformer)
    overrides_directory.mkdir()
    transformer_files.write_loras(pipe.transformer, overrides_directory)

    pipe = load_transformer_pipeline(directory)
    latent, image = generate_image(pipe)
    vectors = record_networks(pipe) | {"latent": latent, "image": image}
    pipe.load_lora_weights(overrides_directory, weight_name="diffusers.safetensors", adapter_name="lora")
    pipe.set_adapters("lora", 0.8)
    vectors["latent.lora"] = generate_image(pipe)[0]
    if not isinstance(pipe, Flux2KleinPipeline):
        transformer_files.merge_text_lora(pipe, encoders, overrides_directory / "text.safetensors")
        vectors["latent.loras"] = generate_image(pipe)[0]
    save_vectors(vectors, TESTDATA / f"{name}.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for model in MODELS:
        write_model_and_vectors(model)
