"""The runs that a study stands for, and their folders."""

import graphlib
import itertools
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from payoff.config import Config
from payoff.data.cache import digest
from payoff.errors import PayoffError, unknown
from payoff.objectives import objective_class
from payoff.recipes import load_config
from payoff.study.definition import Arm, Point, Study, changed

MOST_RUNS = 10_000
_SET_BY_THE_STUDY = {"seed": "list the study's seeds", "out": "give the study's folder with --out"}
_SAME_FOR_ALL_ARMS = ("langs", "valid", "select_by")


@dataclass(frozen=True, eq=False)
class Trial:
    """One run of a study."""

    arm: str
    point: Point
    seed: int
    config: Config
    start: "Trial | None"

    @property
    def path(self) -> Path:
        return Path(self.config.out or "")

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.arm, describe(self.point), f"seed {self.seed}"]))


@dataclass(frozen=True)
class Plan:
    study: Study
    trials: list[Trial]
    """Seed by seed, so that a study that is cut short has whole seeds; and each after the run that it continues."""
    metrics: list[Any]
    select_by: Any


def plan_study(study: Study, folder: Path) -> Plan:
    """Every run's configuration is checked here, before any has started."""
    _refuse_reserved_settings(study)
    base = dict(study.base)
    chosen = load_config(base.pop("recipe", None), {"select_by": base["select_by"]} if "select_by" in base else {})
    lead = chosen.select_by if chosen.select_by not in (None, "perplexity") else "bleu"
    metrics = study.metrics or [lead, "bleu" if lead == "chrf" else "chrf"]
    select_by = chosen.select_by or metrics[0]
    order = _starts_first(study.arms)
    _refuse_too_many_runs(study, order)
    made: dict[tuple[str | None, int], dict[Path, Trial]] = {}
    for seed, name in itertools.product(study.seeds, order):
        arm, trials = study.arms[name], made.setdefault((name, seed), {})
        starts: list[Trial | None] = [*made.get((arm.start, seed), {}).values()]
        for start, own in ((start, own) for start in starts or [None] for own in arm.points()):
            point = ({f"{start.arm}: {key}": value for key, value in start.point.items()} if start else {}) | own
            path = folder / "runs" / _slug(name) / _slug(describe(dict(sorted(point.items())))) / f"seed-{seed}"
            settings = changed(study.base, {"model": str(start.path)} if start else {})
            settings = changed(changed(settings, arm.model_extra or {}), own)
            settings |= {"seed": seed, "out": str(path), "select_by": select_by}
            trials[path] = Trial(name, point, seed, _checked(name, settings, start), start)
    return Plan(study, [trial for trials in made.values() for trial in trials.values()], metrics, select_by)


def _refuse_too_many_runs(study: Study, order: list[str]) -> None:
    counts: dict[str | None, int] = {}
    for name in order:
        arm = study.arms[name]
        counts[name] = counts.get(arm.start, 1) * sum(math.prod(map(len, grid.values())) for grid in arm.grid)
    if (runs := sum(counts.values()) * len(study.seeds)) > MOST_RUNS:
        raise PayoffError(f"A study takes at most {MOST_RUNS:,} runs, and this one has {runs:,}.")


def _refuse_reserved_settings(study: Study) -> None:
    places = {f"the arm {name}": [*arm.grid[0], *(arm.model_extra or {})] for name, arm in study.arms.items()}
    for place, keys in ({"base": list(study.base)} | places).items():
        for key in keys:
            if key in _SET_BY_THE_STUDY:
                raise PayoffError(f"Leave {key} out of {place}: {_SET_BY_THE_STUDY[key]}.")
            if key in _SAME_FOR_ALL_ARMS and place != "base":
                raise PayoffError(f"Move {key} from {place} to base: arms are comparable only if they share it.")


def _starts_first(arms: dict[str, Arm]) -> list[str]:
    for arm in arms.values():
        if arm.start is not None and arm.start not in arms:
            raise unknown("arm", arm.start, arms)
    starts = {name: [] if arm.start is None else [arm.start] for name, arm in arms.items()}
    try:
        return list(graphlib.TopologicalSorter(starts).static_order())
    except graphlib.CycleError as error:
        raise PayoffError(f"Arms start from each other in a circle: {' to '.join(error.args[1])}.") from error


def _checked(arm: str, settings: dict[str, Any], start: Trial | None) -> Config:
    try:
        config = load_config(settings.pop("recipe", None), settings)
        if start and config.model.name != str(start.path):
            raise PayoffError("Give it either a start or a model, not both.")
        if not config.model.is_trained and objective_class(config.objective.name).searches:
            raise PayoffError(
                f"{config.objective.name} needs a trained model. Add `start:` with the name of an arm that trains one."
            )
        config.objective.model_copy().resolve(config.reward)
        return config
    except PayoffError as error:
        raise PayoffError(f"In the arm {arm}: {error}") from error


def shown(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=lambda code: getattr(code, "__name__", type(code).__name__))


def short_key(key: str) -> str:
    return re.sub(r"\b(objective|training)\.", "", key)


def describe(point: Point) -> str:
    return ", ".join(f"{short_key(key)}={shown(value)}" for key, value in point.items())


def _slug(name: str) -> str:
    """A folder name on any file system, and another for every other `name`."""
    plain = name.replace(", ", ",")
    safe = re.sub(r"[^a-z0-9_=,.+-]+|^[.-]+|\.$", "_", plain.lower())[:80]
    return safe if safe == plain else f"{safe}-{digest(name)[:6]}"
