"""A configuration from its sources: a recipe, then flags or keywords, then `--set`."""

from collections.abc import Mapping, Sequence
from importlib import resources
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import yaml

from payoff.config import DEFAULT_OBJECTIVE, Config
from payoff.errors import PayoffError
from payoff.yaml_text import parse_override, parse_yaml

_NAMED_SECTIONS = ("model", "objective", "tokenizer")
_BATCH_KEYS = {"batch_tokens", "batch_sentences"}


def load_config(recipe: str | PathLike[str] | None, values: Mapping[str, Any], overrides: Sequence[str] = ()) -> Config:
    """A recipe's `by_objective` section holds settings that apply only with the objective that they are under."""
    base = read_settings(fspath(recipe), __name__, "recipe") if recipe else {}
    by_objective = base.pop("by_objective", None) or {}
    layers = [values, *map(parse_override, overrides)]
    if _is_a_runs_configuration(base) and _basis(merged(base, *layers)) != _basis(merged(base)):
        base = Config.parse(merged(base)).choices()
    chosen = merged(base, *layers).get("objective", {}).get("name", DEFAULT_OBJECTIVE)
    own = by_objective.get(str(chosen).lower(), {}) if isinstance(by_objective, dict) else {}
    return Config.parse(merged(base, {"objective": chosen}, own, *layers))


def _is_a_runs_configuration(values: dict[str, Any]) -> bool:
    """Its defaults are filled in, and suit only that run's model, objective and reward."""
    return isinstance(values.get("model"), dict) and "architecture" in values["model"]


def _basis(values: dict[str, Any]) -> list[Any]:
    """The settings that the defaults of others depend on."""
    training = values.get("training")
    lora = training.get("lora") if isinstance(training, dict) else None
    return [values["model"].get("name"), values.get("objective", {}).get("name"), values.get("reward"), lora]


def read_settings(name: str, package: str, kind: str) -> dict[str, Any]:
    """A YAML file of the user's, or by its name one that `package` ships."""
    shipped = {
        file.name.removesuffix(".yaml"): file
        for file in resources.files(package).iterdir()
        if file.name.endswith(".yaml")
    }
    file = Path(name).expanduser() if Path(name).expanduser().is_file() else shipped.get(name.lower())
    if file is None:
        raise PayoffError(f"There is no {kind} file {name}. Those that payoff ships are: {', '.join(shipped)}.")
    try:
        values = parse_yaml(file.read_bytes())
    except (yaml.YAMLError, OSError, RecursionError) as error:
        raise PayoffError(f"Can't read the {kind} {name}: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise PayoffError(f"The {kind} {name} must hold lines of the form `key: value`.")
    return values or {}


def merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, key by key. Naming another model, objective or tokenizer drops the old one's settings."""
    result: dict[str, Any] = {}
    for layer in layers:
        if _BATCH_KEYS & {key for key, value in layer.items() if value is not None}:
            result = {key: value for key, value in result.items() if key not in _BATCH_KEYS}
        for dotted, value in layer.items():
            key, _, inner = str(dotted).partition(".")
            value = with_paths_as_text({inner: value} if inner else value)
            if key in _NAMED_SECTIONS and not isinstance(value, dict):
                value = {} if value is None else {"name": value}
            old = result.get(key)
            if isinstance(value, dict) and isinstance(old, dict) and key not in ("reward", "select_by"):
                renamed = len({str(own["name"]).lower() for own in (old, value) if "name" in own}) > 1
                value = value if renamed else old | value
            result[key] = value
    return result


def with_paths_as_text(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [with_paths_as_text(item) for item in value]
    if isinstance(value, dict):
        return {key: with_paths_as_text(item) for key, item in value.items()}
    return fspath(value) if isinstance(value, PathLike) else value
