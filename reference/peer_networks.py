"""The networks of the benchmark, each prepared for PyTorch or for OpenVINO."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from diffusers import (
    AutoencoderKL,
    Flux2Transformer2DModel,
    FluxPipeline,
    FluxTransformer2DModel,
    SD3Transformer2DModel,
    UNet2DConditionModel,
    UNet2DModel,
)

import full_size
from common import ROOT


class NetworkCase(NamedTuple):
    network: Callable[[], torch.nn.Module]
    forward: Callable[..., torch.Tensor]
    inputs: list[torch.Tensor]
    runs: int


def predict_sample(network: Any, *inputs: torch.Tensor) -> Any:
    return network(*inputs).sample


def load_pretrained_vae() -> Any:
    return AutoencoderKL.from_pretrained(ROOT / "build/models/sd-vae-ft-mse")


def build_sd_cases() -> dict[str, NetworkCase]:
    x = torch.randn(2, 4, 64, 64)
    t = torch.tensor([500.0])
    text = torch.randn(2, 77, 768)
    return {
        "step": NetworkCase(lambda: full_size.build_unet(1), predict_sample, [x, t, text], 2),
        "decode": NetworkCase(load_pretrained_vae, lambda network, z: network.decode(z).sample, [x[:1]], 1),
    }


def build_cifar_cases() -> dict[str, NetworkCase]:
    return {
        "step": NetworkCase(
            lambda: UNet2DModel.from_pretrained(ROOT / "build/models/ddpm-cifar10-32"),
            lambda network, x, t: network(x, t).sample,
            [torch.randn(16, 3, 32, 32), torch.tensor([500.0])],
            5,
        )
    }


def build_starter_cases() -> dict[str, NetworkCase]:
    """A sweep of five w, one of which is 1, is one batch of nine."""
    pipe = FluxPipeline.from_pretrained(ROOT / "assets/starter/model", torch_dtype=torch.float32)
    config = pipe.transformer.config

    text_ids = torch.zeros(12, 3)
    position_ids = torch.cartesian_prod(torch.zeros(1), torch.arange(8.0), torch.arange(8.0))

    def build_step_case(n: int) -> NetworkCase:
        inputs = [
            torch.randn(n, 64, config.in_channels),
            torch.randn(n, 12, config.joint_attention_dim),
            torch.randn(n, config.pooled_projection_dim),
            torch.rand(n),
        ]
        return NetworkCase(
            lambda: pipe.transformer,
            lambda network, *inputs: network(*inputs, position_ids, text_ids).sample,
            inputs,
            50,
        )

    latent = torch.randn(1, config.in_channels // 4, 16, 16)
    return {
        "step": build_step_case(2),
        "sweep_step": build_step_case(9),
        "decode": NetworkCase(lambda: pipe.vae, lambda network, z: network.decode(z).sample, [latent], 20),
        "clip": NetworkCase(
            lambda: pipe.text_encoder, lambda network, ids: network(ids).pooler_output, [torch.ones(2, 77).long()], 20
        ),
        "t5": NetworkCase(
            lambda: pipe.text_encoder_2, lambda network, ids: network(ids)[0], [torch.ones(2, 12).long()], 20
        ),
    }


def build_loader(model_class: Any, directory: str) -> Callable[[], torch.nn.Module]:
    return lambda: model_class.from_pretrained(ROOT / "build/full-size" / directory, torch_dtype=torch.float32)


def build_sdxl_cases() -> dict[str, NetworkCase]:
    """This and the next three run at 1024 px and the depth from full_size.py or full_width.py. Only SDXL uses CFG."""

    def forward(network: Any, x: Any, t: Any, text: Any, pooled: Any, sizes: Any) -> Any:
        return network(x, t, text, added_cond_kwargs={"text_embeds": pooled, "time_ids": sizes}).sample

    inputs = [
        torch.randn(2, 4, 128, 128),
        torch.ones(1),
        torch.randn(2, 77, 2048),
        torch.randn(2, 1280),
        torch.rand(2, 6),
    ]
    return {"step": NetworkCase(build_loader(UNet2DConditionModel, "sdxl-shallow/unet"), forward, inputs, 1)}


def build_sd3_cases() -> dict[str, NetworkCase]:
    inputs = [torch.randn(1, 16, 128, 128), torch.randn(1, 333, 4096), torch.randn(1, 2048), torch.tensor([500.0])]
    return {"step": NetworkCase(build_loader(SD3Transformer2DModel, "sd3/transformer"), predict_sample, inputs, 1)}


def build_flux1_cases() -> dict[str, NetworkCase]:
    inputs = [torch.randn(1, 4096, 64), torch.randn(1, 512, 4096), torch.randn(1, 768), torch.rand(1)]
    inputs += [torch.rand(4096, 3), torch.zeros(512, 3), torch.rand(1)]
    return {"step": NetworkCase(build_loader(FluxTransformer2DModel, "flux1/transformer"), predict_sample, inputs, 1)}


def build_flux2_cases() -> dict[str, NetworkCase]:
    inputs = [
        torch.randn(1, 4096, 128),
        torch.randn(1, 512, 7680),
        torch.rand(1),
        torch.rand(4096, 4),
        torch.rand(512, 4),
    ]
    return {"step": NetworkCase(build_loader(Flux2Transformer2DModel, "flux2/transformer"), predict_sample, inputs, 1)}


CASE_BUILDERS = {
    "sd": build_sd_cases,
    "cifar": build_cifar_cases,
    "starter": build_starter_cases,
    "sdxl": build_sdxl_cases,
    "sd3": build_sd3_cases,
    "flux1": build_flux1_cases,
    "flux2": build_flux2_cases,
}


def prepare_torch(_: str, case: NetworkCase, precision: str, threads: int) -> Callable[[], Any]:
    """Use channels last, PyTorch's faster layout."""
    torch.set_num_threads(threads)
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[precision]
    network = case.network().to(dtype).to(memory_format=torch.channels_last)
    inputs = [x.to(dtype) if x.is_floating_point() else x for x in case.inputs]
    return torch.inference_mode()(lambda: case.forward(network, *inputs))


def prepare_openvino(name: str, case: NetworkCase, precision: str, threads: int) -> Callable[[], Any]:
    """Use static shapes, with which OpenVINO is fastest. The converted network is cached."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or converting would report to Intel
    import openvino

    class ForwardWrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.net = case.network()

        def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
            return case.forward(self.net, *inputs)

    path = ROOT / f"build/openvino/{name}.xml"
    if not path.exists():
        traced = torch.export.export(ForwardWrapper().eval().requires_grad_(False), tuple(case.inputs))
        converted = openvino.convert_model(traced, input=[list(x.shape) for x in case.inputs])
        openvino.save_model(converted, path, compress_to_fp16=False)
        del traced, converted
    options = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": True}
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
    inputs = [x.numpy() for x in case.inputs]
    return lambda: request.infer(inputs, share_outputs=True)
