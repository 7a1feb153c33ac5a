"""Train translation models on the score that their users care about."""

import pkgutil
from typing import TYPE_CHECKING, Any

from payoff.api import compare, load, train
from payoff.errors import PayoffError

if TYPE_CHECKING:
    from payoff.exporting import export
    from payoff.metrics import Metric, SentenceMetric, evaluate
    from payoff.objectives.augment import augment
    from payoff.training.averaging import average

__all__ = [
    "Metric",
    "PayoffError",
    "SentenceMetric",
    "augment",
    "average",
    "compare",
    "evaluate",
    "export",
    "load",
    "train",
]

# Imported on first use, so that `import payoff` and `payoff --help` take no time.
_HOMES = {
    "Metric": "metrics",
    "SentenceMetric": "metrics",
    "evaluate": "metrics",
    "export": "exporting",
    "augment": "objectives.augment",
    "average": "training.averaging",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'payoff' has no attribute '{name}'")
    return pkgutil.resolve_name(f"payoff.{_HOMES[name]}:{name}")
