"""A study's test sets, and keeping them apart from whatever trains or chooses its models."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np

from payoff.config import Config
from payoff.data import Pair, open_corpus
from payoff.data.cache import digest
from payoff.data.pair import listed_reasons
from payoff.data.prepare import measuring_pairs
from payoff.data.seen import SeenPairs
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.models.history import History
from payoff.models.origins import history_of
from payoff.progress import activity
from payoff.ragged import Array
from payoff.study.plan import Plan, Trial
from payoff.study.trial import translations_file
from payoff.training.folder import RunFolder


@dataclass(eq=False)
class TestSet:
    name: str
    translated: list[Pair]
    notes: list[str] = field(default_factory=list)
    """What the report must say of it."""
    is_fair: Array | None = None
    """[translated]: the pairs that are scored, if not all."""
    is_void: bool = False
    """Most of it has trained or chosen the models. Only release 0.1.0 let such a study begin."""

    @cached_property
    def pairs(self) -> list[Pair]:
        return self.scored(self.translated)

    def scored[T](self, entries: list[T]) -> list[T]:
        return entries if self.is_fair is None else list(compress(entries, self.is_fair))

    @cached_property
    def _key(self) -> str:
        return digest([pair.source for pair in self.translated])[:12]

    def file(self, beam: int | None = None) -> str:
        """The name of its translations, which changes with its text. No beam means the model's own."""
        return f"{self._key}{f'.beam{beam}' if beam else ''}.txt"


def read_test_set(name: str, langs: Langs, config: Config) -> TestSet:
    corpus = open_corpus(name, langs, config.data)
    if not corpus.has_targets:
        raise PayoffError(f"The test corpus {name} has no {langs.target} side.")
    pairs, report = measuring_pairs(corpus, "test")
    return TestSet(name, pairs, [f"Skipped in {name}: {listed_reasons(report.dropped)}."] if report.dropped else [])


@dataclass
class Quarantine:
    """A run that has yet to begin leaves out every test source. What a model has seen already, no arm is scored on."""

    plan: Plan
    tests: list[TestSet]
    langs: Langs
    _shared: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def test_sources(self, config: Config) -> list[str]:
        """The sources of a run's training corpora that a test set has too, whatever their case and spacing."""
        return sorted({source for item in config.train for source in self._shared_with(item.corpus, config)})

    def _shared_with(self, corpus: str, config: Config) -> list[str]:
        key = corpus, config.data.model_dump_json()
        if key not in self._shared:
            tested = SeenPairs.of([pair for test in self.tests for pair in test.translated])
            with activity(f"Looking for test sentences in {corpus}"):
                marked = tested.marking_sources(open_corpus(corpus, self.langs, config.data))
                self._shared[key] = [pair.source for pair, is_tested in marked if is_tested]
        return self._shared[key]

    def enforce(self) -> None:
        """Settles which pairs of each test set are scored, and refuses one that can't be evidence."""
        exposures = list(self._exposures())
        for test in self.tests:
            unfair, reasons = np.zeros(len(test.translated), bool), Counter[str]()
            for reason, seen, by_source in exposures:
                found = (seen.has_sources if by_source else seen.has_pairs)(test.translated)
                reasons[reason] += int((found & ~unfair).sum())
                unfair |= found
            self._note_overlaps(test, unfair)
            if not unfair.any():
                continue
            counted = f"Of the {len(unfair):,} pairs of {test.name}, {listed_reasons(+reasons)}"
            if unfair.mean() <= 0.5:
                test.is_fair = ~unfair
                test.notes.append(f"{counted}. No arm is scored on those.")
            elif any(translations_file(trial.path, test.file()).exists() for trial in self.plan.trials):
                test.is_void = True
                test.notes.append(f"{counted}, so its scores are no evidence.")
            else:
                raise PayoffError(f"{counted}, so it can't test this study. Give --test pairs that no model has seen.")

    def _exposures(self) -> Iterator[tuple[str, SeenPairs, bool]]:
        """Each way in which pairs have reached a model, with those pairs, and whether their sources alone count."""
        first = self.plan.trials[0].config
        for name in first.valid[:1]:
            valid = SeenPairs.of(list(open_corpus(name, self.langs, first.data)))
            yield "are in the validation data that chooses the models", valid, False
        starts = {trial.config.model.name: trial for trial in self.plan.trials if _starts_from_outside(trial)}
        for name, trial in starts.items():
            yield f"are in the training data of {name}", _seen_by_start(trial), True
        late: set[str] = set()
        for trial in self.plan.trials:
            if (folder := RunFolder(trial.path)).has_begun:
                late |= set(self.test_sources(trial.config)) - set(folder.read_withheld())
        yield "are in the data of runs that began without leaving them out", _as_seen(late), True

    def _note_overlaps(self, test: TestSet, unfair: Array) -> None:
        corpora = {(item.corpus, trial.arm): trial.config for trial in self.plan.trials for item in trial.config.train}
        counts = {
            corpus: int((_as_seen(self._shared_with(corpus, config)).has_sources(test.translated) & ~unfair).sum())
            for (corpus, _), config in corpora.items()
        }
        test.notes += [
            f"{count:,} of the {len(unfair):,} sources of {test.name} are also in {corpus}. No run trained on them."
            for corpus, count in counts.items()
            if count
        ]


def _starts_from_outside(trial: Trial) -> bool:
    return trial.config.model.is_trained and trial.start is None


def _seen_by_start(trial: Trial) -> SeenPairs:
    """A run that has begun knows it, whatever has become of that model."""
    folder = RunFolder(trial.path)
    if folder.has_begun:
        return (History.load(folder.model) or History()).inherited
    return history_of(trial.config.model.name).seen


def _as_seen(sources: Iterable[str]) -> SeenPairs:
    return SeenPairs.of([Pair(source, None) for source in sources])
