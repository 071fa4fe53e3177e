"""Pack Microsoft's Fluent Emoji (MIT) and their names into one training file, and train both tokenizers.

usage: collect.py PACKAGES OUT, where PACKAGES holds the unencoded npm packages named in README.md.
"""

import io
import json
import pickle
import random
import re
import sys
from pathlib import Path

import resvg_py
from PIL import Image
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from captions import sample_caption

PEOPLE_GROUP = 1
COMPONENTS_GROUP = 2
SYMBOLS_GROUP = 8
FLAGS_GROUP = 9
CLIP_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"


def is_emoji_included(emoji: dict) -> bool:
    """Exclude what would waste a small model's capacity: lettering, flags, clock faces and near-duplicates."""
    if emoji.get("group") in (None, COMPONENTS_GROUP, SYMBOLS_GROUP, FLAGS_GROUP):
        return False
    if emoji["group"] == PEOPLE_GROUP and "200D" in emoji["hexcode"]:
        return (
            emoji["label"].startswith("woman ") and emoji["hexcode"].startswith("1F469") and ":" not in emoji["label"]
        )
    return not re.search(r"o.clock|-thirty|Japanese|family|facing right|mahjong", emoji["label"])


def render_icon(icons: dict, name: str) -> bytes:
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">{icons[name]["body"]}</svg>'
    png = bytes(resvg_py.svg_to_bytes(svg_string=svg, width=256, height=256))
    encoded = io.BytesIO()
    Image.open(io.BytesIO(png)).save(encoded, "WEBP", quality=92, alpha_quality=80, method=2)
    return encoded.getvalue()


def collect_subjects(packages: Path) -> list[dict]:
    def read_json(pattern: str) -> dict:
        return json.loads(next(packages.glob(pattern)).read_text())

    def normalize_hexcode(hexcode: str) -> str:
        return hexcode.lower().replace("-fe0f", "")

    icons = read_json("*fluent-emoji-flat*/icons.json")["icons"]
    flat = {normalize_hexcode(code): name for code, name in read_json("*fluent-emoji-flat*/chars.json").items()}
    shaded = {normalize_hexcode(path.stem): path for path in packages.glob("*fluent-emoji-3d*/assets/*.webp")}
    synonyms = {
        char.replace("\ufe0f", ""): words for char, words in read_json("emojilib*/dist/emoji-en-US.json").items()
    }
    records = []
    for emoji in filter(is_emoji_included, read_json("emojibase*/en/data.json")):
        code = normalize_hexcode(emoji["hexcode"])
        if code in shaded and flat.get(code) in icons:
            words = emoji.get("tags", []) + synonyms.get(emoji["emoji"].replace("\ufe0f", ""), [])
            words = sorted({w.replace("_", " ").lower() for w in words if re.fullmatch(r"[A-Za-z_ -]{3,20}", w)})
            records.append(
                {
                    "name": emoji["label"].lower(),
                    "words": words,
                    "3d": shaded[code].read_bytes(),
                    "flat": render_icon(icons, flat[code]),
                }
            )
    return records


def train_clip_tokenizer(corpus: list[str], output_path: Path) -> None:
    tokenizer = Tokenizer(models.BPE(end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(CLIP_WORDS), "removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
        ]
    )
    tokenizer.train_from_iterator(corpus, trainers.BpeTrainer(vocab_size=4000, end_of_word_suffix="</w>"))
    merges = json.loads(tokenizer.to_str())["model"]["merges"]
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*letters, *(c + "</w>" for c in letters), *(a + b for a, b in merges), "<|startoftext|>", "<|endoftext|>"]
    output_path.mkdir(exist_ok=True)
    (output_path / "vocab.json").write_text(
        json.dumps({t: i for i, t in enumerate(dict.fromkeys(tokens))}, ensure_ascii=False)
    )
    (output_path / "merges.txt").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in merges))


def train_t5_tokenizer(corpus: list[str], output_path: Path) -> None:
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    tokenizer.train_from_iterator(
        corpus, trainers.UnigramTrainer(vocab_size=5000, special_tokens=["<pad>", "</s>", "<unk>"], unk_token="<unk>")
    )
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer.save(str(output_path / "tokenizer.json"))


if __name__ == "__main__":
    output_directory = Path(sys.argv[2])
    subjects = collect_subjects(Path(sys.argv[1]))
    (output_directory / "subjects.pickle").write_bytes(pickle.dumps(subjects))
    rng = random.Random(0)
    corpus = [
        sample_caption(rng, s, "flat", rng.choice([None, "red"]), rng.choice([None, "blue"])) for s in subjects * 150
    ]
    train_clip_tokenizer(corpus, output_directory / "clip")
    train_t5_tokenizer(corpus, output_directory)
    print(len(subjects), "subjects")
