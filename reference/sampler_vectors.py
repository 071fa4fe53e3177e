"""Write the final samples of diffusers' schedulers, for the Go tests to compare with.

Most cases replace the network with a smooth formula, which is cheap. The last use google/ddpm-cifar10-32.
"""

import json
from collections.abc import Callable
from typing import Any

import diffusers
import torch

from common import ROOT, TESTDATA, Vectors, save_vectors, to_channels_last

SEED = 3
STEPS = 7
SCHEDULERS: dict[str, tuple[Any, dict[str, Any]]] = {
    "euler": (diffusers.EulerDiscreteScheduler, {}),
    "heun": (diffusers.HeunDiscreteScheduler, {"clip_sample": False}),  # as in k-diffusion, which never clips
    "ddpm": (diffusers.DDPMScheduler, {}),
    "ddim": (diffusers.DDIMScheduler, {}),
    "euler-a": (diffusers.EulerAncestralDiscreteScheduler, {}),
    "dpmpp-2m": (diffusers.DPMSolverMultistepScheduler, {}),
    "dpmpp-2m-sde": (diffusers.DPMSolverMultistepScheduler, {"algorithm_type": "sde-dpmsolver++"}),
    "unipc": (diffusers.UniPCMultistepScheduler, {}),
    "lcm": (diffusers.LCMScheduler, {}),
}
LINEAR = {"beta_schedule": "linear", "beta_start": 1e-4, "beta_end": 0.02, "clip_sample": True}
SCALED = {"beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012, "clip_sample": False}
V_PREDICTION = {"prediction_type": "v_prediction"}
CONFIGS = {
    "linear": LINEAR,
    "large variance": LINEAR | {"variance_type": "fixed_large", "clip_sample_range": 2},
    "leading": SCALED | {"timestep_spacing": "leading", "steps_offset": 1, "set_alpha_to_one": False},
    # Leading, since diffusers' float32 loses four digits at this schedule's last timestep, where β/α is 20,000.
    "cosine, v": SCALED | V_PREDICTION | {"beta_schedule": "squaredcos_cap_v2", "timestep_spacing": "leading"},
    "sample prediction, trailing": SCALED | {"prediction_type": "sample", "timestep_spacing": "trailing"},
    "zero SNR, trailing": SCALED | V_PREDICTION | {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing"},
}
# diffusers lacks the first. For the others it starts at α = 1/4096 in place of 0, where Eddy takes a first-order step.
EXCLUDED_CASES = {("euler-a", "sample prediction, trailing")} | {
    (sampler, "zero SNR, trailing") for sampler in ("euler", "heun", "dpmpp-2m", "dpmpp-2m-sde", "unipc")
}
Network = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def evaluate_analytic_network(x: torch.Tensor, timestep: torch.Tensor) -> torch.Tensor:
    return 0.9 * x + 0.3 * torch.tanh(x + timestep / 500 - 1)


def run_sampler(
    network: Network, sampler: str, config: dict[str, Any], steps: int, side: int, seed: int
) -> torch.Tensor:
    scheduler_class, options = SCHEDULERS[sampler]
    scheduler = scheduler_class.from_config(config | options)
    generator = torch.Generator().manual_seed(seed)
    scheduler.set_timesteps(steps)
    step_options: dict[str, Any] = {"use_clipped_model_output": True} if sampler == "ddim" else {}
    if sampler not in ("heun", "unipc", "euler"):
        step_options["generator"] = generator
    x = torch.randn(1, 3, side, side, generator=generator) * scheduler.init_noise_sigma
    for t in scheduler.timesteps:
        x = scheduler.step(network(scheduler.scale_model_input(x, t), t), t, x, **step_options).prev_sample
    return to_channels_last(x)


def record_analytic_cases() -> Vectors:
    cases = [
        (sampler, "model", name) for sampler in SCHEDULERS for name in CONFIGS if (sampler, name) not in EXCLUDED_CASES
    ]
    cases += [("euler", schedule, "linear") for schedule in ("karras", "exponential")]
    vectors = {}
    listing = []
    for sampler, schedule, name in cases:
        config = CONFIGS[name] | ({} if schedule == "model" else {f"use_{schedule}_sigmas": True})
        steps = 8 if "trailing" in name else STEPS  # there DDIM needs a divisor of 1000 to find its next timestep
        key = f"{sampler}, {schedule} schedule, {name}"
        vectors[key] = run_sampler(evaluate_analytic_network, sampler, config, steps, 16, SEED)[:, :2]
        listing.append(
            {
                "name": key,
                "sampler": sampler,
                "schedule": schedule,
                "steps": steps,
                "seed": SEED,
                "config": CONFIGS[name],
            }
        )
    (TESTDATA / "samplers.json").write_text("[\n" + ",\n".join(map(json.dumps, listing)) + "\n]\n")
    return vectors


def record_cifar_cases() -> Vectors:
    directory = ROOT / "build/models/ddpm-cifar10-32"
    unet = diffusers.UNet2DModel.from_pretrained(directory)
    config = json.loads((directory / "scheduler_config.json").read_text())
    steps = {"ddpm": 100, "ddim": 50}
    return {
        f"cifar.{name}": run_sampler(lambda x, t: unet(x, t).sample, name, config, steps.get(name, 10), 32, 0)
        for name in SCHEDULERS
    }


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    save_vectors(record_analytic_cases() | record_cifar_cases(), TESTDATA / "samplers.safetensors")
