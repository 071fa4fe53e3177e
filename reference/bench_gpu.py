"""Time Eddy beside diffusers, torch.compile and PEFT on one GPU, with full-size random-weight models.

Each measurement is printed when it is taken, and a table at the end. A ratio is the peer's time over Eddy's.
Both sides generate a full image as a warm-up and encode the prompt in each timed image. A peer's step is the denoiser
alone; Eddy's includes guidance, the solver and the transfers.
The exit status is 1 if a task fails or a PSNR is too low.
"""

import argparse
import sys
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import TABLE_HEADER, print_row
from eddy_gpu import Eddy
from gpu_cases import CASES
from program import run_json_command

Measurements = dict[str, float]

MINIMUM_PSNR = 45
MAXIMUM_ERROR_LENGTH = 1500
PEER_TASKS = ["write", "diffusers", "compile", "peft"]
EDDY_TASKS = {
    "eddy": Eddy.measure_generation,
    "train": Eddy.measure_training,
    "webgpu": Eddy.measure_webgpu,
    "psnr": Eddy.measure_psnr,
}

# Each row has a label, the key of its measurement, Eddy's task, and the peer's task if there is one.
ROWS = [
    ("image, s", "image", "eddy", "diffusers"),
    ("step against eager, s", "step", "eddy", "diffusers"),
    ("step against torch.compile, s", "step", "eddy", "compile"),
    ("LoRA step, s", "lora_step", "train", "peft"),
    ("step on WebGPU, s", "webgpu_step", "webgpu", ""),
    ("decoding, s", "decode", "eddy", ""),
    ("to the first step with an empty cache, s", "cold_start", "eddy", ""),
    ("to the first step with a warm cache, s", "warm_start", "eddy", ""),
    (f"PSNR against the CPU, dB (minimum {MINIMUM_PSNR})", "psnr", "psnr", ""),
]


class Results:
    """The measurements of each model and task."""

    def __init__(self) -> None:
        self.measurements: dict[tuple[str, str], Measurements] = {}
        self.failed = False

    def record_task(self, model: str, task: str, measure: Callable[[], Measurements]) -> None:
        """Print the result or the error of measure, so that a failure does not stop the other tasks."""
        try:
            measurements = measure()
        except (Exception, SystemExit) as error:
            self.failed = True
            print(f"{model} {task}: FAILED: {str(error)[-MAXIMUM_ERROR_LENGTH:].strip()}", flush=True)
            return
        self.measurements[model, task] = measurements
        self.failed |= measurements.get("psnr", MINIMUM_PSNR) < MINIMUM_PSNR
        summary = ", ".join(f"{key} {value:.4g}" for key, value in measurements.items())
        print(f"{model} {task}: {summary or 'done'}", flush=True)

    def print_table(self) -> None:
        print(f"\n{TABLE_HEADER}")
        for model, case in CASES.items():
            for label, key, eddy_task, peer_task in ROWS:
                eddy = self.measurements.get((model, eddy_task))
                peer = self.measurements.get((model, peer_task))
                if eddy:
                    print_row(f"{case.label}: {label}", eddy[key], {peer_task: peer} if peer else None, itemgetter(key))


def run_peer_task(options: argparse.Namespace, results: Results, task: str, model: str) -> None:
    model_path = options.model_directory / model
    if task == "write" and model_path.exists():
        return
    size = options.size or CASES[model].size
    command = (sys.executable, Path(__file__).with_name("peer_gpu.py"), task, model_path, options.device, str(size))
    results.record_task(model, task, partial(run_json_command, *command, timeout=options.timeout))


def run_eddy_tasks(options: argparse.Namespace, results: Results, model: str) -> None:
    case = CASES[model]._replace(size=options.size or CASES[model].size)
    with TemporaryDirectory(dir=options.model_directory) as home:
        eddy = Eddy(options.eddy, options.model_directory / model, case, options.device, Path(home), options.timeout)
        for task, measure in EDDY_TASKS.items():
            if task in options.tasks:
                results.record_task(model, task, partial(measure, eddy))


def add_list_option(parser: argparse.ArgumentParser, flag: str, choices: Collection[str]) -> None:
    def parse_list(text: str) -> list[str]:
        names = text.split(",")
        if unknown := set(names) - set(choices):
            raise argparse.ArgumentTypeError(f"{', '.join(unknown)} is not one of {', '.join(choices)}")
        return names

    parser.add_argument(flag, type=parse_list, default=list(choices), help=f"a subset of {','.join(choices)}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("eddy", help="the executable")
    parser.add_argument(
        "model_directory", type=Path, help="has a subdirectory for each model; existing ones are reused"
    )
    add_list_option(parser, "--models", CASES)
    add_list_option(parser, "--tasks", [*PEER_TASKS, *EDDY_TASKS])
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cpu is for testing this script")
    parser.add_argument("--size", type=int, help="the image size in pixels, in place of each model's")
    parser.add_argument("--jobs", type=int, default=len(CASES), help="how many models a peer loads on the GPU at once")
    parser.add_argument("--timeout", type=float, default=900, help="the limit on each subprocess, in seconds")
    return parser.parse_args()


def main() -> bool:
    options = parse_options()
    options.model_directory.mkdir(parents=True, exist_ok=True)
    results = Results()
    for task in PEER_TASKS:
        if task in options.tasks:
            with ThreadPoolExecutor(options.jobs) as executor:
                list(executor.map(partial(run_peer_task, options, results, task), options.models))
    for model in options.models:
        run_eddy_tasks(options, results, model)
    results.print_table()
    return not results.failed


if __name__ == "__main__":
    sys.exit(not main())
