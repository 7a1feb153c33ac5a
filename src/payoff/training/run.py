"""From a configuration to a trained model."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from payoff.config import Config
from payoff.data.prepare import HELD_OUT
from payoff.devices import without_denormals
from payoff.errors import PayoffError
from payoff.progress import activity
from payoff.search.translator import Translator
from payoff.training.assembly import StudyTerms, assemble
from payoff.training.folder import RunFolder
from payoff.training.outcome import Change, changes_between, described
from payoff.training.ranks import joined_ranks

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A finished run."""

    path: Path
    steps: int
    best_step: int
    best: dict[str, float]
    """The validation figures of the model that was kept."""
    start: dict[str, float] | None
    """Those of the trained model that it started from."""
    corpora: list[str]
    """The validation corpora, whose figures begin with `valid_`, `valid2_` and so on."""
    changes: list[Change]
    """From the start to the model that was kept."""
    leads: bool = True
    """Under torchrun, true in only one of the processes."""

    @property
    def kept_start(self) -> bool:
        """Whether no update gave a better model than the one that the run started from."""
        return self.best_step == 0

    @property
    def verdict(self) -> list[str]:
        if self.kept_start:
            return [
                f"None of the {self.steps:,} updates beat the start on {self.corpora[0]}, so the model is unchanged."
            ]
        return [f"The kept model is that of update {self.best_step:,} of {self.steps:,}.", *described(self.changes)]

    def as_dict(self) -> dict[str, Any]:
        """What `payoff train` prints."""
        summary: dict[str, Any] = {"model": str(self.path / "model"), "step": self.best_step} | self.best
        if len(self.corpora) > 1:
            summary["corpora"] = {f"valid{at + 1 if at else ''}": name for at, name in enumerate(self.corpora)}
        if self.start:
            worse = [f"{change.figure} on {change.corpus}" for change in self.changes if change.is_worse]
            summary |= {"kept_start": self.kept_start, "worse": worse, "start": self.start}
        return summary

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The lines of `metrics.jsonl`."""
        return RunFolder(self.path).read_metrics()

    @property
    def config(self) -> dict[str, Any]:
        """Every setting, as `config.yaml` has it."""
        return RunFolder(self.path).read_config()

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def load(self, device: str = "auto") -> Translator:
        return Translator.load([self.path], device)


def train(config: Config, terms: StudyTerms | None = None) -> Run:
    if not config.out:
        raise PayoffError("Name the run's folder with --out.")
    folder = RunFolder(config.out)
    folder.require_own()
    with ExitStack() as stack:
        stack.enter_context(without_denormals())  # First, so that torch's threads inherit it as they start.
        ranks = stack.enter_context(joined_ranks())
        with activity("Getting ready to train"):
            trainer = assemble(config, folder, stack, ranks, terms)
        state = trainer.run()
        ranks.gather(None)  # The model is in place before any rank returns.
    if state.collapse:
        raise PayoffError(
            f"Training stopped at step {state.step}, because the model collapsed: {state.collapse}. {folder.model} "
            f"holds the best model, of step {state.best_step}. Look at the candidates in the log for a gamed "
            "reward, or try a lower training.learning_rate. If this is what you asked for, --set that limit to "
            "null and the run continues."
        )
    assert state.best is not None
    corpora = trainer.config.valid or [HELD_OUT]
    changes = changes_between(state.start or {}, state.best, corpora, trainer.validator.selector)
    done = Run(folder.path, state.step, state.best_step, state.best, state.start, corpora, changes, ranks.leads)
    if ranks.leads:
        has_loss = done.kept_start or any(change.is_worse for change in changes)
        log.log(logging.WARNING if has_loss else logging.INFO, "%s", "\n".join(done.verdict))
        log.info("The model is in %s", folder.model)
    return done
