"""Time Eddy beside its peers on the CPU, with the same networks and cores. A ratio is the peer's time over Eddy's.

usage: bench.py EDDY [NAME...], on Linux with a display. BENCHMARKS lists the names. The default is all of them, and
quick stands for those with small models.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

SCRIPT_DIRECTORY = Path(__file__).parent
MODEL_DIRECTORY = SCRIPT_DIRECTORY.parent / "build/models"
SD_CHECKPOINT = SCRIPT_DIRECTORY.parent / "build/full-size/sd1.safetensors"
TABLE_HEADER = "| Work | Eddy | Peers | Ratio |\n|---|--:|---|--:|"
Report = dict[str, Any]


def measure_process(*command: str | Path) -> Report:
    """Return the last JSON object that the command prints, with its wall time and peak RSS."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        assert process.stdout
        output = "\n" + process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    process_metrics = {"process": time.perf_counter() - start, "megabytes": usage.ru_maxrss * 1024 / 1e6}
    return process_metrics | json.loads(output[output.rindex("\n{") :])


def measure_eddy(*args: str | Path) -> Report:
    return measure_process(sys.argv[1], *args, "--device=cpu", "--json")


def measure_peer(*args: str | Path) -> Report:
    return measure_process(sys.executable, SCRIPT_DIRECTORY / "peer.py", *args)


def measure_peer_networks(model: str, precision: str) -> dict[str, Report]:
    return {
        f"{label} {precision}": measure_peer("networks", model, runtime, precision)
        for label, runtime in (("PyTorch", "torch"), ("OpenVINO", "openvino"))
    }


def print_row(
    label: str,
    eddy_result: float,
    peers: dict[str, Report] | None = None,
    read_metric: Callable[[Report], float] = lambda _: 0,
) -> None:
    peer_results = sorted((read_metric(report), name) for name, report in (peers or {}).items())
    ratio = f"{peer_results[0][0] / eddy_result:.2f}" if peer_results else ""
    peer_column = ", ".join(f"{name} {value:.4g}" for value, name in peer_results)
    print(f"| {label} | {eddy_result:.4g} | {peer_column} | {ratio} |", flush=True)


def measure_median(measure: Callable[[], Report], key: str, rounds: int = 5) -> Report:
    return sorted((measure() for _ in range(rounds)), key=lambda report: report[key])[rounds // 2]


def measure_window_startup() -> float:
    start = time.perf_counter()
    with subprocess.Popen([sys.argv[1]]) as process:
        search = ["xdotool", "search", "--onlyvisible", "--pid", str(process.pid)]
        while subprocess.run(search, capture_output=True).returncode:
            if process.poll() is not None:
                sys.exit("the window did not open")
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        process.terminate()
    return seconds


def benchmark_starter(scratch: Path) -> None:
    def measure_cold_start() -> Report:
        return measure_eddy("generate", "a fox", "-o", scratch)

    cold_report = measure_cold_start()
    warm = measure_median(measure_cold_start, "process")
    peer_startup = {
        "diffusers": measure_median(lambda: measure_peer("starter", "1", scratch / "peer.png"), "process", 3)
    }
    print_row("Starter: process start to saved image, s", warm["process"], peer_startup, lambda r: r["process"])
    print_row("The same with an empty cache, s", cold_report["process"], peer_startup, lambda r: r["process"])
    print_row("Peak memory with an empty cache, MB", cold_report["megabytes"], peer_startup, lambda r: r["megabytes"])
    image_seconds = median(
        p["seconds"] for p in measure_eddy("generate", "a fox", "--count=21", "-o", scratch)["pictures"][1:]
    )
    sweep = measure_eddy("compare", "a fox", "--seeds=1-10", "-o", scratch)["seconds"] / 10
    pipeline = {"diffusers": measure_peer("starter", "10", scratch / "peer.png")}
    openvino = {"OpenVINO f32": measure_peer("networks", "starter", "openvino", "f32")}
    print_row("Warm image, s", image_seconds, pipeline, lambda r: r["image"])
    print_row("The same", image_seconds, openvino, lambda r: r["clip"] + r["t5"] + 20 * r["step"] + r["decode"])
    print_row("Sweep of five w, s", sweep, pipeline, lambda r: r["sweep"])
    print_row("The same", sweep, openvino, lambda r: 20 * min(r["sweep_step"], 4.5 * r["step"]) + 5 * r["decode"])
    print_row("Process start to window, s", median(measure_window_startup() for _ in range(5)))


def benchmark_cifar(_: Path) -> None:
    def measure_eddy_seconds(*extra_options: str) -> float:
        return measure_eddy("bench", "--model", MODEL_DIRECTORY / "ddpm-cifar10-32", "--count=16", *extra_options)[
            "whole"
        ]

    float32_peers = measure_peer_networks("cifar", "f32")
    print_row("CIFAR-10: 16 images of 50 steps, s", measure_eddy_seconds(), float32_peers, lambda r: 50 * r["step"])
    print_row(
        "The same with `--fast`",
        measure_eddy_seconds("--fast"),
        float32_peers | measure_peer_networks("cifar", "bf16"),
        lambda r: 50 * r["step"],
    )


def benchmark_sd(_: Path) -> None:
    def run_eddy_bench(*extra_options: str) -> Report:
        return measure_eddy(
            "bench", "--model", SD_CHECKPOINT, "--vae", MODEL_DIRECTORY / "sd-vae-ft-mse", "-w=7", *extra_options
        )

    def compute_image_seconds(r: Report) -> float:
        return 20 * r["step"] + r["decode"]

    cold_report = run_eddy_bench("--steps=1")
    float32_peers = measure_peer_networks("sd", "f32")
    warm = run_eddy_bench("--steps=5")
    float32_peers["stable-diffusion.cpp f32"] = measure_peer("cpp")
    print_row("Stable Diffusion 1.5: guided step, s", warm["step"], float32_peers, lambda r: r["step"])
    print_row("Decoding, s", warm["decode"], float32_peers, lambda r: r["decode"])
    print_row("Image of 20 steps, s", warm["whole"] + 15 * warm["step"], float32_peers, compute_image_seconds)
    fast = run_eddy_bench(
        "--steps=5", "--fast", "--sampler=euler-a"
    )  # no extrapolation, which random weights could not justify
    all_peers = float32_peers | measure_peer_networks("sd", "bf16")
    print_row(
        "The same with `--fast`, if it skips no evaluation",
        fast["whole"] + 15 * fast["step"],
        all_peers,
        compute_image_seconds,
    )
    print_row(
        "Peak memory, MB", max(cold_report["megabytes"], warm["megabytes"]), float32_peers, lambda r: r["megabytes"]
    )
    print_row("Start to the first step's end, with an empty cache, s", cold_report["first_step"])
    print_row("The same later", warm["first_step"])


def benchmark_family(label: str, name: str, directory: str, w: int, _: Path) -> None:
    def measure_eddy_step(*extra_options: str) -> float:
        options = [
            f"-w={w}",
            "--size=1024",
            "--steps=3",
            "--sampler=euler-a",
            "--steps-only",
            *extra_options,
        ]  # no extrapolation
        return float(measure_eddy("bench", "--model", SD_CHECKPOINT.parent / directory, *options)["step"])

    peers = measure_peer_networks(name, "f32")
    print_row(f"{label}: step at 1024 px, s", measure_eddy_step(), peers, lambda r: r["step"])
    print_row("The same with `--fast`", measure_eddy_step("--fast"), peers, lambda r: r["step"])


def benchmark_lora(label: str, name: str, model: str | Path, steps: int, scratch: Path) -> None:
    measure_eddy("generate", "a fox", "--count=4", "-o", scratch / f"{name}-images")
    eddy_result = measure_eddy(
        "train",
        scratch / f"{name}-images",
        "-o",
        scratch / f"{name}-run",
        "--model",
        model,
        f"--steps={steps}",
        "--trigger=a fox",
        "--checkpoints=1",
        "--samples=none",
    )
    peer_results = {"PEFT": measure_peer("lora", name, str(steps))}
    print_row(f"LoRA step on {label}, s", eddy_result["step_seconds"], peer_results, lambda r: r["step_seconds"])
    print_row("Peak memory, MB", eddy_result["megabytes"], peer_results, lambda r: r["megabytes"])


BENCHMARKS: dict[str, Callable[[Path], None]] = {
    "starter": benchmark_starter,
    "cifar": benchmark_cifar,
    "starter_lora": partial(benchmark_lora, "the starter", "starter", "starter", 200),
    "sd": benchmark_sd,
    "sd_lora": partial(benchmark_lora, "Stable Diffusion 1.5", "sd", SD_CHECKPOINT, 3),
    "sdxl": partial(benchmark_family, "SDXL", "sdxl", "sdxl-shallow", 5),
    "sd3": partial(benchmark_family, "Stable Diffusion 3.5", "sd3", "sd3", 1),
    "flux1": partial(benchmark_family, "FLUX.1", "flux1", "flux1", 1),
    "flux2": partial(benchmark_family, "FLUX.2 klein", "flux2", "flux2", 1),
}
QUICK_BENCHMARKS = ["starter", "cifar", "starter_lora"]

if __name__ == "__main__":
    selected_names = sys.argv[2:] or BENCHMARKS
    print(TABLE_HEADER)
    with tempfile.TemporaryDirectory(
        dir=SCRIPT_DIRECTORY.parent / "build"
    ) as directory:  # on a disk; the system's may be a tmpfs
        os.environ["EDDY_HOME"] = directory
        for key, run_benchmark in BENCHMARKS.items():
            if key in selected_names or ("quick" in selected_names and key in QUICK_BENCHMARKS):
                run_benchmark(Path(directory))
