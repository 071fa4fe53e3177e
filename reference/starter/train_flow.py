"""Train the transformer and its text encoders by flow matching, dropping the caption of one example in ten.

usage: train_flow.py DATA OUT SECONDS. It needs DATA/vae.pt, and resumes from DATA/flow.pt if that exists.
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import CLIPTokenizer

from captions import sample_caption
from emoji_dataset import EmojiDataset, save_image_grid
from networks import SHIFT, FlowModel, build_vae
from sizes import DEVICE, GPU, SIZE
from training_loop import train_network

CAPTIONS_PER_IMAGE = max(2, 120_000 // SIZE.image_count)
PROMPTS = [
    "a fox",
    "a rocket on a blue background",
    "a green cat face",
    "pizza",
    "a purple octopus on yellow",
    "an owl",
    "fruit",
    "a cute robot on a black background",
]


def tokenize_captions(data: Path, texts: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
    """CLIP is causal and pools at its first end token, so its padding can be truncated."""
    clip = CLIPTokenizer.from_pretrained(data / "clip").backend_tokenizer
    t5 = Tokenizer.from_file(str(data / "tokenizer.json"))
    ids = []
    for tokenizer, length, pad in (
        (clip, SIZE.t5_tokens + 8, clip.token_to_id("<|endoftext|>")),
        (t5, SIZE.t5_tokens, 0),
    ):
        tokenizer.enable_truncation(length)
        tokenizer.enable_padding(length=length, pad_id=pad)
        ids.append(torch.tensor([e.ids for e in tokenizer.encode_batch_fast(texts)]).to(DEVICE))
    return ids[0], ids[1]


def main(data: Path, output_path: Path, deadline: float) -> None:
    dataset = EmojiDataset(data)
    rng = random.Random(1)
    vae = build_vae().to(DEVICE, memory_format=torch.channels_last)
    vae.load_state_dict(torch.load(data / "vae.pt", DEVICE))
    scenes = [dataset.sample_scene(rng) for _ in range(SIZE.image_count)]
    texts = ThreadPoolExecutor().submit(
        lambda: tokenize_captions(
            data,
            [
                sample_caption(rng, dataset.subjects[s.subject], s.style, s.tint, s.background)
                for s in scenes * CAPTIONS_PER_IMAGE
            ]
            + [""],
        )
    )
    with torch.no_grad(), torch.autocast(DEVICE, torch.float16, enabled=GPU):
        batches = (dataset.render_scenes(scenes[i : i + SIZE.batch]) for i in range(0, len(scenes), SIZE.batch))
        latents = torch.cat(
            [vae.encoder(b.contiguous(memory_format=torch.channels_last)).half() for b in batches]
        ).contiguous()
    clip_ids, t5_ids = texts.result()

    network = FlowModel(data).to(DEVICE)
    if (data / "flow.pt").exists():
        network.load_state_dict(torch.load(data / "flow.pt", DEVICE))
    for block in [*network.transformer.transformer_blocks, *network.transformer.single_transformer_blocks]:
        block.compile(dynamic=False)

    def compute_loss() -> torch.Tensor:
        selected = torch.randint(len(clip_ids) - 1, (SIZE.batch,), device=DEVICE)
        image = latents[selected % len(scenes)].float()
        text = selected.masked_fill(torch.rand(SIZE.batch, device=DEVICE) < 0.1, -1)
        s = (1.1 + 1.4 * torch.randn(SIZE.batch, 1, 1, 1, device=DEVICE)).sigmoid()
        s[: SIZE.batch // 24] = 1  # every sampler starts here
        noise = torch.randn_like(image)
        return (
            (network(image.lerp(noise, s), s, clip_ids[text], t5_ids[text]).float() - (noise - image)).square().mean()
        )

    @torch.no_grad()
    @torch.compiler.set_stance("force_eager")
    def report_progress() -> None:
        torch.save({k: v.half() for k, v in network.state_dict().items()}, output_path / "flow.tmp")
        (output_path / "flow.tmp").rename(output_path / "flow.pt")
        w = torch.tensor([1.0, 2, 4], device=DEVICE).repeat_interleave(len(PROMPTS)).view(-1, 1, 1, 1)
        ids = tokenize_captions(data, PROMPTS * 3 + [""] * len(w))
        seeded = torch.Generator().manual_seed(0)
        x = torch.randn(len(PROMPTS), *latents.shape[1:], generator=seeded).repeat(3, 1, 1, 1).to(DEVICE)
        t = torch.linspace(1, 0, 21, device=DEVICE)
        for s, next_sigma in pairwise(SHIFT * t / (1 + (SHIFT - 1) * t)):
            conditional, unconditional = network(torch.cat([x, x]), s.expand(2 * len(x)), *ids).chunk(2)
            x = x + (next_sigma - s) * unconditional.lerp(conditional, w)
        save_image_grid(vae.decoder(x), len(PROMPTS), output_path / "flow.jpg")

    print(sum(p.numel() for p in network.parameters()), "weights;", round(deadline - time.time()), "s left", flush=True)
    train_network(network, compute_loss, 2.5e-3, deadline, report_progress, report_interval=150 if GPU else 600)


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    main(Path(sys.argv[1]), Path(sys.argv[2]), time.time() + float(sys.argv[3]))
