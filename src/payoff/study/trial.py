"""Carrying out one run of a study, and what it leaves on disk."""

import json
import traceback
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from payoff.atomic import write_text
from payoff.config import Config
from payoff.data import Pair
from payoff.data.cache import digest
from payoff.errors import PayoffError
from payoff.logs import log_shown
from payoff.models.origins import model_digest
from payoff.search.translator import Translator
from payoff.training import run

_RESULT = "result.json"


@dataclass(frozen=True)
class TestSet:
    name: str
    pairs: list[Pair]

    @property
    def sources(self) -> list[str]:
        return [pair.source for pair in self.pairs]

    @cached_property
    def _key(self) -> str:
        return digest(self.sources)[:12]

    def file(self, beam: int | None = None) -> str:
        """The name of its translations, which changes with its text. No beam means the model's own."""
        return f"{self._key}{f'.beam{beam}' if beam else ''}.txt"


@dataclass
class Result:
    key: str
    """A digest of what the run was asked to do. While that stays the same, the run is not started again."""
    weights: str
    best_step: int
    valid: dict[str, float]
    translations: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path) -> "Result | None":
        try:
            result = cls(**json.loads((path / _RESULT).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        result.translations = [name for name in result.translations if translations_file(path, name).is_file()]
        return result

    def write(self, path: Path) -> None:
        write_text(path / _RESULT, json.dumps(asdict(self), indent=1) + "\n")


Outcome = Result | str
"""A finished run's result, or why it failed."""


def translations_file(path: Path, name: str) -> Path:
    return path / "translations" / name


def log_file(path: Path) -> Path:
    """Beside the run's folder, which must be empty until the run takes it."""
    return path.with_name(f"{path.name}.log")


@dataclass
class Job:
    """All that a worker needs. Calling it again goes on from where it stopped."""

    config: Config
    key: str
    wanted: dict[str, tuple[list[str], int | None]]
    """By file name: the sources to translate, and the beam."""
    fingerprints: dict[str, str] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return Path(self.config.out or "")

    def finished(self) -> Result | None:
        result = Result.read(self.path)
        return result if result and result.key == self.key and set(self.wanted) <= set(result.translations) else None

    def __call__(self) -> str | None:
        """Returns the cause of a failure."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with (
            log_file(self.path).open("a", encoding="utf-8") as log,
            redirect_stderr(log),
            redirect_stdout(log),
            log_shown(),
        ):
            try:
                self._translate(self._train())
            except PayoffError as error:
                print(error)
                return str(error)
            except Exception as error:
                traceback.print_exc()
                return f"{type(error).__name__}: {error}"
        return None

    def _train(self) -> Result:
        old = Result.read(self.path)
        if old and old.key == self.key:
            return old
        done = run.train(self.config, self.fingerprints)
        weights = model_digest(done.path) or ""
        kept = old.translations if old and old.weights == weights else []
        result = Result(self.key, weights, done.best_step, done.best, kept)
        result.write(self.path)
        return result

    def _translate(self, result: Result) -> None:
        translator = Translator.load([self.path], self.config.device)
        made: dict[Any, list[str]] = {}
        for name, (sources, beam) in self.wanted.items():
            if name not in result.translations:
                same = digest(sources), beam or translator.beam
                made[same] = made.get(same) or translator.translate(sources, beam=beam)
                file = translations_file(self.path, name)
                file.parent.mkdir(exist_ok=True)
                write_text(file, "".join(f"{line}\n" for line in made[same]))
                result.translations.append(name)
                result.write(self.path)
