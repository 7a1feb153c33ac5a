"""REINFORCE with a learnt baseline (Williams 1992; Ranzato et al. 2016, eq. 11; the thesis's section 3.2.2):

L = -Σ_t (r - b_t) log p(y_t), with b_t regressed on r from the detached decoder state
"""

import torch
from pydantic import Field
from torch import Tensor, nn

from payoff.data.batching import Batch
from payoff.models.base import Memory
from payoff.objectives.base import Loss, Task
from payoff.objectives.sampled import Rewarded, SamplingObjective, SamplingSettings
from payoff.ops.output import Scores


class ReinforceSettings(SamplingSettings):
    samples: int = Field(1, ge=1, le=1000)
    """Samples drawn for each source."""


class Reinforce[S: ReinforceSettings](SamplingObjective[S, Rewarded]):
    settings_class = ReinforceSettings
    defaults = {"batch_sentences": 64, "learning_rate": 2e-5}
    linear = True

    def __init__(self, settings: S, task: Task) -> None:
        super().__init__(settings, task)
        output = task.model.output
        self.baseline = nn.Linear(output.state_size, 1).to(output.weight)
        nn.init.zeros_(self.baseline.weight)
        nn.init.zeros_(self.baseline.bias)

    def propose(self, batch: Batch, memory: Memory) -> Rewarded:
        return self.sample(batch, memory, states=True)

    def loss(self, candidates: Rewarded, scores: Scores) -> Loss:
        return Loss(self.token_losses(candidates, scores).sum(), len(candidates.tokens))

    def token_losses(self, candidates: Rewarded, scores: Scores) -> Tensor:
        advantages = self.tensor(candidates.rewards[candidates.tokens.rows]) - self.baseline(candidates.states)[:, 0]
        return torch.square(advantages) - advantages.detach() * scores.log_prob
