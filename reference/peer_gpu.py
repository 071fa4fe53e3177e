"""Run one peer task of the GPU benchmark on one model, and print its seconds as JSON. bench_gpu.py starts it.

usage: peer_gpu.py write|diffusers|compile|peft MODEL_PATH DEVICE SIZE

Several of these processes may run at once. Each holds a file lock: shared while it loads or compiles, and exclusive
from its first timing until it exits. So loading and compiling overlap each other, but never a timing.
"""

import fcntl
import json
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from diffusers import DiffusionPipeline

from gpu_cases import CASES, LORA_RANK, PROMPT, RUN_COUNT, STEP_COUNT
from gpu_models import write_model
from peer import measure_median_seconds

COMPILE_WARM_UP_COUNT = 3  # the calls that compile the network and record its CUDA graph


class Peer:
    """A diffusers pipeline on a device, and the measurements that are taken with it."""

    def __init__(self, model_path: Path, dtype: torch.dtype, device: str, size: int) -> None:
        self.lock_descriptor = os.open(model_path.parent, os.O_RDONLY)
        fcntl.flock(self.lock_descriptor, fcntl.LOCK_SH)
        self.case = CASES[model_path.name]._replace(size=size)
        self.pipeline = DiffusionPipeline.from_pretrained(model_path, torch_dtype=dtype).to(device)
        self.pipeline.set_progress_bar_config(disable=True)
        self.denoiser = self.pipeline.components.get("unet") or self.pipeline.transformer
        for network in (self.denoiser, self.pipeline.vae):
            is_3d = any(isinstance(module, torch.nn.Conv3d) for module in network.modules())
            if not is_3d:  # channels_last requires kernels of rank 4
                network.to(memory_format=torch.channels_last)

    def generate_image(self, **overrides: Any) -> None:
        options = {"guidance_scale": self.case.guidance_scale, "num_inference_steps": self.case.steps} | overrides
        options["guidance_scale"] += self.case.peer_guidance_offset
        self.pipeline(prompt=PROMPT, width=self.case.size, height=self.case.size, **options)

    def capture_inputs(self, guidance_scale: float) -> tuple[Any, Any]:
        """Return the positional and keyword arguments of the pipeline's first call to the denoiser."""
        calls = []

        def record_call(_: torch.nn.Module, args: Any, kwargs: Any) -> None:
            calls.append((args, kwargs))

        with self.denoiser.register_forward_pre_hook(record_call, with_kwargs=True):
            self.generate_image(guidance_scale=guidance_scale, num_inference_steps=1, output_type="latent")
        return calls[0]

    def synchronize_device(self) -> None:
        torch.get_device_module(self.denoiser.device).synchronize()

    def measure_seconds(self, function: Callable[[], Any], run_count: int) -> float:
        """Return the median of run_count calls after a warm-up call, each including its queued device work."""

        def run_synchronously() -> None:
            function()
            self.synchronize_device()

        self.synchronize_device()
        fcntl.flock(self.lock_descriptor, fcntl.LOCK_EX)
        return measure_median_seconds(run_synchronously, run_count)

    @torch.no_grad()
    def measure_eager(self) -> dict[str, float]:
        args, kwargs = self.capture_inputs(self.case.guidance_scale)
        return {
            "image": self.measure_seconds(self.generate_image, RUN_COUNT),
            "step": self.measure_seconds(lambda: self.denoiser(*args, **kwargs), STEP_COUNT),
        }

    @torch.no_grad()
    def measure_compiled(self) -> dict[str, float]:
        args, kwargs = self.capture_inputs(self.case.guidance_scale)
        compiled = torch.compile(self.denoiser, mode="reduce-overhead")
        for _ in range(COMPILE_WARM_UP_COUNT):
            compiled(*args, **kwargs)
        return {"step": self.measure_seconds(lambda: compiled(*args, **kwargs), STEP_COUNT)}

    def measure_lora(self) -> dict[str, float]:
        from peer_lora import build_lora_step  # the other tasks do not need PEFT

        args, kwargs = self.capture_inputs(guidance_scale=1)  # without guidance the batch size is 1
        autocast = torch.autocast(self.denoiser.device.type, self.denoiser.dtype)

        def compute_loss() -> torch.Tensor:
            with autocast:
                prediction = self.denoiser(*args, **kwargs)[0][0]  # Z-Image returns a list of samples
            return prediction.float().square().mean()

        run_step = build_lora_step(self.denoiser, LORA_RANK, self.case.lora_layer_substring, compute_loss)
        return {"lora_step": self.measure_seconds(run_step, STEP_COUNT)}


MEASUREMENTS = {"diffusers": Peer.measure_eager, "compile": Peer.measure_compiled, "peft": Peer.measure_lora}


def run_task(task: str, model_path: Path, device: str, size: int) -> dict[str, float]:
    dtype = getattr(torch, CASES[model_path.name].dtype)
    if task == "write":
        write_model(model_path, dtype, device)
        return {}
    return MEASUREMENTS[task](Peer(model_path, dtype, device, size))


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        report = run_task(sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
    print(json.dumps(report))
