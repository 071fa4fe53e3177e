"""Train the autoencoder (TAESD's architecture) on emoji, and on photographs so that it suits any dataset.

usage: train_vae.py DATA OUT SECONDS. It resumes from DATA/vae.pt if that exists.
"""

import random
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from skimage import color, data

from emoji_dataset import EmojiDataset, save_image_grid
from networks import build_vae
from sizes import DEVICE, SIZE
from training_loop import train_network

PHOTOS = ["astronaut", "coffee", "chelsea", "rocket", "hubble_deep_field", "camera", "grass", "brick", "coins"]
BATCH = SIZE.vae_batch
CROP = SIZE.vae_crop
SIDE = SIZE.side


def load_photographs() -> torch.Tensor:
    loaded = [getattr(data, name)() for name in PHOTOS]
    squares = [
        torch.from_numpy(p if p.ndim == 3 else color.gray2rgb(p))[: min(p.shape[:2]), : min(p.shape[:2])]
        for p in loaded
    ]
    return torch.cat(
        [F.interpolate(p.permute(2, 0, 1)[None] / 127.5 - 1, SIDE, mode="bicubic", antialias=True) for p in squares]
    )


def sample_crops(pool: torch.Tensor, n: int, warp: float) -> torch.Tensor:
    affine = torch.eye(2, 3, device=DEVICE) * CROP / SIDE * (1 + warp * torch.randn(n, 2, 3, device=DEVICE))
    affine[..., :2] += warp * CROP / SIDE * torch.randn(n, 2, 2, device=DEVICE)
    affine[..., 2] = 1.3 * (torch.rand(n, 2, device=DEVICE) - 0.5)
    grid = F.affine_grid(affine, [n, 3, CROP, CROP], align_corners=False)
    selected = pool[torch.randint(len(pool), (n,), device=DEVICE)].float()
    return F.grid_sample(selected, grid, "bicubic", "reflection", align_corners=False).clamp(-1, 1)


def main(data_directory: Path, output_path: Path, seconds: float) -> None:
    dataset = EmojiDataset(data_directory)
    rng = random.Random(0)
    photos = load_photographs().to(DEVICE)
    emoji = torch.cat(
        [
            dataset.render_scenes([dataset.sample_scene(rng) for _ in range(16)]).half()
            for _ in range(max(128, 6 * BATCH))
        ]
    )
    vae = build_vae().to(DEVICE, memory_format=torch.channels_last)
    if (data_directory / "vae.pt").exists():
        vae.load_state_dict(torch.load(data_directory / "vae.pt", DEVICE))

    def compute_loss() -> torch.Tensor:
        with torch.autocast(DEVICE, enabled=False):
            n = BATCH // 4
            mix = torch.eye(3, device=DEVICE) + 0.25 * torch.randn(n, 3, 3, device=DEVICE)
            varied = torch.einsum("nij,njhw->nihw", mix, sample_crops(photos, n, 0.3)).clamp(-1, 1)
            x = torch.cat([sample_crops(emoji, 2 * n, 0), sample_crops(emoji, n, 0.25), varied]).contiguous(
                memory_format=torch.channels_last
            )
        z = vae.encoder(x).float()
        blur = (
            0.2 * torch.rand(BATCH, 1, 1, 1, device=DEVICE) ** 2
        )  # the decoder must tolerate a sampler's small errors
        residual = vae.decoder(z + blur * torch.randn_like(z)).float() - x
        edges = residual.diff(dim=2).abs().mean() + residual.diff(dim=3).abs().mean()
        scale = z.mean((0, 2, 3)).square().mean() + (z.std((0, 2, 3)) - 0.8).square().mean()
        return residual.abs().mean() + 2 * residual.square().mean() + edges + 0.05 * scale

    @torch.no_grad()
    def report_progress() -> None:
        x = torch.cat([emoji[:6].float(), photos[:2]])
        y = vae.decoder(vae.encoder(x))
        print("PSNR", (10 * (4 / (x - y).square().mean((1, 2, 3))).log10()).round(decimals=1).tolist(), flush=True)
        save_image_grid(torch.cat([x, y]), 8, output_path / "vae.jpg")
        torch.save(vae.state_dict(), output_path / "vae.pt")

    train_network(vae, compute_loss, 1e-3, time.time() + seconds, report_progress, report_interval=60)


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]))
