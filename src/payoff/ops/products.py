"""The products of large matrices: torch's own, or those in 16-bit integers within `integer_products`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from payoff.ops.integers import Rounded, multiply, rounded
from payoff.ops.native import is_native

_SHORTEST_SIDE = 192  # Rounding the operands costs about what a smaller product would save.

RoundedWeights = dict[Any, tuple[Tensor, Rounded]]
"""By address. Each entry holds its weight too, so that no other tensor can take that address."""

_weights: ContextVar[RoundedWeights | None] = ContextVar("weights", default=None)


@contextmanager
def integer_products(enabled: bool = True, kept: RoundedWeights | None = None) -> Iterator[None]:
    """A weight is rounded when it is first used, and must not change until the block ends, or while it is `kept`."""
    token = _weights.set(None if not enabled else {} if kept is None else kept)
    try:
        yield
    finally:
        _weights.reset(token)


def _in_integers(operand: Tensor, *sides: int) -> bool:
    return _weights.get() is not None and min(sides) >= _SHORTEST_SIDE and is_native(operand) and operand.numel() > 0


def through(rows: Tensor, weight: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """rows [R, K] · weight [K, N] + bias [N], with no gradient. In integers, no row's result depends on another."""
    known = _weights.get()
    if known is None or not _in_integers(rows, *weight.shape):
        return torch.mm(rows, weight, out=out) if bias is None else torch.addmm(bias, rows, weight, out=out)
    key = weight.data_ptr(), weight.shape, weight.stride()
    if key not in known:
        known[key] = weight, rounded(weight.T)
    out = rows.new_empty(len(rows), weight.shape[1]) if out is None else out
    return multiply(rounded(rows, interleaved=False), known[key][1], out, bias)


def product(left: Tensor, right: Tensor, add_to: Tensor | None = None) -> Tensor:
    """left [M, K] · right [K, N], with no gradient."""
    if not _in_integers(left, len(left), right.shape[1]):
        return left @ right if add_to is None else add_to.addmm_(left, right)
    out = left.new_empty(len(left), right.shape[1]) if add_to is None else add_to
    return multiply(rounded(left, interleaved=False), rounded(right.T), out, add=add_to is not None)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return through(rows, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), (for_rows, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        grad = grad.contiguous()  # Each product would otherwise make its own copy.
        return (
            through(grad, weight) if for_rows else None,
            product(grad.T, rows) if for_weight else None,
            grad.sum(0) if for_bias else None,
        )


class Linear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        if rows.ndim != 2 or not _in_integers(rows, self.in_features, self.out_features):
            return functional.linear(rows, self.weight, self.bias)
        if torch.is_grad_enabled():
            return _Linear.apply(rows, self.weight, self.bias)
        return through(rows, self.weight.T, self.bias)
