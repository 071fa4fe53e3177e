"""Measure the peak memory (PSS) of large models on the CPU, beside the memory plan's estimate.

usage: memory.py EDDY [CASE...], on Linux, after the scripts of `make test-long` have written build/full-size.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

MODEL_DIRECTORY = Path(__file__).parent.parent / "build/full-size"
BLOCKS = {"transformer_blocks": ("num_layers", 19), "single_transformer_blocks": ("num_single_layers", 38)}


def measure_peak_memory(*args: str | Path) -> tuple[float, Any]:
    """Return the command's peak PSS in bytes, and its JSON output."""
    peak_kilobytes = 0
    with subprocess.Popen([sys.argv[1], *args, "--device=cpu", "--json"], stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # it has just ended
                peak_kilobytes = max(
                    peak_kilobytes,
                    int(re.findall(r"Pss: +(\d+)", Path(f"/proc/{process.pid}/smaps_rollup").read_text())[0]),
                )
            time.sleep(0.3)
        return 1024 * peak_kilobytes, json.loads(process.communicate()[0])


def repeat_blocks(shapes: dict[str, list[int]]) -> Iterator[tuple[str, list[int]]]:
    for name, shape in shapes.items():
        kind, number, *key_suffix = name.split(".")
        if kind not in BLOCKS:
            yield name, shape
        elif number == "0":
            yield from ((".".join([kind, str(i), *key_suffix]), shape) for i in range(BLOCKS[kind][1]))


def write_full_depth_flux(directory: Path) -> Path:
    """FLUX.1's transformer at its full depth, in float8, with weights of about ±0.02."""
    shutil.copytree(MODEL_DIRECTORY / "flux1", directory, copy_function=os.link)
    config = directory / "transformer/config.json"
    weights_path = next(directory.glob("transformer/*.safetensors"))
    with weights_path.open("rb") as file:
        entries = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    options = json.loads(config.read_text()) | dict(BLOCKS.values())
    config.unlink()
    weights_path.unlink()
    config.write_text(json.dumps(options))
    header = {}
    end = 0
    for name, shape in repeat_blocks({name: entry["shape"] for name, entry in entries.items() if "shape" in entry}):
        start = end
        end += shape[0] * (shape[1] if shape[1:] else 1)
        header[name] = {"dtype": "F8_E4M3", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    noise = bytes(byte & 0x8F for byte in os.urandom(1_000_003))
    with weights_path.open("wb") as output_path:
        output_path.write(len(text).to_bytes(8, "little") + text)
        for start in range(0, end, len(noise)):
            output_path.write(noise[: end - start])
    return directory


def measure_generation(model: Path, *options: str) -> None:
    peak_bytes, report = measure_peak_memory("generate", "a fox", "--model", model, "--steps=2", *options)
    label = " ".join([model.stem, *options])
    weights = report["pictures"][0]["settings"]["weights"]
    print(f"| {label} | {weights} | {report['memory'] / 1e9:.1f} | {peak_bytes / 1e9:.1f} |", flush=True)


def main(scratch: Path) -> None:
    cases = {
        "sd": lambda: measure_generation(MODEL_DIRECTORY / "sd1.safetensors"),
        "sd-6": lambda: measure_generation(MODEL_DIRECTORY / "sd1.safetensors", "--memory=6"),
        "sdxl-16": lambda: measure_generation(
            MODEL_DIRECTORY / "sdxl.safetensors", "--memory=14.4"
        ),  # Eddy's budget with 16 GB of RAM
        "sdxl-10": lambda: measure_generation(MODEL_DIRECTORY / "sdxl.safetensors", "--memory=10"),
        "flux-16": lambda: measure_generation(write_full_depth_flux(scratch / "flux1"), "--memory=14.4", "--size=256"),
    }
    print("| Work | Weights | Counted, GB | Measured, GB |\n|---|---|--:|--:|")
    os.environ["EDDY_HOME"] = str(scratch / "home")
    for name in sys.argv[2:] or cases:
        cases[name]()
        shutil.rmtree(scratch / "home")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=MODEL_DIRECTORY.parent) as path:
        main(Path(path))
