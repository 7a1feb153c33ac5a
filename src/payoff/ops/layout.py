"""How flat rows relate: which source each belongs to, and which rows each may attend to."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Grouping:
    """R rows sorted by their source: `source` is [R]. None of the `count` sources has over `width` rows."""

    source: Tensor
    count: int
    width: int

    @cached_property
    def offsets(self) -> Tensor:
        """[count + 1]: where each source's rows start."""
        return torch.searchsorted(self.source, torch.arange(self.count + 1, device=self.source.device))

    @cached_property
    def lengths(self) -> Tensor:
        return self.offsets.diff()

    @cached_property
    def positions(self) -> Tensor:
        """[R]: each row's place within its source."""
        return torch.arange(len(self.source), device=self.source.device) - self.offsets[self.source]

    @cached_property
    def table(self) -> Tensor:
        """[count, width]: each source's rows, the last one repeated to fill the width."""
        places = torch.arange(self.width, device=self.source.device)
        return torch.minimum(self.offsets[:-1, None] + places, self.offsets[1:, None] - 1)

    def pad(self, rows: Tensor) -> Tensor:
        """[R, ...] to [count, width, ...], filled with zeros."""
        padded = rows.new_zeros(self.count, self.width, *rows.shape[1:])
        return padded.index_put_((self.source, self.positions), rows)

    def unpad(self, padded: Tensor) -> Tensor:
        return padded[self.source, self.positions]


@dataclass(frozen=True, eq=False)
class Links:
    """Query i attends to the keys `table[i, :counts[i]]`; the rest of its row repeats one of those.

    `keys` is None where the keys are not sorted by source, as in a search's cache. `causal` marks
    plain chains, in which each row attends to itself and to its source's earlier rows.
    """

    table: Tensor
    counts: Tensor
    queries: Grouping
    keys: Grouping | None
    causal: bool = False
    bias: Tensor | None = None
    """[Q, heads, L], added to the scores."""

    @classmethod
    def within_source(cls, queries: Grouping, keys: Grouping) -> "Links":
        """Each query attends to every key of its own source."""
        source = queries.source
        return cls(keys.table.index_select(0, source), keys.lengths.index_select(0, source), queries, keys)

    @cached_property
    def used(self) -> Tensor:
        """[Q, L]: the entries of the table that count."""
        return torch.arange(self.table.shape[1], device=self.table.device) < self.counts[:, None]

    @cached_property
    def mask(self) -> Tensor:
        """[sources, query width, key width]. Padding queries see key 0, to keep their softmax finite."""
        assert self.keys is not None
        seen = torch.zeros(len(self.table), self.keys.width, dtype=torch.bool, device=self.table.device)
        mask = self.queries.pad(seen.scatter_(1, self.keys.positions[self.table], True))
        mask[:, :, 0] |= ~mask.any(-1)
        return mask
