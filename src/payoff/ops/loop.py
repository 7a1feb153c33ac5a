"""Tensors that every step of a recurrent loop reads, with their gradients formed once after the loop."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from payoff.ops.products import product, through


class _Anchor(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, collect: Callable[[], Sequence[Tensor]], *tensors: Tensor) -> Tensor:
        ctx.collect = collect
        return tensors[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, _grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.collect()


def anchor(collect: Callable[[], Sequence[Tensor]], *tensors: Tensor) -> Tensor:
    """An empty tensor for each step to take as an input in place of `tensors`.

    Autograd reaches it only after every step's backward pass, and then asks `collect` for the
    gradients of `tensors`. `collect` must not refer to the anchor: that cycle would never be freed.
    """
    return _Anchor.apply(collect, *tensors)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, _anchor: Tensor, weights: tuple[Tensor, Tensor], tape: list[Any]) -> Tensor:
        ctx.save_for_backward(inputs)
        ctx.weight, ctx.tape = weights[0], tape
        return through(inputs, weights[0].T, weights[1])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        ctx.tape.append((ctx.saved_tensors[0], grad))
        return through(grad, ctx.weight) if ctx.needs_input_grad[0] else None, None, None, None


def looped(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    """The layer for one pass of a loop: its weight's gradient is one large product, not many small."""
    if not torch.is_grad_enabled():
        return layer
    tape: list[tuple[Tensor, Tensor]] = []

    def collect() -> tuple[Tensor, Tensor]:
        inputs, grads = (torch.cat(steps) for steps in zip(*tape, strict=True))
        tape.clear()
        return product(grads.T, inputs), grads.sum(0)

    device = layer.weight.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else layer.weight.dtype
    weight, bias = layer.weight.to(dtype), layer.bias.to(dtype)
    handle = anchor(collect, weight, bias)
    return lambda inputs: _Product.apply(inputs.to(dtype), handle, (weight.detach(), bias.detach()), tape)
