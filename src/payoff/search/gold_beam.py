"""A beam that races the reference, for the objectives that learn from where it falls behind."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from payoff.ragged import Array, Ragged
from payoff.search.beam import Beams, Extensions
from payoff.search.loop import host
from payoff.search.rules import Rule
from payoff.symbols import PAD


class Stop(NamedTuple):
    """The reference fell behind, or ended, after `end` tokens. The beam last restarted at `start`."""

    source: int
    start: int
    end: int
    fell_behind: bool
    rivals: list[Array]
    """The best `size` other prefixes, best first."""


class GoldBeam:
    """Slot 0 always holds the reference's prefix. It falls behind when it doesn't beat the `size`-th
    best other prefix by `margin`; the beam then restarts from it alone, or else that source is done."""

    def __init__(self, references: Ragged, size: int, rule: Rule, margin: float, restart: bool) -> None:
        assert not rule.normalised
        self.references, self.margin, self.restart = references, margin, restart
        self.beams = Beams(len(references), size, rule)
        self.starts = np.zeros(len(references), int)
        self.stops: list[Stop] = []

    def choose(self, step: int, logits: Tensor) -> tuple[Array, Array]:
        beams, references = self.beams, self.references
        active = beams.alive[:, 0]
        token, score = np.full(len(active), PAD), np.full(len(active), -np.inf)
        token[active] = references.values[references.offsets[:-1][active] + step]
        cells = torch.as_tensor(np.stack([beams.rows[active, 0], token[active]]), device=logits.device)
        score[active] = beams.rule.extend(beams.scores[active, 0], host(logits[cells[0], cells[1]]))

        others = beams.extensions(logits)
        others.scores[(others.slots == 0) & (others.tokens == token[:, None])] = -np.inf
        rivals = others.best(beams.size)
        behind = active & (rivals.scores[:, -1] + self.margin > score)
        ended = active & (references.lengths == step + 1)
        sequences = beams.sequences(rivals)
        for source in np.flatnonzero(behind | ended).tolist():
            prefixes = [row[row != PAD] for row in sequences[source, rivals.scores[source] > -np.inf]]
            self.stops.append(Stop(source, int(self.starts[source]), step + 1, bool(behind[source]), prefixes))
        self.starts[behind] = step + 1

        gold = (np.zeros(len(active), int), token, score)
        kept = Extensions(*(np.column_stack([own, rest[:, :-1]]) for own, rest in zip(gold, rivals, strict=True)))
        kept.scores[behind, 1 if self.restart else 0 :] = -np.inf
        kept.scores[ended] = -np.inf
        return beams.keep(kept)
