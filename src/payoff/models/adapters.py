"""LoRA (Hu et al. 2022), through peft: the model is frozen, and each inner matrix gets a low-rank update."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from payoff.errors import PayoffError, missing_extra
from payoff.models.base import Model
from payoff.models.cgru import ConditionalGru
from payoff.models.tensor_files import tensors_of


def add_adapters(model: Model, rank: int) -> None:
    if isinstance(model, ConditionalGru):
        raise PayoffError("training.lora is for Transformers and pretrained models, not for the conditional GRU.")
    try:
        from peft import LoraConfig, inject_adapter_in_model
    except ImportError as error:
        raise missing_extra("training.lora", "peft") from error
    inner = [
        name
        for name, own in model.named_modules()
        if isinstance(own, nn.Linear) and own.weight is not model.output.weight
    ]
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=inner), model)


def adapters_of(model: nn.Module) -> dict[str, Any]:
    return {name: module for name, module in model.named_modules() if hasattr(module, "lora_A")}


@contextmanager
def without_adapters(model: nn.Module) -> Iterator[None]:
    """The model as it was at the start."""
    adapters = adapters_of(model).values()
    try:
        for adapter in adapters:
            adapter.enable_adapters(False)
        yield
    finally:
        for adapter in adapters:
            adapter.enable_adapters(True)


def merged_tensors(model: nn.Module) -> dict[str, Tensor]:
    """The tensors of a model without adapters that does the same. The model itself stays as it is."""
    tensors = tensors_of(model)
    for name, adapter in adapters_of(model).items():
        tensors[f"{name}.base_layer.weight"] = (adapter.weight + adapter.get_delta_weight("default")).detach()
    return {name.replace(".base_layer.", "."): tensor for name, tensor in tensors.items() if ".lora_" not in name}
