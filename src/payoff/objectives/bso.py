"""Beam-search optimisation (Wiseman and Rush 2016, section 4.1; the thesis's section 3.2.4):

    L = Σ_t Δ_t max(0, 1 - f(y*_1:t) + f(ŷ_1:t)), where f is the last token's logit

ŷ is the K-th best other prefix, or the best at the last step, and Δ = 1 - reward since the last restart.
"""

from pydantic import Field
from torch import Tensor

from payoff.data.batching import Batch
from payoff.models.base import Memory
from payoff.objectives.raw import Race, RawScoreObjective, RawScoreSettings
from payoff.ragged import Ragged
from payoff.search.rules import LAST_LOGIT

_MARGIN = 1.0


class BsoSettings(RawScoreSettings):
    first_beam: int = Field(2, ge=2)
    """The beam grows from this size to `beam`, in stages that share the budget equally."""
    stage_steps: int = Field(500, ge=1)
    """Updates a stage, for a run without a budget."""


class BeamSearchOptimisation(RawScoreObjective[BsoSettings]):
    settings_class = BsoSettings
    defaults = {"batch_sentences": 32, "learning_rate": 2e-4}
    rule = LAST_LOGIT
    beams = (1, 2, 5)

    def propose(self, batch: Batch, memory: Memory) -> Race:
        settings = self.settings
        stage = self.task.stage(max(1, settings.beam - settings.first_beam + 1), settings.stage_steps)
        size = min(settings.first_beam + stage, settings.beam)
        stops = [stop for stop in self.race(batch, memory, size, _MARGIN, restart=True) if stop.rivals]
        rivals = [stop.rivals[0 if stop.end == batch.targets.lengths[stop.source] else -1] for stop in stops]
        race = self.entries(batch, stops, [[rival] for rival in rivals])
        race.costs = self.task.reward.shortfalls(
            [batch.pairs[stop.source] for stop in stops],
            Ragged.of([rival[stop.start :] for stop, rival in zip(stops, rivals, strict=True)]),
            Ragged.of([batch.targets[stop.source][stop.start : stop.end] for stop in stops]),
        )
        return race

    def race_loss(self, race: Race, logits: Tensor) -> Tensor:
        assert race.costs is not None
        gold = logits[self.tensor(race.gold_ends - 1)]
        rival = logits[self.tensor(race.tokens.offsets[race.sources + 1 :] - 1)]
        return self.tensor(race.costs) @ (_MARGIN - gold + rival).relu()
