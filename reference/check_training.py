"""Check that diffusers loads what Eddy trains, and generates the same image with it as Eddy.

usage: check_training.py EDDY [MODEL...]
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import diffusers
import numpy as np
import torch
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from common import ROOT, TESTDATA, load_pipeline
from program import run_eddy

STEPS = 8
GUIDANCE_SCALE = 2
MODELS = {"starter": (ROOT / "assets/starter/model", 128)}
MODELS |= {
    name: (TESTDATA / name, 32)
    for name in ("tiny-sd1", "tiny-sd2", "tiny-sdxl", "tiny-sd35", "tiny-flux1", "tiny-flux2")
}


def generate_with_diffusers(model: Path, side: int, lora: Path | None = None) -> Any:
    pipe = load_pipeline(model)
    if lora:
        pipe.load_lora_weights(lora.parent, weight_name=lora.name)
    options: dict[str, Any] = {"guidance_scale": GUIDANCE_SCALE}
    if isinstance(pipe, diffusers.FluxPipeline):
        options = {"negative_prompt": "", "true_cfg_scale": GUIDANCE_SCALE}
    if hasattr(pipe, "unet"):
        pipe.scheduler = diffusers.DDIMScheduler.from_config(pipe.scheduler.config, clip_sample=False)
    else:
        options["max_sequence_length"] = json.loads((model / "eddy.json").read_text())["text_tokens"]
    return np.array(
        pipe(
            prompt="a fox",
            num_inference_steps=STEPS,
            width=side,
            height=side,
            generator=torch.Generator().manual_seed(0),
            **options,
        ).images[0]
    )


def main(eddy: str, names: list[str], scratch: Path) -> bool:
    (scratch / "images").mkdir()
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        Image.fromarray(getattr(data, name)()).save(scratch / "images" / f"{name}.png")
    passed = True
    for name in names:
        model, side = MODELS[name]
        for method in ("lora",) if name in ("tiny-sd35", "tiny-flux1") else ("lora", "full"):
            result = Path(
                run_eddy(
                    eddy,
                    "train",
                    scratch / "images",
                    "-o",
                    scratch / f"{name}-{method}",
                    "--model",
                    model,
                    "--method",
                    method,
                    "--trigger=a fox",
                    "--steps=20",
                )["path"]
            )
            model_options = [f"--model={model}", f"--lora={result}"] if method == "lora" else [f"--model={result}"]
            run_eddy(
                eddy,
                "generate",
                "a fox",
                *model_options,
                f"--steps={STEPS}",
                f"-w={GUIDANCE_SCALE}",
                "--sampler=ddim",
                "--seed=0",
                f"--size={side}",
                "-o",
                scratch / "ours.png",
            )
            actual = np.array(Image.open(scratch / "ours.png").convert("RGB"))
            trained = (
                generate_with_diffusers(model, side, result)
                if method == "lora"
                else generate_with_diffusers(result, side)
            )
            trained_psnr, base_psnr = (
                peak_signal_noise_ratio(x, actual) for x in (trained, generate_with_diffusers(model, side))
            )
            print(
                f"{name}, {method}: {trained_psnr:.0f} dB against diffusers with the trained weights, "
                f"and {base_psnr:.0f} dB with the base model"
            )
            passed &= trained_psnr >= 40 > base_psnr
    return passed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(not main(sys.argv[1], sys.argv[2:] or list(MODELS), Path(directory)))
