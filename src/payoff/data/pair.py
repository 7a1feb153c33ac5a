"""What every reader yields."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from payoff.data.spaces import clean_space, clean_target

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


def cleaned_pair(source: str, target: str | None, columns: Mapping[str, Any] = _NO_COLUMNS) -> Pair:
    return Pair(clean_space(source), target and clean_target(target), columns)


def columns_of(pairs: Sequence[Pair]) -> dict[str, list[Any]]:
    """Each of the other columns, with None where a pair lacks it."""
    names = dict.fromkeys(name for pair in pairs for name in pair.columns)
    return {name: [pair.columns.get(name) for pair in pairs] for name in names}


@dataclass
class Account:
    """The story of one pass over a corpus: each row or unit gives a pair, or is counted here."""

    dropped: Counter[str] = field(default_factory=Counter)
    """By reason."""
    notes: list[str] = field(default_factory=list)
    """Which columns or language tags were read."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def listed_reasons(dropped: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in sorted(dropped.items()))


class Reader(NamedTuple):
    """An opened file format. Each call of `read` starts at the first pair."""

    read: Callable[[Account], Iterator[Pair]]
    has_targets: bool = True
    unit: str = "pair"
    """What a message calls the place of a pair."""

    def noting(self, text: str) -> "Reader":
        def read(account: Account) -> Iterator[Pair]:
            account.note(text)
            return self.read(account)

        return self._replace(read=read)
