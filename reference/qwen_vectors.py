"""Write a tiny Qwen3, and what transformers computes with it, for the tests of models/qwen."""

import shutil
from typing import Any

import torch
from transformers import Qwen3Config, Qwen3ForCausalLM

from common import ROOT, Vectors, record_case, save_vectors
from tiny_flux import randomize_weights

OUTPUT_DIRECTORY = ROOT / "models/qwen/testdata"
PAD_ID = 39


def record_hidden_states(name: str, qwen: Any, token_count: int, layers: tuple[int, ...]) -> Vectors:
    """Masked and gathered as by Flux2KleinPipeline. A pad token inside the prompt is not masked."""

    def encode_tokens(network: Any, ids: torch.Tensor) -> torch.Tensor:
        states = network(
            ids, attention_mask=(torch.arange(24) < token_count)[None].long(), output_hidden_states=True
        ).hidden_states
        return torch.cat([states[layer] for layer in layers], dim=-1)

    ids = torch.randint(PAD_ID, (1, 24))
    ids[0, 3] = PAD_ID
    ids[0, token_count:] = PAD_ID
    return record_case(name, qwen, encode_tokens, ids=ids)


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    config = Qwen3Config(
        vocab_size=PAD_ID + 1,
        hidden_size=20,
        intermediate_size=28,
        num_hidden_layers=4,
        num_attention_heads=6,
        num_key_value_heads=2,
        head_dim=8,
        tie_word_embeddings=True,
        rope_parameters={"rope_type": "default", "rope_theta": 300.0},
    )
    qwen: Any = randomize_weights(Qwen3ForCausalLM(config)).eval()
    qwen.half().save_pretrained(OUTPUT_DIRECTORY / "tiny")
    (OUTPUT_DIRECTORY / "tiny/generation_config.json").unlink()
    qwen = Qwen3ForCausalLM.from_pretrained(OUTPUT_DIRECTORY / "tiny", dtype=torch.float32)
    save_vectors(
        record_hidden_states("padded", qwen, 13, (1, 3)) | record_hidden_states("full", qwen, 24, (2, 4)),
        OUTPUT_DIRECTORY / "vectors.safetensors",
    )


if __name__ == "__main__":
    main()
