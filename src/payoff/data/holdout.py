"""Validation data for users who give none."""

import hashlib
import heapq
from collections.abc import Iterable

from payoff.data.pair import Pair
from payoff.data.seen import SeenPairs
from payoff.data.settings import DataSettings
from payoff.errors import PayoffError

MOST_HELD_OUT, FEWEST_HELD_OUT = 1000, 50
_PAIRS_PER_HELD_OUT = 20


class NothingUnseen(PayoffError):
    """The starting model has trained on nearly all of the corpus."""


def hold_out(pairs: Iterable[Pair], settings: DataSettings, seen: SeenPairs) -> list[Pair]:
    """The first pair of each of the sources with the smallest hashes, among those that the model has not `seen`.

    A hash stands for a seeded draw. It takes one pass, treats all copies of a source alike, and picks
    the same sources whatever the run's seed and the order of the corpus. Any beginning of the result is such a draw.
    """
    most = settings.holdout or MOST_HELD_OUT
    heap: list[tuple[int, str]] = []  # negated hashes, so that the largest is on top
    chosen: dict[str, Pair] = {}
    usable = known = 0
    for pair, is_seen in seen.marking_sources(pairs):
        if pair.is_empty or _most_spaces(pair) >= settings.max_length:
            continue
        usable, known = usable + 1, known + is_seen
        if is_seen or pair.source in chosen:
            continue
        entry = -int.from_bytes(hashlib.blake2s(pair.source.encode(), digest_size=8).digest()), pair.source
        if len(heap) <= most:
            chosen[pair.source] = pair
            heapq.heappush(heap, entry)
        elif entry > heap[0]:
            chosen[pair.source] = pair
            del chosen[heapq.heapreplace(heap, entry)[1]]
    wanted = min(most, max(1, usable // _PAIRS_PER_HELD_OUT))
    if known and len(heap) < min(wanted, FEWEST_HELD_OUT):
        raise NothingUnseen(
            f"The starting model has trained on {known:,} of these {usable:,} pairs, which leaves too few to "
            "validate on. Give --valid, such as the corpus that validated that model."
        )
    if len(heap) == 1 and not known:
        raise PayoffError("The training data has too few sentences to hold any out. Give --valid.")
    # The heap has one source to spare, so that at least one is left to train on.
    return [chosen[source] for _, source in heapq.nlargest(min(len(heap) - (not known), wanted), heap)]


def _most_spaces(pair: Pair) -> int:
    """A bound on the tokens, which can't be counted before the tokenizer is learnt."""
    return max(pair.source.count(" "), (pair.target or "").count(" "))
