"""Write what diffusers' img2img and inpainting pipelines compute from one init image and mask.

The inpainting models are the tiny pipelines with a wider first convolution, which is all that is stored of them.
"""

from typing import Any

import diffusers
import numpy as np
import torch
from PIL import Image, ImageDraw
from skimage import data

from common import (
    GUIDANCE_SCALE,
    NEGATIVE_PROMPT,
    PROMPT,
    SEED,
    TESTDATA,
    Vectors,
    load_pipeline,
    save_vectors,
    to_channels_last,
)

WIDTH = 48
HEIGHT = 32
STEPS = 8
SCHEDULERS: dict[str, Any] = {"euler": diffusers.EulerDiscreteScheduler, "ddim": diffusers.DDIMScheduler}
CASES = [("image", 0.6), ("mask", 0.6), ("mask", 1)]  # 0.6 of the steps is not an integer


def write_input_images() -> tuple[Image.Image, Image.Image]:
    """Write Stefan van der Walt's public-domain cat, and an elliptical mask that is not aligned to latent pixels."""
    image = Image.fromarray(np.array(data.chelsea())).resize((WIDTH, HEIGHT))
    mask = Image.new("L", (WIDTH, HEIGHT))
    ImageDraw.Draw(mask).ellipse((9, 5, 38, 26), fill=255)
    image.save(TESTDATA / "cat.png")
    mask.save(TESTDATA / "cat-mask.png")
    return image, mask


def run_pipeline(pipe: Any, kind: str, strength: float, **options: Any) -> torch.Tensor:
    image, mask = write_input_images()
    auto: Any = diffusers.AutoPipelineForInpainting if kind == "mask" else diffusers.AutoPipelineForImage2Image
    task_pipeline = auto.from_pipe(pipe)
    task_pipeline.set_progress_bar_config(disable=True)
    if kind == "mask":
        options |= {"mask_image": mask, "width": WIDTH, "height": HEIGHT}
    return task_pipeline(
        prompt=PROMPT,
        image=image,
        strength=strength,
        num_inference_steps=STEPS,
        output_type="latent",
        generator=torch.Generator().manual_seed(SEED),
        **options,
    ).images


def add_inpainting_channels(unet: Any) -> torch.Tensor:
    torch.manual_seed(0)
    weight = unet.conv_in.weight
    extra_channels = (torch.randn(weight.shape[0], 5, 3, 3) * weight.std()).half().float()
    weight.data = torch.cat([weight, extra_channels], 1)
    unet.register_to_config(in_channels=9)
    return weight.data


def record_stable_diffusion(name: str, inpainting: bool) -> Vectors:
    pipe = load_pipeline(TESTDATA / name)
    vectors = {}
    config = dict(pipe.scheduler.config) | {"timestep_spacing": "leading", "clip_sample": False}
    if inpainting:
        name += "-inpainting"
        vectors[f"{name}.conv_in"] = add_inpainting_channels(pipe.unet)
    for sampler, scheduler in SCHEDULERS.items():
        pipe.scheduler = scheduler.from_config(config)
        for kind, strength in CASES[1:] if inpainting else CASES:
            latent = run_pipeline(pipe, kind, strength, negative_prompt=NEGATIVE_PROMPT, guidance_scale=GUIDANCE_SCALE)
            vectors[f"{name}.{sampler}.{kind}.{strength}"] = to_channels_last(latent)
    return vectors


def record_flux(name: str) -> Vectors:
    pipe = load_pipeline(TESTDATA / name)
    options = {"width": WIDTH, "height": HEIGHT, "guidance_scale": 3.5, "max_sequence_length": 48}
    return {
        f"{name}.euler.{kind}.{strength}": to_channels_last(
            pipe._unpack_latents(run_pipeline(pipe, kind, strength, **options), HEIGHT, WIDTH, pipe.vae_scale_factor)
        )
        for kind, strength in CASES
    }


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    vectors = record_flux("tiny-flux1")
    for model in ("tiny-sd1", "tiny-sd2", "tiny-sdxl"):
        vectors |= record_stable_diffusion(model, False) | record_stable_diffusion(model, True)
    save_vectors(vectors, TESTDATA / "img2img.safetensors")
