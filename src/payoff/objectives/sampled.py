"""What the objectives that sample from the model share."""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from payoff.data.batching import Batch
from payoff.models.base import Memory
from payoff.objectives.base import Candidates, Objective, ObjectiveSettings, Task
from payoff.ops.output import Scores
from payoff.ragged import Array, Ragged
from payoff.search.loop import ModelDecoder, decode
from payoff.search.sampling import Sampler


class SamplingSettings(ObjectiveSettings):
    samples: int = Field(8, ge=2, le=1000)
    """Candidates drawn for each source."""
    temperature: float = Field(0.6, gt=0)
    """Sampling divides the logits by this."""
    dropout: bool = False
    """Score the candidates with dropout. They are always drawn without."""


@dataclass(kw_only=True)
class Rewarded(Candidates):
    rewards: Array
    """[C]"""
    sources: int
    states: Tensor | None = None
    """[T, E]"""


class SamplingObjective[S: SamplingSettings, C: Candidates](Objective[S, C]):
    """The policy that it samples from, and trains, is the model at the temperature."""

    def __init__(self, settings: S, task: Task) -> None:
        super().__init__(settings, task)
        self.width, self.temperature, self.dropout = settings.samples, settings.temperature, settings.dropout
        self.needs_references = task.reward.metric.needs_references

    def sample(self, batch: Batch, memory: Memory, forced: Ragged | None = None, states: bool = False) -> Rewarded:
        count = self.settings.samples
        limits = self.task.model.length_limits(batch.sources.lengths)
        if self.needs_references:
            limits = np.maximum(limits, batch.targets.lengths)
        decoder = ModelDecoder(self.task.model, memory, count, temperature=self.temperature)
        sampler = Sampler(
            batch.generators,
            limits,
            count,
            self.settings.temperature / self.temperature,
            forced,
            states=(lambda: decoder.hidden) if states else None,
        )
        decode(decoder, sampler)
        tokens, log_probs, hidden = sampler.results()
        source = np.arange(len(tokens)) // count
        return Rewarded(
            tokens=tokens,
            source=source,
            scores=Scores(log_probs, torch.zeros_like(log_probs), log_probs.new_zeros(len(log_probs), 0)),
            rewards=self.task.reward(batch, tokens, source),
            sources=len(batch),
            states=hidden,
        )
