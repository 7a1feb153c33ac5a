"""Beam search. Greedy search is a beam of one."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from payoff.ops.choice import top_tokens
from payoff.ops.output import BANNED
from payoff.ragged import Array
from payoff.search.loop import host
from payoff.search.rules import Rule
from payoff.symbols import EOS, PAD, UNK


class Hypothesis(NamedTuple):
    tokens: list[int]
    """Ends in EOS."""
    score: float
    cut: bool
    """Whether the length limit ended it."""


class Extensions(NamedTuple):
    """[S, C] ways to go on: the slot that each extends, its token, and its score (-inf for none)."""

    slots: Array
    tokens: Array
    scores: Array

    def best(self, count: int) -> "Extensions":
        order = np.argsort(-self.scores, axis=1, kind="stable")[:, :count]
        return Extensions(*(np.take_along_axis(part, order, axis=1) for part in self))


class Beams:
    """`size` slots for each of S sources. A finished hypothesis keeps its slot and its score for as long
    as it is among the best, and costs no decoder row."""

    def __init__(self, sources: int, size: int, rule: Rule) -> None:
        self.size, self.rule = size, rule
        self.scores = np.full((sources, size), -np.inf)
        self.scores[:, 0] = 0
        self.tokens = np.zeros((sources, size, 0), np.int32)
        self.finished = np.zeros((sources, size), bool)
        self._number_rows()

    def _number_rows(self) -> None:
        self.alive = (self.scores > -np.inf) & ~self.finished
        self.rows = np.cumsum(self.alive).reshape(self.alive.shape) - 1

    def extensions(self, logits: Tensor, must_end: Array | None = None) -> Extensions:
        """More than `size` of the best extensions of each slot. Sources in `must_end` [S] get only EOS."""
        # Three spare: UNK, EOS at the first step and a reference's own token may all be ruled out.
        count = min(self.size + 3, logits.shape[1])
        best, top, log_z = (host(part) for part in top_tokens(logits, count))
        if must_end is not None and (ending := must_end[np.nonzero(self.alive)[0]]).any():
            best[ending], top[ending] = BANNED, EOS
            best[ending, 0] = host(logits[:, EOS])[ending]
        ruled_out = (best < BANNED / 2) | (top == UNK) | ((top == EOS) & (self.tokens.shape[2] == 0))
        extended = self.rule.extend(self.scores[self.alive][:, None], self.rule.of_tokens(best, log_z[:, None]))
        shape = (*self.scores.shape, count)
        scores, tokens = np.full(shape, -np.inf), np.full(shape, PAD)
        scores[self.alive], tokens[self.alive] = np.where(ruled_out, -np.inf, extended), top
        scores[self.finished, 0] = self.scores[self.finished]
        slots = np.broadcast_to(np.arange(self.size)[:, None], shape)
        return Extensions(*(part.reshape(len(scores), -1) for part in (slots, tokens, scores)))

    def sequences(self, chosen: Extensions) -> Array:
        """[S, C, steps + 1], with PAD after a finished hypothesis."""
        prefixes = self.tokens[np.arange(len(self.tokens))[:, None], chosen.slots]
        return np.concatenate([prefixes, chosen.tokens[:, :, None].astype(np.int32)], axis=2)

    def keep(self, chosen: Extensions) -> tuple[Array, Array]:
        """Makes [S, size] extensions the new beams, and returns the parents and tokens of the next rows."""
        parents = np.take_along_axis(self.rows, chosen.slots, axis=1)
        self.tokens, self.scores = self.sequences(chosen), chosen.scores
        self.finished = (chosen.tokens == EOS) | (chosen.tokens == PAD)
        self._number_rows()
        return parents[self.alive], chosen.tokens[self.alive]


class BeamSearch:
    """Runs until each source's whole beam has finished. `limits` [S] bounds the lengths."""

    def __init__(self, limits: Array, size: int, rule: Rule) -> None:
        self.limits, self.beams = limits, Beams(len(limits), size, rule)

    def choose(self, step: int, logits: Tensor) -> tuple[Array, Array]:
        extensions = self.beams.extensions(logits, must_end=self.limits <= step + 1)
        return self.beams.keep(extensions.best(self.beams.size))

    def results(self, length_penalty: float = 1.0) -> list[list[Hypothesis]]:
        """Each source's hypotheses, best first."""
        beams = self.beams
        lengths = (beams.tokens != PAD).sum(2)
        scores = beams.rule.for_ranking(beams.scores, np.maximum(lengths, 1), length_penalty)
        return [
            [
                Hypothesis(
                    beams.tokens[source, slot, : lengths[source, slot]].tolist(),
                    float(scores[source, slot]),
                    bool(lengths[source, slot] >= self.limits[source]),
                )
                for slot in slots
                if scores[source, slot] > -np.inf
            ]
            for source, slots in enumerate(np.argsort(-scores, axis=1, kind="stable"))
        ]
