"""Record PyTorch's loss and gradients for one batch of each family's objective, with and without a LoRA.

usage: training_vectors.py [MODEL...]
"""

import math
import re
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import diffusers
import torch
from peft import LoraConfig, inject_adapter_in_model

import krea2_vectors
import sd_vectors
import transformer_vectors
import zimage_vectors
from common import NEGATIVE_PROMPT, PROMPT, ROOT, TESTDATA, Vectors, save_vectors, to_channels_first, to_channels_last

RANK = 2
STRIDE = 29  # of the full fine-tuning gradients, only every 29th element is stored
PATH_FRACTIONS = torch.tensor([0.1505, 0.6505])  # of the way from noise to data
Loss = Callable[[Any, torch.Tensor, torch.Tensor], torch.Tensor]


def build_diffusion_loss(scheduler: Any, **conditioning: Any) -> Loss:
    def compute_loss(network: Any, data: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
        t = ((1 - PATH_FRACTIONS) * 1000).long()
        data = to_channels_first(data)
        noise = to_channels_first(noise)
        target = scheduler.get_velocity(data, noise, t) if scheduler.config.prediction_type == "v_prediction" else noise
        return torch.nn.functional.mse_loss(
            network(scheduler.add_noise(data, noise, t), t, **conditioning).sample, target
        )

    return compute_loss


def load_stable_diffusion(name: str) -> tuple[Any, Loss]:
    pipe = sd_vectors.load_tiny_pipeline(name)
    with torch.no_grad():
        text, *other_embeddings = pipe.encode_prompt(
            [PROMPT, NEGATIVE_PROMPT], device="cpu", num_images_per_prompt=1, do_classifier_free_guidance=False
        )
    added_conditioning = (
        {"text_embeds": other_embeddings[1], "time_ids": torch.tensor([[32.0, 48, 0, 0, 32, 48]] * 2)}
        if name == "tiny-sdxl"
        else None
    )
    scheduler = diffusers.DDPMScheduler.from_config(pipe.scheduler.config)
    return pipe.unet, build_diffusion_loss(scheduler, encoder_hidden_states=text, added_cond_kwargs=added_conditioning)


def load_ddpm(name: str) -> tuple[Any, Loss]:
    pipe = diffusers.DDPMPipeline.from_pretrained(ROOT / "models/unet/testdata" / name)
    return pipe.unet, build_diffusion_loss(pipe.scheduler)


def load_flow_model(name: str) -> tuple[Any, Loss]:
    pipe = transformer_vectors.load_transformer_pipeline(TESTDATA / name)
    with torch.no_grad():
        conditioning = transformer_vectors.encode_conditioning(
            pipe, [PROMPT, NEGATIVE_PROMPT], 40 if name == "tiny-flux" else 48
        )
    return pipe.transformer, build_flow_loss(pipe, partial(transformer_vectors.run_transformer, **conditioning))


def load_zimage(name: str) -> tuple[Any, Loss]:
    """The layers that read only the prompt are frozen, since Eddy caches their output."""
    pipe = transformer_vectors.load_transformer_pipeline(TESTDATA / name)
    with torch.no_grad():
        text = zimage_vectors.encode_prompts(pipe, [PROMPT, NEGATIVE_PROMPT])
    for key, parameter in pipe.transformer.named_parameters():
        parameter.requires_grad = not key.startswith(("cap_", "context_refiner"))
    return pipe.transformer, build_flow_loss(pipe, partial(zimage_vectors.run_transformer, text=text))


def load_krea2(name: str) -> tuple[Any, Loss]:
    """The text fusion is frozen, since Eddy caches its output."""
    pipe = transformer_vectors.load_transformer_pipeline(TESTDATA / name)
    with torch.no_grad():
        text = [krea2_vectors.encode_prompt(pipe, prompt)[0] for prompt in (PROMPT, NEGATIVE_PROMPT)]
    for key, parameter in pipe.transformer.named_parameters():
        parameter.requires_grad = not key.startswith(("text_fusion", "txt_in"))
    return pipe.transformer, build_flow_loss(pipe, partial(krea2_vectors.run_transformer, text=text))


def build_flow_loss(pipe: Any, run_transformer: Callable[..., torch.Tensor]) -> Loss:
    patch_count = 24  # at the model's default size
    shift = math.exp(0.5 + 0.65 * (patch_count - 256) / (pipe.scheduler.config.max_image_seq_len - 256))
    if not pipe.scheduler.config.use_dynamic_shifting:
        shift = pipe.scheduler.config.shift
    sigma = shift * (1 - PATH_FRACTIONS) / (1 + (shift - 1) * (1 - PATH_FRACTIONS))

    def compute_loss(network: Any, data: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
        x = data.lerp(noise, sigma[:, None, None, None])
        return torch.nn.functional.mse_loss(run_transformer(network, x, sigma), noise - data)

    return compute_loss


def record_gradients(network: Any, compute_loss: Loss, channels: int, lora_pattern: str) -> Vectors:
    torch.manual_seed(0)
    data, noise = (to_channels_last(torch.randn(2, channels, 8, 12)) for _ in range(2))
    vectors = {"data": data, "noise": noise}

    def record_method(method: str, stride: int) -> None:
        network.zero_grad()
        value = compute_loss(network, data, noise)
        value.backward()
        trained = sorted(
            (key.replace(".default", ""), p.grad) for key, p in network.named_parameters() if p.requires_grad
        )
        vectors[f"{method}.loss"] = value.detach()[None]
        vectors[f"{method}.gradients"] = torch.cat([grad.flatten()[::stride] for _, grad in trained])

    record_method("full", STRIDE)
    layers = [
        key
        for key, m in network.named_modules()
        if isinstance(m, torch.nn.Linear | torch.nn.Conv2d) and re.search(lora_pattern, key)
    ]
    inject_adapter_in_model(LoraConfig(r=RANK, lora_alpha=RANK, target_modules="|".join(layers)), network)
    for key, p in network.named_parameters():
        if "lora_" in key:
            i = torch.arange(p.numel(), dtype=torch.float64)
            p.data = (0.1 * torch.sin(0.37 * i * i + len(key.replace(".default", "")))).float().view_as(p)
    record_method("lora", 1)
    return vectors


# For each model: its denoiser and loss, the channels of its latent, and a pattern found in the layers that get a LoRA.
MODELS: dict[str, tuple[Callable[[str], tuple[Any, Loss]], int, str]] = {
    "tiny-ddpm": (load_ddpm, 3, "block"),
    "tiny-flux": (load_flow_model, 4, ""),
    "tiny-flux2": (load_flow_model, 16, ""),
    "tiny-krea2": (load_krea2, 4, "^(?!text_fusion|txt_in)"),
    "tiny-sd1": (load_stable_diffusion, 4, "attentions."),
    "tiny-sd2": (load_stable_diffusion, 4, "attentions."),
    "tiny-sd35": (load_flow_model, 4, "^(?!pos_embed)"),
    "tiny-sdxl": (load_stable_diffusion, 4, "attentions."),
    "tiny-zimage": (load_zimage, 4, "^(?!cap_|context_refiner)"),
}

if __name__ == "__main__":
    for model in sys.argv[1:] or MODELS:
        load_model, latent_channels, pattern = MODELS[model]
        save_vectors(
            record_gradients(*load_model(model), latent_channels, pattern),
            ROOT / f"training/testdata/{model}.safetensors",
        )
