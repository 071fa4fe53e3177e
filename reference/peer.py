"""Run one measurement with a peer, and print its seconds as JSON. bench.py runs it.

usage: peer.py starter COUNT OUT.png | networks MODEL RUNTIME PRECISION | cpp | lora starter|sd STEPS
"""

import json
import os
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import torch
from diffusers import FluxPipeline

ROOT = Path(__file__).parent.parent
STARTER = ROOT / "assets/starter/model"
THREAD_COUNT = len(os.sched_getaffinity(0))

# The other imports are local, since measure_starter() is timed from the start of the process.


def measure_median_seconds(function: Callable[[], Any], count: int) -> float:
    """Return the median seconds of count runs, after a warm-up run."""
    times = []
    for _ in range(1 + count):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def measure_starter(count: str, output_path: str) -> Any:
    model_config = json.loads((STARTER / "eddy.json").read_text())
    width, height = map(int, model_config["size"].split("x"))
    pipe = FluxPipeline.from_pretrained(STARTER, torch_dtype=torch.float32)
    pipe.set_progress_bar_config(disable=True)

    def generate_image(w: float) -> Any:
        with torch.inference_mode():
            return pipe(
                "a fox",
                negative_prompt="",
                true_cfg_scale=w,
                num_inference_steps=model_config["steps"],
                width=width,
                height=height,
                max_sequence_length=model_config["text_tokens"],
                generator=torch.Generator(),
            ).images[0]

    generate_image(model_config["guidance"]).save(output_path)
    if int(count) == 1:
        return {}
    return {
        "image": measure_median_seconds(lambda: generate_image(model_config["guidance"]), int(count)),
        "sweep": measure_median_seconds(lambda: [generate_image(w) for w in (1, 2, 4, 7, 12)], 3),
    }


def measure_networks(model: str, runtime: str, precision: str) -> Any:
    """Time each network alone, without a pipeline's overhead."""
    import peer_networks

    prepare_runtime = {"torch": peer_networks.prepare_torch, "openvino": peer_networks.prepare_openvino}[runtime]
    return {
        name: measure_median_seconds(prepare_runtime(f"{model}-{name}", case, precision, THREAD_COUNT), case.runs)
        for name, case in peer_networks.CASE_BUILDERS[model]().items()
    }


def measure_sd_cpp() -> Any:
    """Time stable-diffusion.cpp with flash attention, its faster option."""
    from stable_diffusion_cpp import StableDiffusion

    model = StableDiffusion(
        model_path=str(ROOT / "build/full-size/sd1.safetensors"),
        wtype="f32",
        n_threads=THREAD_COUNT,
        diffusion_flash_attn=True,
        verbose=False,
    )
    ends: list[float] = []
    model.generate_image(
        "a fox",
        cfg_scale=7,
        sample_steps=2,
        sample_method="euler",
        progress_callback=lambda *_: ends.append(time.perf_counter()),
    )
    return {"step": max(b - a for a, b in pairwise(ends[-2:])), "decode": time.perf_counter() - ends[-1]}


def measure_lora_step(model: str, steps: str) -> Any:
    """Use Eddy's default layers, rank and batch size, with precomputed latents and text embeddings."""
    import full_size
    from flux_vectors import run_transformer
    from peer_lora import build_lora_step

    if model == "sd":
        network = full_size.build_unet(1).to(memory_format=torch.channels_last)
        rank = 16
        layer_substring = "attentions."
        inputs = [torch.randn(1, 4, 64, 64), torch.tensor([500]), torch.randn(1, 77, 768)]
    else:
        network = FluxPipeline.from_pretrained(STARTER, torch_dtype=torch.float32).transformer
        rank = 32
        layer_substring = ""
        config = network.config
        inputs = [
            torch.randn(4, 16, 16, config.in_channels // 4),
            torch.rand(4),
            torch.randn(4, 12, config.joint_attention_dim),
            torch.randn(4, config.pooled_projection_dim),
            torch.ones(4),
        ]

    def compute_loss() -> torch.Tensor:
        predicted = network(*inputs).sample if model == "sd" else run_transformer(network, *inputs)
        return torch.nn.functional.mse_loss(predicted, inputs[0])

    step = build_lora_step(network, rank, layer_substring, compute_loss)
    return {"step_seconds": measure_median_seconds(step, int(steps))}


if __name__ == "__main__":
    commands: dict[str, Callable[..., Any]] = {
        "starter": measure_starter,
        "networks": measure_networks,
        "cpp": measure_sd_cpp,
        "lora": measure_lora_step,
    }
    print("\n" + json.dumps(commands[sys.argv[1]](*sys.argv[2:])))
