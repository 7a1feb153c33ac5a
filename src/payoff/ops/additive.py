"""Additive attention, as a recurrent decoder calls it once a step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from payoff.ops.layout import Grouping
from payoff.ops.loop import anchor
from payoff.ops.native import add_scaled, dot, f32, is_native, kernel, parallel_range, softmax_in_place, tanh


class AdditiveAttention:
    """e_i = vector · tanh(query + key_i), over keys [K, A] and values [K, C] that `rows` groups."""

    def __init__(self, keys: Tensor, values: Tensor, vector: Tensor, rows: Grouping) -> None:
        self.rows = rows
        self.native = is_native(keys)
        if not self.native:
            self.inputs = rows.pad(keys), rows.pad(values), vector
            return
        self.inputs = keys.detach(), values.detach(), vector.detach()
        self.anchor = None
        if torch.is_grad_enabled():
            # Every step adds into these, so the steps' gradients are never held side by side.
            grads = (torch.zeros_like(keys), torch.zeros_like(values), vector.new_zeros(rows.count, len(vector)))
            self.grads = grads
            self.anchor = anchor(lambda: (grads[0], grads[1], grads[2].sum(0)), keys, values, vector)

    def __call__(self, queries: Tensor, rows: Grouping) -> tuple[Tensor, Tensor]:
        """queries [Q, A] to the mixed values [Q, C] and the weights [Q, longest source]."""
        if self.native:
            return _Step.apply(queries, self.anchor, self, rows)
        keys, values, vector = self.inputs
        scores = torch.tanh(rows.pad(queries)[:, :, None] + keys[:, None]) @ vector
        padding = torch.arange(self.rows.width, device=scores.device) >= self.rows.lengths[:, None, None]
        weights = scores.masked_fill(padding, -torch.inf).softmax(-1)
        return rows.unpad(weights @ values), rows.unpad(weights)


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, _anchor: Tensor | None, attention: AdditiveAttention, rows: Grouping
    ) -> tuple[Tensor, Tensor]:
        weights = queries.new_zeros(len(queries), attention.rows.width)
        mixed = queries.new_zeros(len(queries), attention.inputs[1].shape[1])
        _forward(queries, *attention.inputs, rows.source, attention.rows.offsets, weights, mixed)
        ctx.save_for_backward(queries, weights)
        ctx.mark_non_differentiable(weights)
        ctx.attention, ctx.rows = attention, rows
        return mixed, weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _grad_weights: Tensor) -> tuple[Tensor | None, ...]:
        queries, weights = ctx.saved_tensors
        attention = ctx.attention
        grad_queries = queries.new_zeros(queries.shape)
        offsets = ctx.rows.offsets, attention.rows.offsets
        _backward(queries, *attention.inputs, *offsets, weights, grad, grad_queries, *attention.grads)
        return grad_queries, None, None, None


@kernel
def _forward(
    queries: Any, keys: Any, values: Any, vector: Any, source: Any, offsets: Any, weights: Any, mixed: Any
) -> None:
    for i in parallel_range(len(queries)):
        first = offsets[source[i]]
        row = weights[i, : offsets[source[i] + 1] - first]
        for j in range(len(row)):
            query, key = queries[i], keys[first + j]
            score = f32(0)
            for a in range(len(vector)):
                score += vector[a] * tanh(query[a] + key[a])
            row[j] = score
        softmax_in_place(row, f32(1))
        for j in range(len(row)):
            add_scaled(mixed[i], row[j], values[first + j])


@kernel
def _backward(
    queries: Any,
    keys: Any,
    values: Any,
    vector: Any,
    query_offsets: Any,
    key_offsets: Any,
    weights: Any,
    grad: Any,
    grad_queries: Any,
    grad_keys: Any,
    grad_values: Any,
    grad_vectors: Any,
) -> None:
    for source in parallel_range(len(key_offsets) - 1):
        first, count = key_offsets[source], key_offsets[source + 1] - key_offsets[source]
        grad_weights = np.empty(count, f32)
        grad_vector = grad_vectors[source]
        for i in range(query_offsets[source], query_offsets[source + 1]):
            for j in range(count):
                grad_weights[j] = dot(grad[i], values[first + j])
                add_scaled(grad_values[first + j], weights[i, j], grad[i])
            mean = dot(grad_weights, weights[i])
            for j in range(count):
                grad_score = weights[i, j] * (grad_weights[j] - mean)
                query, key, grad_query, grad_key = (queries[i], keys[first + j], grad_queries[i], grad_keys[first + j])
                for a in range(len(vector)):
                    # Recomputing the tanh is quicker than reading a stored one back from memory.
                    hidden = tanh(query[a] + key[a])
                    grad_sum = grad_score * vector[a] * (f32(1) - hidden * hidden)
                    grad_vector[a] += grad_score * hidden
                    grad_query[a] += grad_sum
                    grad_key[a] += grad_sum
