"""What the objectives on raw logits share.

A locally trained model's logits mean nothing from one prefix to the next: each has its own log Z.
So the output's shift is first fitted to cancel log Z, and a term on the reference holds it there.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from payoff.data.batching import Batch
from payoff.models.base import Memory
from payoff.models.tree import Tree
from payoff.objectives.base import Candidates, Loss, Objective, ObjectiveSettings, Task
from payoff.ops.output import Scores
from payoff.ragged import Array, Ragged, runs_within
from payoff.search.gold_beam import GoldBeam, Stop
from payoff.search.loop import ModelDecoder, decode

_CALIBRATION_TOKENS = 20_000


class RawScoreSettings(ObjectiveSettings):
    beam: int = Field(6, ge=2, le=1000)
    """The size of the beam in training."""
    ce_weight: float = Field(1.0, ge=0)
    """The weight of the reference's cross-entropy."""
    log_z_weight: float = Field(0.3, ge=0)
    """The weight of (log Z)² along the reference, which keeps logits close to log-probabilities."""


@dataclass(kw_only=True)
class Race(Candidates):
    """The references come first, then rival prefixes. Each contest is a prefix of one reference."""

    sources: int
    gold_ends: Array
    """[contests]: where the reference's prefix ends among the tokens."""
    contest: Array
    """[rivals]"""
    costs: Array | None = None
    """[contests]"""


S = TypeVar("S", bound=RawScoreSettings)


class RawScoreObjective(Objective[S, Race]):
    defaults = {"batch_sentences": 32, "learning_rate": 1e-4}

    def __init__(self, settings: S, task: Task) -> None:
        super().__init__(settings, task)
        self.width = settings.beam

    @torch.no_grad()
    def begin(self, batches: Iterable[Batch]) -> None:
        model, output = self.task.model, self.task.model.output
        states, log_zs = [], []
        for batch in batches:
            for rows in runs_within(np.arange(len(batch)), batch.lengths, self.task.chunk_tokens):
                part = batch.part(rows)
                tree = Tree.build(part.targets, np.arange(len(part)), len(part), model.device)
                states.append(model.decode(model.encode(part.sources), tree))
                nodes = tree.tensor(tree.node_of_token)
                log_zs.append(output.score(states[-1], nodes, tree.tensor(part.targets.values)).log_z)
            if sum(map(len, states)) >= _CALIBRATION_TOKENS:
                break
        inputs = torch.nn.functional.pad(torch.cat(states).double(), (0, 1), value=1)
        # Layer normalisation makes the inputs collinear, hence the ridge.
        gram = inputs.T @ inputs + 1e-3 * len(inputs) * torch.eye(inputs.shape[1], device=model.device)
        fit = torch.linalg.solve(gram, inputs.T @ torch.cat(log_zs).double())
        output.shift_weight -= fit[:-1]
        output.shift_bias -= fit[-1]

    def race(self, batch: Batch, memory: Memory, size: int, margin: float, restart: bool) -> list[Stop]:
        search = GoldBeam(batch.targets, size, self.rule, margin, restart)
        decode(ModelDecoder(self.task.model, memory, size, self.rule), search)
        self.task.tally.add("falls", sum(stop.fell_behind for stop in search.stops), len(batch))
        return search.stops

    def entries(self, batch: Batch, stops: list[Stop], rivals: list[list[Array]]) -> Race:
        """The references, and for each stop the rivals that it is judged against."""
        contest = np.repeat(np.arange(len(stops)), [len(own) for own in rivals]).astype(int)
        source = np.array([stop.source for stop in stops], int)
        return Race(
            tokens=batch.targets.followed_by(Ragged.of([rival for own in rivals for rival in own])),
            source=np.concatenate([np.arange(len(batch)), source[contest]]),
            sources=len(batch),
            gold_ends=batch.targets.offsets[source] + np.array([stop.end for stop in stops], int),
            contest=contest,
        )

    def loss(self, candidates: Race, scores: Scores) -> Loss:
        gold = slice(candidates.tokens.offsets[candidates.sources])
        total = self.race_loss(candidates, scores.logit) - self.settings.ce_weight * scores.log_prob[gold].sum()
        return Loss(total + self.settings.log_z_weight * scores.log_z[gold].square().sum(), candidates.sources)

    @abstractmethod
    def race_loss(self, race: Race, logits: Tensor) -> Tensor: ...
