"""Write files in each quantized format with gguf and comfy-kitchen, and what those packages decode them to.

Each matrix is torch.randn at seed 0, times WEIGHT_SCALE, which the Go tests generate again to measure errors.
"""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from comfy_kitchen.tensor import QuantizedTensor
from gguf import GGMLQuantizationType
from safetensors.torch import save_file
from transformers import Qwen3Config, Qwen3ForCausalLM, T5Config, T5EncoderModel

from common import ROOT, Vectors, save_vectors

OUTPUT_DIRECTORY = ROOT / "engine/weights/testdata"
WEIGHT_SCALE = 0.05
GGUF_SHAPE = (4, 512)
# The byte offsets of the float16 fields in a block of each K type.
K_TYPE_SCALE_OFFSETS = {"Q2_K": (80, 82), "Q3_K": (108,), "Q4_K": (0, 2), "Q5_K": (0, 2), "Q6_K": (208,)}


def sample_matrix(*shape: int) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)) * WEIGHT_SCALE


def sample_k_blocks(type_name: str) -> Any:
    """Return random blocks with finite scales, since the gguf package has no quantizer for the K types."""
    rng = np.random.default_rng(0)
    block_length, block_size = gguf.GGML_QUANT_SIZES[GGMLQuantizationType[type_name]]
    block_count = GGUF_SHAPE[0] * GGUF_SHAPE[1] // block_length
    blocks = rng.integers(0, 256, (block_count, block_size), dtype=np.uint8)
    for offset in K_TYPE_SCALE_OFFSETS[type_name]:
        blocks[:, offset : offset + 2] = rng.uniform(1e-4, 1e-3, (block_count, 1)).astype(np.float16).view(np.uint8)
    return blocks.reshape(GGUF_SHAPE[0], -1)


def finish_gguf(writer: Any) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf_types(path: Path) -> Vectors:
    writer = gguf.GGUFWriter(path, "pig")
    writer.add_custom_alignment(64)
    writer.add_array("tokenizer.ggml.tokens", ["a", "", "fox"])
    writer.add_array("tokenizer.ggml.scores", [0.5, 1.0, 2.0])
    writer.add_string("tokenizer.chat_template", "x" * 5000)
    writer.add_bool("tokenizer.ggml.add_bos_token", False)
    expected = {}
    for type_name in ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", *K_TYPE_SCALE_OFFSETS]:
        tensor_type = GGMLQuantizationType[type_name]
        if type_name in K_TYPE_SCALE_OFFSETS:
            data = sample_k_blocks(type_name)
        else:
            data = gguf.quantize(sample_matrix(*GGUF_SHAPE).numpy(), tensor_type)
        writer.add_tensor(f"{type_name}.weight", data, raw_dtype=tensor_type)
        expected[f"{type_name}.weight"] = torch.tensor(gguf.dequantize(data, tensor_type))

    kernel_shape = (8, 16, 2, 2)
    data = gguf.quantize(sample_matrix(2, 256).numpy(), GGMLQuantizationType.Q8_0)
    writer.add_array("comfy.gguf.orig_shape.reshaped.weight", kernel_shape)
    writer.add_tensor("reshaped.weight", data, raw_dtype=GGMLQuantizationType.Q8_0)
    expected["reshaped.weight"] = torch.tensor(gguf.dequantize(data, GGMLQuantizationType.Q8_0)).reshape(kernel_shape)
    finish_gguf(writer)
    return expected


def write_comfy_formats(path: Path) -> Vectors:
    """The nvfp4 and mxfp8 matrices have two rows and two columns of scale tiles, and the last of each is padded."""
    tensors: Vectors = {}
    expected: Vectors = {}
    header_markers: dict[str, Any] = {}

    def add_layer(name: str, shape: tuple[int, int], layout: str, marker: dict[str, Any], **options: Any) -> None:
        quantized = QuantizedTensor.from_float(sample_matrix(*shape), layout, **options)
        tensors.update(quantized.state_dict(f"{name}.weight"))
        tensors[f"{name}.input_scale"] = torch.tensor(2.0)
        tensors[f"{name}.comfy_quant"] = torch.tensor(list(json.dumps(marker).encode()), dtype=torch.uint8)
        expected[f"{name}.weight"] = quantized.dequantize()

    int8_layout = "TensorWiseINT8Layout"
    int8 = {"format": "int8_tensorwise"}
    rotated = {"per_channel": True, "convrot": True}
    add_layer("float8_e4m3fn", (4, 512), "TensorCoreFP8Layout", {"format": "float8_e4m3fn"})
    add_layer("float8_e5m2", (4, 512), "TensorCoreFP8Layout", {"format": "float8_e5m2"}, dtype=torch.float8_e5m2)
    add_layer("int8", (4, 512), int8_layout, int8)
    add_layer("int8_rowwise", (4, 512), int8_layout, int8, per_channel=True)
    add_layer("int8_convrot", (4, 1024), int8_layout, int8 | {"convrot": True}, **rotated)
    nested = int8 | {"params": {"convrot": True, "convrot_groupsize": 16}}
    add_layer("nested_options", (4, 48), int8_layout, nested, convrot_groupsize=16, **rotated)
    add_layer("nvfp4", (144, 96), "TensorCoreNVFP4Layout", {"format": "nvfp4"})
    add_layer("mxfp8", (160, 160), "TensorCoreMXFP8Layout", {"format": "mxfp8"})
    tensors["mxfp8.weight_scale"] = tensors["mxfp8.weight_scale"].view(torch.uint8)  # as ComfyUI saves it
    header_markers["int8_convrot"] = int8  # the marker tensor takes precedence

    prefixed_name = "model.diffusion_model.header_marker"
    add_layer(prefixed_name, (4, 256), int8_layout, {}, **rotated)
    del tensors[f"{prefixed_name}.comfy_quant"]
    header_markers["header_marker"] = int8 | {"convrot": True}

    add_layer("smoothed", (16, 32), "TensorCoreNVFP4Layout", {"format": "nvfp4"})
    tensors["smoothed.pre_quant_scale"] = torch.linspace(0.5, 2, 32)
    scaled_inputs = torch.eye(32) * tensors["smoothed.pre_quant_scale"]
    expected["smoothed.weight"] = torch.nn.functional.linear(scaled_inputs, expected["smoothed.weight"]).T

    metadata = {"_quantization_metadata": json.dumps({"format_version": "1.0", "layers": header_markers})}
    save_file({name: x.contiguous() for name, x in tensors.items()}, path, metadata)
    return expected


def write_text_encoder(architecture: Any, model: torch.nn.Module) -> None:
    """Save model under llama.cpp's tensor names and under those of transformers."""
    name = gguf.MODEL_ARCH_NAMES[architecture]
    state = {key: torch.randn_like(x) for key, x in model.state_dict().items() if key != "encoder.embed_tokens.weight"}
    name_map = gguf.get_tensor_name_map(architecture, 2)
    writer = gguf.GGUFWriter(OUTPUT_DIRECTORY / f"{name}.gguf", name)
    writer.add_rope_freq_base(1e6)
    for key, x in state.items():
        writer.add_tensor(name_map.get_name(key, try_suffixes=(".weight",)), x.numpy())
    finish_gguf(writer)
    save_vectors(state, OUTPUT_DIRECTORY / f"{name}.safetensors")


def main() -> None:
    torch.manual_seed(0)
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    save_vectors(write_gguf_types(OUTPUT_DIRECTORY / "types.gguf"), OUTPUT_DIRECTORY / "types-decoded.safetensors")
    decoded = write_comfy_formats(OUTPUT_DIRECTORY / "comfy.safetensors")
    save_vectors(decoded, OUTPUT_DIRECTORY / "comfy-decoded.safetensors")
    t5 = T5Config(vocab_size=8, d_model=4, d_kv=2, d_ff=6, num_layers=2, num_heads=2, feed_forward_proj="gated-gelu")
    write_text_encoder(gguf.MODEL_ARCH.T5ENCODER, T5EncoderModel(t5))
    qwen = Qwen3Config(
        vocab_size=8,
        hidden_size=4,
        intermediate_size=6,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=2,
    )
    write_text_encoder(gguf.MODEL_ARCH.QWEN3, Qwen3ForCausalLM(qwen))


if __name__ == "__main__":
    main()
