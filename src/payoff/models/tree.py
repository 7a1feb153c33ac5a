"""Candidates as a prefix tree of flat nodes, so that a shared prefix is computed once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from payoff.ops.layout import Grouping, Links
from payoff.ragged import Array, Ragged
from payoff.symbols import EOS


def grouping(source: Array, count: int, device: torch.device) -> Grouping:
    return Grouping(torch.as_tensor(source, device=device), count, int(np.bincount(source).max()))


def _padded(sequences: Ragged) -> Array:
    table = np.full((len(sequences), sequences.lengths.max()), -1)
    table[sequences.rows, sequences.positions] = sequences.values
    return table


def prefix_order(sequences: Ragged, source: Array) -> Array:
    """The order in which sequences with the same source and prefix are neighbours."""
    if np.all(np.diff(source) > 0):
        return np.arange(len(source))
    return np.lexsort((*_padded(sequences).T[::-1], source))


@dataclass(frozen=True, eq=False)
class Tree:
    """N nodes, sorted by source, with parents before children. A node stands for a prefix: it reads the
    prefix's last token (EOS at a root), and its output scores whatever follows."""

    token: Array
    depth: Array
    source: Array
    ancestors: Array
    """[N, longest]: the path from the root to the node, then the node again to fill the row."""
    node_of_token: Array
    """[T]: for each token of the sequences, the node that predicts it."""
    source_count: int
    device: torch.device

    @classmethod
    def build(cls, sequences: Ragged, source: Array, source_count: int, device: torch.device) -> "Tree":
        """The tree of non-empty `sequences`, each of which translates `source[i]`."""
        order = prefix_order(sequences, source)
        table, source = _padded(sequences)[order], source[order]
        reads = np.insert(table[:, :-1], 0, EOS, axis=1)
        exists = table >= 0
        shared = np.zeros_like(exists)
        same = (reads[1:] == reads[:-1]) & exists[:-1] & (source[1:] == source[:-1])[:, None]
        shared[1:] = np.logical_and.accumulate(same, axis=1)
        new = exists & ~shared
        # Numbers grow down the table, so a running maximum hands each node to the rows that share it.
        nodes = np.maximum.accumulate(np.cumsum(new).reshape(new.shape) * new, axis=0) - 1
        row, depth = np.nonzero(new)
        ancestors = nodes[row[:, None], np.minimum(np.arange(table.shape[1]), depth[:, None])]
        node_of_token = nodes[np.argsort(order)[sequences.rows], sequences.positions]
        return cls(reads[new], depth, source[row], ancestors, node_of_token, source_count, device)

    def under(self, chain: Array) -> "tuple[Tree, Array]":
        """The tree with nodes that read `chain` above each root, and the new numbers of its old nodes."""
        sources, rank = np.unique(self.source, return_inverse=True)
        nodes = np.arange(len(self)) + (rank + 1) * len(chain)
        steps = np.arange(len(chain))
        added = (nodes[np.searchsorted(self.source, sources)] - len(chain))[:, None] + steps
        token, depth, source = np.empty((3, len(self) + added.size), int)
        token[nodes], depth[nodes], source[nodes] = self.token, self.depth + len(chain), self.source
        token[added], depth[added], source[added] = chain, steps, sources[:, None]
        ancestors = np.empty((len(token), len(chain) + self.ancestors.shape[1]), int)
        ancestors[nodes] = np.hstack([added[rank], nodes[self.ancestors]])
        ancestors[added] = added[:, np.minimum(np.arange(ancestors.shape[1]), steps[:, None])]
        return Tree(token, depth, source, ancestors, nodes[self.node_of_token], self.source_count, self.device), nodes

    def __len__(self) -> int:
        return len(self.token)

    @property
    def parent(self) -> Array:
        """A root is its own parent."""
        return self.ancestors[np.arange(len(self)), np.maximum(self.depth - 1, 0)]

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    @cached_property
    def rows(self) -> Grouping:
        return grouping(self.source, self.source_count, self.device)

    @cached_property
    def links(self) -> Links:
        """Each node attends to its ancestors and itself."""
        chains = bool(np.all(np.arange(len(self)) - self.ancestors[:, 0] == self.depth))
        return Links(self.tensor(self.ancestors), self.tensor(self.depth + 1), self.rows, self.rows, chains)
