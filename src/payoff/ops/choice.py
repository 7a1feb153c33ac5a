"""Choosing tokens from rows of logits: the best few, or at random."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from payoff.ops.layout import Grouping
from payoff.ops.native import exponentiate, f32, inline, is_native, kernel, maximum, parallel_range

_BLOCK = 64  # Whole blocks of a row are skipped with one vectorised test.


def top_tokens(logits: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """For logits [R, V]: the best logits [R, count], their tokens [R, count], and log-sum-exp [R]."""
    if not is_native(logits):
        best, tokens = logits.topk(count)
        return best, tokens, logits.logsumexp(1)
    best = logits.new_full((len(logits), count), -torch.inf)
    tokens, log_z = torch.zeros(best.shape, dtype=torch.int64), logits.new_empty(len(logits))
    _top_tokens(logits, best, tokens, log_z)
    return best, tokens, log_z


def draw_tokens(logits: Tensor, draws: Grouping, uniforms: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """Inverts the cumulative softmax of logits [R, V] / temperature at each of uniforms [D].

    `draws.source` names the row of each draw. Returns the tokens [D] and the log-sum-exp [R] of the
    logits as they were given.
    """
    if not is_native(logits):
        masses = (logits / temperature).softmax(1)
        cumulative = masses.cumsum(1)
        thresholds = draws.pad(uniforms.to(logits.dtype)) * cumulative[:, -1:]
        tokens = torch.searchsorted(cumulative, thresholds, right=True).clamp_(max=logits.shape[1] - 1)
        # Rounding can land a draw past the end, or on a token without mass. The best token then takes its place.
        tokens = tokens.where(masses.gather(1, tokens) > 0, masses.argmax(1, keepdim=True))
        return draws.unpad(tokens), logits.logsumexp(1)
    tokens, log_z = torch.empty(len(uniforms), dtype=torch.int64), logits.new_empty(len(logits))
    _draw_tokens(logits, draws.offsets, uniforms, f32(1 / temperature), tokens, log_z)
    return tokens, log_z


@inline
def _total(row: Any) -> Any:
    total = f32(0)
    for j in range(len(row)):
        total += row[j]
    return total


@kernel
def _top_tokens(logits: Any, best: Any, tokens: Any, log_z: Any) -> None:
    last = best.shape[1] - 1
    for i in parallel_range(len(logits)):
        for start in range(0, logits.shape[1], _BLOCK):
            block = logits[i, start : start + _BLOCK]
            if maximum(block) <= best[i, last]:
                continue
            for j in range(len(block)):
                if block[j] > best[i, last]:
                    place = last
                    while place > 0 and block[j] > best[i, place - 1]:
                        best[i, place], tokens[i, place] = best[i, place - 1], tokens[i, place - 1]
                        place -= 1
                    best[i, place], tokens[i, place] = block[j], start + j
        masses = np.empty(logits.shape[1], f32)
        log_z[i] = best[i, 0] + np.log(exponentiate(logits[i], best[i, 0], f32(1), masses))


@kernel
def _draw_tokens(logits: Any, offsets: Any, uniforms: Any, sharpness: Any, tokens: Any, log_z: Any) -> None:
    size = logits.shape[1]
    blocks = (size + _BLOCK - 1) // _BLOCK
    for i in parallel_range(len(logits)):
        top = maximum(logits[i])
        masses, bounds = np.empty(size, f32), np.empty(blocks + 1)
        log_z[i] = top + np.log(exponentiate(logits[i], top, f32(1), masses))
        if sharpness != 1:
            exponentiate(logits[i], top, sharpness, masses)
        bounds[0] = 0
        for block in range(blocks):
            bounds[block + 1] = bounds[block] + _total(masses[block * _BLOCK : (block + 1) * _BLOCK])
        for draw in range(offsets[i], offsets[i + 1]):
            threshold = uniforms[draw] * bounds[blocks]
            block = 0
            while block < blocks - 1 and bounds[block + 1] <= threshold:
                block += 1
            token, reached = block * _BLOCK, bounds[block] + masses[block * _BLOCK]
            while reached <= threshold and token < size - 1:
                token += 1
                reached += masses[token]
            tokens[draw] = token if masses[token] > 0 else np.argmax(masses)
