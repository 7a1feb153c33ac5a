"""A study as its user writes it, and the runs that it stands for."""

import graphlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, field_validator

from payoff.config import Config
from payoff.data.cache import digest
from payoff.errors import PayoffError, unknown
from payoff.objectives import objective_class
from payoff.recipes import load_config, merged, read_settings, with_paths_as_text
from payoff.settings import Settings
from payoff.yaml_text import parse_override

MOST_RUNS = 10_000
_BUDGETS = ("steps", "minutes", "epochs")
_SET_BY_THE_STUDY = {"seed": "list the study's seeds", "out": "give the study's folder with --out"}
_SAME_FOR_ALL_ARMS = ("langs", "valid", "select_by")

Point = dict[str, Any]


class Arm(Settings):
    """Its other keys are a run's settings, which go before those of `base`."""

    model_config = ConfigDict(extra="allow")
    start: str | None = None
    """The arm whose model, of the same seed, this one continues."""
    grid: list[dict[str, Annotated[list[Any], Field(min_length=1)]]] = Field([{}], min_length=1)
    """Values to try for some settings, in every combination; or a list of such grids, all with the same keys."""

    @field_validator("grid", mode="before")
    @classmethod
    def _one_value_or_several(cls, grid: Any) -> Any:
        grids = grid if isinstance(grid, list) else [grid or {}]
        if not all(isinstance(own, dict) and own.keys() == grids[0].keys() for own in grids):
            raise ValueError("write a grid as {objective.tau: [0.8, 0.9]}, or as a list of such with the same keys")
        return [{key: own[key] if isinstance(own[key], list) else [own[key]] for key in grids[0]} for own in grids]

    def points(self) -> Iterator[Point]:
        for grid in self.grid:
            yield from (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))

    @field_validator("start", mode="before")
    @classmethod
    def _name_as_text(cls, name: Any) -> Any:
        return name if name is None else str(name)


class Study(Settings):
    base: dict[str, Any] = {}
    """The settings that all runs share. Its `recipe` names a recipe to start from."""
    arms: dict[str, Arm] = Field(min_length=1)
    """What to compare, by name. The first is the baseline."""
    test: list[str] = Field(min_length=1)
    """One corpus or several. They only report, and choose nothing."""
    seeds: list[Annotated[int, Field(ge=0, lt=2**32)]] = Field([1, 2, 3], min_length=1)
    """Every arm runs once with each. A verdict takes at least two."""
    metrics: list[Any] = []
    """The first gives the verdict. By default `base.select_by` or `bleu`, and then `chrf`."""
    beams: list[Annotated[int, Field(ge=1, le=1000)]] = [1, 2, 5, 10]
    """The beam sizes to score on the first test set."""
    slurm: dict[str, Any] | None = None
    """Run on a Slurm cluster, with these options of submitit's `SlurmExecutor`, such as `partition` and `time`."""

    @field_validator("test", "seeds", "metrics", "beams", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        values = value if isinstance(value, list) else [value]
        return [item for place, item in enumerate(values) if item not in values[:place]]

    @field_validator("arms", mode="before")
    @classmethod
    def _names_as_text(cls, arms: Any) -> Any:
        if not isinstance(arms, dict):
            return arms
        if not all(str(name).strip() for name in arms):
            raise ValueError("every arm needs a name")
        return {str(name): arm or {} for name, arm in arms.items()}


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


def read_study(
    source: str | PathLike[str] | Mapping[str, Any] | None, values: Mapping[str, Any], overrides: Sequence[str] = ()
) -> Study:
    """`values` and `overrides` hold a study's own keys, `arms.NAME.KEY`, or any setting of a run for `base`."""
    written = read_settings(fspath(source), "payoff.study", "study") if isinstance(source, str | PathLike) else source
    study = with_paths_as_text(dict(written or {}))
    for layer in (values, *map(parse_override, overrides)):
        for key, value in with_paths_as_text(dict(layer)).items():
            section, _, inner = key.partition(".")
            if section == "arms" and inner:
                name, _, setting = inner.partition(".")
                arms = study.get("arms") or {}
                if name not in arms:
                    raise unknown("arm", name, map(str, arms))
                arms[name] = _changed(arms[name], {setting: value} if setting else value)
            elif section == "slurm" and inner:
                study["slurm"] = (study.get("slurm") or {}) | {inner: value}
            elif key in Study.model_fields and key != "base":
                study[key] = value
            else:
                study["base"] = _changed(
                    study.get("base"), value if key == "base" else {key.removeprefix("base."): value}
                )
    if not study.get("test"):
        raise PayoffError("A study needs a test corpus. Give it with --test, or as `test:` in the study's file.")
    return Study.parse(study)


def _changed(settings: Any, changes: Any) -> dict[str, Any]:
    """A new budget replaces the old one, whatever their units."""
    settings = settings or {}
    if not isinstance(settings, dict) or not isinstance(changes, dict):
        raise PayoffError("A study's base and each of its arms must hold settings of the form `key: value`.")
    if any(key in changes for key in _BUDGETS):
        settings = {key: value for key, value in settings.items() if key not in _BUDGETS}
    return merged(settings, changes)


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
            settings = _changed(study.base, {"model": str(start.path)} if start else {})
            settings = _changed(_changed(settings, arm.model_extra or {}), own)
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
