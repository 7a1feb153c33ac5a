"""What a study's runs show: each arm's best setting, its scores, and how they compare with the baseline's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from payoff.data.prepare import HELD_OUT
from payoff.metrics import Metric, Segments
from payoff.metrics.bootstrap import resampled_sums
from payoff.metrics.evaluation import DEFAULT_SEED
from payoff.objectives.rewarding import segments_of
from payoff.ragged import Array
from payoff.study.definition import Point
from payoff.study.plan import Plan, Trial
from payoff.study.significance import Difference, Runs, compare_runs, corrected
from payoff.study.test_sets import TestSet
from payoff.study.trial import Outcome, Result, translations_file
from payoff.training.folder import RunFolder
from payoff.training.outcome import Change, changes_between

LEVEL = 0.05
UNCHANGED = "never beat its start"
_RESAMPLES = 1000


@dataclass(eq=False)
class Setting:
    """One grid point of one arm, with its finished runs."""

    arm: str
    point: Point
    runs: dict[Trial, Result] = field(default_factory=dict)

    @property
    def valid(self) -> Array:
        return np.array([result.valid["valid_score"] for result in self.runs.values()])

    @property
    def seeds(self) -> list[int]:
        return [trial.seed for trial in self.runs]

    @property
    def kept_starts(self) -> int:
        """The runs in which no update beat the model that they started from."""
        return sum(result.best_step == 0 for result in self.runs.values())

    @cached_property
    def logs(self) -> list[list[dict[str, Any]]]:
        """Those that are not lost."""
        return [log for trial in self.runs if (log := RunFolder(trial.path).read_metrics())]


class Comparison(NamedTuple):
    """An arm against the baseline."""

    arm: str
    test: TestSet
    metric: Metric
    difference: Difference
    corrected_p: float | None
    is_unchanged: bool
    """Every run of the arm kept the model that it started from, so the difference is that model's."""

    @property
    def verdict(self) -> str:
        if self.test.is_void:
            return "no evidence"
        if self.is_unchanged:
            return UNCHANGED
        if self.corrected_p is None:
            return "too few seeds"
        if self.corrected_p >= LEVEL:
            return "no detectable difference"
        return "better" if (self.difference.value > 0) == self.metric.higher_is_better else "worse"


@dataclass
class Findings:
    plan: Plan
    outcomes: dict[Trial, Outcome]
    tests: list[TestSet]
    metrics: list[Metric]
    selector: Metric | None
    """What validation measures; None is perplexity."""

    def __post_init__(self) -> None:
        self._statistics: dict[tuple[Trial, str, int, int | None], Array] = {}
        self.settings: dict[str, list[Setting]] = {arm: [] for arm in self.plan.study.arms}
        by_folder: dict[object, Setting] = {}
        for trial in self.plan.trials:
            if trial.path.parent not in by_folder:
                by_folder[trial.path.parent] = Setting(trial.arm, trial.point)
                self.settings[trial.arm].append(by_folder[trial.path.parent])
            if isinstance(result := self.outcomes.get(trial), Result):
                by_folder[trial.path.parent].runs[trial] = result
        self.baseline = next(iter(self.settings))
        self.chosen = {arm: best for arm, settings in self.settings.items() if (best := self._best(settings))}
        self.comparisons = [comparison for metric in self.metrics for comparison in self._compare(metric)]

    @property
    def selector_name(self) -> str:
        return self.selector.name if self.selector else "perplexity"

    def place(self, arm: str) -> int:
        """It picks the arm's colour in every plot."""
        return list(self.settings).index(arm)

    def _best(self, settings: list[Setting]) -> Setting | None:
        """A setting that fails with some seeds can't win on the others."""
        sign = 1 if self.selector and self.selector.higher_is_better else -1
        finished = [setting for setting in settings if setting.runs]
        return max(finished, key=lambda setting: (len(setting.runs), sign * setting.valid.mean()), default=None)

    def changes(self, setting: Setting) -> list[Change]:
        """On validation data, from the mean of the runs' starts to that of the models which they kept."""
        starts, kept = (
            [log[0] for log in setting.logs if log[0]["step"] == 0],
            [own.valid for own in setting.runs.values()],
        )
        if len(starts) < len(kept):
            return []
        names = [name for name in kept[0] if all(name in own for own in (*starts, *kept))]
        start, end = ({name: float(np.mean([own[name] for own in side])) for name in names} for side in (starts, kept))
        return changes_between(start, end, next(iter(setting.runs)).config.valid or [HELD_OUT], self.selector)

    def segments(self, trial: Trial, test: TestSet, beam: int | None = None) -> Segments:
        text = translations_file(trial.path, test.file(beam)).read_bytes().decode()
        return segments_of(test.scored(text.split("\n")[:-1]), test.pairs)

    def statistics(self, setting: Setting, test: TestSet, metric: Metric, beam: int | None = None) -> Array:
        """[runs, sentences, k]"""
        keys = [(trial, test.name, id(metric), beam) for trial in setting.runs]
        for key in keys:
            if key not in self._statistics:
                self._statistics[key] = metric.statistics(self.segments(key[0], test, beam))
        return np.stack([self._statistics[key] for key in keys])

    def scores(self, setting: Setting, test: TestSet, metric: Metric, beam: int | None = None) -> Array:
        """[runs]"""
        return metric.aggregate(self.statistics(setting, test, metric, beam).sum(1))

    def length_ratios(self, setting: Setting, test: TestSet, beam: int | None = None) -> Array:
        """[runs], in characters, of translations to references."""
        lengths = [sum(map(len, self.segments(trial, test, beam).hypotheses)) for trial in setting.runs]
        return np.array(lengths) / sum(len(pair.target or "") for pair in test.pairs)

    def _compare(self, metric: Metric) -> Iterator[Comparison]:
        if self.baseline not in self.chosen:
            return
        baseline, found = self.chosen[self.baseline], []
        for test in self.tests:
            runs = {arm: self._runs(setting, test, metric) for arm, setting in self.chosen.items()}
            for arm, setting in self.chosen.items():
                if setting is not baseline:
                    own, other = runs[arm], runs[self.baseline]
                    shared = _shared_origins(setting, baseline)
                    if shared:
                        own, other = (
                            Runs(*(part[rows] for part in side))
                            for side, rows in zip((own, other), shared, strict=True)
                        )
                    found.append((arm, test, compare_runs(own, other, paired=bool(shared))))
        p_values = iter(corrected([difference.p_value for *_, difference in found if difference.p_value is not None]))
        for arm, test, difference in found:
            p_value = None if difference.p_value is None else next(p_values)
            is_unchanged = self.chosen[arm].kept_starts == len(self.chosen[arm].runs)
            yield Comparison(arm, test, metric, difference, p_value, is_unchanged)

    def _runs(self, setting: Setting, test: TestSet, metric: Metric) -> Runs:
        sums = resampled_sums(list(self.statistics(setting, test, metric)), _RESAMPLES, DEFAULT_SEED)
        return Runs(self.scores(setting, test, metric), metric.aggregate(np.stack(sums)))


def ancestry(trial: Trial) -> list[Trial]:
    """The runs that it continues, the latest first."""
    return [trial.start, *ancestry(trial.start)] if trial.start else []


def _shared_origins(first: Setting, second: Setting) -> tuple[list[int], list[int]] | None:
    """The places, on each side, of the runs that go back to one run."""
    origins = [[(ancestry(trial) or [trial])[-1] for trial in setting.runs] for setting in (first, second)]
    shared = [origin for origin in origins[0] if origin in origins[1]]
    return ([origins[0].index(o) for o in shared], [origins[1].index(o) for o in shared]) if shared else None
