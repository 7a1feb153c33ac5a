"""Which pairs are trained on, and why the others are not."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, compress

import numpy as np

from payoff.data.pair import Pair
from payoff.data.settings import DataSettings
from payoff.data.tokenizing import Encoder
from payoff.ragged import Array, Ragged

LIMITS = {"min_length", "max_length", "max_words", "max_ratio"}


class TextFilter:
    """Drops the pairs that can be told by their text: empty ones, and those in validation or test data."""

    def __init__(self, valid: Iterable[Iterable[Pair]], held_out: bool, test_sources: Iterable[str] = ()) -> None:
        overlap = "held out for validation" if held_out else "also in validation data"
        # For each source and target, why the pair is dropped. None stands for every translation of the source.
        self._reasons: dict[str, dict[str | None, str]] = {}
        for pair in chain.from_iterable(valid):
            self._reasons.setdefault(pair.source, {})[None if held_out else pair.target] = overlap
        self._reasons |= {source: {None: "also in test data"} for source in test_sources}

    def apply(self, pairs: Iterable[Pair], dropped: Counter[str]) -> Iterator[Pair]:
        for pair in pairs:
            reasons = self._reasons.get(pair.source)
            if pair.is_empty:
                dropped["empty"] += 1
            elif reasons and (pair.target is None or None in reasons or pair.target in reasons):
                dropped[next(iter(reasons.values()))] += 1
            else:
                yield pair


def encode_within_limits(
    pairs: list[Pair], tokenizer: Encoder, settings: DataSettings, dropped: Counter[str]
) -> tuple[list[Pair], Ragged, Ragged | None]:
    """The pairs of a block that are within the limits of length, with their source and target ids."""
    sides = [tokenizer.encode_source([pair.source for pair in pairs])]
    if pairs[0].target is not None:
        sides.append(tokenizer.encode_target([pair.target or "" for pair in pairs]))
    keep = np.ones(len(pairs), bool)
    for reason, fails in _length_faults(sides, tokenizer, settings):
        if count := int((keep & fails).sum()):
            dropped[reason] += count
        keep &= ~fails
    kept = keep.tolist()
    source, *target = (Ragged.of(list(compress(side, kept))) for side in sides)
    return list(compress(pairs, kept)), source, target[0] if target else None


def _length_faults(
    sides: list[list[list[int]]], tokenizer: Encoder, settings: DataSettings
) -> Iterator[tuple[str, Array]]:
    """Each reason to drop a pair, with the [pairs] mask of those that it applies to."""
    tokens = np.array([list(map(len, side)) for side in sides])
    yield "empty", tokens.min(0) == 0
    yield f"too short (data.min_length={settings.min_length})", tokens.min(0) < settings.min_length
    yield f"too long (data.max_length={settings.max_length})", tokens.max(0) > settings.max_length
    if settings.max_words or settings.max_ratio:
        counters = tokenizer.word_counts_source, tokenizer.word_counts_target
        words = np.array([count(side) for count, side in zip(counters, sides, strict=False)])
        if settings.max_words:
            yield f"too long (data.max_words={settings.max_words})", words.max(0) > settings.max_words
        if ratio := settings.max_ratio:
            yield f"over the length ratio (data.max_ratio={ratio:g})", words.max(0) > ratio * words.min(0)
