"""Batches by token budget or by sentences, grouped by length and shuffled each epoch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from payoff.data.pair import Pair
from payoff.data.store import TokenStore
from payoff.ragged import Array, Ragged, offsets_of, runs_within
from payoff.symbols import EOS


class TrainingSet:
    """Several corpora as one. A pair of a corpus of weight w is seen w times an epoch, on average."""

    def __init__(self, stores: Sequence[TokenStore], weights: Sequence[float]) -> None:
        self.stores, self.weights = stores, weights
        self.starts = offsets_of(np.array([len(store) for store in stores]))
        self.has_targets = all(store.target is not None for store in stores)
        self.source_lengths = self._lengths("source")
        self.lengths = self._lengths("target") if self.has_targets else self.source_lengths
        """Target tokens with EOS, or source tokens where there are no targets."""

    def _lengths(self, side: str) -> Array:
        return np.concatenate([np.diff(getattr(store, side).offsets).astype(np.int32) + 1 for store in self.stores])

    @property
    def target_counts(self) -> Array:
        return np.sum([w * store.target_counts for store, w in zip(self.stores, self.weights, strict=True)], axis=0)

    def epoch(self, seed: int, number: int, size: int, by_tokens: bool, window: int) -> list[Array]:
        """The ids of each batch. Pairs are sorted by length within every `window` batches' worth."""
        generator = np.random.default_rng([seed, number])
        ids = []
        for start, store, weight in zip(self.starts, self.stores, self.weights, strict=False):
            copies, extra = divmod(max(1, round(weight * len(store))), len(store))
            ids += [start + np.arange(len(store))] * copies + [start + generator.choice(len(store), extra, False)]
        order = generator.permutation(np.concatenate(ids))
        costs = self.lengths if by_tokens else np.ones_like(self.lengths)
        if window > 1:
            windows = runs_within(order, costs[order], size * window)
            order = np.concatenate([own[np.argsort(self.lengths[own], kind="stable")] for own in windows])
        batches = runs_within(order, costs[order], size)
        return [np.sort(batches[index]) for index in generator.permutation(len(batches))]

    def sample(self, pairs: int, block: int) -> Iterator[tuple[Ragged, Ragged]]:
        """Blocks of sources and references, drawn evenly from all corpora whatever their weights."""
        ids = np.random.default_rng(0).choice(len(self.lengths), min(pairs, len(self.lengths)), replace=False)
        for part in np.array_split(ids, -(-len(ids) // block)):
            batch = Batch.of(self, np.sort(part), ())
            yield batch.side("source"), batch.references

    def by_store(self, ids: Array) -> list[tuple[TokenStore, Array]]:
        """Sorted ids to each store's own rows."""
        parts = np.split(ids, np.searchsorted(ids, self.starts[1:-1]))
        return [(store, own - start) for store, own, start in zip(self.stores, parts, self.starts, strict=False)]


@dataclass(frozen=True, eq=False)
class Batch:
    data: TrainingSet
    ids: Array
    """Sorted."""
    seed: tuple[int, ...]
    places: Array
    """Each pair's place within its whole update."""

    @classmethod
    def of(cls, data: TrainingSet, ids: Array, seed: tuple[int, ...]) -> "Batch":
        return cls(data, ids, seed, np.arange(len(ids)))

    def __len__(self) -> int:
        return len(self.ids)

    def part(self, rows: Array) -> "Batch":
        return replace(self, ids=self.ids[rows], places=self.places[rows])

    def side(self, side: str) -> Ragged:
        parts = [getattr(store, side).take(rows) for store, rows in self.data.by_store(self.ids)]
        return reduce(Ragged.followed_by, parts)

    @cached_property
    def sources(self) -> Ragged:
        """With EOS."""
        return self.side("source").ending_with(EOS)

    @cached_property
    def references(self) -> Ragged:
        """Without EOS."""
        return self.side("target")

    @cached_property
    def targets(self) -> Ragged:
        """With EOS."""
        return self.references.ending_with(EOS)

    @cached_property
    def pairs(self) -> list[Pair]:
        return [pair for store, rows in self.data.by_store(self.ids) for pair in store.pairs(rows)]

    @cached_property
    def generators(self) -> list[np.random.Generator]:
        """One a pair, so that what is drawn for it doesn't depend on how the update is divided."""
        return [np.random.default_rng([*self.seed, place]) for place in self.places.tolist()]

    @property
    def lengths(self) -> Array:
        return self.data.lengths[self.ids]

    @property
    def target_tokens(self) -> int:
        return int(self.lengths.sum()) if self.data.has_targets else 0
