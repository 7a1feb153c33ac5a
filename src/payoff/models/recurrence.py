"""The GRU cell, and the order in which a recurrent network visits flat rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from payoff.ops.gru import gru_gates
from payoff.ops.loop import looped
from payoff.ops.products import Linear
from payoff.ragged import Array, Ragged, offsets_of


def linear(inputs: int, outputs: int, bias: bool = True, block: int | None = None) -> nn.Linear:
    """A layer whose square blocks start orthogonal, as in Nematus, and whose others are Glorot's."""
    layer = Linear(inputs, outputs, bias)
    for part in layer.weight.detach().split(block or outputs):
        (nn.init.orthogonal_ if len(part) == inputs else nn.init.xavier_uniform_)(part)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def norm(size: int, enabled: bool) -> nn.Module:
    return nn.LayerNorm(size) if enabled else nn.Identity()


def masked(rows: Tensor, masks: Tensor | None, source: Tensor) -> Tensor:
    """Applies each row's own sentence's dropout mask."""
    return rows if masks is None else rows * masks.index_select(0, source)


Transition = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From `cell.project(x)` [R, 3 D], the state [R, D] and each row's source [R] to the next state."""


class Cell(nn.Module):
    """`torch.nn.GRUCell` with its input product apart, so that callers take it out of the time loop."""

    def __init__(self, inputs: int, size: int, layer_norm: bool) -> None:
        super().__init__()
        self.input = linear(inputs, 3 * size, block=size)
        self.state = linear(size, 3 * size, block=size)
        self.input_norm, self.state_norm = norm(3 * size, layer_norm), norm(3 * size, layer_norm)

    def project(self, inputs: Tensor) -> Tensor:
        return self.input_norm(self.input(inputs))

    def transition(self, masks: Tensor | None = None) -> Transition:
        """The step function for one pass over a batch, with a dropout mask [S, D] for the state."""
        product = looped(self.state)

        def advance(projected: Tensor, state: Tensor, source: Tensor) -> Tensor:
            recurrent = self.state_norm(product(masked(state, masks, source)))
            return gru_gates(projected, recurrent, state)

        return advance


class Levels(NamedTuple):
    """Rows regrouped by depth. Within a level they keep their order, so they stay sorted by source."""

    order: Tensor
    """[N]: the rows, level by level."""
    inverse: Tensor
    sizes: list[int]
    parents: tuple[Tensor, ...]
    """For each level, where its rows' parents lie in the level before; for the first, their sources."""
    sources: tuple[Tensor, ...]

    @classmethod
    def of(cls, depth: Array, parent: Array, source: Array, device: torch.device) -> "Levels":
        order = np.argsort(depth, kind="stable")
        inverse, sizes = np.argsort(order), np.bincount(depth)
        within_level = inverse - offsets_of(sizes)[depth]
        parents = np.where(depth == 0, source, within_level[np.where(depth == 0, 0, parent)])
        arrays = torch.as_tensor(np.stack([order, inverse, parents[order], source[order]]), device=device)
        split = sizes.tolist()
        return cls(arrays[0], arrays[1], split, arrays[2].split(split), arrays[3].split(split))

    @classmethod
    def along(cls, sequences: Ragged, backwards: bool, device: torch.device) -> "Levels":
        rows = np.arange(len(sequences.values))
        if backwards:
            depth = sequences.lengths[sequences.rows] - 1 - sequences.positions
            return cls.of(depth, rows + 1, sequences.rows, device)
        return cls.of(sequences.positions, rows - 1, sequences.rows, device)

    def restore(self, outputs: list[Tensor]) -> Tensor:
        """The levels' outputs as one tensor in the rows' own order."""
        return torch.cat(outputs).index_select(0, self.inverse)
