"""Train Eddy from scratch on Fashion-MNIST (Xiao et al. 2017), and have an independent classifier score its images.

usage: fashion.py EDDY DIRECTORY, with Debian's dataset-fashion-mnist installed. A run in DIRECTORY is resumed.
"""

import gzip
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from program import run_eddy

DATASET_DIRECTORY = Path("/usr/share/datasets/fashion-mnist")
CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]
SEED_COUNT = 20


def read_split(split: str) -> tuple[Any, torch.Tensor]:
    def read_idx(name: str, header: int) -> Any:
        return np.frombuffer(
            gzip.decompress((DATASET_DIRECTORY / f"{split}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    return read_idx("images-idx3", 16).reshape(-1, 28, 28), torch.tensor(read_idx("labels-idx1", 8)).long()


def normalize_images(images: Any) -> torch.Tensor:
    return torch.tensor(images)[:, None] / 255


def train_classifier(images: Any, labels: torch.Tensor) -> nn.Module:
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(1, 16, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(800, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )
    batches = torch.cat([torch.randperm(len(labels)) for _ in range(4)]).split(128)
    optimizer = torch.optim.Adam(network.parameters())
    x = normalize_images(images)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, len(batches))
    for batch in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(x[batch]), labels[batch]).backward()
        optimizer.step()
        schedule.step()
    return network


def measure_accuracy(network: nn.Module, images: Any, labels: torch.Tensor) -> float:
    return float((network(normalize_images(images)).argmax(1) == labels).float().mean())


def main(eddy: str, directory: Path) -> bool:
    images, labels = read_split("train")
    if not (directory / "images").exists():
        for i, (image, label) in enumerate(zip(images, labels, strict=True)):
            (directory / "images" / CLASSES[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(directory / "images" / CLASSES[label] / f"{i:05}.png")
    network = train_classifier(images, labels)
    passed = True
    print(f"The classifier is right on {measure_accuracy(network, *read_split('t10k')):.1%} of the test set.")
    for objective in ("flow", "ddpm"):
        start = time.perf_counter()
        run_directory = directory / objective
        new_run_options = [
            str(directory / "images"),
            f"--output={run_directory}",
            "--method=scratch",
            f"--objective={objective}",
        ]
        model = run_eddy(
            eddy, "train", *([f"--resume={run_directory}"] if run_directory.exists() else new_run_options)
        )["path"]
        minutes = (time.perf_counter() - start) / 60
        cells = run_eddy(
            eddy,
            "compare",
            "--model",
            model,
            "-w",
            "1,4",
            "--rows",
            "prompt=" + "|".join(CLASSES),
            f"--seeds=1-{SEED_COUNT}",
            "--cells",
            directory / f"{objective}-cells",
        )["cells"]
        accuracies = {}
        for w in (1, 4):
            selected = [cell for cell in cells if cell["settings"]["guidance"] == w]
            generated = np.stack([Image.open(cell["path"]).convert("L") for cell in selected])
            accuracies[w] = measure_accuracy(
                network, generated, torch.tensor([CLASSES.index(cell["settings"]["prompt"]) for cell in selected])
            )
        print(
            f"{objective}: {minutes:.1f} minutes; the classifier agrees with {accuracies[1]:.1%} at w = 1, "
            f"and {accuracies[4]:.1%} at w = 4."
        )
        passed &= minutes <= 30 and accuracies[4] >= 0.85 and accuracies[4] > accuracies[1]
    return passed


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1], Path(sys.argv[2])))
