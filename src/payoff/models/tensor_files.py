"""Tensors with a JSON header in one safetensors file, which is written whole or not at all."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from payoff.atomic import replacing
from payoff.errors import PayoffError


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    on_host = {name: tensor.cpu() for name, tensor in tensors.items()}
    checksums = {name: _checksum(tensor) for name, tensor in on_host.items()}
    with replacing(path) as partial:
        try:
            save_file(on_host, partial, {"payoff": json.dumps(header | {"checksums": checksums})})
        except SafetensorError as error:
            raise OSError(str(error)) from error


def _checksum(tensor: Tensor) -> int:
    return zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data) if tensor.numel() else 0


class TensorFile:
    """Opens the header at once, and tensors only as they are wanted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with safe_open(path, "pt") as file:
                self.header: dict[str, Any] = json.loads(file.metadata()["payoff"])
            self._checksums = self.header.pop("checksums", {})  # Release 0.1.0 wrote none.
        except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
            raise PayoffError(f"Can't read {path}: it is missing, cut short or not payoff's ({error}).") from error

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        with safe_open(self.path, "pt") as file:
            for name in file.keys():  # noqa: SIM118 (it is no mapping)
                tensor = file.get_tensor(name)
                if name in self._checksums and _checksum(tensor) != self._checksums[name]:
                    raise PayoffError(f"{self.path} is damaged: {name} has changed since it was saved.")
                yield name, tensor

    @torch.no_grad()
    def fill(self, tensors: dict[str, Tensor]) -> None:
        """Copies the stored values into these tensors, by name."""
        unfilled = dict(tensors)
        for name, stored in self.tensors():
            if name in unfilled and unfilled[name].shape == stored.shape:
                unfilled.pop(name).copy_(stored)
        if unfilled:
            raise PayoffError(f"{self.path} doesn't match the model's settings or vocabulary, at {min(unfilled)}.")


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
