"""Write the trained starter as a directory that diffusers' FluxPipeline opens, with Eddy's defaults beside it.

usage: export.py DATA OUT
"""

import json
import sys
from pathlib import Path

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, FluxPipeline
from transformers import CLIPTokenizer, T5Tokenizer

from emoji_dataset import EmojiDataset
from networks import SHIFT, FlowModel, build_vae
from sizes import SIZE

EXAMPLES = [
    "a fox",
    "a rocket on a blue background",
    "a purple octopus on yellow",
    "a blue teapot on pink",
    "a hedgehog",
]


def main(data: Path, output_path: Path) -> None:
    vae = build_vae()
    network = FlowModel(data)
    vae.load_state_dict(torch.load(data / "vae.pt", "cpu"))
    network.load_state_dict(torch.load(data / "flow.pt", "cpu"))
    unigram_vocabulary = [tuple(piece) for piece in json.loads((data / "tokenizer.json").read_text())["model"]["vocab"]]
    FluxPipeline(
        scheduler=FlowMatchEulerDiscreteScheduler(shift=SHIFT),
        vae=vae,
        transformer=network.transformer,
        text_encoder=network.text_encoder,
        tokenizer=CLIPTokenizer.from_pretrained(data / "clip", model_max_length=77),
        text_encoder_2=network.text_encoder_2,
        tokenizer_2=T5Tokenizer(vocab=unigram_vocabulary, extra_ids=0, model_max_length=SIZE.t5_tokens),
    ).to(dtype=torch.float16).save_pretrained(output_path)
    defaults = {
        "size": f"{SIZE.side}x{SIZE.side}",
        "steps": 20,
        "guidance": 2,
        "sampler": "euler",
        "text_tokens": SIZE.t5_tokens,
        "examples": EXAMPLES,
        "subjects": [s["name"] for s in EmojiDataset(data).subjects],
    }
    (output_path / "eddy.json").write_text(json.dumps(defaults, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
