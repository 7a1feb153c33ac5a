"""What a reward depends on besides its code: the values bound to it, and the files that they name."""

import dataclasses
import functools
import inspect
import os
import re
import sys
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from pathlib import Path

import numpy as np

from payoff.metrics.guard import digest

_DEEPEST = 6
_LARGEST_READ = 64 << 20
_LONGEST_PATH = 1000


def inputs_digest(code: object) -> str:
    """Of a partial's arguments, a closure's variables or an object's attributes. Empty if there are none."""
    if not (bound := _bound_values(code)):
        return ""
    return digest(_described(bound, 0).encode(errors="backslashreplace")) + files_digest(bound.values())


def files_digest(values: Iterable[object]) -> str:
    """Of the files, and the folders of models, that any of these values name. Empty if none does."""
    names = [own for own in values if isinstance(own, str | os.PathLike) and 0 < len(str(own)) < _LONGEST_PATH]
    files = [file for name in names for file in _files_at(os.path.expanduser(name))]
    return digest("".join(map(_version, files)).encode()) if files else ""


def _files_at(path: str) -> list[Path]:
    """Another folder than a model's may be one that the reward writes to."""
    if os.path.isfile(os.path.join(path, "config.json")):
        return sorted(file for file in Path(path).iterdir() if file.is_file())
    return [Path(path)] if os.path.isfile(path) else []


def _version(file: Path) -> str:
    """A large file's size and beginning stand for it."""
    with file.open("rb") as content:
        return f"{file.stat().st_size}:{digest(content.read(_LARGEST_READ))}"


def _bound_values(code: object) -> dict[str, object]:
    if isinstance(code, functools.partial):
        return {"function": code.func, **{str(at): own for at, own in enumerate(code.args)}, **code.keywords}
    if inspect.ismethod(code):
        return _bound_values(code.__self__)
    if not inspect.isfunction(code):
        return {} if isinstance(code, type) else dict(getattr(code, "__dict__", {}))
    if code.__qualname__ == code.__name__ != "<lambda>" and hasattr(sys.modules.get(code.__module__), "__file__"):
        return {}  # a plain function, for which its file speaks
    values: dict[str, object] = {"defaults": (code.__defaults__, code.__kwdefaults__)}
    with suppress(OSError):  # In a script with several lambdas, the file doesn't tell one from another.
        values["source"] = inspect.getsource(code).strip()
    with suppress(ValueError):  # one of them is not yet assigned
        variables = inspect.getclosurevars(code)
        values |= {**variables.globals, **variables.nonlocals}
    return values


def _described(value: object, depth: int) -> str:
    """The same text in every process. An object that is neither data nor code is known by its type alone."""

    def each(values: Iterable[object]) -> list[str]:
        return [_described(own, depth + 1) for own in values] if depth < _DEEPEST else []

    if value is None or isinstance(value, str | bytes | int | float | os.PathLike | np.generic):
        return repr(value)
    if isinstance(value, re.Pattern):
        return repr((value.pattern, value.flags))
    if isinstance(value, np.ndarray):
        return _described(value.tolist(), depth)
    if isinstance(value, Mapping | Set):
        return str(sorted(each(value.items() if isinstance(value, Mapping) else value)))
    if isinstance(value, list | tuple):
        return str(each(value))
    name = getattr(value, "__qualname__", type(value).__qualname__)
    is_open = inspect.isroutine(value) or isinstance(value, functools.partial) or dataclasses.is_dataclass(value)
    return f"{name}{each([_bound_values(value)]) if is_open else ''}"
