"""Write what diffusers computes from reference images with the tiny FLUX.1 and FLUX.2 models, for the Go tests.

The tiny FLUX.1 serves as Kontext, whose network is the same. transformer_vectors.py writes both models.
"""

from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from diffusers import FluxKontextPipeline
from diffusers.pipelines.flux import pipeline_flux_kontext
from PIL import Image
from safetensors.torch import load_file

from common import (
    GUIDANCE_SCALE,
    NEGATIVE_PROMPT,
    PROMPT,
    ROOT,
    SEED,
    TESTDATA,
    Vectors,
    load_pipeline,
    save_vectors,
    to_channels_first,
)
from training_vectors import build_flow_loss, record_gradients
from transformer_vectors import DISTILLED_GUIDANCE_SCALE, STEPS, TEXT_TOKEN_COUNT, encode_conditioning

WIDTH, HEIGHT = 48, 32
# klein crops the first to 64x64. The second is the only size that the tiny Kontext is given.
REFERENCE_SIZES = {"first": (70, 67), "second": (80, 64)}
# With images of equal brightness, swapping them changes the result by less than the tests' mismatch threshold.
VALUE_RANGES = {"first": (0, 96), "second": (160, 256)}
# Photo sizes, for each pipeline's choice of the size at which it encodes a reference image.
PHOTO_SIZES = [(64, 64), (500, 333), (1024, 1024), (1025, 1024), (1080, 1920), (4032, 3024), (3000, 400), (700, 2100)]


def write_reference_image(name: str, size: tuple[int, int], generator: np.random.Generator) -> Image.Image:
    """Write blocks of random colors, which compress well."""
    blocks = generator.integers(*VALUE_RANGES[name], size=(2, 3, 3), dtype=np.uint8)
    image = Image.fromarray(blocks).resize(size, Image.Resampling.NEAREST)
    image.save(TESTDATA / f"reference-{name}.png", optimize=True)
    return image


def sample_latents(pipe: Any, **options: Any) -> torch.Tensor:
    """Return the final latents, as tokens."""
    latents = []

    def record_latents(_pipe: Any, _step: int, _time: Any, callback_tensors: Vectors) -> Vectors:
        latents.append(callback_tensors["latents"])
        return callback_tensors

    pipe(
        prompt=PROMPT,
        num_inference_steps=STEPS,
        width=WIDTH,
        height=HEIGHT,
        max_sequence_length=TEXT_TOKEN_COUNT,
        generator=torch.Generator().manual_seed(SEED),
        output_type="latent",
        callback_on_step_end=record_latents,
        **options,
    )
    return latents[-1]


def edit_with_klein(pipe: Any, images: list[Image.Image]) -> torch.Tensor:
    negative_text = encode_conditioning(pipe, [NEGATIVE_PROMPT])["text"]
    tokens = sample_latents(pipe, image=images, guidance_scale=GUIDANCE_SCALE, negative_prompt_embeds=negative_text)
    return tokens.unflatten(1, (HEIGHT // pipe.vae_scale_factor // 2, -1))


def edit_with_kontext(pipe: Any, image: Image.Image) -> torch.Tensor:
    with patch.object(pipeline_flux_kontext, "PREFERRED_KONTEXT_RESOLUTIONS", [image.size]):
        tokens = sample_latents(
            pipe,
            image=image,
            guidance_scale=DISTILLED_GUIDANCE_SCALE,
            true_cfg_scale=GUIDANCE_SCALE,
            negative_prompt=NEGATIVE_PROMPT,
            max_area=WIDTH * HEIGHT,
        )
    return pipe._unpack_latents(tokens, HEIGHT, WIDTH, pipe.vae_scale_factor).permute(0, 2, 3, 1)


def record_edits(pipe: Any, model_name: str, edit: Callable[[], torch.Tensor]) -> Vectors:
    vectors = {f"{model_name}.latent": edit()}
    pipe.load_lora_weights(load_file(TESTDATA / f"{model_name}-overrides/diffusers.safetensors"), adapter_name="lora")
    pipe.set_adapters("lora", 0.8)
    return vectors | {f"{model_name}.latent.lora": edit()}


def record_encoded_size(pipe: Any, photo_size: tuple[int, int]) -> list[int]:
    """Return the width and height at which a pipeline with an 8x VAE encodes a reference image."""
    with (
        patch.object(pipe, "vae_scale_factor", 8),
        patch.object(pipe, "_encode_vae_image", side_effect=InterruptedError) as encode,
    ):
        try:
            pipe(prompt=PROMPT, image=Image.new("RGB", photo_size), max_sequence_length=TEXT_TOKEN_COUNT)
        except InterruptedError:
            height, width = encode.call_args.kwargs["image"].shape[2:]
    return [width, height]


def record_editing_gradients() -> Vectors:
    """Return klein's loss and LoRA gradients for a batch whose samples have two reference latents each."""
    pipe = load_pipeline(TESTDATA / "tiny-flux2")
    text = encode_conditioning(pipe, [PROMPT, NEGATIVE_PROMPT])["text"]
    generator = torch.Generator().manual_seed(1)
    references = [torch.randn(2, rows, columns, 16, generator=generator) for rows, columns in ((6, 8), (10, 4))]
    references[0] += 1  # so that swapping the two changes the gradients clearly
    reference_ids = pipe._prepare_image_ids([to_channels_first(latents[:1]) for latents in references])

    def run_transformer(network: Any, x: torch.Tensor, sigma: torch.Tensor) -> torch.Tensor:
        tokens = torch.cat([latents.flatten(1, 2) for latents in [x, *references]], dim=1)
        image_ids = torch.cat([pipe._prepare_latent_ids(to_channels_first(x[:1])), reference_ids], dim=1)
        prediction = network(tokens, text, sigma, image_ids, pipe._prepare_text_ids(text)).sample
        return prediction[:, : x.shape[1] * x.shape[2]].view_as(x)

    with torch.enable_grad():
        vectors = record_gradients(pipe.transformer, build_flow_loss(pipe, run_transformer), 16, "")
    lora_vectors = {name: x for name, x in vectors.items() if not name.startswith("full.")}
    return lora_vectors | {f"reference.{index}": latents for index, latents in enumerate(references)}


def write_vectors() -> None:
    generator = np.random.default_rng(0)
    images = [write_reference_image(name, size, generator) for name, size in REFERENCE_SIZES.items()]
    klein = load_pipeline(TESTDATA / "tiny-flux2")
    kontext = FluxKontextPipeline(**load_pipeline(TESTDATA / "tiny-flux1").components)
    kontext.set_progress_bar_config(disable=True)
    vectors = {"photo_sizes": torch.tensor(PHOTO_SIZES)}
    for model_name, pipe, edit in (
        ("tiny-flux2", klein, partial(edit_with_klein, klein, images)),
        ("tiny-flux1", kontext, partial(edit_with_kontext, kontext, images[1])),
    ):
        vectors[f"{model_name}.encoded_sizes"] = torch.tensor([record_encoded_size(pipe, s) for s in PHOTO_SIZES])
        vectors |= record_edits(pipe, model_name, edit)
    save_vectors(vectors, TESTDATA / "editing.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    write_vectors()
    save_vectors(record_editing_gradients(), ROOT / "training/testdata/editing.safetensors")
