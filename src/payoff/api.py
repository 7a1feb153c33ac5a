"""The Python interface. Each function does what the command of the same name does."""

from contextlib import nullcontext
from os import PathLike
from typing import TYPE_CHECKING, Any

from payoff.logs import LOGGER, log_shown

if TYPE_CHECKING:
    from payoff.search.translator import Translator
    from payoff.training.run import Run


def train(recipe: str | PathLike[str] | None = None, **settings: Any) -> "Run":
    """Trains, or continues the run in `out`. Keywords are configuration keys; a section is a dict."""
    from payoff.recipes import load_config
    from payoff.training import run

    # A long run must not be silent, but a program that has set logging up keeps its own way.
    with nullcontext() if LOGGER.hasHandlers() else log_shown():
        return run.train(load_config(recipe, settings))


def load(*models: str | PathLike[str], device: str = "auto") -> "Translator":
    """The model of a run or model folder, or an ensemble of several."""
    from payoff.search.translator import Translator

    return Translator.load(models, device)
