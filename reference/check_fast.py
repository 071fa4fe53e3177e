"""Measure the PSNR of --fast against the exact image, on trained models and 32 held-out prompts and seeds.

usage: check_fast.py EDDY FASHION OUT, where fashion.py has trained in FASHION. OUT gets each model's worst pair.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image

from program import run_eddy

ROOT = Path(__file__).parent.parent
STARTER_PROMPTS = [
    "an owl",
    "a red castle",
    "a pizza on blue",
    "a teal dragon",
    "a snowman on green",
    "a guitar",
    "a pink whale",
    "a crown",
]
FASHION_PROMPTS = ["t-shirt", "trouser", "pullover", "shirt", "sneaker", "ankle boot", "t-shirt", "pullover"]


def generate_images(eddy: str, prompts: list[str], options: list[str]) -> list[Any]:
    with tempfile.TemporaryDirectory() as directory:
        records = []
        for i, prompt in enumerate(prompts):
            seeds = [f"--seed={1000 * (i + 1)}", f"--count={32 // len(prompts)}"]
            records += run_eddy(eddy, "generate", prompt, *options, *seeds, "-o", directory)["pictures"]
        return [np.array(Image.open(image["path"]).convert("RGB")) for image in records]


def main(eddy: str, fashion: Path, output_path: Path) -> bool:
    cifar = f"--model={ROOT / 'build/models/ddpm-cifar10-32'}"
    short = ["--steps=20", "--sampler=dpmpp-2m"]
    cases = {
        "starter": (STARTER_PROMPTS, []),
        "starter-w7": (STARTER_PROMPTS, ["-w=7", *short]),
        "starter-euler-a": (STARTER_PROMPTS, ["--sampler=euler-a"]),
        "cifar-euler-a": ([""], [cifar, "--steps=100", "--sampler=euler-a"]),
        "cifar": ([""], [cifar]),
        "cifar-20": ([""], [cifar, *short]),
        "fashion-flow": (FASHION_PROMPTS, [f"--model={fashion / 'flow/model'}"]),
        "fashion-ddpm-w7": (FASHION_PROMPTS, [f"--model={fashion / 'ddpm/model'}", "-w=7", *short]),
    }
    output_path.mkdir(parents=True, exist_ok=True)
    passed = True
    for name, (prompts, options) in cases.items():
        pairs = list(
            zip(
                generate_images(eddy, prompts, options),
                generate_images(eddy, prompts, [*options, "--fast"]),
                strict=True,
            )
        )
        decibels = [
            10 * np.log10(255**2 / np.mean((float32_output.astype(float) - fast) ** 2))
            for float32_output, fast in pairs
        ]
        Image.fromarray(np.hstack(pairs[np.argmin(decibels)])).save(output_path / f"{name}.png")
        print(f"{name}: {median(decibels):.1f} dB at the median, and {min(decibels):.1f} at the worst", flush=True)
        passed &= median(decibels) >= 30
    return passed


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
