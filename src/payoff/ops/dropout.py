"""Dropout that hashes its mask from a seed: torch's own draws random numbers slowly on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from payoff.ops.native import f32, is_native, kernel, parallel_range

u32 = np.uint32
_share = ContextVar("share", default=1.0)


@contextmanager
def dropout_scaled(share: float) -> Iterator[None]:
    """Within the block, every rate is multiplied by `share`."""
    token = _share.set(share)
    try:
        yield
    finally:
        _share.reset(token)


def dropout(rows: Tensor, rate: float) -> Tensor:
    """Zeroes each entry of [R, D] with probability `rate`, and scales the others to keep the mean."""
    if (rate := rate * _share.get()) == 0:
        return rows
    if is_native(rows):
        return _Dropout.apply(rows, rate, int(torch.randint(2**32, ())))
    return functional.dropout(rows, rate)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, rate: float, seed: int) -> Tensor:
        ctx.mask = rate, seed
        return _masked(rows, rate, seed)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _masked(grad, *ctx.mask), None, None


def _masked(rows: Tensor, rate: float, seed: int) -> Tensor:
    kept = rows.new_empty(rows.shape)
    _mask(rows, u32(rate * 2**32), f32(1 / (1 - rate)), u32(seed), kept)
    return kept


@kernel
def _mask(rows: Any, threshold: Any, scale: Any, seed: Any, kept: Any) -> None:
    for i in parallel_range(len(rows)):
        start = u32(seed + u32(i) * u32(rows.shape[1]))
        for d in range(rows.shape[1]):
            # MurmurHash3's finaliser, over a counter spread by the golden ratio.
            bits = u32(u32(start + u32(d)) * u32(0x9E3779B1)) ^ seed
            bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))
            bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
            kept[i, d] = rows[i, d] * (scale if bits >= threshold else f32(0))
