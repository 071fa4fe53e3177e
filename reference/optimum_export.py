"""Export the tiny Stable Diffusion 1 and SDXL with Optimum, and the first in float16 for OnnxStableDiffusionPipeline.

Optimum needs older libraries than the other scripts, so this one runs in build/optimum-env.
"""

import json
import re
import shutil
import tempfile
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import onnx  # type: ignore[import-not-found]
import torch
from diffusers import DiffusionPipeline
from optimum.exporters.onnx import main_export, model_configs  # type: ignore[import-not-found]

TESTDATA = Path(__file__).resolve().parent.parent / "models/testdata"
SOURCE = TESTDATA / "tiny-sd1"


def load_pipeline(source: Path, dtype: torch.dtype) -> Any:
    return DiffusionPipeline.from_pretrained(source, torch_dtype=dtype, variant="fp16" if source == SOURCE else None)


def patch_optimum_configs() -> None:
    """Optimum 2.1 stores partials as class attributes, which Python 3.14 binds as methods."""
    for config_class in vars(model_configs).values():
        factory = getattr(config_class, "__dict__", {}).get("NORMALIZED_CONFIG_CLASS")
        if isinstance(factory, partial):
            config_class.NORMALIZED_CONFIG_CLASS = staticmethod(factory)


def export_with_optimum(source: Path, output_path: Path, scratch: Path) -> None:
    pipe = load_pipeline(source, torch.float32)
    pipe.unet.register_to_config(sample_size=7)  # traced at an odd size, the graph also takes that of sd_vectors.py
    pipe.save_pretrained(scratch)
    main_export(str(scratch), output_path, task="text-to-image")
    move_weights_to_external_data(output_path / "unet/model.onnx", "model.onnx_data")
    for config in output_path.glob("*/config.json"):  # without the paths of this computer
        shutil.copy(source / re.sub("vae_.*", "vae", config.parent.name) / config.name, config)
    write_model_index(output_path, json.loads((output_path / "model_index.json").read_text())["_class_name"])


class ForwardWrapper(torch.nn.Module):
    def __init__(self, network: Any, forward_function: Any) -> None:
        super().__init__()
        self.network = network
        self.forward_function = forward_function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.forward_function(self.network, *inputs)


def export_legacy_layout(output_path: Path) -> None:
    """This layout has no network configs. The VAE's is added, since the tiny VAE's scale factor is 4, not 8."""

    def export_component(
        component: str, network: Any, forward_function: Any, output: str, **inputs: torch.Tensor
    ) -> None:
        (output_path / component).mkdir(parents=True)
        dynamic_axes = {
            name: {axis: f"{name}{axis}" for axis in range(x.ndim if x.ndim != 3 else 2)} for name, x in inputs.items()
        }
        torch.onnx.export(
            ForwardWrapper(network, forward_function),
            tuple(inputs.values()),
            output_path / component / "model.onnx",
            input_names=list(inputs),
            output_names=[output],
            dynamic_axes=dynamic_axes,
            opset_version=14,
            dynamo=False,
        )

    pipe = load_pipeline(SOURCE, torch.float16)
    latent = torch.randn(2, 4, 8, 8).half()
    export_component(
        "text_encoder",
        pipe.text_encoder,
        lambda network, ids: network(ids)[0],
        "last_hidden_state",
        input_ids=torch.ones(1, 77).int(),
    )
    export_component(
        "unet",
        pipe.unet,
        lambda network, *inputs: network(*inputs).sample,
        "out_sample",
        sample=latent,
        timestep=torch.ones(2).half(),
        encoder_hidden_states=torch.randn(2, 77, pipe.text_encoder.config.hidden_size).half(),
    )
    export_component(
        "vae_decoder", pipe.vae, lambda network, z: network.decode(z).sample, "sample", latent_sample=latent
    )
    move_weights_to_external_data(output_path / "unet/model.onnx", "weights.pb")
    for component in ("scheduler", "tokenizer"):
        shutil.copytree(SOURCE / component, output_path / component)
    shutil.copy(SOURCE / "vae/config.json", output_path / "vae_decoder")
    write_model_index(output_path, "OnnxStableDiffusionPipeline")


def move_weights_to_external_data(graph: Path, weights: str) -> None:
    """Store weights as external data, as exporters do for a full-size U-Net, which exceeds protobuf's limit."""
    model = onnx.load(graph)
    (graph.parent / weights).unlink(missing_ok=True)
    onnx.save(model, graph, save_as_external_data=True, location=weights)


def write_model_index(output_path: Path, name: str) -> None:
    (output_path / "model_index.json").write_text(json.dumps({"_class_name": name}))


def write_archive(directory: Path) -> None:
    with zipfile.ZipFile(TESTDATA / f"{directory.name}.zip", "w") as archive:
        for file in sorted(path for path in directory.rglob("*") if path.is_file()):
            archive.writestr(
                zipfile.ZipInfo(file.relative_to(directory).as_posix()), file.read_bytes(), zipfile.ZIP_DEFLATED, 9
            )


if __name__ == "__main__":
    patch_optimum_configs()
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        for name in ("tiny-sd1", "tiny-sdxl"):
            export_with_optimum(TESTDATA / name, Path(scratch, f"{name}-optimum"), Path(scratch, name))
            write_archive(Path(scratch, f"{name}-optimum"))
        export_legacy_layout(Path(scratch, "tiny-sd1-older-onnx"))
        write_archive(Path(scratch, "tiny-sd1-older-onnx"))
