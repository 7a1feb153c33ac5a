"""What every reader yields."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

_NO_COLUMNS: Mapping[str, Any] = {}


class Pair(NamedTuple):
    """`target` is None in a corpus of sources only. `columns` holds a table's other columns."""

    source: str
    target: str | None
    columns: Mapping[str, Any] = _NO_COLUMNS

    @property
    def is_empty(self) -> bool:
        return not self.source or self.target == ""

    def to_line(self) -> bytes:
        """One spelling for every file format. Cleaned text holds no tab and no line end."""
        columns = json.dumps(self.columns, sort_keys=True, default=str) if self.columns else ""
        return f"{self.source}\t{self.target or ''}\t{columns}\n".encode()

    @classmethod
    def from_line(cls, line: bytes) -> "Pair":
        """The inverse of `to_line`, for a pair that is not empty."""
        source, target, columns = line[:-1].decode().split("\t")
        return cls(source, target or None, json.loads(columns) if columns else {})


class Reader(NamedTuple):
    """An opened file format. Each call of `read` starts at the first pair."""

    read: Callable[[], Iterator[Pair]]
    has_targets: bool = True
