"""The text that a metric scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from payoff.errors import PayoffError


def is_text_list(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(text, str) for text in value)


def distinct_references(references: Sequence[Sequence[str]]) -> tuple[list[tuple[str, ...]], list[int]]:
    """The distinct sets of references, to be prepared once each, and the set of each hypothesis."""
    numbers: dict[tuple[str, ...], int] = {}
    chosen = [numbers.setdefault(tuple(texts), len(numbers)) for texts in references]
    return list(numbers), chosen


@dataclass
class Segments:
    """Plain text. Every list has one entry for each hypothesis."""

    hypotheses: list[str]
    references: list[list[str]] | None = None
    sources: list[str] | None = None
    columns: dict[str, list[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not is_text_list(self.hypotheses):
            raise PayoffError("The hypotheses must be a list of strings.")
        if self.sources is not None and not is_text_list(self.sources):
            raise PayoffError("The sources must be a list of strings.")
        if self.references is not None and not all(is_text_list(row) and row for row in self.references):
            raise PayoffError("The references must hold a list of one or more strings for each hypothesis.")
        for name, entries in [("references", self.references), ("sources", self.sources), *self.columns.items()]:
            if entries is not None and len(entries) != len(self):
                raise PayoffError(f"There are {len(self)} hypotheses, but '{name}' has {len(entries)} entries.")

    def __len__(self) -> int:
        return len(self.hypotheses)

    def keywords(self) -> dict[str, list[Any]]:
        """What a user's reward is offered: fresh lists, with the first reference of each hypothesis."""
        offered = {name: list(entries) for name, entries in self.columns.items()}
        offered["hypotheses"] = list(self.hypotheses)
        if self.references is not None:
            offered["references"] = [row[0] for row in self.references]
        if self.sources is not None:
            offered["sources"] = list(self.sources)
        return offered
