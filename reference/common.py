"""Helpers for the scripts that write test vectors."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from diffusers import DiffusionPipeline
from safetensors.torch import save_file

ROOT = Path(__file__).parent.parent
TESTDATA = ROOT / "models/testdata"
PROMPT = "a purple octopus on yellow"
NEGATIVE_PROMPT = "a fox"
GUIDANCE_SCALE = 2.5
STEPS = 6
SEED = 7
Vectors = dict[str, torch.Tensor]


def to_channels_last(x: torch.Tensor) -> torch.Tensor:
    """Convert NCHW to NHWC, the layout of Eddy's images and latents, and of the test vectors."""
    return x.permute(0, 2, 3, 1)


def to_channels_first(x: torch.Tensor) -> torch.Tensor:
    """Convert NHWC to NCHW, PyTorch's layout."""
    return x.permute(0, 3, 1, 2)


def record_case(
    name: str, network: torch.nn.Module, run: Callable[..., torch.Tensor], **inputs: torch.Tensor
) -> Vectors:
    """A network's inputs and output, and the relative error that PyTorch itself makes in float16."""
    float32_output = run(network, **inputs)
    float16_inputs = {key: x.half() if x.is_floating_point() else x for key, x in inputs.items()}
    float16_output = run(copy.deepcopy(network).half(), **float16_inputs).float()
    results = {
        "out": float32_output,
        "float16_error": ((float16_output - float32_output).norm() / float32_output.norm())[None],
    }
    return {f"{name}.in.{key}": x for key, x in inputs.items()} | {f"{name}.{key}": x for key, x in results.items()}


def tokenize_prompts(tokenizer: Any, length: int, *prompts: str) -> torch.Tensor:
    return tokenizer(
        list(prompts), padding="max_length", max_length=length, truncation=True, return_tensors="pt"
    ).input_ids


def save_vectors(vectors: Vectors, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    save_file({name: x.float().contiguous().clone() for name, x in vectors.items()}, path)


def load_pipeline(directory: Path, **options: Any) -> Any:
    """Load in float32, from the fp16 variant if the directory has one, and disable the progress bar."""
    variant = "fp16" if any(directory.glob("*/*.fp16.safetensors")) else None
    pipe = DiffusionPipeline.from_pretrained(directory, torch_dtype=torch.float32, variant=variant, **options)
    pipe.set_progress_bar_config(disable=True)
    return pipe
