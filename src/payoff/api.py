"""The Python interface. Each function does what the command of the same name does."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from payoff.errors import PayoffError
from payoff.logs import LOGGER, log_shown

if TYPE_CHECKING:
    from payoff.search.translator import Translator
    from payoff.study.compare import Report
    from payoff.training.run import Run


def train(recipe: str | PathLike[str] | None = None, **settings: Any) -> "Run":
    """Trains, or continues the run in `out`. Keywords are configuration keys; a section is a dict."""
    from payoff.recipes import load_config
    from payoff.study.curves import write_run_report
    from payoff.training import run

    with _logging():
        done = run.train(load_config(recipe, settings))
    if done.leads:
        write_run_report(done)
    return done


def compare(
    study: str | PathLike[str] | Mapping[str, Any] | None = None,
    *,
    out: str | PathLike[str],
    jobs: int | None = None,
    report_only: bool = False,
    **settings: Any,
) -> "Report":
    """Runs or continues a study, given as a file, a name or a dict. Keywords are its keys, or settings for its base."""
    from payoff.study import compare
    from payoff.study.definition import read_study

    if jobs is not None and jobs < 1:
        raise PayoffError(f"jobs must be at least 1, not {jobs}.")
    with _logging():
        return compare.compare(read_study(study, settings), Path(out).expanduser(), jobs, train=not report_only)


def _logging() -> AbstractContextManager[None]:
    """A long run must not be silent, but a program that has set logging up keeps its own way."""
    return nullcontext() if LOGGER.hasHandlers() else log_shown()


def load(
    *models: str | PathLike[str], device: str = "auto", langs: str | None = None, precision: str = "auto"
) -> "Translator":
    """A run, a model folder or a Hugging Face model, or an ensemble of several."""
    from payoff.search.translator import Translator

    return Translator.load(models, device, langs, precision)
