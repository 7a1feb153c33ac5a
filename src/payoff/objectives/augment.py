"""RAML's targets as text, for training with any other toolkit."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from payoff.errors import PayoffError
from payoff.metrics import Metric, Segments, create_metric
from payoff.objectives.payoffs import PayoffSettings
from payoff.ragged import Array, Ragged, offsets_of, runs_within

MAX_TOKENS = 1000
_BLOCK_TOKENS = 200_000


class Augmented(NamedTuple):
    line: int
    target: str
    weight: float


def augment(lines: Iterable[str], reward: Any = None, seed: int = 1, **settings: Any) -> Iterator[Augmented]:
    """Weighted targets for lines of space-separated tokens, whose vocabulary the edits draw from."""
    payoffs = PayoffSettings.parse(settings)
    with closing(create_metric(payoffs.resolve(reward))) as metric:
        references, words = _numbered(lines)
        if not len(references):
            return
        counts = np.bincount(references.values)
        new = payoffs.distribution(counts, np.ones(len(counts), bool))
        generator = np.random.default_rng(seed)
        costs = (references.lengths + 1) * (payoffs.samples or 1)
        for rows in runs_within(np.arange(len(references)), costs, _BLOCK_TOKENS):
            block = references.take(rows)
            drawn = payoffs.draw(block, [generator] * len(rows), new, partial(_rewards, metric, words, block))
            numbers = (rows[drawn.source] + 1).tolist()
            yield from map(Augmented, numbers, _texts(drawn.tokens, words), drawn.weights.tolist())


def _numbered(lines: Iterable[str]) -> tuple[Ragged, Array]:
    ids: dict[str, int] = {}
    lengths: list[int] = []

    def tokens() -> Iterator[int]:
        for words in map(str.split, lines):
            lengths.append(len(words))
            if len(words) > MAX_TOKENS:
                raise PayoffError(f"Line {len(lengths)} has {len(words):,} tokens; the limit is {MAX_TOKENS:,}.")
            yield from (ids.setdefault(word, len(ids)) for word in words)

    values = np.fromiter(tokens(), np.int32)
    return Ragged(values, offsets_of(np.array(lengths, int))), np.array(list(ids), dtype=object)


def _texts(tokens: Ragged, words: Array) -> list[str]:
    return [" ".join(row) for row in Ragged(words[tokens.values], tokens.offsets)]


def _rewards(metric: Metric, words: Array, references: Ragged, tokens: Ragged, source: Array) -> Array:
    texts = _texts(references, words)
    return metric.rewards(Segments(_texts(tokens, words), [[texts[row]] for row in source]))
