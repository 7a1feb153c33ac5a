"""Ancestral sampling. Samples that share a prefix share its decoder row."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from payoff.models.tree import grouping
from payoff.ops.choice import draw_tokens
from payoff.ops.output import BANNED
from payoff.ragged import Array, Ragged, offsets_of
from payoff.search.loop import host
from payoff.symbols import EOS


class Samples(NamedTuple):
    tokens: Ragged
    """`count` rows a source. A row ends in EOS unless the length limit cut it."""
    log_probs: Tensor
    """[T], under the decoder's logits as they were given."""
    states: Tensor | None
    """[T, E]: the decoder state that chose each token, if wanted."""


class Sampler:
    """Draws `count` samples for each source, from that source's own generator alone.

    A source's samples start with its row of `forced`. `states` returns the decoder's current states.
    """

    def __init__(
        self,
        generators: Sequence[np.random.Generator],
        limits: Array,
        count: int,
        temperature: float = 1.0,
        forced: Ragged | None = None,
        allow_empty: bool = True,
        states: Callable[[], Tensor] | None = None,
    ) -> None:
        self.count, self.temperature, self.allow_empty, self.states = count, temperature, allow_empty, states
        self.limits = np.repeat(limits, count)
        self.uniforms = np.zeros((len(self.limits), limits.max()))
        for source, (generator, limit) in enumerate(zip(generators, limits, strict=True)):
            self.uniforms[source * count : (source + 1) * count, :limit] = generator.random((count, limit))
        self.forced = np.full((len(limits), limits.max()), -1)
        if forced is not None:
            self.forced[forced.rows, forced.positions] = forced.values
        self.alive = np.arange(len(self.limits))
        self.rows = self.alive // count
        self.steps: list[tuple[Array, Array, Tensor, Tensor | None]] = []

    def choose(self, step: int, logits: Tensor) -> tuple[Array, Array]:
        alive, size = self.alive, logits.shape[1]
        withheld = None
        if step == 0 and not self.allow_empty:
            withheld = logits[:, EOS].clone()
            logits[:, EOS] = BANNED
        draws = grouping(self.rows, len(logits), logits.device)
        uniforms = torch.as_tensor(self.uniforms[alive, step], device=logits.device)
        drawn, log_z = draw_tokens(logits, draws, uniforms, self.temperature)
        if withheld is not None:
            log_z = log_z.logaddexp(withheld)
        forced = self.forced[alive // self.count, step]
        tokens = np.where(forced >= 0, forced, host(drawn))
        log_probs = logits[draws.source, torch.as_tensor(tokens, device=logits.device)] - log_z[draws.source]
        self.steps.append((alive, tokens, log_probs, self.states()[draws.source] if self.states else None))

        going = (tokens != EOS) & (step + 1 < self.limits[alive])
        nodes, rows = np.unique((self.rows * size + tokens)[going], return_inverse=True)
        order = np.argsort(rows, kind="stable")
        self.alive, self.rows = alive[going][order], rows[order]
        return nodes // size, nodes % size

    def results(self) -> Samples:
        alive, tokens, log_probs, states = zip(*self.steps, strict=True)
        sample = np.concatenate(alive)
        order = np.argsort(sample, kind="stable")
        index = torch.as_tensor(order, device=log_probs[0].device)
        return Samples(
            Ragged(np.concatenate(tokens)[order], offsets_of(np.bincount(sample))),
            torch.cat(log_probs)[index],
            torch.cat(states)[index] if self.states else None,
        )
