"""What makes two runs the same run, so that one may continue the other."""

from collections.abc import Mapping
from typing import Any

from payoff.config import Config
from payoff.errors import PayoffError
from payoff.metrics import Metric
from payoff.models.origins import model_digest

_CHANGES = {
    "data": "the training or validation data has changed, or its limits have",
    "start": "the model that it started from has changed",
    "reward's inputs": "the values or files that its reward is given have changed",
    "select_by's inputs": "the values or files that its select_by is given have changed",
}
READERS = "readers"
"""A key that runs of release 0.1.0 lack."""
_BUDGETS = ("steps", "minutes", "epochs")
# The data's fingerprint stands in for where it lies and how it is read.
_FREE = (
    *("out", "device", "train", "valid", "data.", "guard.", "reward", "select_by"),
    *(
        f"training.{key}"
        for key in ("precision", "chunk_tokens", "checkpoint_steps", "snapshots", "log_steps", "tensorboard")
    ),
)


def metric_identity(key: str, metric: Metric | None) -> dict[str, str | None]:
    return {key: metric.fingerprint, f"{key}'s inputs": metric.inputs} if metric else {key: None}


def identity_of(config: Config, fingerprints: Mapping[str, str | None]) -> dict[str, Any]:
    """Every setting that changes what is learnt, by its dotted key."""
    flat: dict[str, Any] = {}
    for name, value in config.as_plain().items():
        flat |= {f"{name}.{key}": inner for key, inner in value.items()} if isinstance(value, dict) else {name: value}
    kept = {key: value for key, value in flat.items() if key not in _FREE and f"{key.split('.')[0]}." not in _FREE}
    if config.model.is_trained:
        del kept["model.name"]  # Its fingerprint stands in for where it lies.
    kept["starting from a trained model"] = config.model.is_trained
    kept |= {"train weights": [corpus.weight for corpus in config.train], READERS: 2}
    return kept | _start(config) | dict(fingerprints)


def _start(config: Config) -> dict[str, str]:
    """The starting model's fingerprint. A run can go on without that model, but not with another in its place."""
    digest = model_digest(config.model.name) if config.model.is_trained else None
    return {"start": digest} if digest else {}


def require_same_run(before: dict[str, Any], now: dict[str, Any], folder: object) -> None:
    """Only the settings that both have are compared, so a later release may add its own."""
    for key in (key for key in now if key in before and before[key] != now[key]):
        if key in _BUDGETS and before[key] and now[key] and now[key] > before[key]:
            continue
        change = _CHANGES.get(key, f"{key} was {before[key]} and is now {now[key]}")
        raise PayoffError(
            f"{folder} holds a different run: {change}. Repeat that run's settings to continue it (a larger "
            "budget is fine), or choose another --out."
        )
