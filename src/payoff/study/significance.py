"""Whether two arms differ, given that both the seeds and the test sentences are samples.

The variance of the difference between two arms' means has three parts: seeds, sentences, and each run's luck with each
sentence. The spread over seeds measures the first and the last; a bootstrap over sentences, the last two. With a few
seeds their spread is itself uncertain, so it is drawn from its χ² distribution, and the normal tail is averaged over
those draws (a generalised pivot; Weerahandi 1993). Without sentence noise, that is the t-test.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from payoff.ragged import Array

_DRAWS = 4000


class Runs(NamedTuple):
    """One arm's n runs on one test set."""

    scores: Array
    """[n]"""
    resampled: Array
    """[n, resamples], with the same draws for every run of every arm."""


class Difference(NamedTuple):
    value: float
    interval: tuple[float, float] | None
    """95%. None, like `p_value`, with under two seeds on a side."""
    p_value: float | None


def compare_runs(arm: Runs, baseline: Runs, paired: bool) -> Difference:
    """`paired` says that row i of both sides continues the same run, whose luck then cancels."""
    value = float(arm.scores.mean() - baseline.scores.mean())
    if min(len(arm.scores), len(baseline.scores)) < 2:
        return Difference(value, None, None)
    groups = [Runs(arm.scores - baseline.scores, arm.resampled - baseline.resampled)] if paired else [arm, baseline]
    spreads = [group.scores.var(ddof=1) / len(group.scores) for group in groups]
    freedoms = [len(group.scores) - 1 for group in groups]
    seeds = sum(spreads)
    # Welch's degrees of freedom.
    freedom = seeds**2 / sum(v**2 / f for v, f in zip(spreads, freedoms, strict=True)) if seeds > 1e-30 else 1
    sentences = (arm.resampled.mean(0) - baseline.resampled.mean(0)).var()
    luck = sum((group.resampled - group.resampled.mean(0)).var(1).mean() / (len(group.scores) - 1) for group in groups)

    generator = np.random.default_rng(0)
    drawn_seeds = seeds * freedom / generator.chisquare(freedom, _DRAWS)
    errors = np.sqrt(sentences + np.maximum(drawn_seeds - luck, 0)).clip(min=1e-12)
    margin = _margin(errors)
    return Difference(value, (value - margin, value + margin), _tail(abs(value), errors))


def _tail(gap: float, errors: Array) -> float:
    """The chance of a gap at least this wide, either way."""
    return float(torch.from_numpy(gap / errors / math.sqrt(2)).erfc().mean())


def _margin(errors: Array) -> float:
    """The gap whose tail is 5%."""
    low, high = 1.9 * float(errors.min()), 2 * float(errors.max())
    for _ in range(20):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if _tail(middle, errors) > 0.05 else (low, middle)
    return high


def corrected(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) correction: the chance of any false claim among them all stays within the level."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, dtype=float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)].tolist()
