"""Word statistics of a corpus of any size, in bounded memory."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from payoff.errors import PayoffError

MAX_DISTINCT_WORDS = 1_000_000
BATCH_PAIRS = 20_000


def in_batches(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[list[str], list[str]]]:
    """Yields source lines and target lines."""
    stream = iter(pairs)
    while batch := list(islice(stream, BATCH_PAIRS)):
        yield [source for source, _ in batch], [target for _, target in batch]


def sample_pairs(pairs: Iterable[tuple[str, str]], characters: int, seed: int) -> list[tuple[str, str]]:
    """All pairs if they fit in so many characters, otherwise a uniform sample that does."""
    draw = random.Random(seed).random
    kept: list[tuple[str, str]] = []
    share, size = 1.0, 0
    for source, target in pairs:
        if draw() < share:
            kept.append((source, target))
            size += len(source) + len(target)
            while size > characters:
                share *= 0.8
                kept = [pair for pair in kept if draw() < 0.8]
                size = sum(len(first) + len(second) for first, second in kept)
    return kept


def add_words(counts: Counter[str], lines: Iterable[str]) -> None:
    """Counts space-separated words. The rarest are forgotten when there are too many to hold."""
    for line in lines:
        counts.update(line.split(" "))
    counts.pop("", None)
    if len(counts) > MAX_DISTINCT_WORDS:
        for word, _ in counts.most_common()[MAX_DISTINCT_WORDS * 3 // 4 :]:
            del counts[word]


def by_frequency(counts: Mapping[str, int]) -> list[str]:
    """Most frequent first. Ties are alphabetical, so the corpus's order doesn't matter."""
    return sorted(sorted(counts), key=counts.__getitem__, reverse=True)


def commonest(counts: Mapping[str, int], characters: int) -> dict[str, int]:
    """The most frequent words that fit in so many characters, which bounds a learner's memory."""
    kept = {}
    for word in by_frequency(counts):
        characters -= len(word)
        if characters < 0:
            break
        kept[word] = counts[word]
    return kept


def require_text(counts: Mapping[str, int]) -> None:
    if not counts:
        raise PayoffError("Can't learn a vocabulary: the training corpus has no text on one side or both.")
