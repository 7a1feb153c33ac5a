"""Finding where the sides of a corpus drift apart, from the lengths of its sentences (after Gale and Church, 1993)."""

import logging
import math
from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from payoff.data.pair import Pair
from payoff.errors import PayoffError
from payoff.ragged import Array

log = logging.getLogger(__name__)

_OFFSETS = [offset for size in range(1, 9) for offset in (-size, size)]
_FEWEST_PAIRS = 12
_SMOOTHING, _LARGEST_MISFIT = 5, 0.5
_PENALTY = 0.2  # in standard deviations a pair, so that a stretch doesn't grow by chance
_FALSE_ALARMS = 0.001
# Automatically aligned corpora slip now and then, which harms a model no more than their other noise.
_MINOR_PAIRS, _MINOR_SHARE = 500, 0.01


class Drift(NamedTuple):
    """From pair `start` up to `end`, counted from 0, source n goes with target n + `offset`."""

    start: int
    end: int
    offset: int


def in_step(name: str, pairs: Iterable[Pair], unit: str) -> Iterator[Pair]:
    """The same pairs. After the last, it refuses them if their sides have drifted apart."""
    sources, targets = array("i"), array("i")
    for pair in pairs:
        sources.append(len(pair.source))
        targets.append(len(pair.target or ""))
        yield pair
    drifts = find_drifts(np.asarray(sources), np.asarray(targets))
    if not drifts:
        return
    start, end, offset = drifts[0]
    message = (
        f"The sides of {name} drift apart at about {unit} {start + 1:,}: from there to {end:,}, source n matches "
        f"target n {'+' if offset > 0 else '-'} {abs(offset)}."
    )
    if sum(drift.end - drift.start for drift in drifts) < min(_MINOR_PAIRS, _MINOR_SHARE * len(sources)):
        log.warning("%s", message)
    else:
        raise PayoffError(
            f"{message} One side has lost or gained text there. If the corpus is right as it is, add "
            "--set data.check_alignment=false."
        )


def find_drifts(source_lengths: Array, target_lengths: Array) -> list[Drift]:
    """For each offset, the stretch that it explains best, if that is beyond chance. The earliest comes first."""
    size = len(source_lengths)
    if size < _FEWEST_PAIRS:
        return []
    sources, targets = (np.log(side.astype(np.float32) + _SMOOTHING) for side in (source_lengths, target_lengths))
    targets -= targets.mean() - sources.mean()

    def misfits(offset: int) -> Array:
        return np.minimum(np.abs(sources - np.roll(targets, -offset)), _LARGEST_MISFIT)

    # A source's misfit with its neighbours' targets is what chance gives.
    mean, mean_square = np.zeros((2, size), np.float32)
    for own in map(misfits, _OFFSETS):
        mean += own / len(_OFFSETS)
        mean_square += own**2 / len(_OFFSETS)
    spread = np.sqrt(np.maximum(mean_square - mean**2, 1e-3))

    def agreement(offset: int) -> Array:
        return (mean - misfits(offset)) / spread

    as_given, drifts = agreement(0), []
    # A poor match as given is only weak evidence for any one offset.
    against = np.maximum(as_given / 2, as_given) + _PENALTY
    least_z = math.sqrt(2 * math.log(size * len(_OFFSETS) / _FALSE_ALARMS))
    for offset in _OFFSETS:
        shifted = agreement(offset)
        start, end = _heaviest_stretch(shifted - against)
        total = shifted[start:end].sum()
        is_likely = total > least_z * math.sqrt(end - start) and as_given[start:end].sum() < total / 2
        if is_likely and end - start >= _FEWEST_PAIRS:
            drifts.append(Drift(_likeliest_slip(misfits(0)[:end], misfits(offset)[:end], offset), end, offset))
    return sorted(drifts)


def _likeliest_slip(as_given: Array, shifted: Array, offset: int) -> int:
    """From the misfits up to a drift's end. Where targets were lost, as many sources have no partner at all."""
    orphans = max(-offset, 0)
    before, after = (np.append(0, np.cumsum(own, dtype=float)) for own in (as_given, shifted))
    return int(np.argmin(before[: len(before) - orphans] - after[orphans:]))


def _heaviest_stretch(values: Array) -> tuple[int, int]:
    sums = np.concatenate([[0], np.cumsum(values, dtype=float)])
    end = int(np.argmax(sums - np.minimum.accumulate(sums)))
    return int(np.argmin(sums[: end + 1])), end
