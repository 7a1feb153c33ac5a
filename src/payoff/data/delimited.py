"""TSV and CSV files as rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from payoff.data.lines import MAX_LINE, fault, read_lines
from payoff.data.spaces import clean_space
from payoff.errors import PayoffError

SAMPLE_ROWS = 200
_SEPARATOR_HINT = re.compile(r"sep=.", re.IGNORECASE)  # Excel's first line
_QUOTED_CELL = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
_QUOTED_ROW = re.compile(rf'(?:(?:{_QUOTED_CELL.pattern}|[^"\t\n]*+)(?:\t|\Z))++')
_MOST_LINES_IN_ROW = 20


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def first_rows(rows: Iterator[Row]) -> Iterator[Row]:
    """Those from which a table's layout is found: cleaned, and not empty."""
    cleaned = (Row(line, list(map(clean_space, cells))) for line, cells in rows)
    return islice((row for row in cleaned if row.filled), SAMPLE_ROWS)


@dataclass(frozen=True)
class DelimitedFile:
    path: Path
    encoding: str
    separator: str
    quoted: bool

    def rows(self) -> Iterator[Row]:
        """Every row, with its cells as they are."""
        lines = read_lines(self.path, self.encoding)
        rows = self._unquote(lines) if self.quoted else enumerate((x.split(self.separator) for x in lines), 1)
        for line, cells in rows:
            if not (line == 1 and _SEPARATOR_HINT.fullmatch(self.separator.join(cells))):
                yield Row(line, cells)

    def _unquote(self, lines: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
        size, line = 0, 1

        def feed() -> Iterator[str]:
            nonlocal size
            for text in lines:
                size += len(text) + 1
                if size > MAX_LINE + 1:
                    raise csv.Error(f"the row is longer than {MAX_LINE:,} characters")
                # The csv module would end a row at a lone CR, and reject a space after a closing quote.
                yield text.replace("\r", " ").rstrip(" ") + "\n"

        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        reader = csv.reader(feed(), delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield line, cells
                size, line = 0, reader.line_num + 1
        except csv.Error as error:
            cause = f"a quote is misplaced or never closed ({error}). If quotes are text in this file, "
            raise fault(self.path, line, cause + "add --set data.quoted=false.") from error

    def sample(self) -> list[Row]:
        """The first rows, as far as they can be read with this separator."""
        rows: list[Row] = []
        try:
            rows.extend(first_rows(self.rows()))
        except PayoffError as error:
            if not isinstance(error.__cause__, csv.Error):
                raise
        return rows


def usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells among rows that could be pairs, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows if row.filled > 1)
    return widths.most_common(1)[0] if widths else (0, 0)


def has_spreadsheet_quotes(path: Path, encoding: str) -> bool:
    """Whether a TSV's quotes were added by a program that saved it as it would a CSV.

    That takes every cell with a quote to be enclosed in quotes, and either doubled quotes or a line
    break within one, or all cells enclosed.
    Ordinary text settles it at its first quotation.
    """
    needed, all_enclosed = False, True
    lines = read_lines(path, encoding)
    for row in lines:
        if '"' not in row:
            all_enclosed = all_enclosed and not row.strip()
            continue
        for _ in range(_MOST_LINES_IN_ROW):
            if row.count('"') % 2:
                row += "\n" + next(lines, "")
        if not _QUOTED_ROW.fullmatch(row):
            return False
        needed = needed or any(map(_needs_quotes, _QUOTED_CELL.findall(row)))
        all_enclosed = all_enclosed and _QUOTED_CELL.sub("", row).isspace()
    return needed or all_enclosed


def _needs_quotes(quoted_cell: str) -> bool:
    """With a tab in it too, a line break more likely parts two rows of which one opens a quotation."""
    return '""' in quoted_cell[1:-1] or ("\n" in quoted_cell and "\t" not in quoted_cell)
