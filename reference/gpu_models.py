"""Write the GPU benchmark's full-size pipelines. The random weights are created on the device, which is much faster."""

from pathlib import Path
from typing import Any

import torch
from diffusers import StableDiffusionPipeline

import full_size
import full_width
import tiny_sd
import tiny_sdxl
from tiny_flux import randomize_weights


def build_sd1(device: str) -> Any:
    with torch.device(device):
        networks = {
            "unet": full_size.build_unet(1),
            "vae": full_size.build_vae(),
            "text_encoder": full_size.build_text_encoder(1),
        }
    for network in networks.values():
        randomize_weights(network)
    networks["unet"].register_to_config(sample_size=64)
    return StableDiffusionPipeline(
        **networks,
        tokenizer=tiny_sd.build_tokenizer(tiny_sd.TOKENS[-1]),
        scheduler=tiny_sdxl.build_scheduler(),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def build_sdxl(device: str) -> Any:
    with torch.device(device):
        networks = full_size.build_xl_networks(shallow=False)
    return full_size.build_xl_pipeline(networks)


def build_klein(device: str) -> Any:
    """The transformer and the VAE have the published size. The text encoder is thin."""
    build_pipeline, _ = full_width.MODELS["flux2"]
    with torch.device(device):
        return build_pipeline(num_layers=5, num_single_layers=20)


def build_zimage(device: str) -> Any:
    """The transformer and the VAE have the published size. The text encoder is thin."""
    build_pipeline, _ = full_width.MODELS["zimage"]
    with torch.device(device):
        return build_pipeline(n_layers=30, n_refiner_layers=2)


def build_krea2(device: str) -> Any:
    """The transformer and the VAE have the published size. The text encoder is thin."""
    build_pipeline, _ = full_width.MODELS["krea2"]
    with torch.device(device):
        return build_pipeline(num_layers=28, num_layerwise_text_blocks=2, num_refiner_text_blocks=2)


BUILDERS = {"sd1": build_sd1, "sdxl": build_sdxl, "klein": build_klein, "zimage": build_zimage, "krea2": build_krea2}


def write_model(directory: Path, dtype: torch.dtype, device: str) -> None:
    """Write the model that the directory's base name selects. An interrupted write does not create the directory."""
    torch.manual_seed(0)
    staging_directory = directory.with_suffix(".partial")
    BUILDERS[directory.name](device).to(dtype).save_pretrained(staging_directory)
    staging_directory.rename(directory)
