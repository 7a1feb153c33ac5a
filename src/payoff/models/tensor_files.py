"""Tensors with a JSON header in one safetensors file, which is written whole or not at all."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from payoff.atomic import replacing
from payoff.errors import PayoffError


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(tensors, partial, {"payoff": json.dumps(header)})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        partial.chmod(mode)  # safetensors makes its files private, whatever the umask.


class TensorFile:
    """Opens the header at once, and tensors only as they are wanted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with safe_open(path, "pt") as file:
                self.header: dict[str, Any] = json.loads(file.metadata()["payoff"])
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            raise PayoffError(f"Can't read {path}: it is missing, cut short or not payoff's ({error}).") from error

    @torch.no_grad()
    def fill(self, tensors: dict[str, Tensor]) -> None:
        """Copies the stored values into these tensors, by name."""
        with safe_open(self.path, "pt") as file:
            stored = set(file.keys())
            for name, tensor in tensors.items():
                if name not in stored or file.get_slice(name).get_shape() != list(tensor.shape):
                    raise PayoffError(f"{self.path} doesn't match the model's settings or vocabulary, at {name}.")
                tensor.copy_(file.get_tensor(name))


def tensors_of(module: nn.Module, prefix: str = "") -> dict[str, Tensor]:
    """The module's own tensors, a tied one under its first name only."""
    first_names: dict[int, tuple[str, Tensor]] = {}
    for name, tensor in module.state_dict(prefix=prefix, keep_vars=True).items():
        first_names.setdefault(id(tensor), (name, tensor.detach()))
    return dict(first_names.values())


def require_format(path: Path, version: object, newest: int) -> None:
    if not isinstance(version, int):
        raise PayoffError(f"{path} has no format version, so payoff didn't write it.")
    if version > newest:
        raise PayoffError(f"{path} has format version {version}; this payoff reads up to {newest}. Upgrade payoff.")
