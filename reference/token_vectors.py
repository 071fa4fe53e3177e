"""Write the ids that transformers gives for awkward and for seeded prompts, for the tests of models/tokenizer.

Run it after `make test`, which downloads flan-t5-small's tokenizer, and again whenever the starter's tokenizers change.
"""

import base64
import gzip
import hashlib
import json
import shutil
import struct
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tokenizers.pre_tokenizers import ByteLevel
from transformers import CLIPTokenizer, Qwen2Tokenizer, T5Tokenizer

ROOT = Path(__file__).resolve().parent.parent
OUTPUT = ROOT / "models/tokenizer/testdata/vectors.json"
SEEDED_OUTPUT = OUTPUT.with_name("standard.json")
STANDARD_MERGES = ROOT / "models/tokenizer/standard/merges.txt.gz"
# The SHA-256 of the published tokens, a line each.
STANDARD_VOCABULARY = "7cccc44d334555d1ff3c0ac5f0246b428fab2918383e77ee745cf30d41010b78"
QWEN_VOCABULARY = "38c4c4a8ba02d84a14fce484a2a7a115a55f258f029c012346ebe4d232f6d99e"
QWEN_ADDED_TOKENS = (
    "<|endoftext|> <|im_start|> <|im_end|> <|object_ref_start|> <|object_ref_end|> <|box_start|> <|box_end|> "
    "<|quad_start|> <|quad_end|> <|vision_start|> <|vision_end|> <|vision_pad|> <|image_pad|> <|video_pad|> "
    "<tool_call> </tool_call> <|fim_prefix|> <|fim_middle|> <|fim_suffix|> <|fim_pad|> <|repo_name|> <|file_sep|> "
    "<tool_response> </tool_response> <think> </think>"
)
# What Qwen3's chat template makes of a user's only turn, with thinking off.
QWEN_CHAT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
START = "<|startoftext|>"
END = "<|endoftext|>"

TEXTS = [
    "",
    " \t\n ",
    "a purple octopus on yellow",
    "café 猫 🐈",
    "cafe\u0301 a\u0323\u0307 a\u0307\u0323 \u0301x",
    "\u1112\u1161\u11ab 한 नमस्ते",
    "Ｆｏｘ １２ ｶﾞ Ａ\u0301 ª\u0301",
    "ﬁne ﬂat ǅ ½ ™ … ß",
    "İstanbul Iı İ",
    "ΟΔΟΣ οδος Σ",
    "a\u00a0b\u2003c\u3000d\u2028e\u0085f\u1680g\u00a0\u0301h",
    "a\u200bb\ufeffc\u00add\x00e\x0bf\x1fg\ufffdh",
    "  red\nfox\r\n\r\n\tblue   cat  ",
    "it's I'LL they've don’t 'sun ?'s",
    "2024 3.14 1,000 4k ٣٤ Ⅻ",
    "wow! really?! !!! (fox:1.2), a_b",
    "👩\u200d🚀 🇫🇷 ❤\ufe0f",
    "aaaaaaa lalalala ....... 0000000",
    "▁a▁▁b ▁ c▁",
    f"{START}a{END}fox {END}",
    "?<|ENDOFTEXT|>. <|StartOfText|>",
    "a</s>fox <pad> <unk>猫 </S> ＜unk＞猫",
    "<extra_id_0>a <extra_id_99> <extra_id_100>",
    "a<Toy>s <toy>2 Big \n Cat ox fox oxen (ox)",
]
# "a" is one CLIP token, so these fill its window exactly, by one too many, and twice over.
CASES = (
    [(text, 40) for text in TEXTS] + [(" ".join("a" * n), 77) for n in (75, 76, 151)] + [("an unbelievably red fox", 5)]
)

# A seeded prompt is a sequence of draws from one style. "a..z" draws a letter in that range, and WORD any token.
SEEDED_COUNT = 6000
WORD = "{word}"
PROSE = (
    "a photo of |an astronaut |riding a horse|, |, |oil painting |by Vincent van Gogh|Portrait of |an old fisherman's "
    "|golden hour|35mm |f/1.8 |8K UHD|highly-detailed |isn't |they're |Art Nouveau |São Paulo |café |“neon” "
    "|wow! |. |1920s |cinematic lighting"
)
TAGS = (
    "masterpiece|best quality|1girl|solo|long_hair|looking at viewer|score_9|(blue eyes:1.2)|[blurry]|((lowres))"
    "|:d|^_^|>_<"
    "|\\(style\\)|<lora:x_v2:0.8>|BREAK|bad-hands-5|, |, |, |, |,|,\n| "
)
SCRIPTS = [
    "a..z|A..Z|à..ÿ|Ā..ɏ|Ḁ..ỿ|\u0300..\u036f",
    "Α..Ω|α..ω|ἀ..ῼ|А..я|Ѐ..ӿ|Ա..ֆ|ა..ჰ",
    "א..ת|\u05b0..\u05bd|ء..ي|\u064b..\u0652|٠..٩|\u200f",
    "ऄ..ह|\u093e..\u094d|অ..হ|அ..ஹ|ก..๛|ሀ..ፚ",
    "一..龥|ぁ..ゖ|ァ..ヺ|、..〟|！..ﾟ|\u3099|𠀀..𠿿",
    "가..힣|\u1100..\u1112|\u1161..\u1175|\u11a8..\u11c2",
    "🌀..🙏|🚀..🛅|🤐..🧿|☀..➿|🇦..🇿|🏻..🏿|\u200d|\ufe0f",
    "0..9|0..9|0..9|.|,|%|x|²|¼..¾|Ⅰ..ⅿ|①..⑳|𝐀..𝟿",
    "!../|:..@|[..`|{..~|¡..¿|‐..‧|!|'s|'T|'ll|a..z",
    "\x00..\x20|\x7f..\xa0|\u2000..\u200f|\u2028..\u202f|\u205f..\u2064|\u3000|\ufeff|\u1680|\u180e|\r\n|a..z|{word}",
]
STYLES = [
    style.split("|")
    for style in [PROSE, PROSE, TAGS, TAGS, WORD, f"{WORD}|{WORD}|, |A..Z", *(f"{s}| " for s in SCRIPTS)]
]
STYLES.append([START, END, END.upper(), "!", " ", WORD])
STYLES.append(["<think>", "<|im_end|>", "</s>", "<extra_id_7>", " ", "  ", "\n", "\t", "\u00a0", "'S", "'ſ", ".", WORD])
STYLES.append(sorted({choice for style in STYLES for choice in style}))


@dataclass
class Suite:
    """A tokenizer directory, changed to look like those that models are published with."""

    name: str
    family: str
    directory: str
    split: bool = False  # vocab.json and merges.txt in place of tokenizer.json
    files: dict[str, Any] = field(default_factory=dict)


def build_added_token(content: str, normalized: bool = True, single_word: bool = False) -> dict[str, Any]:
    return {"content": content, "normalized": normalized, "single_word": single_word}


def build_special_tokens(pad: str) -> dict[str, Any]:
    return {
        "pad_token": pad,
        "bos_token": build_added_token(START),
        "eos_token": build_added_token(END),
        "unk_token": build_added_token(END),
    }


def build_suites() -> list[Suite]:
    clip = "assets/starter/model/tokenizer"
    vocab = read_model(ROOT / clip)["vocab"]
    size = len(vocab)
    sd2 = {
        "tokenizer_config.json": {"pad_token": END},
        "special_tokens_map.json": build_special_tokens("!"),
        "added_tokens.json": {"<toy>": size},
    }
    added_tokens = {
        vocab["!"]: build_added_token("!", normalized=False),
        vocab[START]: build_added_token(START),
        vocab[END]: build_added_token(END),
    }
    added_tokens |= dict(
        enumerate(
            [
                build_added_token("<toy>"),
                build_added_token("<toy>2"),
                build_added_token("big cat"),
                build_added_token("ox", single_word=True),
            ],
            size,
        )
    )
    sdxl = {
        "tokenizer_config.json": {
            "pad_token": {"__type": "AddedToken", **build_added_token("!")},
            "added_tokens_decoder": added_tokens,
        }
    }
    flagged_pad = {"special_tokens_map.json": {"pad_token": build_added_token(END)}}
    return [
        Suite("starter CLIP", "clip", clip),
        Suite(
            "CLIP laid out as in SD 1",
            "clip",
            clip,
            split=True,
            files={"special_tokens_map.json": build_special_tokens(END)},
        ),
        Suite("CLIP whose pad alone has flags", "clip", clip, split=True, files=flagged_pad),
        Suite("CLIP laid out as in SD 2", "clip", clip, split=True, files=sd2),
        Suite("CLIP laid out as in SDXL", "clip", clip, split=True, files=sdxl),
        Suite("starter T5", "t5", "assets/starter/model/tokenizer_2"),
        Suite("flan-t5-small", "t5", "build/models/flan-t5-small"),
    ]


def read_model(directory: Path) -> Any:
    return json.loads((directory / "tokenizer.json").read_text(encoding="utf-8"))["model"]


def write_tokenizer_files(suite: Suite, output_directory: Path) -> None:
    source = ROOT / suite.directory
    if suite.split:
        model = read_model(source)
        lines = ["#version: 0.2", *(" ".join(pair) for pair in model["merges"])]
        (output_directory / "vocab.json").write_text(json.dumps(model["vocab"]))
        (output_directory / "merges.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    else:
        for file in source.glob("*.json"):
            shutil.copyfile(file, output_directory / file.name)
    for name, content in suite.files.items():
        (output_directory / name).write_text(json.dumps(content))


def record_suite(suite: Suite, cases: list[tuple[str, int]]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as directory:
        write_tokenizer_files(suite, Path(directory))
        tokenizer = (CLIPTokenizer if suite.family == "clip" else T5Tokenizer).from_pretrained(directory)
    results = [
        {"text": text, "ids": tokenizer(text, padding="max_length", max_length=length, truncation=True).input_ids}
        for text, length in cases
    ]
    return asdict(suite) | {
        "end": tokenizer.eos_token_id,
        "size": max(tokenizer.get_vocab().values()) + 1,
        "cases": results,
    }


def load_standard_clip(merges: list[str], pad: str) -> Any:
    """Lay out the published vocabulary as Stable Diffusion's directories do."""
    letters = sorted(ByteLevel.alphabet())
    tokens = [
        *letters,
        *(letter + "</w>" for letter in letters),
        *(merge.replace(" ", "") for merge in merges),
        START,
        END,
    ]
    assert hashlib.sha256("\n".join(tokens).encode()).hexdigest() == STANDARD_VOCABULARY
    files = {
        "vocab.json": json.dumps({token: i for i, token in enumerate(tokens)}),
        "merges.txt": "\n".join(["#version: 0.2", *merges]),
        "special_tokens_map.json": json.dumps(build_special_tokens(pad)),
    }
    with tempfile.TemporaryDirectory() as directory:
        for name, text in files.items():
            Path(directory, name).write_text(text, encoding="utf-8")
        return CLIPTokenizer.from_pretrained(directory)


def load_standard_t5() -> Any:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "tokenizer.json").write_bytes(
            gzip.decompress(STANDARD_MERGES.with_name("t5.json.gz").read_bytes())
        )
        return T5Tokenizer.from_pretrained(directory)


def load_standard_qwen() -> Any:
    merges = read_merges(STANDARD_MERGES.with_name("qwen-merges.txt.gz"))
    tokens = [*sorted(ByteLevel.alphabet()), *(merge.replace(" ", "") for merge in merges), *QWEN_ADDED_TOKENS.split()]
    assert hashlib.sha256("\n".join(tokens).encode()).hexdigest() == QWEN_VOCABULARY
    pairs: Any = [tuple(merge.split(" ")) for merge in merges]
    tokenizer: Any = Qwen2Tokenizer({token: i for i, token in enumerate(tokens)}, pairs)
    tokenizer.add_tokens(QWEN_ADDED_TOKENS.split(), special_tokens=True)
    return tokenizer


def read_merges(path: Path) -> list[str]:
    return gzip.decompress(path.read_bytes()).decode().splitlines()[1:]


def generate_seeded_text(seed: int, merges: list[str]) -> str:
    """The Go test draws the same text, so that only a hash of its ids is stored."""
    draws = iter(struct.unpack("<128I", hashlib.shake_128(str(seed).encode()).digest(512)))
    style = STYLES[seed % len(STYLES)]
    text = ""
    for _ in range(1 + next(draws) % 40):
        choice = style[next(draws) % len(style)]
        if choice == WORD:
            choice = merges[next(draws) % len(merges)].replace(" ", "").replace("</w>", " ")
        elif len(choice) == 4 and choice[1:3] == "..":
            choice = chr(ord(choice[0]) + next(draws) % (ord(choice[3]) - ord(choice[0]) + 1))
        text += choice
    return text


def record_seeded_hashes() -> dict[str, Any]:
    """Hash each text's ids to two bytes: CLIP's with either pad token, padded to 77, and 96 of T5's and Qwen's."""
    merges = read_merges(STANDARD_MERGES)
    texts = [generate_seeded_text(seed, merges) for seed in range(SEEDED_COUNT)]
    ids = [load_standard_clip(merges, pad)(texts, padding="max_length", max_length=77).input_ids for pad in (END, "!")]
    for tokenizer, form in (load_standard_t5(), "{}"), (load_standard_qwen(), QWEN_CHAT):
        formatted = [form.format(text) for text in texts]
        ids.append(tokenizer(formatted, padding="max_length", max_length=96, truncation=True).input_ids)
    lines = [" ".join(str(i) for row in rows for i in row) for rows in zip(*ids, strict=True)]
    hashes = b"".join(hashlib.sha256(line.encode()).digest()[:2] for line in lines)
    return {"styles": STYLES, "hashes": base64.b64encode(hashes).decode()}


def main() -> None:
    SEEDED_OUTPUT.write_text(json.dumps(record_seeded_hashes(), separators=(",", ":")) + "\n")
    text = json.dumps([record_suite(suite, CASES) for suite in build_suites()], separators=(",", ":"))
    OUTPUT.write_text(text.replace('{"text"', '\n{"text"') + "\n")  # a case to a line, for readable diffs


if __name__ == "__main__":
    main()
