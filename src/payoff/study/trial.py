"""Carrying out one run of a study, and what it leaves on disk."""

import itertools
import json
import traceback
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from payoff.atomic import write_text
from payoff.config import Config
from payoff.data.cache import digest
from payoff.errors import PayoffError
from payoff.logs import log_shown
from payoff.models.origins import model_digest
from payoff.progress import activity
from payoff.search.translator import Translator
from payoff.training import run
from payoff.training.assembly import StudyTerms
from payoff.training.folder import RunFolder

_RESULT = "result.json"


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
    terms: StudyTerms = StudyTerms()
    start: str | None = None
    """The digest of the weights that it starts from, if those are another run's of the study."""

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
        if self._set_aside_if_outdated():
            old = None
        done = run.train(self.config, self.terms)
        weights = model_digest(done.path) or ""
        kept = old.translations if old and old.weights == weights else []
        result = Result(self.key, weights, done.best_step, done.best, kept)
        result.write(self.path)
        return result

    def _set_aside_if_outdated(self) -> bool:
        """A run whose start has since been trained further begins again, and its old folder is kept beside it."""
        folder = RunFolder(self.path)
        checkpoint = folder.read_checkpoint() if self.start else None
        if not checkpoint or checkpoint.header["identity"].get("start", self.start) == self.start:
            return False
        places = (self.path.with_name(f"{self.path.name}.old-{number}") for number in itertools.count(1))
        with folder.held():
            aside = self.path.rename(next(place for place in places if not place.exists()))
        print(f"The model that this run starts from has changed, so it begins again. The old run is in {aside}.")
        return True

    def _translate(self, result: Result) -> None:
        translator = Translator.load([self.path], self.config.device)
        made: dict[Any, list[str]] = {}
        for name, (sources, beam) in self.wanted.items():
            if name not in result.translations:
                same = digest(sources), beam or translator.beam
                with activity(lambda: f"Translating the test sets: {translator.sentences_done:,} sentences so far"):
                    made[same] = made.get(same) or translator.translate(sources, beam=beam)
                file = translations_file(self.path, name)
                file.parent.mkdir(exist_ok=True)
                write_text(file, "".join(f"{line}\n" for line in made[same]))
                result.translations.append(name)
                result.write(self.path)
