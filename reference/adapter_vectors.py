"""Write adapters of each type with PEFT and LyCORIS, and their layers' effective weights, for the Go tests.

The effective weights are measured from the layers' outputs, so they do not depend on a library's merge code.
"""

import copy
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import peft
import torch
from lycoris.modules import FullModule, LoConModule, LohaModule, LokrModule
from safetensors.torch import save_file

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "models/lora/testdata"
Tensors = dict[str, torch.Tensor]
LAYERS = ["fused", "last", "conv"]


def build_peft_configs() -> dict[str, Any]:
    lora = {"target_modules": LAYERS, "r": 2, "lora_alpha": 3}
    lyco = {"target_modules": LAYERS, "r": 2, "alpha": 3}
    return {
        "dora": peft.LoraConfig(**lora, use_dora=True),
        "bias": peft.LoraConfig(**lora, lora_bias=True),
        "loha": peft.LoHaConfig(**lyco, use_effective_conv2d=True, alpha_pattern={"last": 5}),
        "lokr": peft.LoKrConfig(**lyco, rank_pattern={"last": 9}),
    }


LYCORIS_OPTIONS: dict[str, tuple[Any, dict[str, Any]]] = {
    "tucker": (LoConModule, {"use_tucker": True}),
    "dora-rows": (LoConModule, {"weight_decompose": True, "wd_on_out": True}),
    "dora-columns": (LoConModule, {"weight_decompose": True, "wd_on_out": False}),
    "loha": (LohaModule, {}),
    "loha-tucker-dora": (LohaModule, {"use_tucker": True, "weight_decompose": True}),
    "lokr": (LokrModule, {"factor": 2}),
    "lokr-full-matrix": (LokrModule, {"full_matrix": True}),
    "lokr-both": (LokrModule, {"decompose_both": True, "lora_dim": 1}),
    "lokr-tucker": (LokrModule, {"factor": 2, "use_tucker": True}),
    "full": (FullModule, {}),
}


def perturb_parameters(parameters: Iterator[torch.nn.Parameter]) -> None:
    for parameter in parameters:
        if parameter.requires_grad:
            parameter.add_(0.3 * torch.randn_like(parameter))


def measure_effective_weights(name: str, network: Any, base: Any) -> Tensors:
    """A layer's output for zeros is its bias, and for each unit input the bias plus a column of its weight."""
    weights: Tensors = {}
    for layer in LAYERS:
        shape = base[layer].weight.shape
        run = network.get_submodule(layer).eval()
        units = torch.eye(shape[1:].numel()).reshape(-1, *shape[1:])
        bias = run(0 * units[:1]).flatten()
        weights |= {
            f"{name}.{layer}.bias": bias,
            f"{name}.{layer}.weight": (run(units).flatten(1) - bias).T.reshape(shape),
        }
    return weights


def write_peft_adapter(name: str, config: Any, base: Any) -> Tensors:
    model = peft.get_peft_model(copy.deepcopy(base), config)
    perturb_parameters(model.parameters())
    model.save_pretrained(OUTPUT_DIRECTORY / name)
    (OUTPUT_DIRECTORY / name / "README.md").unlink()
    saved = OUTPUT_DIRECTORY / name / "adapter_config.json"
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"target_modules": LAYERS}, sort_keys=True) + "\n")
    return measure_effective_weights(name, model.base_model.model, base)


def write_lycoris_adapter(name: str, module_class: Any, options: dict[str, Any], base: Any) -> Tensors:
    network = copy.deepcopy(base).requires_grad_(False)
    saved: Tensors = {}
    for layer in LAYERS:
        module = module_class(layer, network[layer], **{"lora_dim": 2, "alpha": 3} | options).eval()
        module.apply_to()
        perturb_parameters(module.parameters())
        saved |= {f"lora_unet_{layer}.{key}": x.contiguous() for key, x in module.state_dict().items()}
    save_file(saved, OUTPUT_DIRECTORY / f"{name}.safetensors")
    return measure_effective_weights(name, network, base)


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    OUTPUT_DIRECTORY.mkdir()
    # One layer is square, so its shape does not distinguish rows from columns.
    layers = torch.nn.Linear(9, 20), torch.nn.Linear(6, 6), torch.nn.Conv2d(4, 10, (3, 2))
    base = torch.nn.ModuleDict(zip(LAYERS, layers, strict=True))
    weights = measure_effective_weights("base", base, base)
    for name, config in build_peft_configs().items():
        weights |= write_peft_adapter(f"peft-{name}", config, base)
    for name, (module_class, options) in LYCORIS_OPTIONS.items():
        weights |= write_lycoris_adapter(name, module_class, options, base)
    save_file({key: x.contiguous() for key, x in weights.items()}, OUTPUT_DIRECTORY / "weights.safetensors")


if __name__ == "__main__":
    main()
