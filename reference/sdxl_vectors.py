"""Write a tiny SDXL pipeline with LoRAs and embeddings, and what diffusers computes with them."""

import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

import tiny_sd
import tiny_sdxl
from common import (
    NEGATIVE_PROMPT,
    PROMPT,
    TESTDATA,
    Vectors,
    record_case,
    save_vectors,
    to_channels_first,
    to_channels_last,
    tokenize_prompts,
)
from sd_vectors import (
    LAYERS,
    add_random_lora,
    apply_owl_weight,
    convert_to_kohya,
    extract_lora_weights,
    generate_latents,
    generate_with_loras,
    load_tiny_pipeline,
    record_vae,
    run_sampling_loop,
)

NAME = "tiny-sdxl"


def list_text_encoders(pipe: Any) -> list[tuple[Any, Any]]:
    return [(pipe.tokenizer, pipe.text_encoder), (pipe.tokenizer_2, pipe.text_encoder_2)]


def encode_prompts(pipe: Any, *prompts: str, **options: Any) -> tuple[torch.Tensor, torch.Tensor]:
    text, _, pooled, _ = pipe.encode_prompt(list(prompts), do_classifier_free_guidance=False, **options)
    return text, pooled


def record_networks(pipe: Any) -> Vectors:
    def denoise(
        network: Any,
        x: torch.Tensor,
        timestep: torch.Tensor,
        text: torch.Tensor,
        pooled: torch.Tensor,
        sizes: torch.Tensor,
    ) -> torch.Tensor:
        added_conditioning = {"text_embeds": pooled, "time_ids": sizes.expand(2, -1)}
        return to_channels_last(
            network(
                to_channels_first(x).expand(2, -1, -1, -1), timestep, text, added_cond_kwargs=added_conditioning
            ).sample
        )

    torch.manual_seed(0)
    vectors: Vectors = {}
    for name, (tokenizer, encoder) in zip(("clip", "clip2"), list_text_encoders(pipe), strict=True):
        vectors |= record_case(
            name,
            encoder,
            lambda network, ids: network(ids, output_hidden_states=True).hidden_states[-2],
            ids=tokenize_prompts(tokenizer, 77, NEGATIVE_PROMPT, PROMPT),
        )
        vectors |= {
            f"{name}.in.token_mask": torch.ones(2, 77, 1),
            f"{name}.in.custom_embeddings": torch.zeros_like(vectors[f"{name}.out"]),
        }
    text, pooled = encode_prompts(pipe, NEGATIVE_PROMPT, PROMPT)
    vectors |= record_case(
        "unet",
        pipe.unet,
        denoise,
        x=torch.randn(1, 7, 10, 4),
        timestep=torch.tensor([640.5]),
        text=text,
        pooled=pooled,
        sizes=torch.tensor([[1536.0, 1152, 64, 8, 28, 40]]),
    )
    return vectors | record_vae(pipe.vae, torch.rand(1, 20, 28, 3) * 2 - 1, torch.randn(1, 5, 7, 4) * 0.2)


def generate_with_long_prompt(pipe: Any) -> torch.Tensor:
    """A1111 weights each encoder's embeddings separately, and pools the first chunk."""

    def build_conditioning(text: torch.Tensor, pooled: torch.Tensor) -> dict[str, Any]:
        sizes = torch.tensor([[40.0, 56, 0, 0, 40, 56]])
        return {"encoder_hidden_states": text, "added_cond_kwargs": {"text_embeds": pooled, "time_ids": sizes}}

    text, pooled = encode_prompts(pipe, NEGATIVE_PROMPT, "a fox, " * 17, "an owl on a red fence")
    weighted = torch.cat(
        [
            apply_owl_weight(encoder_states)
            for encoder_states in text[2:].split(list(tiny_sdxl.TEXT_WIDTHS.values()), 2)
        ],
        2,
    )
    return run_sampling_loop(
        pipe,
        build_conditioning(text[:1], pooled[:1]),
        build_conditioning(torch.cat([text[1:2], weighted], 1), pooled[1:2]),
    )


def generate_with_clip_skip(pipe: Any) -> torch.Tensor:
    """A1111's 3 is diffusers' 1, which the pipeline would leave out of the negative prompt."""
    text, pooled = encode_prompts(pipe, NEGATIVE_PROMPT, PROMPT, clip_skip=1)
    return generate_latents(
        pipe,
        prompt_embeds=text[1:],
        pooled_prompt_embeds=pooled[1:],
        negative_prompt_embeds=text[:1],
        negative_pooled_prompt_embeds=pooled[:1],
    )


def write_loras(pipe: Any, directory: Path) -> None:
    """One LoRA of the U-Net under the original names and under diffusers', and one of both text encoders."""
    torch.manual_seed(0)
    unet = extract_lora_weights(add_random_lora(pipe.unet, LAYERS))
    original = {tiny_sd.convert_unet_key(name, pipe.unet.config): x for name, x in unet.items()}
    save_file(convert_to_kohya("lora_unet_", original), directory / "kohya.safetensors")
    save_file(convert_to_kohya("lora_unet_", unet), directory / "kohya-diffusers.safetensors")
    clip_l, clip_g = (
        extract_lora_weights(add_random_lora(clip, ["q_proj", "v_proj", "out_proj", "fc1"]))
        for clip in (pipe.text_encoder, pipe.text_encoder_2)
    )
    save_file(
        convert_to_kohya("lora_te1_text_model_", clip_l) | convert_to_kohya("lora_te2_", clip_g),
        directory / "text.safetensors",
    )


def generate_with_embedding(path: Path) -> torch.Tensor:
    torch.manual_seed(0)
    vectors = {name: torch.randn(2, width) for name, width in tiny_sdxl.TEXT_WIDTHS.items()}
    pipe = load_tiny_pipeline(NAME)
    save_file(vectors, path)
    for embedding, tokenizer_and_encoder in zip(vectors.values(), list_text_encoders(pipe), strict=True):
        pipe.load_textual_inversion(embedding, "plush", *tokenizer_and_encoder)
    # With the published config's false id, transformers would pool at the highest id, which is now the embedding's.
    pipe.text_encoder_2.text_model.eos_token_id = pipe.tokenizer_2.eos_token_id
    return generate_latents(pipe, prompt="a plush fox")


def main() -> None:
    tiny_sdxl.write_model(TESTDATA / NAME)
    pipe = load_tiny_pipeline(NAME)
    overrides_directory = TESTDATA / f"{NAME}-overrides"
    shutil.rmtree(overrides_directory, ignore_errors=True)
    overrides_directory.mkdir()
    write_loras(pipe, overrides_directory)
    vectors = record_networks(pipe) | {
        "latent": generate_latents(pipe),
        "pixels": generate_latents(pipe, output_type="pt") * 2 - 1,
        "latent.zeros": generate_latents(pipe, negative_prompt=None),
        "latent.empty": generate_latents(pipe, negative_prompt=""),
        "latent.swapped_size": generate_latents(pipe, original_size=(56, 40), target_size=(56, 40)),
        "latent.long": generate_with_long_prompt(pipe),
        "latent.skip": generate_with_clip_skip(pipe),
        "latent.lora": generate_with_loras(NAME, overrides_directory, {"kohya": 0.8}),
        "latent.loras": generate_with_loras(NAME, overrides_directory, {"kohya": 0.5, "text": 1.2}),
        "latent.embedding": generate_with_embedding(overrides_directory / "plush.safetensors"),
    }
    pipe.scheduler = tiny_sdxl.build_scheduler()
    save_vectors(vectors | {"latent.euler": generate_latents(pipe)}, TESTDATA / f"{NAME}.safetensors")


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    main()
