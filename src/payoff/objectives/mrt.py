"""Minimum risk training (Shen et al. 2016, eq. 11 to 13; the thesis's section 3.2.1):

L = Σ_k Q_k (1 - r_k) - λ log p(y* | x), with Q = softmax(α log p(y_k | x)) over distinct candidates
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from payoff.data.batching import Batch
from payoff.models.base import Memory
from payoff.objectives.base import Loss, Task
from payoff.objectives.sampled import Rewarded, SamplingObjective, SamplingSettings
from payoff.ops.output import Scores
from payoff.ragged import Array, Ragged
from payoff.search.beam import BeamSearch
from payoff.search.candidates import flattened
from payoff.search.loop import ModelDecoder, decode


class MinimumRiskSettings(SamplingSettings):
    candidates: Literal["samples", "beam"] = "samples"
    """Draw the candidates at random, or take a beam of size `samples`. For a Hugging Face model the default is a
    beam, unless a temperature is given."""
    alpha: float = Field(0.005, gt=0)
    """The sharpness of Q."""
    reference: bool = False
    """Add the reference to the candidates."""
    ce_weight: float = Field(0.0, ge=0)
    """λ. The risk's gradient is in proportion to α, so useful values are a small fraction of α."""

    def suit_pretrained(self) -> None:
        # A beam's candidates differ in a word or two, so few updates tell which words earned the reward.
        if not self.model_fields_set & {"candidates", "temperature"}:
            self.candidates = "beam"


@dataclass(kw_only=True)
class Risks(Rewarded):
    in_q: Array
    """The candidates that Q covers. The references, if present, are the last rows."""


class MinimumRisk(SamplingObjective[MinimumRiskSettings, Risks]):
    settings_class = MinimumRiskSettings
    defaults = {"batch_sentences": 16, "learning_rate": 4e-5}

    def __init__(self, settings: MinimumRiskSettings, task: Task) -> None:
        super().__init__(settings, task)
        self.temperature = 1.0  # It only finds the candidates; Q is over the model's own probabilities.
        self.with_references = settings.reference or settings.ce_weight > 0
        self.needs_references |= self.with_references

    def propose(self, batch: Batch, memory: Memory) -> Risks:
        found = self.sample(batch, memory) if self.settings.candidates == "samples" else self._beam(batch, memory)
        tokens, source, rewards, scores = found.tokens, found.source, found.rewards, found.scores
        eligible = len(tokens)
        if self.with_references:
            rows = np.arange(len(batch))
            tokens, source = tokens.followed_by(batch.targets), np.concatenate([source, rows])
            rewards = np.concatenate([rewards, self.task.reward.of_references(batch)])
            scores = Scores.join([scores, self.scorer(memory, batch.targets, rows)]) if scores else None
            eligible += len(batch) * self.settings.reference
        in_q = _distinct(tokens, source, eligible)
        return Risks(tokens=tokens, source=source, scores=scores, rewards=rewards, sources=len(batch), in_q=in_q)

    def _beam(self, batch: Batch, memory: Memory) -> Rewarded:
        search = BeamSearch(self.task.model.length_limits(batch.sources.lengths), self.width, self.rule)
        decode(ModelDecoder(self.task.model, memory, self.width), search)
        tokens, source = flattened(search.results())
        return Rewarded(
            tokens=tokens, source=source, rewards=self.task.reward(batch, tokens, source), sources=len(batch)
        )

    def loss(self, candidates: Risks, scores: Scores) -> Loss:
        log_probs = self.sums(scores.log_prob, candidates.tokens.rows, len(candidates.tokens))
        source, in_q = candidates.source[candidates.in_q], candidates.in_q
        sharpened = self.settings.alpha * log_probs[self.tensor(in_q)]
        q = (sharpened - self.log_sum_exps(sharpened, source, candidates.sources)[self.tensor(source)]).exp()
        total = q @ self.tensor(1 - candidates.rewards[in_q])
        if self.settings.ce_weight:
            total = total - self.settings.ce_weight * log_probs[-candidates.sources :].sum()
        return Loss(total, candidates.sources)


def _distinct(tokens: Ragged, source: Array, count: int) -> Array:
    """One row for each distinct candidate among the first `count`."""
    return np.array(list({(source[row], tokens[row].tobytes()): row for row in range(count)}.values()))
