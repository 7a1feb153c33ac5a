"""Multi-head dot-product attention over flat rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from payoff.ops.layout import Links
from payoff.ops.native import add_scaled, dot, f32, is_native, kernel, parallel_range, softmax_in_place


def attend(queries: Tensor, memory: Tensor, links: Links) -> Tensor:
    """queries [Q, heads, size] and keys with values [K, 2, heads, size] to [Q, heads, size]."""
    if is_native(queries):
        return _Attention.apply(
            queries, memory, queries.new_empty(0, 0, 0) if links.bias is None else links.bias, links
        )
    if links.keys is None:
        return torch.einsum("qhl,qlhs->qhs", attention_weights(queries, memory, links), memory[links.table, 1])
    keys, values = links.keys.pad(memory).permute(2, 0, 3, 1, 4)
    mask = None if links.causal else links.mask[:, None]
    if links.bias is not None:
        places = links.keys.positions[links.table][:, None].expand_as(links.bias)
        bias = links.bias.new_zeros(*queries.shape[:2], links.keys.width).scatter_add(
            2, places, links.bias * links.used[:, None]
        )
        mask = links.queries.pad(bias).transpose(1, 2).masked_fill(~links.mask[:, None], -torch.inf)
    padded = functional.scaled_dot_product_attention(
        links.queries.pad(queries).transpose(1, 2),
        keys,
        values,
        attn_mask=mask,
        is_causal=mask is None,
    )
    return links.queries.unpad(padded.transpose(1, 2))


def attention_weights(queries: Tensor, memory: Tensor, links: Links) -> Tensor:
    """[Q, heads, L], in the order of the links' table."""
    queries = queries / queries.shape[-1] ** 0.5
    if links.keys is None:
        scores = torch.einsum("qhs,qlhs->qhl", queries, memory[links.table, 0])
    else:
        padded = torch.einsum("nqhs,nkhs->nqhk", links.queries.pad(queries), links.keys.pad(memory[:, 0]))
        scores = links.queries.unpad(padded).take_along_dim(links.keys.positions[links.table][:, None], dim=2)
    if links.bias is not None:
        scores = scores + links.bias
    return scores.masked_fill(~links.used[:, None], -torch.inf).softmax(-1)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, memory: Tensor, bias: Tensor, links: Links) -> Tensor:
        weights = queries.new_empty(*queries.shape[:2], links.table.shape[1])
        mixed = queries.new_zeros(queries.shape)
        _forward(queries, memory, bias, links.table, links.counts, weights, mixed)
        ctx.save_for_backward(queries, memory, weights)
        ctx.links, ctx.bias_shape = links, bias.shape
        return mixed

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        queries, memory, weights = ctx.saved_tensors
        links = ctx.links
        grads = queries.new_zeros(queries.shape), memory.new_zeros(memory.shape), queries.new_zeros(ctx.bias_shape)
        _backward(queries, memory, links.table, links.counts, links.queries.offsets, weights, grad, *grads)
        return *grads, None


@kernel
def _forward(queries: Any, memory: Any, bias: Any, table: Any, counts: Any, weights: Any, mixed: Any) -> None:
    scale = f32(1 / np.sqrt(queries.shape[2]))
    for i in parallel_range(len(queries)):
        for head in range(queries.shape[1]):
            row = weights[i, head, : counts[i]]
            for j in range(len(row)):
                row[j] = scale * dot(queries[i, head], memory[table[i, j], 0, head])
            if len(bias):
                add_scaled(row, f32(1), bias[i, head])
            softmax_in_place(row, f32(1))
            for j in range(len(row)):
                add_scaled(mixed[i, head], row[j], memory[table[i, j], 1, head])


@kernel
def _backward(
    queries: Any,
    memory: Any,
    table: Any,
    counts: Any,
    offsets: Any,
    weights: Any,
    grad: Any,
    grad_queries: Any,
    grad_memory: Any,
    grad_bias: Any,
) -> None:
    scale = f32(1 / np.sqrt(queries.shape[2]))
    heads, sources = queries.shape[1], len(offsets) - 1
    # One task a head and source: no two tasks write to the same key, so the sums are reproducible.
    for task in parallel_range(heads * sources):
        source, head = np.int64(task) // heads, np.int64(task) % heads
        grad_weights = np.empty(table.shape[1], f32)
        for i in range(offsets[source], offsets[source + 1]):
            row = weights[i, head, : counts[i]]
            for j in range(len(row)):
                grad_weights[j] = dot(grad[i, head], memory[table[i, j], 1, head])
            mean = dot(row, grad_weights)
            for j in range(len(row)):
                key = table[i, j]
                grad_score = scale * row[j] * (grad_weights[j] - mean)
                if len(grad_bias):
                    grad_bias[i, head, j] = grad_score / scale
                add_scaled(grad_queries[i, head], grad_score, memory[key, 0, head])
                add_scaled(grad_memory[key, 0, head], grad_score, queries[i, head])
                add_scaled(grad_memory[key, 1, head], row[j], grad[i, head])
