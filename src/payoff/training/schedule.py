"""How far a run has come, and what follows: the learning rate, the dropout, when to validate and when to stop."""

import math
from dataclasses import dataclass

from payoff.training.settings import TrainingSettings
from payoff.training.state import RunState

_VALIDATIONS = 5
_FEWEST_VALID_STEPS, _MOST_VALID_STEPS = 100, 5000
_PATIENCE = 5
_VALIDATION_SHARE = 0.25  # of the training time
_VALIDATION_COST = 4  # An estimate: translating and scoring a pair, against training on one.


@dataclass
class Schedule:
    """With several budgets, the first to run out counts."""

    settings: TrainingSettings
    steps: int | None
    minutes: float | None
    epochs: float | None
    epoch_steps: int = 1

    @property
    def has_budget(self) -> bool:
        return bool(self.steps or self.minutes or self.epochs)

    def _epochs(self, state: RunState) -> float:
        return state.epoch + state.batch / self.epoch_steps

    def dropout_share(self, state: RunState) -> float:
        return min(1, self._epochs(state) / self.settings.dropout_epochs) if self.settings.dropout_epochs else 1

    def progress(self, state: RunState) -> float | None:
        spent = state.step, state.train_seconds / 60, self._epochs(state)
        budgets = self.steps, self.minutes, self.epochs
        return max((min(1, used / budget) for used, budget in zip(spent, budgets, strict=True) if budget), default=None)

    def learning_rate(self, state: RunState) -> float:
        settings, progress = self.settings, self.progress(state)
        assert settings.learning_rate is not None
        if settings.schedule == "constant":
            return settings.learning_rate
        longest = settings.warmup_steps if settings.warmup_steps is not None else 4000 if self.has_budget else 200
        warmth = (state.step + 1) / max(longest, 1)
        if progress is None:
            return settings.learning_rate * min(1, warmth) * 0.5**state.halvings
        # The warm-up counts this update as made, or a short run would waste its first.
        ahead = max(progress * (state.step + 1) / max(state.step, 1), (state.step + 1) / (self.steps or math.inf))
        warmth = max(warmth, ahead / settings.warmup if settings.warmup else 1)
        return settings.learning_rate * min(1, warmth, (1 - progress) / (settings.decay or 1 - settings.warmup))

    def is_over(self, state: RunState) -> bool:
        patience = self.settings.patience or (math.inf if self.has_budget else _PATIENCE)
        return self.progress(state) == 1 or state.stalls >= patience or state.collapse is not None

    def validation_is_due(self, state: RunState) -> bool:
        progress = self.progress(state)
        if state.step in (0, state.validated_step):
            return False
        if progress == 1:
            return True
        if self.settings.valid_steps:
            return state.step % self.settings.valid_steps == 0
        since = state.step - max(state.validated_step, 0)
        if progress is None:
            return since >= self._interval_without_budget()
        stages = [int(share * _VALIDATIONS + 1e-9) for share in (state.validated_progress, progress)]
        return self._is_affordable(state) and (stages[1] != stages[0] or since >= _MOST_VALID_STEPS)

    def _is_affordable(self, state: RunState) -> bool:
        """Under a budget in minutes, the training before a validation and after it must each be much longer."""
        if not self.minutes:
            return True
        before, after = state.train_seconds - state.validated_seconds, 60 * self.minutes - state.train_seconds
        return state.validation_seconds <= _VALIDATION_SHARE * min(before, after)

    def _interval_without_budget(self) -> int:
        return min(max(self.epoch_steps, _FEWEST_VALID_STEPS), _MOST_VALID_STEPS)

    def affordable_seconds(self) -> float:
        """For one validation, under a budget in minutes."""
        return _VALIDATION_SHARE * 60 * (self.minutes or math.inf) / (_VALIDATIONS + 1)

    def affordable_pairs(self, candidates_an_update: float) -> float:
        """For one validation, under any other budget. It uses no clock, so that the run is reproducible."""
        steps = min(self.steps or math.inf, (self.epochs or math.inf) * self.epoch_steps)
        usual = (
            min(steps / (_VALIDATIONS + 1), _MOST_VALID_STEPS) if self.has_budget else self._interval_without_budget()
        )
        return _VALIDATION_SHARE * (self.settings.valid_steps or usual) * candidates_an_update / _VALIDATION_COST
