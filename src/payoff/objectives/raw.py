"""What the objectives on raw logits share.

A locally trained model's logits mean nothing from one prefix to the next: each has its own log Z.
So the output's shift is first fitted to bring log Z to one level, and a term on the reference holds it there.
"""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from payoff.data.batching import Batch
from payoff.models.base import Memory
from payoff.models.tree import Tree
from payoff.objectives.base import Candidates, Loss, Objective, ObjectiveSettings, Task
from payoff.ops.choice import top_tokens
from payoff.ops.output import Scores
from payoff.ragged import Array, Ragged, runs_within
from payoff.search.gold_beam import GoldBeam, Stop
from payoff.search.loop import ModelDecoder, decode

_CALIBRATION_TOKENS, _CALIBRATION_ROWS = 10_000, 256


class RawScoreSettings(ObjectiveSettings):
    beam: int = Field(6, ge=2, le=1000)
    """The size of the beam in training."""
    ce_weight: float = Field(1.0, ge=0)
    """The weight of the reference's cross-entropy."""
    log_z_weight: float = Field(0.3, ge=0)
    """The weight of log Z's squared drift along the reference, which keeps logits close to log-probabilities."""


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


class RawScoreObjective[S: RawScoreSettings](Objective[S, Race]):
    level: Tensor

    def __init__(self, settings: S, task: Task) -> None:
        super().__init__(settings, task)
        self.width = settings.beam
        self.register_buffer("level", task.model.output.weight.new_zeros(()))

    @torch.no_grad()
    def begin(self, batches: Iterable[Batch]) -> None:
        output, states = self.task.model.output, self._reference_states(batches)
        found = [top_tokens(output.projection().logits(part), 1) for part in states.split(_CALIBRATION_ROWS)]
        best, _, log_z = map(torch.cat, zip(*found, strict=True))
        # The best token then scores 0 on average, so that a sum of logits doesn't favour short sequences.
        self.level.copy_((log_z - best[:, 0]).mean())
        inputs = torch.nn.functional.pad(states.double(), (0, 1), value=1)
        # Layer normalisation makes the inputs collinear, hence the ridge.
        gram = inputs.T @ inputs + 1e-3 * len(inputs) * torch.eye(inputs.shape[1], device=inputs.device)
        fit = torch.linalg.solve(gram, inputs.T @ (self.level - log_z).double())
        output.shift_weight.copy_(fit[:-1])
        output.shift_bias.copy_(fit[-1])

    def _reference_states(self, batches: Iterable[Batch]) -> Tensor:
        model, states = self.task.model, []
        for batch in batches:
            for rows in runs_within(np.arange(len(batch)), batch.lengths, self.task.chunk_tokens):
                part = batch.part(rows)
                tree = Tree.build(part.targets, np.arange(len(part)), len(part), model.device)
                states.append(model.states_of(model.memory_of(part.sources), tree))
            if sum(map(len, states)) >= _CALIBRATION_TOKENS:
                break
        return torch.cat(states)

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
        settings = self.settings
        gold = Scores(*(part[: candidates.tokens.offsets[candidates.sources]] for part in scores))
        drift = (gold.log_z - self.level).square().sum()
        self.task.tally.add("log_z_variance", drift.detach(), len(gold.log_z))
        steadying = settings.log_z_weight * drift - settings.ce_weight * gold.log_prob.sum()
        return Loss(self.race_loss(candidates, scores.logit) + steadying, candidates.sources)

    @abstractmethod
    def race_loss(self, race: Race, logits: Tensor) -> Tensor: ...
