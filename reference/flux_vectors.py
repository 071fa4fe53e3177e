"""Write a tiny FLUX, and record diffusers' outputs for it and the starter, a real T5's output and PyTorch's noise."""

import json
import shutil
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, T5EncoderModel

import tiny_flux
from common import (
    GUIDANCE_SCALE,
    NEGATIVE_PROMPT,
    PROMPT,
    ROOT,
    SEED,
    STEPS,
    TESTDATA,
    Vectors,
    load_pipeline,
    record_case,
    save_vectors,
    to_channels_first,
    to_channels_last,
    tokenize_prompts,
)


def run_transformer(
    network: Any, x: torch.Tensor, sigma: torch.Tensor, text: torch.Tensor, pooled: torch.Tensor, guidance: torch.Tensor
) -> torch.Tensor:
    rows = x.shape[1] // 2
    columns = x.shape[2] // 2
    position_ids = torch.cartesian_prod(torch.zeros(1), torch.arange(float(rows)), torch.arange(float(columns)))
    patches = network(
        torch.pixel_unshuffle(to_channels_first(x), 2).flatten(2).mT,
        text,
        pooled,
        sigma,
        position_ids,
        torch.zeros(text.shape[1], 3),
        guidance if network.config.guidance_embeds else None,
    ).sample
    return to_channels_last(torch.pixel_shuffle(patches.mT.unflatten(2, (rows, columns)), 2))


def record_networks(pipe: Any, text_tokens: int) -> Vectors:
    def encode_image(vae: Any, x: torch.Tensor) -> torch.Tensor:
        return to_channels_last(
            (vae.encode(to_channels_first(x)).latents - vae.config.shift_factor) * vae.config.scaling_factor
        )

    def decode_latents(vae: Any, x: torch.Tensor) -> torch.Tensor:
        return to_channels_last(
            vae.decode(to_channels_first(x) / vae.config.scaling_factor + vae.config.shift_factor).sample
        )

    torch.manual_seed(0)
    channels = pipe.vae.config.latent_channels
    clip = record_case(
        "clip",
        pipe.text_encoder,
        lambda network, ids: network(ids).pooler_output,
        ids=tokenize_prompts(pipe.tokenizer, 77, NEGATIVE_PROMPT, PROMPT),
    )
    t5 = record_case(
        "t5",
        pipe.text_encoder_2,
        lambda network, ids: network(ids)[0],
        ids=tokenize_prompts(pipe.tokenizer_2, text_tokens, NEGATIVE_PROMPT, PROMPT),
    )
    transformer = record_case(
        "transformer",
        pipe.transformer,
        run_transformer,
        x=torch.randn(2, 6, 10, channels),
        text=t5["t5.out"],
        pooled=clip["clip.out"],
        sigma=torch.tensor([0.875, 0.25]),
        guidance=torch.tensor([3.5, 1]),
    )
    encoder = record_case("encoder", pipe.vae, encode_image, x=torch.rand(2, 21, 30, 3) * 2 - 1)  # odd sides round up
    return (
        clip
        | t5
        | transformer
        | encoder
        | record_case("decoder", pipe.vae, decode_latents, x=torch.randn(2, 3, 5, channels))
    )


def record_latents(pipe: Any, text_tokens: int, width: int, height: int) -> Vectors:
    """Record FluxPipeline's final latents, and a reference loop's for what it lacks: Heun, and w of 1 or less."""
    packed = pipe(
        PROMPT,
        negative_prompt=NEGATIVE_PROMPT,
        true_cfg_scale=GUIDANCE_SCALE,
        num_inference_steps=STEPS,
        width=width,
        height=height,
        max_sequence_length=text_tokens,
        generator=torch.Generator().manual_seed(SEED),
        output_type="latent",
    ).images
    euler = to_channels_last(pipe._unpack_latents(packed, height, width, pipe.vae_scale_factor))
    text, pooled, _ = pipe.encode_prompt([NEGATIVE_PROMPT, PROMPT], None, max_sequence_length=text_tokens)

    def sample_with_heun(w: float) -> torch.Tensor:
        def predict_velocity(x: torch.Tensor, sigma: torch.Tensor) -> torch.Tensor:
            unconditional, conditional = run_transformer(
                pipe.transformer, torch.cat([x, x]), sigma.expand(2), text, pooled, torch.full([2], 3.5)
            )
            return ((1 - w) * unconditional + w * conditional)[None]

        x = to_channels_last(torch.randn(to_channels_first(euler).shape, generator=torch.Generator().manual_seed(SEED)))
        for sigma, next_sigma in pairwise(pipe.scheduler.sigmas):
            h = next_sigma - sigma
            slope = predict_velocity(x, sigma)
            x = x + h * (slope if next_sigma == 0 else (slope + predict_velocity(x + h * slope, next_sigma)) / 2)
        return x

    return {f"latent.euler.{GUIDANCE_SCALE}": euler} | {
        f"latent.heun.{w}": sample_with_heun(w) for w in (0, 1, GUIDANCE_SCALE)
    }


def write_pipeline_vectors(directory: Path, name: str) -> Any:
    pipe = load_pipeline(directory)
    model_config = json.loads((directory / "eddy.json").read_text())
    width, height = map(int, model_config["size"].split("x"))
    vectors = record_networks(pipe, model_config["text_tokens"]) | record_latents(
        pipe, model_config["text_tokens"], width, height
    )
    save_vectors(vectors, TESTDATA / f"{name}.safetensors")
    return pipe


def write_t5_vectors() -> None:
    name = "google/flan-t5-small"
    tokens = tokenize_prompts(
        AutoTokenizer.from_pretrained(name), 48, "A café in Zürich at 7:30, painted in oils; 猫 asleep on the ﬂoor"
    )
    encoded = T5EncoderModel.from_pretrained(name, dtype=torch.float32)(tokens)[0]
    save_vectors({"t5.in.ids": tokens, "t5.out": encoded}, TESTDATA / "flan-t5-small.safetensors")


def write_noise_vectors() -> None:
    """Record consecutive draws from each generator, one of which ends in the middle of a block."""
    streams = {seed: torch.Generator().manual_seed(seed) for seed in (0, 7, 2**40 + 5)}
    draws = {
        seed: [torch.randn(n, generator=stream).tolist() for n in (32, 21, 16)] for seed, stream in streams.items()
    }
    path = ROOT / "engine/tensor/testdata/noise.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(draws) + "\n")


def main() -> None:
    torch.set_grad_enabled(False)
    shutil.rmtree(TESTDATA / "tiny-flux", ignore_errors=True)
    tiny_flux.write_model(TESTDATA / "tiny-flux")
    write_pipeline_vectors(TESTDATA / "tiny-flux", "tiny-flux")
    starter = write_pipeline_vectors(ROOT / "assets/starter/model", "starter")
    starter(
        "a fox",
        negative_prompt="",
        true_cfg_scale=2,
        num_inference_steps=20,
        width=128,
        height=128,
        max_sequence_length=12,
        generator=torch.Generator().manual_seed(0),
    ).images[0].save(TESTDATA / "fox.png")
    write_t5_vectors()
    write_noise_vectors()


if __name__ == "__main__":
    main()
