"""The training loop. It knows no concrete model or objective."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from payoff.config import Config
from payoff.data.batching import Batch, TrainingSet
from payoff.data.holdout import FEWEST_HELD_OUT
from payoff.devices import explaining_memory
from payoff.errors import PayoffError
from payoff.jit import Stopwatch
from payoff.models.storage import WEIGHTS, Decoding, TrainedModel
from payoff.models.tensor_files import TensorFile, tensors_of
from payoff.objectives.base import Objective
from payoff.objectives.gradient import accumulate_gradient
from payoff.objectives.tally import Tally
from payoff.ops.dropout import dropout_scaled
from payoff.ragged import Array
from payoff.search.rules import RULES
from payoff.training.folder import RunFolder
from payoff.training.guard import Figures, collapse
from payoff.training.interrupts import Interrupted, Interrupts
from payoff.training.optimizer import Optimizer
from payoff.training.ranks import Ranks
from payoff.training.reporting import Reporter
from payoff.training.resuming import mend_weights
from payoff.training.schedule import Schedule
from payoff.training.state import RunState
from payoff.training.validation import Validator

log = logging.getLogger(__name__)

_MOST_SKIPPED_IN_A_ROW = 10


@dataclass
class Trainer:
    config: Config
    identity: dict[str, Any]
    folder: RunFolder
    data: TrainingSet
    trained: TrainedModel
    objective: Objective[Any, Any]
    validator: Validator
    ranks: Ranks
    fits_validation: bool = False
    """Whether it may validate on a part of the first corpus, to suit its budget."""
    state: RunState = field(default_factory=RunState)

    def __post_init__(self) -> None:
        config = self.config
        self.optimizer = Optimizer(self.trained.model, self.objective, config.training)
        self.schedule = Schedule(config.training, config.steps, config.minutes, config.epochs)
        self.reporter = Reporter(self.folder, config.training.tensorboard, self.ranks.leads)
        self.interrupts, self.tally = Interrupts(alone=self.ranks.count == 1), Tally()
        self._plan_epoch()

    def restore(self, checkpoint: TensorFile) -> None:
        checkpoint.fill(self._tensors())
        self.state = RunState(**checkpoint.header["state"])
        self.tally.sums, self.tally.examples = self.state.sums, self.state.examples
        self._plan_epoch()
        self._rewind_log()
        state = self.state
        if state.batch >= len(self._batches):  # The corpus is read otherwise than when the run began.
            state.epoch, state.batch = state.epoch + 1, 0
            self._plan_epoch()
        if state.collapse and state.validated_figures:  # The guard's limits may have changed.
            state.stalls, state.halvings = state.stalls - 1, state.halvings - 1
            self._judge(state.validated_figures)
            self.save()
        self._publish()
        if state.best and not self.ranks.by_leader(lambda: mend_weights(self.folder, state.best_step)):
            log.warning(
                "The best weights, of step %d, are lost or damaged. The last ones take their place.", state.best_step
            )
            state.best, state.validated_step = None, -1
            self._validate()

    def run(self) -> RunState:
        state, settings = self.state, self.config.training
        self._rewind_log()
        with self.interrupts.caught(), self.reporter.opened(state.step):
            try:
                if self.config.model.is_trained and state.start is None:
                    self._validate()
                while True:
                    if self.schedule.validation_is_due(state):
                        self._validate()
                    if self.schedule.is_over(state):
                        return state
                    self.update()
                    if state.step % settings.checkpoint_steps == 0 and not self.schedule.validation_is_due(state):
                        with self.interrupts.deferred():
                            self.save()
            except Interrupted:
                # A step 0 that is validated is saved already, from before the objective's `begin`.
                with self.interrupts.deferred():
                    if state.step:
                        self.save()
                    log.warning("Stopped at step %d. The same command continues the run.", state.step)
                raise

    def _rewind_log(self) -> None:
        self.state.log_bytes = self.ranks.by_leader(lambda: self.folder.rewind_metrics(self.state.log_bytes))

    def _plan_epoch(self) -> None:
        config = self.config
        size = (config.batch_sentences or config.batch_tokens or 1) * config.training.accumulate
        self._batches: list[Array] = self.data.epoch(
            config.seed, self.state.epoch, size, not config.batch_sentences, config.training.sort_window
        )
        self.schedule.epoch_steps = len(self._batches)

    def _first_batches(self) -> Iterator[Batch]:
        return (Batch.of(self.data, ids, (self.config.seed, 0)) for ids in self._batches)

    def update(self) -> None:
        with Stopwatch() as stopwatch:
            self._update(stopwatch)

    def _update(self, stopwatch: Stopwatch) -> None:
        state, task = self.state, self.objective.task
        task.step, task.progress = state.step, self.schedule.progress(state)
        seed = self.config.seed, state.step, 1
        batch = Batch.of(self.data, self._batches[state.batch], seed)
        with explaining_memory(f"Lower training.chunk_tokens, which is {task.chunk_tokens}."):
            if state.step == 0:
                with self.trained.model.without_dropout():
                    self.objective.begin(self._first_batches())
                self.ranks.follow_leader(self._tensors().values())
            torch.manual_seed(int(np.random.SeedSequence(seed).generate_state(self.ranks.count)[self.ranks.rank]))
            with self.trained.model.products(), dropout_scaled(self.schedule.dropout_share(state)):
                total, size = self._find_gradient(batch)
        with self.interrupts.deferred():
            rate = self.schedule.learning_rate(state)
            with self.trained.model.products():
                norm = self.optimizer.step(rate, size) if math.isfinite(total) else math.nan
            if math.isfinite(norm):
                task.tally.add("gradient_norm", norm, 1)
                task.tally.move_to(self.tally)
                state.skipped_in_a_row = 0
            else:
                self._skip()
            state.step, state.batch = state.step + 1, state.batch + 1
            state.target_tokens += batch.target_tokens
            state.source_sentences += len(batch)
            if state.batch == len(self._batches):
                state.epoch, state.batch = state.epoch + 1, 0
                self._plan_epoch()
            seconds, signals = zip(*self.ranks.gather((stopwatch.seconds, self.interrupts.pending)), strict=True)
            state.train_seconds += seconds[0]
            progress = self.schedule.progress(state)
            self.reporter.advance(state, progress)
            if (
                state.step == 1
                or state.step % self.config.training.log_steps == 0
                or self.schedule.validation_is_due(state)
            ):
                self.reporter.record(state, progress, self.tally.take_means() | {"learning_rate": rate})
        if any(signals):
            raise Interrupted(next(filter(None, signals)))

    def _find_gradient(self, batch: Batch) -> tuple[float, float]:
        """The loss's total and size. They, the gradient and the tally cover all ranks."""
        tally, rows = self.objective.task.tally, np.arange(self.ranks.rank, len(batch), self.ranks.count)
        self.optimizer.gradient.zero_()
        if len(rows):
            tally.add("loss", *accumulate_gradient(self.objective, batch.part(rows)))
        parts, tally.sums = self.ranks.gather(tally.sums), {}
        for sums in parts:
            tally.add_all(sums)
        self.ranks.add_up(self.optimizer.gradient)
        total, size = tally.sums["loss"]
        return total, size

    def _skip(self) -> None:
        self.objective.task.tally.take_means()
        self.state.skipped_in_a_row += 1
        log.warning("Update %d is skipped: its loss or gradient is not finite.", self.state.step + 1)
        if self.state.skipped_in_a_row >= _MOST_SKIPPED_IN_A_ROW:
            raise PayoffError(
                f"The loss or its gradient was not finite for {_MOST_SKIPPED_IN_A_ROW} updates in a row, none of "
                "which was applied. Try a lower training.learning_rate, or a reward on a smaller scale."
            )

    def _validate(self) -> None:
        state = self.state
        is_first = self.fits_validation and not state.validated_decoding
        figures, decoding, seconds = self._first_measure() if is_first else self._measure()
        with self.interrupts.deferred():
            progress = self.schedule.progress(state)
            self.reporter.record(state, progress, figures, self.tally.examples)
            state.validated_step, state.validated_progress = state.step, progress or 0
            state.validated_seconds, state.validation_seconds = state.train_seconds, seconds
            state.validated_figures, state.validated_decoding = figures, decoding._asdict()
            self._judge(figures)
            self.save()
            self._publish()

    def _measure(self) -> tuple[Figures, Decoding, float]:
        """With the seconds that it took."""
        state, objective, own = self.state, self.objective, self.trained.decoding
        rule, beams = (objective.rule, objective.beams) if state.step else (RULES[own.rule], (own.beam,))
        with Stopwatch() as stopwatch:
            figures, decoding = self.validator(self.trained, rule, beams, state.valid_pairs)
            return figures, decoding, self.ranks.gather(stopwatch.seconds)[0]

    def _first_measure(self) -> tuple[Figures, Decoding, float]:
        """It also settles how many of the held-out pairs the run can afford to validate on."""
        state, schedule, held_out = self.state, self.schedule, len(self.validator.corpora[0])
        width = self.objective.width if self.objective.searches else 1
        candidates = width * sum(map(len, self._batches)) / len(self._batches)
        affordable = 0 if schedule.minutes else schedule.affordable_pairs(candidates)
        pairs = FEWEST_HELD_OUT
        while True:
            state.valid_pairs = pairs = int(min(max(affordable, pairs), held_out))
            measured = self._measure()
            affordable = pairs * schedule.affordable_seconds() / max(measured[2], 1e-3)
            if pairs == held_out or not schedule.minutes or affordable < 2 * pairs:
                break
        if pairs < held_out:
            advice = "to suit the budget. data.holdout fixes the number."
            log.info("Validating on %s of the %s held-out pairs, %s", f"{pairs:,}", f"{held_out:,}", advice)
        return measured

    def _judge(self, figures: Figures) -> None:
        state = self.state
        if state.step == 0:
            state.start = figures
        elif state.start and self.objective.searches:
            state.collapse = collapse(state.start, figures, self.config.guard)
        if not state.collapse and (not state.best or self._improves(figures, state.best)):
            state.best, state.best_step, state.stalls = figures, state.step, 0
        else:
            state.stalls, state.halvings = state.stalls + 1, state.halvings + 1

    def _improves(self, figures: dict[str, float], best: dict[str, float]) -> bool:
        # An early model may score 0 for a while; perplexity then tells whether it is learning.
        now, before = ((self.validator.merit(own), -own.get("valid_perplexity", 0)) for own in (figures, best))
        return now > before

    def _publish(self) -> None:
        """Writes the weights just validated. It follows their checkpoint, so a resumed run can redo it."""
        state = self.state
        if state.validated_step != state.step or state.collapse:
            return
        self.trained.decoding = Decoding(**state.validated_decoding)
        if not self.ranks.leads:
            return
        best = self.folder.model / WEIGHTS
        # Its bytes identify the model to the runs that start from it, so they are not written anew without need.
        if state.best_step == state.step and not self.trained.is_saved_at(best):
            self.trained.save_weights(best)
        if state.step:
            self.folder.write_snapshot(self.trained, state.step, self.config.training.snapshots)

    def save(self) -> None:
        self.state.sums, self.state.examples = self.tally.sums, self.tally.examples
        tensors = self._tensors()
        self.ranks.follow_leader(tensors.values())  # Different cards may round differently, and so drift apart.
        self.ranks.by_leader(lambda: self.folder.write_checkpoint(tensors, self.state, self.identity))

    def _tensors(self) -> dict[str, Tensor]:
        return (
            tensors_of(self.trained.model, "model.") | tensors_of(self.objective, "objective.") | self.optimizer.state()
        )
