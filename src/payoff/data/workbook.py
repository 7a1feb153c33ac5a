"""A spreadsheet's own file as rows of cells."""

import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from payoff.data.delimited import Row, first_rows, usual_width
from payoff.data.lines import MAX_LINE, fault
from payoff.data.pair import Reader
from payoff.data.settings import DataSettings
from payoff.data.streams import open_bytes
from payoff.data.table import open_rows
from payoff.errors import PayoffError
from payoff.languages import Langs


def open_workbook(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open_bytes(path) as stream, CalamineWorkbook.from_filelike(io.BytesIO(stream.read())) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in _sheet_names(path, book, settings.sheet)
            }
    except CalamineError as error:
        raise PayoffError(f"Can't read {path} as a workbook: {error}.") from error
    samples = {name: sample for name, values in sheets.items() if (sample := list(first_rows(_rows(path, values))))}
    if not samples:
        raise PayoffError(f"{path} is empty.")
    # A sheet of notes has no second column.
    names = [name for name, sample in samples.items() if usual_width(sample)[0]] or list(samples)
    if len(names) > 1:
        raise PayoffError(f"{path} has several sheets: {', '.join(names)}. Name one with --set data.sheet=...")
    (name,) = names
    reader = open_rows(path, partial(_rows, path, sheets[name]), samples[name], langs, settings)
    return reader.noting(f"the sheet '{name}'") if len(samples) > 1 else reader


def _sheet_names(path: Path, book: Any, choice: int | str | None) -> list[str]:
    """The one that the user chose, or else all that are visible."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if choice is None:
        shown = SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet
        return [sheet.name for sheet in book.sheets_metadata if (sheet.visible, sheet.typ) == shown]
    names = [name for name in book.sheet_names if name.lower() == str(choice).lower()]
    names += book.sheet_names[choice - 1 : choice] if isinstance(choice, int) else []
    if not names:
        raise PayoffError(
            f"{path} has no sheet '{choice}' (data.sheet). Its sheets are: {', '.join(book.sheet_names)}."
        )
    return names[:1]


def _rows(path: Path, values: list[list[Any]]) -> Iterator[Row]:
    for line, row in enumerate(values, 1):
        cells = list(map(_as_text, row))
        if sum(map(len, cells)) > MAX_LINE:
            raise fault(path, line, f"the row is longer than {MAX_LINE:,} characters.")
        yield Row(line, cells)


def _as_text(value: object) -> str:
    """A spreadsheet holds 10 as 10.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
