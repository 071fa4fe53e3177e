"""Train two tiny networks on shapes, export them with torch.onnx.export, and record what PyTorch computes with them."""

import copy
import json
import shutil
from collections.abc import Callable
from pathlib import Path

import torch
from diffusers import DDIMScheduler
from safetensors.torch import save_file
from torch import Tensor, nn

TESTDATA = Path(__file__).resolve().parent.parent / "models/testdata"
OUTPUT_DIRECTORY = TESTDATA / "onnx"
CLASSES = ["disc", "cross", "Top bar"]
NULL_LABEL = len(CLASSES)
SIDE = 28
SEED = 7
STEPS = 6
GUIDANCE_SCALE = 2.5
LATENT_SCALE = 0.5


class Net(nn.Module):
    """Its 6 and 18 channels are counts from which some WebGPU drivers convolve wrongly."""

    def __init__(self, channels: int, time_scale: float) -> None:
        super().__init__()
        self.time_scale = time_scale
        self.time = nn.Linear(8, 18)
        self.label = nn.Embedding(NULL_LABEL + 1, 18)
        self.enter = nn.Conv2d(channels, 6, 3, padding=1)
        self.down = nn.Conv2d(6, 18, 4, stride=2, padding=1)
        self.wide = nn.Sequential(
            nn.SiLU(),
            nn.Conv2d(18, 16, 3, padding=2, dilation=2),
            nn.GroupNorm(4, 16),
            nn.SiLU(),
            nn.Conv2d(16, 16, 3, padding=4, dilation=4),
            nn.SiLU(),
            nn.Upsample(scale_factor=2),
        )
        self.leave = nn.Conv2d(16 + 6, channels, 3, padding=1)

    def forward(self, x: Tensor, t: Tensor, y: Tensor) -> Tensor:
        angles = (t.to(x.dtype) / self.time_scale).reshape(-1, 1) * torch.arange(1, 5, dtype=x.dtype)
        conditioning = self.time(torch.cat([angles.sin(), angles.cos()], 1)) + self.label(y)
        skip = self.enter(x)
        return self.leave(torch.cat([self.wide(self.down(skip) + conditioning[:, :, None, None]), skip], 1))


def build_shape_images() -> Tensor:
    rows, columns = torch.meshgrid(*[torch.linspace(-1, 1, SIDE)] * 2, indexing="ij")
    masks = [rows**2 + columns**2 < 0.4, (rows.abs() < 0.2) | (columns.abs() < 0.2), rows < -0.4]
    return torch.stack(masks)[:, None] * 2.0 - 1


def train_network(
    network: Net, data: Tensor, make_batch: Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]
) -> Net:
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 800)
    for _ in range(schedule.T_max):
        y = torch.randint(NULL_LABEL, (16,))
        x, t, target = make_batch(data[y], torch.randn_like(data[y]))
        optimizer.zero_grad()
        nn.functional.mse_loss(network(x, t, y.where(torch.rand(16) > 0.2, NULL_LABEL)), target).backward()
        optimizer.step()
        schedule.step()
    return network.eval().requires_grad_(False)


def write_model_config(name: str, **fields: object) -> None:
    (OUTPUT_DIRECTORY / f"{name}.eddy.json").write_text(
        json.dumps({"version": 1, "classes": CLASSES, "null_label": NULL_LABEL, **fields}) + "\n"
    )


def sample_noise(*shape: int) -> Tensor:
    return torch.randn(1, *shape, generator=torch.Generator().manual_seed(SEED))


def predict_with_cfg(network: Net, x: Tensor, t: Tensor) -> Tensor:
    return (1 - GUIDANCE_SCALE) * network(x, t, torch.tensor([NULL_LABEL])) + GUIDANCE_SCALE * network(
        x, t, torch.tensor([CLASSES.index("cross")])
    )


def export_flow_model() -> dict[str, Tensor]:
    def make_batch(data: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        t = torch.rand(len(data))
        return torch.lerp(noise, data, t[:, None, None, None]), t, data - noise

    network = train_network(Net(1, 1), build_shape_images(), make_batch)
    inputs = (torch.randn(2, 1, SIDE, SIDE), torch.tensor([0.2, 0.7]), torch.tensor([1, NULL_LABEL]))
    batch = {0: torch.export.Dim("batch")}
    program = torch.onnx.export(network, inputs, dynamic_shapes=(batch, batch, batch))
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this computer
    program.save(OUTPUT_DIRECTORY / "flow.onnx", external_data=True)
    write_model_config("flow", path="straight", prediction="velocity", time="noise-to-data")

    half = copy.deepcopy(network).half()
    float16_inputs = (inputs[0].half(), inputs[1].half(), inputs[2].int())
    torch.onnx.export(half, float16_inputs, OUTPUT_DIRECTORY / "half.onnx", input_names=["x", "t", "y"], dynamo=False)
    write_model_config("half", path="straight", prediction="velocity", time="noise-to-data")

    x = sample_noise(1, SIDE, SIDE)
    output = network(*inputs)
    for step in range(STEPS):
        x = x + predict_with_cfg(network, x, torch.tensor([step / STEPS])) / STEPS
    return {
        **{f"flow.in.{name}": value.float() for name, value in zip("xty", inputs, strict=True)},
        "flow.out": output,
        "flow.float16_error": ((half(*float16_inputs) - output).norm() / output.norm())[None],
        "flow.latent": x.permute(0, 2, 3, 1),
        "shapes": build_shape_images().permute(0, 2, 3, 1),
    }


def export_diffusion_model() -> dict[str, Tensor]:
    """The older exporter's defaults: one example, one size, an integer timestep, and generated input names."""
    scheduler = DDIMScheduler(num_train_timesteps=200, beta_end=0.05, clip_sample=False)

    def make_batch(data: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        t = torch.randint(200, (len(data),))
        return scheduler.add_noise(data, noise, t), t, noise

    network = train_network(
        Net(4, 200), nn.functional.pixel_unshuffle(build_shape_images(), 2) * LATENT_SCALE, make_batch
    )
    decoder = nn.Sequential(nn.PixelShuffle(2), nn.Conv2d(1, 3, 3, padding=1), nn.Sigmoid()).requires_grad_(False)
    x = sample_noise(4, SIDE // 2, SIDE // 2)
    torch.onnx.export(network, (x, torch.tensor(5), torch.tensor([0])), OUTPUT_DIRECTORY / "noise.onnx", dynamo=False)
    torch.onnx.export(decoder, (x,), OUTPUT_DIRECTORY / "decoder.onnx", dynamo=False)
    write_model_config(
        "noise",
        path="ddpm",
        prediction="noise",
        chain={"num_train_timesteps": 200, "beta_end": 0.05},
        decoder="decoder.onnx",
        latent_scale=LATENT_SCALE,
        pixel_range=[0, 1],
    )

    scheduler.set_timesteps(5)
    for t in scheduler.timesteps:
        x = scheduler.step(predict_with_cfg(network, x, t), t, x).prev_sample
    return {
        "noise.latent": x.permute(0, 2, 3, 1),
        "noise.pixels": (decoder(x / LATENT_SCALE) * 2 - 1).permute(0, 2, 3, 1),
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    OUTPUT_DIRECTORY.mkdir()
    save_file(
        {name: value.contiguous() for name, value in (export_flow_model() | export_diffusion_model()).items()},
        TESTDATA / "onnx.safetensors",
    )
