"""Cross-entropy with label smoothing (Szegedy et al. 2016):

L = -Σ_t [(1 - ε) log p(y*_t) + ε mean_v log p(v)]
"""

import numpy as np
from pydantic import Field
from torch import Tensor

from payoff.data.batching import Batch
from payoff.models.base import Memory
from payoff.objectives.base import Candidates, Loss, Objective, ObjectiveSettings, Task
from payoff.objectives.edits import Replacements
from payoff.ops.output import Scores
from payoff.ragged import Array


class CrossEntropySettings(ObjectiveSettings):
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    """The share of each label that is spread evenly over the ordinary tokens."""


def uniform_prior(task: Task) -> Array:
    """[1, V]"""
    return Replacements.uniform(task.ordinary).probabilities[None]


def smoothed_loss(label_logit: Tensor, scores: Scores, smoothing: float) -> Tensor:
    """[T]. The first of the scores' mean logits is under the uniform distribution."""
    return scores.log_z - (1 - smoothing) * label_logit - smoothing * scores.mean_logit[:, 0]


class CrossEntropy(Objective[CrossEntropySettings, Candidates]):
    settings_class = CrossEntropySettings
    searches = False
    linear = dropout = True

    def __init__(self, settings: CrossEntropySettings, task: Task) -> None:
        super().__init__(settings, task)
        self.priors = self.tensor(uniform_prior(task))

    def propose(self, batch: Batch, memory: Memory) -> Candidates:
        return Candidates(tokens=batch.targets, source=np.arange(len(batch)))

    def loss(self, candidates: Candidates, scores: Scores) -> Loss:
        losses = smoothed_loss(scores.logit, scores, self.settings.label_smoothing)
        return Loss(losses.sum(), len(losses))
