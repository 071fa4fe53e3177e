"""Time Eddy on inputs that it was not tuned for, on the command line and through the real window.

usage: breadth.py EDDY, on Linux with a display.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import MODEL_DIRECTORY, SD_CHECKPOINT, measure_eddy

Settings = dict[str, str]
LONG_PROMPT = "a fox in a wood, " * 40
CASES: list[tuple[str, str, Settings]] = [
    ("Starter, 16 images", "starter", {"count": "16"}),
    ("160 images", "starter", {"count": "160"}),
    ("500 steps", "starter", {"steps": "500"}),
    ("208x336", "starter", {"size": "208x336"}),
    ("656x1072", "starter", {"size": "656x1072"}),
    (
        "CIFAR-10, 13 of 40x56, 10 steps",
        str(MODEL_DIRECTORY / "ddpm-cifar10-32"),
        {"count": "13", "size": "40x56", "steps": "10"},
    ),
    ("Stable Diffusion, 512x512, 4 steps", str(SD_CHECKPOINT), {"steps": "4"}),
    ("A prompt of 241 tokens", str(SD_CHECKPOINT), {"steps": "4", "prompt": LONG_PROMPT}),
    ("424x568", str(SD_CHECKPOINT), {"steps": "4", "size": "424x568"}),
]


def measure_command(model: str, settings: Settings, output_path: Path) -> float:
    options = [f"--{name}={text}" for name, text in settings.items() if name != "prompt"]
    return float(measure_eddy("generate", settings["prompt"], "--model", model, "-o", output_path, *options)["process"])


def measure_window(model: str, settings: Settings, home: Path) -> float:
    """Return the seconds from the key press that starts generation to the last saved image."""
    shutil.rmtree(home / "gallery", ignore_errors=True)
    (home / "preferences.json").write_text(json.dumps({"models": [model], "generate": {model: {"texts": settings}}}))
    with subprocess.Popen([sys.argv[1], "--device=cpu"]) as process:
        time.sleep(4)
        for command in (f"search --onlyvisible --pid {process.pid} windowfocus sleep 0.5", "key ctrl+Return"):
            subprocess.run(["xdotool", *command.split()], check=True, capture_output=True)
        start = time.perf_counter()
        while len(list(home.glob("gallery/[!.]*.png"))) < int(settings.get("count", 1)):
            if time.perf_counter() > start + 90:
                process.terminate()
                sys.exit("the window saved too few images")
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        process.terminate()
    return seconds


if __name__ == "__main__":
    print("| Work | Command, s | Window, s |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory(dir=MODEL_DIRECTORY.parent) as directory:
        os.environ["EDDY_HOME"] = directory
        home = Path(directory)
        for label, model, settings in CASES:
            case_settings = {"prompt": "" if "cifar" in model else "a fox"} | settings
            measure_command(model, case_settings | {"steps": "1", "count": "1"}, home / "out")  # fills the cache
            command_seconds = measure_command(model, case_settings, home / "out")
            window_seconds = measure_window(model, case_settings, home)
            print(f"| {label} | {command_seconds:.3g} | {window_seconds:.3g} |", flush=True)
