"""Global normalisation with early updates (Andor et al. 2016, eq. 6; the thesis's section 3.2.3):

    L = -s(y*_1:j) + log Σ_{y in beam ∪ {y*_1:j}} exp s(y), where s is the sum of logits

j is the step at which the reference falls off the beam, or else its end.
"""

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from payoff.data.batching import Batch
from payoff.models.base import Memory
from payoff.objectives.raw import Race, RawScoreObjective, RawScoreSettings
from payoff.ragged import spans
from payoff.search.rules import LOGIT_SUM


class GlobalSettings(RawScoreSettings):
    ce_weight: float = Field(4.0, ge=0)
    """The weight of the reference's cross-entropy. Early updates alone flatten the model and shorten its output."""


class GlobalNormalisation(RawScoreObjective[GlobalSettings]):
    settings_class = GlobalSettings
    defaults = {"batch_sentences": 32, "learning_rate": 2e-5}
    rule = LOGIT_SUM

    def propose(self, batch: Batch, memory: Memory) -> Race:
        size = self.settings.beam
        stops = sorted(self.race(batch, memory, size, margin=0, restart=False), key=lambda stop: stop.source)
        # A reference that is still on the beam takes one of its places.
        return self.entries(batch, stops, [stop.rivals[: size - (not stop.fell_behind)] for stop in stops])

    def race_loss(self, race: Race, logits: Tensor) -> Tensor:
        count, starts = race.sources, race.tokens.offsets[: race.sources]
        prefixes = spans(starts, race.gold_ends - starts)
        gold = self.sums(logits[self.tensor(prefixes)], race.tokens.rows[prefixes], count)
        rivals = self.sums(logits, race.tokens.rows, len(race.tokens))[count:]
        contest = np.concatenate([np.arange(count), race.contest])
        return (self.log_sum_exps(torch.cat([gold, rivals]), contest, count) - gold).sum()
