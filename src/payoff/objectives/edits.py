"""RAML's proposals: targets drawn around a reference, fewer the more edits away they are.

The thesis prints exp(-e / τ), which would replace nearly every word. Its experiments, like those of
Norouzi et al. (2016), used τ' = τ / (1 + ln(V - 1)) in place of τ, and so does this module.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from payoff.errors import PayoffError
from payoff.ragged import Array, Ragged

_LONGEST_NGRAM = 4


class Replacements:
    """The distribution of new tokens. Only the `ordinary` ids [V] are written or edited."""

    def __init__(self, weights: Array, ordinary: Array) -> None:
        self.ordinary, self.size = ordinary, int(ordinary.sum())
        if self.size < 2:
            raise PayoffError("Editing needs a vocabulary of at least two ordinary tokens.")
        self.probabilities = weights * ordinary / weights[ordinary].sum()
        self._cumulative = np.cumsum(self.probabilities)
        self._last = np.flatnonzero(ordinary)[-1]

    @classmethod
    def uniform(cls, ordinary: Array) -> "Replacements":
        return cls(np.ones(len(ordinary)), ordinary)

    @classmethod
    def unigram(cls, counts: Array, ordinary: Array) -> "Replacements":
        # The trace keeps "any other token" defined where the text has only one.
        return cls(counts + 1e-6, ordinary)

    def draw(self, uniforms: Array) -> Array:
        return np.minimum(self._cumulative.searchsorted(uniforms, side="right"), self._last)

    def draw_other_than(self, tokens: Array, uniforms: Array) -> Array:
        own = self.probabilities[tokens]
        thresholds = uniforms * (1 - own)
        return self.draw(thresholds + own * (thresholds >= self._cumulative[tokens] - own))


class Edited(NamedTuple):
    tokens: Ragged
    edits: Array
    """The number of edits in each row."""


def edit_cost(tau: float, size: int) -> float:
    """1 / τ'."""
    return (1 + math.log(size - 1)) / tau if tau else math.inf


def replacement_rate(tau: float, size: int) -> float:
    """P(e) ∝ C(n, e) (V - 1)^e exp(-e / τ') is a binomial: this is each token's chance."""
    odds = (size - 1) * math.exp(-edit_cost(tau, size))
    return odds / (1 + odds)


@functools.lru_cache(maxsize=512)
def edit_table(length: int, tau: float, size: int) -> Array:
    """P(e, s) ∝ C(n, s) C(n + e - 2s, e - s) V^e exp(-e / τ'), for s of the e edits on reference tokens."""
    log_factorial = np.concatenate([[0], np.cumsum(np.log(np.arange(1, 2 * length + 2)))])

    def log_choose(total: Array | int, chosen: Array) -> Array:
        return log_factorial[total] - log_factorial[chosen] - log_factorial[total - chosen]

    e, s = np.tril_indices(length + 1)
    cost = min(edit_cost(tau, size), 1e9)
    log_mass = log_choose(length, s) + log_choose(length + e - 2 * s, e - s) + e * (math.log(size) - cost)
    table = np.zeros((length + 1, length + 1))
    table[e, s] = np.exp(log_mass - log_mass.max())
    return table / table.sum()


def hamming(references: Ragged, generators: Sequence[Generator], tau: float, new: Replacements) -> Edited:
    """Row i is drawn from `generators[i]`, as in the other proposals."""
    lengths = references.lengths.tolist()
    draws = np.concatenate([generator.random(n) for generator, n in zip(generators, lengths, strict=True)])
    rate = replacement_rate(tau, new.size)
    edited = (draws < rate) & new.ordinary[references.values]
    tokens = references.values.copy()
    # A draw that fell below the rate is still uniform within it.
    tokens[edited] = new.draw_other_than(tokens[edited], draws[edited] / rate)
    return Edited(Ragged(tokens, references.offsets), np.bincount(references.rows[edited], minlength=len(references)))


def _row_by_row(
    edit: Callable[[Array, Generator, float, Replacements], tuple[Array, int]],
) -> Callable[[Ragged, Sequence[Generator], float, Replacements], Edited]:
    def edit_all(references: Ragged, generators: Sequence[Generator], tau: float, new: Replacements) -> Edited:
        rows = [edit(row.copy(), generator, tau, new) for row, generator in zip(references, generators, strict=True)]
        return Edited(Ragged.of([tokens for tokens, _ in rows]), np.array([edits for _, edits in rows]))

    return edit_all


@_row_by_row
def edit_distance(tokens: Array, generator: Generator, tau: float, new: Replacements) -> tuple[Array, int]:
    editable = np.flatnonzero(new.ordinary[tokens])
    length = len(editable)
    cumulative = edit_table(length, tau, new.size).cumsum()
    edits, changes = divmod(int(cumulative.searchsorted(generator.random() * cumulative[-1], "right")), length + 1)
    if not edits:
        return tokens, 0
    changed = np.zeros(len(tokens), bool)
    changed[generator.choice(editable, changes, replace=False)] = True
    deleted = changed & (generator.random(len(tokens)) < 1 / new.size)
    tokens[changed] = new.draw_other_than(tokens[changed], generator.random(changes))
    # Stars and bars: a uniform multiset of the gaps, which lie before each kept token and at the end.
    gaps, insertions = np.append(np.flatnonzero(~changed), len(tokens)), edits - changes
    bars = np.sort(generator.choice(len(gaps) + insertions - 1, insertions, replace=False)) - np.arange(insertions)
    tokens = np.insert(tokens, gaps[bars], new.draw(generator.random(insertions)))
    return tokens[~np.insert(deleted, gaps[bars], False)], edits


@_row_by_row
def ngram(tokens: Array, generator: Generator, tau: float, new: Replacements) -> tuple[Array, int]:
    """Replaces one run of one to four tokens (Ma et al. 2017)."""
    editable = np.flatnonzero(new.ordinary[tokens])
    if not tau or not len(editable):
        return tokens, 0
    length = int(generator.integers(1, min(_LONGEST_NGRAM, len(editable)), endpoint=True))
    run = editable[generator.integers(len(editable) - length + 1) :][:length]
    tokens[run] = new.draw_other_than(tokens[run], generator.random(length))
    return tokens, length


PROPOSALS = {"hamming": hamming, "edit": edit_distance, "ngram": ngram}
