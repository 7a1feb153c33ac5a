"""Counting the n-grams that sentences share, for a whole batch in a few array operations.

An n-gram is a node of a prefix tree, and its key is its parent's number joined with its last symbol.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count

import numpy as np

from payoff.metrics.base import Metric
from payoff.metrics.segments import Segments
from payoff.ragged import Array, Ragged, offsets_of

_SYMBOL_BITS = 32
# Keeps the arrays within the processor's cache, and memory flat on a large corpus.
_CHUNK_SEGMENTS = 512


def _offsets(rows: Sequence[Sequence[str]]) -> Array:
    return offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))


def number_words(sentences: Sequence[Sequence[str]]) -> Ragged:
    numbers: dict[str, int] = defaultdict(count().__next__)
    offsets = _offsets(sentences)
    words = chain.from_iterable(sentences)
    return Ragged(np.fromiter(map(numbers.__getitem__, words), np.int64, offsets[-1]), offsets)


def number_characters(sentences: Sequence[str]) -> Ragged:
    code_points = np.frombuffer("".join(sentences).encode("utf-32-le", "surrogatepass"), "<u4")
    return Ragged(code_points.astype(np.int64), _offsets(sentences))


def ngram_totals(lengths: Array, order: int) -> Array:
    """Lengths [...] to the number of n-grams of each order [..., order]."""
    return np.maximum(lengths[..., None] - np.arange(order), 0)


def _tally(rows: Array, nodes: Array) -> tuple[Array, Array, Array]:
    """Each distinct (row, node), with how often it occurs."""
    cells, counts = np.unique(rows << _SYMBOL_BITS | nodes, return_counts=True)
    return cells >> _SYMBOL_BITS, cells & (1 << _SYMBOL_BITS) - 1, counts


def _tree_levels(sentences: Ragged, roots: Array, order: int) -> Iterator[tuple[Array, Array, Array, Array]]:
    """For each order, the sorted keys of its n-grams and their tally. Sentence s grows from `roots[s]`."""
    rows, starts = sentences.rows, np.arange(len(sentences.values))
    nodes = roots[rows]
    for n in range(order):
        fits = starts + n < sentences.offsets[rows + 1]
        rows, starts = rows[fits], starts[fits]
        keys, nodes = np.unique(nodes[fits] << _SYMBOL_BITS | sentences.values[starts + n], return_inverse=True)
        yield keys, *_tally(rows, nodes)


def clipped_matches(hypotheses: Ragged, chosen: Array, references: Ragged, groups: Array, order: int) -> Array:
    """[N, order]: the n-grams of hypothesis h found in the references r with `groups[r] == chosen[h]`.

    An n-gram counts at most as often as one of those references holds it.
    """
    matches = np.zeros((len(hypotheses), order))
    # The closing symbol is in no reference, so a match ends with its sentence.
    closed = hypotheses.ending_with((1 << _SYMBOL_BITS) - 1)
    rows, starts = closed.rows, np.arange(len(closed.values))
    nodes = chosen[rows]
    for n, (keys, _, reference_nodes, reference_counts) in enumerate(_tree_levels(references, groups, order)):
        if not len(keys):
            break
        limits = np.zeros(len(keys), np.int64)
        np.maximum.at(limits, reference_nodes, reference_counts)
        wanted = nodes << _SYMBOL_BITS | closed.values[starts + n]
        nodes = np.searchsorted(keys, wanted)
        found = np.flatnonzero(keys.take(nodes, mode="clip") == wanted)
        rows, starts, nodes = rows[found], starts[found], nodes[found]
        matched_rows, matched_nodes, counts = _tally(rows, nodes)
        matches[:, n] = np.bincount(matched_rows, np.minimum(counts, limits[matched_nodes]), len(hypotheses))
    return matches


def pairwise_matches(sentences: Ragged, order: int) -> Array:
    """[K, K, order]: the clipped n-gram matches between every two sentences."""
    size = len(sentences)
    matches = np.zeros((size, size, order))
    for n, (_, rows, nodes, counts) in enumerate(_tree_levels(sentences, np.zeros(size, np.int64), order)):
        # With a column for "holds this n-gram at least c times", min(a, b) is a dot product.
        occurrences = Ragged(np.repeat(nodes, counts), offsets_of(counts))
        features, columns = np.unique(occurrences.values << _SYMBOL_BITS | occurrences.positions, return_inverse=True)
        holds = np.zeros((size, len(features)), np.float32)
        holds[rows[occurrences.rows], columns] = 1
        matches[:, :, n] = holds @ holds.T
    return matches


class NgramMetric(Metric):
    """A metric that compares hypotheses with references by array operations, a chunk at a time."""

    range = (0.0, 100.0)

    @abstractmethod
    def _compare(self, hypotheses: list[str], references: list[list[str]]) -> Array:
        """[N, k] statistics."""

    def statistics(self, segments: Segments) -> Array:
        references = self.references(segments)
        chunks = [slice(start, start + _CHUNK_SEGMENTS) for start in range(0, len(segments) or 1, _CHUNK_SEGMENTS)]
        return np.concatenate([self._compare(segments.hypotheses[chunk], references[chunk]) for chunk in chunks])
