"""What the objectives with a baseline from a source's other samples share: the starting model, for KL."""

import copy
from dataclasses import dataclass

from pydantic import Field
from torch import Tensor

from payoff.data.batching import Batch
from payoff.models.adapters import adapters_of, without_adapters
from payoff.models.base import Memory
from payoff.objectives.base import Task
from payoff.objectives.sampled import Rewarded, SamplingObjective, SamplingSettings
from payoff.search.forced import Scorer


class GroupSettings(SamplingSettings):
    kl_weight: float = Field(0.0, ge=0)
    """β, the weight of the KL divergence from the starting model. Above 0, a copy of it is kept, except with LoRA."""


@dataclass(kw_only=True)
class Groups(Rewarded):
    start_log_probs: Tensor | None
    """[T], under the starting model."""


class GroupObjective(SamplingObjective[GroupSettings, Groups]):
    settings_class = GroupSettings
    defaults = {"batch_sentences": 16, "learning_rate": 4e-5}

    def __init__(self, settings: GroupSettings, task: Task) -> None:
        super().__init__(settings, task)
        copied = settings.kl_weight and not adapters_of(task.model)
        self.start = copy.deepcopy(task.model).eval().requires_grad_(False) if copied else None
        self.linear = not settings.kl_weight

    def propose(self, batch: Batch, memory: Memory) -> Groups:
        samples, start_log_probs = self.sample(batch, memory), None
        if self.settings.kl_weight and samples.scores is not None:
            start = self.start or self.task.model
            scorer = Scorer(start, self.task.chunk_tokens, temperature=self.temperature)
            with without_adapters(start):
                start_log_probs = scorer(start.memory_of(batch.sources), samples.tokens, samples.source).log_prob
            self.task.tally.add("kl", (samples.scores.log_prob - start_log_probs).sum(), len(samples.tokens))
        return Groups(**vars(samples), start_log_probs=start_log_probs)
