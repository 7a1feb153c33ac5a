"""A report's content, free of any format. Every string in it is plain text."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from payoff.ragged import Array

BARS = "Lines are means over seeds, and bars reach from the lowest seed to the highest."


class Figure(NamedTuple):
    """A table's number: as it is printed, and as JSON has it."""

    text: str
    value: Any


Cell = str | Figure


def number(value: float | None, form: str) -> Figure:
    return Figure("", None) if value is None else Figure(format(value, form), value)


def mean_and_spread(values: Array, digits: int) -> Figure:
    if not len(values):
        return Figure("failed", None)
    mean, spread = float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None
    text = f"{mean:.{digits}f}" + ("" if spread is None else f" ± {spread:.{digits}f}")
    return Figure(text, {"mean": mean, "standard_deviation": spread, "runs": values.tolist()})


def text_of(cell: Cell) -> str:
    return printable(cell if isinstance(cell, str) else cell.text)


def printable(text: str) -> str:
    return "".join(" " if ord(c) < 32 or 127 <= ord(c) < 160 or c in "\u2028\u2029\ufffe\uffff" else c for c in text)


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""

    @property
    def numeric(self) -> list[bool]:
        """Which columns align to the right."""
        return [any(isinstance(row[column], Figure) for row in self.rows) for column in range(len(self.header))]


class Line(NamedTuple):
    label: str
    x: list[float]
    y: list[Array]
    """At each x, the value of each run."""
    colour: int
    level: bool = False
    """It has one value, which is drawn across the plot."""


@dataclass
class Plot:
    name: str
    """Its file's."""
    title: str
    x_label: str
    y_label: str
    lines: list[Line]
    ticks: dict[float, str] | None = None
    zoom: bool = False
    """Leave the first, steep part of learning curves below the frame."""


Marked = list[tuple[str, bool]]
"""A text in pieces, each with whether it is marked."""


@dataclass
class Example:
    source: str
    reference: str
    translations: list[tuple[str, str, Marked]]
    """A system's name, its score and its text."""


@dataclass
class Section:
    title: str
    text: str = ""
    tables: list[Table] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    examples: dict[str, list[Example]] = field(default_factory=dict)
    """By heading."""


@dataclass
class Document:
    title: str
    verdict: list[str]
    sections: list[Section]

    @property
    def tables(self) -> list[Table]:
        return [table for section in self.sections for table in section.tables]
