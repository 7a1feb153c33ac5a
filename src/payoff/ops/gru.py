"""The gates of a GRU, given its two products."""

from typing import Any

import torch
from torch import Tensor

from payoff.ops.native import f32, inline, is_native, kernel, parallel_range, sigmoid, tanh


def gru_gates(from_input: Tensor, from_state: Tensor, state: Tensor) -> Tensor:
    """The next state [R, D]. Both products are [R, 3 D]: reset, update and candidate, in that order."""
    inputs, recurrent = from_input.unflatten(1, (3, -1)), from_state.unflatten(1, (3, -1))
    if is_native(state):
        return _Gates.apply(inputs, recurrent, state)
    # The state keeps its own precision, where products have less.
    inputs, recurrent = inputs.to(state.dtype), recurrent.to(state.dtype)
    reset, update = torch.sigmoid(inputs[:, :2] + recurrent[:, :2]).unbind(1)
    return torch.lerp(torch.tanh(inputs[:, 2] + reset * recurrent[:, 2]), state, update)


class _Gates(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, recurrent: Tensor, state: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, recurrent, state)
        following = state.new_empty(state.shape)
        _forward(inputs, recurrent, state, following)
        return following

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        grads = tuple(saved.new_empty(saved.shape) for saved in ctx.saved_tensors)
        _backward(*ctx.saved_tensors, grad, *grads)
        return grads


@inline
def _gates(inputs: Any, recurrent: Any, i: int, d: int) -> Any:
    reset = sigmoid(inputs[i, 0, d] + recurrent[i, 0, d])
    update = sigmoid(inputs[i, 1, d] + recurrent[i, 1, d])
    return reset, update, tanh(inputs[i, 2, d] + reset * recurrent[i, 2, d])


@kernel
def _forward(inputs: Any, recurrent: Any, state: Any, following: Any) -> None:
    for i in parallel_range(len(state)):
        for d in range(state.shape[1]):
            _, update, candidate = _gates(inputs, recurrent, i, d)
            following[i, d] = candidate + update * (state[i, d] - candidate)


@kernel
def _backward(
    inputs: Any, recurrent: Any, state: Any, grad: Any, grad_inputs: Any, grad_recurrent: Any, grad_state: Any
) -> None:
    for i in parallel_range(len(state)):
        for d in range(state.shape[1]):
            reset, update, candidate = _gates(inputs, recurrent, i, d)
            grad_mix = grad[i, d] * (f32(1) - update)
            grad_candidate = grad_mix * (f32(1) - candidate * candidate)
            grad_reset = grad_candidate * recurrent[i, 2, d] * reset * (f32(1) - reset)
            grad_inputs[i, 0, d] = grad_recurrent[i, 0, d] = grad_reset
            grad_inputs[i, 1, d] = grad_recurrent[i, 1, d] = grad_mix * (state[i, d] - candidate) * update
            grad_inputs[i, 2, d] = grad_candidate
            grad_recurrent[i, 2, d] = grad_candidate * reset
            grad_state[i, d] = grad[i, d] * update
