"""MIXER (Ranzato et al. 2016, algorithm 1; the thesis's section 3.2.2): cross-entropy on the first s
reference tokens and REINFORCE on a sampled rest, with s falling to 0."""

import math

import torch
from pydantic import Field

from payoff.data.batching import Batch
from payoff.models.base import Memory
from payoff.objectives.base import Loss, Task
from payoff.objectives.reinforce import Reinforce, ReinforceSettings
from payoff.objectives.sampled import Rewarded
from payoff.ops.output import Scores


class MixerSettings(ReinforceSettings):
    temperature: float = Field(1.0, gt=0)
    """Divides the logits. Below 1, the cross-entropy on the forced tokens flattens the model to make up for it."""
    prefix: int | None = Field(None, ge=0)
    """s at the start. By default the mean length of the references."""
    decrement: int = Field(3, ge=1)
    """What each stage takes off s. The stages share the budget equally, and the last has s = 0."""
    stage_steps: int = Field(500, ge=1)
    """Updates a stage, for a run without a budget."""


class Mixer(Reinforce[MixerSettings]):
    settings_class = MixerSettings

    def __init__(self, settings: MixerSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.needs_references = True
        self.first_prefix = round(task.mean_target_length) if settings.prefix is None else settings.prefix

    @property
    def prefix(self) -> int:
        settings = self.settings
        stages = math.ceil(self.first_prefix / settings.decrement) + 1
        return max(0, self.first_prefix - self.task.stage(stages, settings.stage_steps) * settings.decrement)

    def propose(self, batch: Batch, memory: Memory) -> Rewarded:
        self.task.tally.add("prefix", self.prefix, 1)
        return self.sample(batch, memory, forced=batch.targets.cut_to(self.prefix), states=True)

    def loss(self, candidates: Rewarded, scores: Scores) -> Loss:
        forced = self.tensor(candidates.tokens.positions < self.prefix)
        losses = torch.where(forced, -scores.log_prob, self.token_losses(candidates, scores))
        return Loss(losses.sum(), len(candidates.tokens))
