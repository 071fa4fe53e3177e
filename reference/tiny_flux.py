"""A FLUX pipeline small enough for test data, with the options of published models that the built-in model lacks."""

import json
import string
from pathlib import Path

import torch
from diffusers import AutoencoderTiny, FlowMatchEulerDiscreteScheduler, FluxPipeline, FluxTransformer2DModel
from safetensors.torch import load_file, save_file
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer, T5Config, T5EncoderModel, T5Tokenizer

TEXT_TOKEN_COUNT = 40  # long enough to reach T5's shared buckets
LETTERS = string.ascii_lowercase


def randomize_weights(network: torch.nn.Module) -> torch.nn.Module:
    """Default weights make attention nearly uniform and the prompt nearly irrelevant, so a wrong network would pass."""
    for name, weight in network.named_parameters():
        if weight.ndim == 1:
            torch.nn.init.normal_(weight, mean=name.endswith("weight"), std=0.2)
        elif "embedding" in name or "shared" in name or "relative" in name:
            torch.nn.init.normal_(weight)
        else:
            torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
    return network


def write_model(directory: Path) -> None:
    torch.manual_seed(0)
    tokens = [*LETTERS, *(letter + "</w>" for letter in LETTERS), "fo", "<|startoftext|>", "<|endoftext|>"]
    vocabulary = {word: i for i, word in enumerate(tokens)}
    unigram_vocabulary = [(piece, -1.0) for piece in ["<pad>", "</s>", "<unk>", "▁", *LETTERS]]
    # Published configs give false token ids, as this one does.
    clip = CLIPTextConfig(
        vocab_size=len(tokens),
        hidden_size=24,
        intermediate_size=40,
        num_attention_heads=3,
        num_hidden_layers=2,
        hidden_act="gelu",
        bos_token_id=0,
        eos_token_id=2,
        pad_token_id=1,
    )
    t5 = T5Config(
        vocab_size=len(unigram_vocabulary),
        d_model=20,
        d_kv=8,
        d_ff=36,
        num_layers=2,
        num_heads=2,
        dropout_rate=0,
        relative_attention_max_distance=32,
        feed_forward_proj="relu",
    )
    transformer = FluxTransformer2DModel(
        in_channels=16,
        num_layers=2,
        num_single_layers=2,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=20,
        pooled_projection_dim=24,
        axes_dims_rope=(4, 4, 8),
        guidance_embeds=True,
    )
    widths = (8, 8, 8)
    vae = AutoencoderTiny(
        encoder_block_out_channels=widths,
        decoder_block_out_channels=widths,
        num_encoder_blocks=(1, 2, 1),
        num_decoder_blocks=(1, 2, 1),
        scaling_factor=0.7,
        shift_factor=0.1,
    )
    FluxPipeline(
        scheduler=FlowMatchEulerDiscreteScheduler(shift=3, use_dynamic_shifting=True),
        vae=randomize_weights(vae),
        text_encoder=randomize_weights(CLIPTextModel(clip)).half(),
        tokenizer=CLIPTokenizer(vocab=vocabulary, merges=[("f", "o")], model_max_length=77),
        text_encoder_2=randomize_weights(T5EncoderModel(t5)).bfloat16(),
        tokenizer_2=T5Tokenizer(vocab=unigram_vocabulary, extra_ids=0),
        transformer=randomize_weights(transformer).half(),
    ).save_pretrained(directory, max_shard_size="150KB")
    save_legacy_clip(directory, vocabulary)
    model_config = {"size": "48x32", "steps": 4, "text_tokens": TEXT_TOKEN_COUNT}
    (directory / "eddy.json").write_text(json.dumps(model_config) + "\n")


def save_legacy_clip(directory: Path, vocabulary: dict[str, int]) -> None:
    """Store CLIP as transformers 4 did, since most published models do."""
    weights = directory / "text_encoder/model.safetensors"
    save_file({"text_model." + name: value for name, value in load_file(weights).items()}, weights, {"format": "pt"})
    (directory / "tokenizer/tokenizer.json").unlink()
    (directory / "tokenizer/vocab.json").write_text(json.dumps(vocabulary))
    (directory / "tokenizer/merges.txt").write_text("#version: 0.2\nf o\n")
