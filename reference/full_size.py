"""Write Stable Diffusion 1.5, 2.1 and SDXL at full size with random weights, and record a guided step in diffusers.

The configs are the published ones. The models are single files, but for sdxl-shallow, which is a directory for the
benchmark, at full width and little depth.

usage: full_size.py DIRECTORY [NAME...]
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionXLPipeline, UNet2DConditionModel
from safetensors.torch import save_file
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

import tiny_sd
import tiny_sdxl
from common import GUIDANCE_SCALE, SEED, save_vectors, to_channels_last
from tiny_flux import randomize_weights

BOS_ID = 49406
EOS_ID = 49407
PROMPT_IDS = [320, 3240]


def build_unet(version: int) -> Any:
    is_sd2 = version == 2
    return UNet2DConditionModel(
        cross_attention_dim=1024 if is_sd2 else 768,
        attention_head_dim=(5, 10, 20, 20) if is_sd2 else 8,
        use_linear_projection=is_sd2,
        upcast_attention=is_sd2,
    ).eval()


def build_xl_unet(shallow: bool = False) -> Any:
    return UNet2DConditionModel(
        **tiny_sdxl.UNET_OPTIONS,
        sample_size=128,
        block_out_channels=(320, 640, 1280),
        attention_head_dim=(5, 10, 20),
        transformer_layers_per_block=1 if shallow else (1, 2, 10),
        cross_attention_dim=2048,
        addition_time_embed_dim=256,
        projection_class_embeddings_input_dim=2816,
    ).eval()


def build_vae(scaling_factor: float = 0.18215) -> Any:
    return AutoencoderKL(
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        scaling_factor=scaling_factor,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
    ).eval()


def build_clip_config(width: int, layers: int) -> Any:
    return CLIPTextConfig(
        hidden_size=width,
        intermediate_size=4 * width,
        num_attention_heads=width // 64,
        projection_dim=width,
        num_hidden_layers=layers,
        hidden_act="quick_gelu" if width == 768 else "gelu",
    )


def build_text_encoder(version: int) -> Any:
    return CLIPTextModel(build_clip_config(1024, 23) if version == 2 else build_clip_config(768, 12)).eval()


def add_special_tokens(ids: list[int], pad: int) -> list[int]:
    return [BOS_ID, *ids, EOS_ID] + [pad] * (75 - len(ids))


def encode_prompts(pipe: Any, version: int) -> torch.Tensor:
    """The empty prompt and "a fox"."""
    return pipe.text_encoder(
        torch.tensor([add_special_tokens(ids, 0 if version == 2 else EOS_ID) for ids in ([], PROMPT_IDS)])
    )[0]


def record_guided_step(
    network: Any, latent_size: int, prediction: str, text: torch.Tensor, **added_conditioning: torch.Tensor
) -> dict[str, torch.Tensor]:
    scheduler = DDIMScheduler(**tiny_sd.SCHEDULER_CONFIG, clip_sample=False, prediction_type=prediction)
    x = torch.randn(1, 4, latent_size, latent_size, generator=torch.Generator().manual_seed(SEED))
    scheduler.set_timesteps(2)
    t = scheduler.timesteps[0]
    pair = network(x.expand(2, -1, -1, -1), t, text, added_cond_kwargs=added_conditioning).sample
    return {
        "denoised": to_channels_last(scheduler.step(pair[:1].lerp(pair[1:], GUIDANCE_SCALE), t, x).pred_original_sample)
    }


def write_checkpoint(version: int, directory: Path) -> None:
    torch.manual_seed(version)
    pipe = SimpleNamespace(unet=build_unet(version), vae=build_vae(), text_encoder=build_text_encoder(version))
    for network in vars(pipe).values():
        randomize_weights(network).half()
    save_file(tiny_sd.convert_to_single_file(pipe, version == 2), directory / f"sd{version}.safetensors")
    for network in vars(pipe).values():
        network.float()
    # randomize_weights spreads the biases as widely as those of the published models that predict v.
    prediction = "v_prediction" if version == 2 else "epsilon"
    save_vectors(
        record_guided_step(pipe.unet, 64, prediction, encode_prompts(pipe, version)),
        directory / f"sd{version}-step.safetensors",
    )


def build_xl_networks(shallow: bool) -> dict[str, Any]:
    torch.manual_seed(3)
    with torch.device("meta"):
        denoiser = build_xl_unet(shallow).half()
    denoiser.to_empty(device=torch.get_default_device())
    return {
        "text_encoder": randomize_weights(CLIPTextModel(build_clip_config(768, 2 if shallow else 12))).half().eval(),
        "text_encoder_2": randomize_weights(CLIPTextModelWithProjection(build_clip_config(1280, 2 if shallow else 32)))
        .half()
        .eval(),
        "vae": randomize_weights(build_vae(0.13025)).half(),
        "unet": tiny_sdxl.randomize_unet(denoiser),
    }


def write_xl_checkpoint(directory: Path) -> None:
    def prepend_zeros(x: torch.Tensor) -> torch.Tensor:
        return torch.cat([torch.zeros_like(x), x])

    networks = build_xl_networks(shallow=False)
    save_file(tiny_sdxl.convert_to_single_file(SimpleNamespace(**networks)), directory / "sdxl.safetensors")
    clip_l, clip_g = (
        networks.pop(name).float()(torch.tensor([add_special_tokens(PROMPT_IDS, pad)]), output_hidden_states=True)
        for name, pad in (("text_encoder", EOS_ID), ("text_encoder_2", 0))
    )
    text = torch.cat([clip_l.hidden_states[-2], clip_g.hidden_states[-2]], 2)
    save_vectors(
        record_guided_step(
            networks["unet"].float(),
            32,
            "epsilon",
            prepend_zeros(text),
            text_embeds=prepend_zeros(clip_g.text_embeds),
            time_ids=torch.tensor([[256.0, 256, 0, 0, 256, 256]] * 2),
        ),
        directory / "sdxl-step.safetensors",
    )


def build_xl_pipeline(networks: dict[str, Any]) -> Any:
    return StableDiffusionXLPipeline(
        **networks,
        scheduler=tiny_sdxl.build_scheduler(),
        tokenizer=tiny_sd.build_tokenizer(tiny_sd.TOKENS[-1]),
        tokenizer_2=tiny_sd.build_tokenizer("!"),
    )


def write_shallow_xl(directory: Path) -> None:
    build_xl_pipeline(build_xl_networks(shallow=True)).save_pretrained(directory / "sdxl-shallow")


WRITERS: dict[str, Callable[[Path], None]] = {
    "sd1": partial(write_checkpoint, 1),
    "sd2": partial(write_checkpoint, 2),
    "sdxl": write_xl_checkpoint,
    "sdxl-shallow": write_shallow_xl,
}

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for model_name in sys.argv[2:] or WRITERS:
        WRITERS[model_name](Path(sys.argv[1]))
