"""Write SD 3.5 medium, FLUX.1 dev, FLUX.2 klein 4B, Z-Image and Krea 2 with random weights, and record a step.

They have the published widths, token counts and autoencoders, a block or two of each kind, and thin text encoders.

usage: full_width.py DIRECTORY [NAME...]
"""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

import krea2_vectors
import zimage_vectors
from common import save_vectors
from tiny_transformers import build_flux1, build_flux2, build_krea2, build_sd3, build_zimage
from transformer_files import check_single_file
from transformer_vectors import generate_image, load_transformer_pipeline

FLUX_OPTIONS: dict[str, Any] = {
    "num_attention_heads": 24,
    "attention_head_dim": 128,
    "num_layers": 1,
    "num_single_layers": 2,
}

# For each model: its pipeline, and the length of its prompts.
MODELS: dict[str, tuple[Callable[..., Any], int]] = {
    "sd3": (
        partial(
            build_sd3,
            (768, 1280),
            4096,
            16,
            num_attention_heads=24,
            attention_head_dim=64,
            num_layers=3,
            sample_size=128,
            pos_embed_max_size=384,
            qk_norm="rms_norm",
            dual_attention_layers=(0,),
        ),
        256,
    ),
    "flux1": (partial(build_flux1, 768, 4096, 16, axes_dims_rope=(16, 56, 56), **FLUX_OPTIONS), 512),
    "flux2": (partial(build_flux2, 2560, 32, axes_dims_rope=(32,) * 4, **FLUX_OPTIONS), 512),
    "zimage": (partial(build_zimage, 2560, 16, dim=3840, n_heads=30, n_layers=1, axes_dims=[32, 48, 48]), 512),
    "krea2": (
        partial(build_krea2, 2560, 16, num_layers=1, num_layerwise_text_blocks=1, num_refiner_text_blocks=1),
        512,
    ),
}


def write_model(directory: Path, name: str) -> None:
    build_pipeline, tokens = MODELS[name]
    torch.manual_seed(0)
    pipe = build_pipeline().to(torch.float16)
    if name == "zimage":
        zimage_vectors.convert_to_single_file(pipe.transformer)
    elif name == "krea2":
        krea2_vectors.convert_transformer(pipe.transformer)
    else:
        check_single_file(pipe.transformer)
    shutil.rmtree(directory / name, ignore_errors=True)
    pipe.save_pretrained(directory / name)
    del pipe
    save_vectors(
        {"denoised": generate_image(load_transformer_pipeline(directory / name), 256, 256, 1, tokens)[0]},
        directory / f"{name}-step.safetensors",
    )


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for model_name in sys.argv[2:] or MODELS:
        write_model(Path(sys.argv[1]), model_name)
