"""The Python interface. Each function does what the command of the same name does."""

from os import PathLike
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from payoff.search.translator import Translator
    from payoff.training.run import Run


def train(recipe: str | PathLike[str] | None = None, **settings: Any) -> "Run":
    """Trains, or continues the run in `out`. Keywords are configuration keys; a section is a dict."""
    from payoff.recipes import load_config
    from payoff.training import run

    return run.train(load_config(recipe, settings))


def load(*models: str | PathLike[str], device: str = "auto") -> "Translator":
    """The model of a run or model folder, or an ensemble of several."""
    from payoff.search.translator import Translator

    return Translator.load(models, device)
