"""The starter's networks: a miniature FLUX, its two text encoders and a tiny autoencoder."""

import json
from pathlib import Path

import torch
from diffusers import AutoencoderTiny, FluxTransformer2DModel
from transformers import CLIPTextConfig, CLIPTextModel, T5Config, T5EncoderModel

from sizes import SIZE

WIDTH = 128
GRID_SIZE = SIZE.side // 16
SHIFT = 3.0


def build_vae() -> AutoencoderTiny:
    return AutoencoderTiny(
        latent_channels=SIZE.latent_channels,
        num_encoder_blocks=SIZE.encoder_blocks,
        num_decoder_blocks=SIZE.decoder_blocks,
    )


class FlowModel(torch.nn.Module):
    """In FLUX's native time: x = (1 - s) image + s noise, and the network gives noise - image."""

    def __init__(self, data: Path) -> None:
        super().__init__()
        vocab_size = len(json.loads((data / "clip/vocab.json").read_text()))
        self.text_encoder = CLIPTextModel(
            CLIPTextConfig(
                vocab_size=vocab_size,
                hidden_size=WIDTH,
                intermediate_size=4 * WIDTH,
                projection_dim=WIDTH,
                num_attention_heads=4,
                num_hidden_layers=SIZE.text_layers,
                bos_token_id=vocab_size - 2,
                eos_token_id=vocab_size - 1,
                pad_token_id=vocab_size - 1,
            )
        )
        self.text_encoder_2 = T5EncoderModel(
            T5Config(
                vocab_size=len(json.loads((data / "tokenizer.json").read_text())["model"]["vocab"]),
                d_model=WIDTH,
                d_kv=32,
                d_ff=2 * WIDTH,
                num_layers=SIZE.text_layers,
                num_heads=4,
                dropout_rate=0,
                feed_forward_proj="gated-gelu",
            )
        )
        torch.nn.init.normal_(self.text_encoder_2.shared.weight, std=0.2)
        self.transformer = FluxTransformer2DModel(
            in_channels=4 * SIZE.latent_channels,
            num_layers=1,
            num_single_layers=SIZE.single_layers,
            attention_head_dim=64,
            num_attention_heads=SIZE.heads,
            joint_attention_dim=WIDTH,
            pooled_projection_dim=WIDTH,
            axes_dims_rope=(8, 28, 28),
        )
        for name, weight in self.transformer.named_parameters():
            if ".linear." in name or name.startswith("proj_out"):  # adaLN-Zero
                torch.nn.init.zeros_(weight)
        for embedder in self.transformer.x_embedder, self.transformer.context_embedder:
            embedder.register_forward_hook(lambda _, __, y: y.float())  # else autocast rounds the time to 8 bits
        axis = torch.arange(float(GRID_SIZE))
        self.register_buffer("position_ids", torch.cartesian_prod(torch.zeros(1), axis, axis), persistent=False)

    def forward(self, x: torch.Tensor, s: torch.Tensor, clip_ids: torch.Tensor, t5_ids: torch.Tensor) -> torch.Tensor:
        tokens = torch.pixel_unshuffle(x, 2).flatten(2).mT
        output = self.transformer(
            tokens,
            self.text_encoder_2(t5_ids)[0],
            self.text_encoder(clip_ids).pooler_output,
            s.flatten(),
            self.position_ids,
            torch.zeros_like(self.position_ids[: SIZE.t5_tokens]),
        ).sample
        return torch.pixel_shuffle(output.mT.unflatten(2, (GRID_SIZE, GRID_SIZE)), 2)
