"""Starting embeddings in which a word lies near its translation, by random indexing of the training pairs.

Each pair draws a random vector, and a token's is the sum over the pairs that hold it on either side. The cosine of
two tokens' vectors is then about the correlation of their presence in a pair.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from payoff.ragged import Ragged

_SHARE = 0.8  # The rest stays random, or tokens that only ever occur together would start as one.


def cooccurrence_vectors(
    blocks: Iterable[tuple[Ragged, Ragged]], sizes: tuple[int, int], joint: bool, width: int
) -> tuple[Tensor, Tensor]:
    """Unit vectors for the source's and the target's tokens, from blocks of pairs. An unseen token's is zero."""
    shift = 0 if joint else sizes[0]
    sums = torch.zeros(shift + sizes[1], width)
    for sources, targets in blocks:
        count = len(sources)
        sides = sources.values * count + sources.rows, (targets.values + shift) * count + targets.rows
        cells = np.sort(np.concatenate(sides))
        cells = cells[np.diff(cells, prepend=-1) > 0]  # `np.unique` hashes, which is many times slower.
        starts = np.searchsorted(cells // count, np.arange(len(sums)))
        of_pairs = torch.randn(count, width)
        of_pairs -= of_pairs.mean(0)  # Otherwise all common tokens would be alike.
        sums += functional.embedding_bag(torch.as_tensor(cells % count), of_pairs, torch.as_tensor(starts), mode="sum")
    vectors = functional.normalize(sums, dim=1)
    return vectors[: sizes[0]], vectors[shift:]


@torch.no_grad()
def blend_into(table: Tensor, vectors: Tensor) -> None:
    """Turns random rows of about unit length towards these."""
    table.copy_(functional.normalize(_SHARE**0.5 * vectors.to(table) + (1 - _SHARE) ** 0.5 * table, dim=1))
