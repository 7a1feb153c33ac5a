"""Rows of unequal length, stored end to end without padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets_of(lengths: Array) -> Array:
    """[R] lengths to [R + 1] offsets."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spans(starts: Array, lengths: Array) -> Array:
    """The concatenation of `arange(start, start + length)` for each pair."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row r is `values[offsets[r]:offsets[r + 1]]`. Both arrays may be memory-mapped."""

    values: Array
    offsets: Array

    @classmethod
    def of(cls, rows: Sequence[Sequence[int] | Array]) -> "Ragged":
        offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        return cls(np.fromiter(chain.from_iterable(rows), np.int64, offsets[-1]), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> Array:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def rows(self) -> Array:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def positions(self) -> Array:
        """The place of each value within its row."""
        return np.arange(self.offsets[-1]) - self.offsets[self.rows]

    def locate(self, rows: Array) -> Array:
        """Where the values of these rows lie."""
        return spans(self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows])

    def take(self, rows: Array) -> "Ragged":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return Ragged(np.asarray(self.values[self.locate(rows)], np.int64), offsets_of(lengths))

    def ending_with(self, value: int) -> "Ragged":
        return Ragged(np.insert(self.values, self.offsets[1:], value), offsets_of(self.lengths + 1))

    def cut_to(self, longest: int) -> "Ragged":
        return Ragged(self.values[self.positions < longest], offsets_of(np.minimum(self.lengths, longest)))

    def followed_by(self, other: "Ragged") -> "Ragged":
        """These rows, then the other's."""
        lengths = np.concatenate([self.lengths, other.lengths])
        return Ragged(np.concatenate([self.values, other.values]), offsets_of(lengths))

    def tolist(self) -> list[list[int]]:
        values, offsets = self.values.tolist(), self.offsets.tolist()
        return [values[start:end] for start, end in zip(offsets, offsets[1:], strict=False)]


def runs_within(items: Array, costs: Array, budget: int) -> list[Array]:
    """Cuts `items` into consecutive runs that each cost at most `budget`, or hold a single item."""
    totals = offsets_of(costs)
    runs, start = [], 0
    while start < len(items):
        end = max(start + 1, int(totals.searchsorted(totals[start] + budget, side="right")) - 1)
        runs.append(items[start:end])
        start = end
    return runs
