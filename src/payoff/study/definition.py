"""A study as its user writes it."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike, fspath
from typing import Annotated, Any

from pydantic import ConfigDict, Field, field_validator

from payoff.errors import PayoffError, unknown
from payoff.recipes import merged, read_settings, with_paths_as_text
from payoff.settings import Settings
from payoff.yaml_text import parse_override

_BUDGETS = ("steps", "minutes", "epochs")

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
                arms[name] = changed(arms[name], {setting: value} if setting else value)
            elif section == "slurm" and inner:
                study["slurm"] = (study.get("slurm") or {}) | {inner: value}
            elif key in Study.model_fields and key != "base":
                study[key] = value
            else:
                study["base"] = changed(
                    study.get("base"), value if key == "base" else {key.removeprefix("base."): value}
                )
    if not study.get("test"):
        raise PayoffError("A study needs a test corpus. Give it with --test, or as `test:` in the study's file.")
    return Study.parse(study)


def changed(settings: Any, changes: Any) -> dict[str, Any]:
    """A new budget replaces the old one, whatever their units."""
    settings = settings or {}
    if not isinstance(settings, dict) or not isinstance(changes, dict):
        raise PayoffError("A study's base and each of its arms must hold settings of the form `key: value`.")
    if any(key in changes for key in _BUDGETS):
        settings = {key: value for key, value in settings.items() if key not in _BUDGETS}
    return merged(settings, changes)
