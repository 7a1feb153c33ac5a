"""Validation data for users who give none."""

import hashlib
import heapq
from collections.abc import Iterable

from payoff.data.pair import Pair
from payoff.data.settings import DataSettings
from payoff.errors import PayoffError

_PAIRS_PER_HELD_OUT = 20


def hold_out(pairs: Iterable[Pair], settings: DataSettings) -> list[Pair]:
    """The first pair of each of the sources with the smallest hashes.

    A hash stands for a seeded draw. It takes one pass, treats all copies of a source alike, and picks
    the same sources whatever the run's seed and the order of the corpus.
    """
    heap: list[tuple[int, str]] = []  # negated hashes, so that the largest is on top
    chosen: dict[str, Pair] = {}
    usable = 0
    for pair in pairs:
        if pair.is_empty or _most_spaces(pair) >= settings.max_length:
            continue
        usable += 1
        if pair.source in chosen:
            continue
        entry = -int.from_bytes(hashlib.blake2s(pair.source.encode(), digest_size=8).digest()), pair.source
        chosen[pair.source] = pair
        if len(heap) < settings.holdout + 1:
            heapq.heappush(heap, entry)
        else:
            del chosen[heapq.heappushpop(heap, entry)[1]]
    if len(heap) == 1:
        raise PayoffError("The training data has too few sentences to hold any out. Give --valid.")
    # The heap has one source to spare, so that at least one is left to train on.
    size = min(len(heap) - 1, max(1, usable // _PAIRS_PER_HELD_OUT))
    return [chosen[source] for _, source in heapq.nlargest(size, heap)]


def _most_spaces(pair: Pair) -> int:
    """A bound on the tokens, which can't be counted before the tokenizer is learnt."""
    return max(pair.source.count(" "), (pair.target or "").count(" "))
