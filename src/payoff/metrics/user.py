"""Rewards that users write in Python: a function, or a subclass of `Metric`."""

import functools
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from payoff.errors import PayoffError, unknown
from payoff.metrics.base import Metric, SentenceMetric
from payoff.metrics.guard import DEFAULT_TIMEOUT, checked, digest, guarded
from payoff.metrics.segments import Segments
from payoff.ragged import Array


def _make_importable(folder: Path) -> None:
    """Last in the path, so that a user's file never hides a library."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _run_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"payoff_reward_{digest(bytes(path))}", path)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[module.__name__] = module
    _make_importable(path.parent)
    # An import would reuse stale bytecode after an edit that keeps the file's size and second.
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


def load_object(address: str, timeout: float) -> Any:
    """The function, class or metric at `file.py:name` or `module:name`."""
    place, _, name = address.rpartition(":")
    with guarded(address, timeout):
        if place.endswith(".py"):
            path = Path(place).expanduser().resolve()
            if not path.is_file():
                raise PayoffError(f"Can't load the reward '{address}': there is no file {path}.")
            module = _run_file(path)
        else:
            _make_importable(Path.cwd())
            module = importlib.import_module(place)
    if not hasattr(module, name):
        functions = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise unknown(f"function of {place}", name, functions)
    return getattr(module, name)


def _code_digest(code: Any) -> str:
    """Of the whole file that defines a function or an object's class, since helpers and tables count too."""
    while isinstance(code, functools.partial):
        code = code.func
    code = inspect.unwrap(code)
    file = getattr(sys.modules.get(getattr(code, "__module__", "")), "__file__", None)
    if file and Path(file).is_file():
        return digest(Path(file).read_bytes())
    try:
        return digest(inspect.getsource(code).encode())
    except (OSError, TypeError):
        return "unknown"


class FunctionReward(SentenceMetric):
    """Calls a function with those keywords of `Segments.keywords` that it accepts, and with `options`."""

    def __init__(
        self, function: Callable[..., Any], name: str, options: dict[str, Any], timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        self.name = name
        self._function = function
        self._options = options
        self._timeout = timeout
        self._code = _code_digest(function)
        parameters = inspect.signature(function).parameters.values()
        named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        self._accepts_all = any(each.kind is each.VAR_KEYWORD for each in parameters)
        self._accepted = [each.name for each in named]
        self._required = [each.name for each in named if each.default is each.empty and each.name not in options]
        if not self._accepts_all:
            if "hypotheses" not in self._accepted:
                raise PayoffError(f"The reward '{name}' must take the keyword 'hypotheses', a list of translations.")
            for option in options:
                if option not in self._accepted:
                    raise unknown(f"option of {name}", option, [*self._accepted, "timeout"])
        # A function of **keywords alone doesn't say what it reads, so it is taken to read references.
        self.needs_references = "references" in self._required or "hypotheses" not in self._accepted
        self.needs_sources = "sources" in self._required

    @property
    def takes_references(self) -> bool:
        return self._accepts_all or "references" in self._accepted

    @property
    def signature(self) -> str:
        return "|".join([*(f"{key}:{value}" for key, value in self._options.items()), f"code:{self._code}"])

    def sentence_scores(self, segments: Segments) -> Array:
        self.check(segments)
        offered = segments.keywords()
        for keyword in self._required:
            if keyword not in offered:
                raise PayoffError(
                    f"The reward '{self.name}' takes '{keyword}', but the data has: {', '.join(offered)}."
                )
        keywords = {key: value for key, value in offered.items() if self._accepts_all or key in self._accepted}
        with guarded(self.name, self._timeout):
            values = self._function(**keywords | self._options) if len(segments) else []
            return checked(self.name, values, (len(segments),), segments.hypotheses)


class UserMetric(Metric):
    """A user's subclass of `Metric`, with each of its answers checked."""

    def __init__(self, metric: Metric, name: str, options: dict[str, Any], timeout: float = DEFAULT_TIMEOUT) -> None:
        self.name = metric.name or name
        self.higher_is_better = metric.higher_is_better
        self.range = metric.range
        self.needs_references = metric.needs_references
        self.needs_sources = metric.needs_sources
        self._metric = metric
        self._timeout = timeout
        self._settings = [*(f"{key}:{value}" for key, value in options.items()), f"code:{_code_digest(metric)}"]

    @property
    def signature(self) -> str:
        return "|".join(filter(None, [self._metric.signature, *self._settings]))

    @property
    def fingerprint(self) -> str:
        return "|".join([self._metric.fingerprint, *self._settings])

    def statistics(self, segments: Segments) -> Array:
        self.check(segments)
        with guarded(self.name, self._timeout):
            return checked(self.name, self._metric.statistics(segments), (len(segments), None), segments.hypotheses)

    def aggregate(self, statistics: Array) -> Array:
        with guarded(self.name, self._timeout):
            return checked(self.name, self._metric.aggregate(statistics), statistics.shape[:-1])

    def rewards(self, segments: Segments) -> Array:
        self.check(segments)
        with guarded(self.name, self._timeout):
            return checked(self.name, self._metric.rewards(segments), (len(segments),), segments.hypotheses)

    def score_and_rewards(self, segments: Segments) -> tuple[float, Array]:
        self.check(segments)
        with guarded(self.name, self._timeout):
            score, rewards = self._metric.score_and_rewards(segments)
            rewards = checked(self.name, rewards, (len(segments),), segments.hypotheses)
            return float(checked(self.name, score, ())), rewards

    def pairwise(self, candidates: list[str], source: str) -> Array:
        with guarded(self.name, self._timeout):
            return checked(self.name, self._metric.pairwise(candidates, source), (len(candidates),) * 2, candidates)

    def close(self) -> None:
        with guarded(self.name, self._timeout):
            self._metric.close()
