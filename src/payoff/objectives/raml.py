"""Reward augmented maximum likelihood (Norouzi et al. 2016; the thesis's sections 4.1 and 4.2):

L = -Σ_k w_k log p(y_k | x), over targets y_k drawn around the reference
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from payoff.data.batching import Batch
from payoff.errors import PayoffError
from payoff.models.base import Memory
from payoff.objectives.base import Candidates, Loss, Objective, Task
from payoff.objectives.ce import CrossEntropySettings, smoothed_loss, uniform_prior
from payoff.objectives.edits import replacement_rate
from payoff.objectives.payoffs import PayoffSettings
from payoff.ops.output import Scores
from payoff.ragged import Array
from payoff.symbols import EOS


class RamlSettings(PayoffSettings, CrossEntropySettings):
    expected_labels: bool | None = None
    """Read the edited prefix but learn the label's expectation: the same gradient with less noise.
    It needs the reward `hamming`, and is then the default."""

    def resolve(self, reward: Any) -> Any:
        reward = super().resolve(reward)
        possible = self.exact and self.proposal == "hamming"
        if self.expected_labels and not possible:
            raise PayoffError("objective.expected_labels needs hamming as both the reward and the proposal.")
        self.expected_labels = possible if self.expected_labels is None else self.expected_labels
        return reward


@dataclass(kw_only=True)
class WeightedTargets(Candidates):
    weights: Array
    reference_tokens: int


class Raml(Objective[RamlSettings, WeightedTargets]):
    settings_class = RamlSettings
    searches = False
    linear = dropout = True

    def __init__(self, settings: RamlSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.width = settings.samples or 1
        self.new = settings.distribution(task.target_counts, task.ordinary)
        priors = [uniform_prior(task)]
        if settings.expected_labels and settings.replacements != "uniform":
            priors.append(self.new.probabilities)
        self.priors = self.tensor(np.vstack(priors))

    def propose(self, batch: Batch, memory: Memory) -> WeightedTargets:
        references = batch.references
        drawn = self.settings.draw(references, batch.generators, self.new, partial(self.task.reward, batch))
        self.task.tally.add("edited_share", drawn.edits.sum(), len(references.values) * self.width)
        return WeightedTargets(
            tokens=drawn.tokens.ending_with(EOS),
            source=drawn.source,
            labels=batch.targets.take(drawn.source).values if self.settings.expected_labels else None,
            weights=drawn.weights,
            reference_tokens=batch.target_tokens,
        )

    def loss(self, candidates: WeightedTargets, scores: Scores) -> Loss:
        label_logit = scores.logit
        if candidates.labels is not None:
            own = self.tensor(self.new.probabilities[candidates.labels])
            others = (scores.mean_logit[:, -1] - own * scores.logit) / (1 - own)
            rate = replacement_rate(self.settings.tau, self.new.size) * self.new.ordinary[candidates.labels]
            label_logit = label_logit.lerp(others, self.tensor(rate))
        losses = smoothed_loss(label_logit, scores, self.settings.label_smoothing)
        return Loss(losses @ self.tensor(candidates.weights[candidates.tokens.rows]), candidates.reference_tokens)
