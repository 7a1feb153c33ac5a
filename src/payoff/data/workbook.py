"""A spreadsheet's own file as rows of cells."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from payoff.data.delimited import Row, first_rows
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
            values = _chosen_sheet(path, book, settings.sheet).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise PayoffError(f"Can't read {path} as a workbook: {error}.") from error

    def rows() -> Iterator[Row]:
        for line, row in enumerate(values, 1):
            cells = list(map(_as_text, row))
            if sum(map(len, cells)) > MAX_LINE:
                raise fault(path, line, f"the row is longer than {MAX_LINE:,} characters.")
            yield Row(line, cells)

    return open_rows(path, rows, list(first_rows(rows())), langs, settings)


def _chosen_sheet(path: Path, book: Any, choice: int | str | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    listed = ", ".join(book.sheet_names)
    if choice is not None:
        names = [name for name in book.sheet_names if name.lower() == str(choice).lower()]
        names += book.sheet_names[choice - 1 : choice] if isinstance(choice, int) else []
        if not names:
            raise PayoffError(f"{path} has no sheet '{choice}' (data.sheet). Its sheets are: {listed}.")
        return book.get_sheet_by_name(names[0], load_merged_cells=False)
    shown = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    filled = [sheet for sheet in shown if sheet.height]
    if not filled:
        raise PayoffError(f"{path} is empty.")
    if len(filled) > 1:
        raise PayoffError(f"{path} has several sheets: {listed}. Name one with --set data.sheet=...")
    return filled[0]


def _as_text(value: object) -> str:
    """A spreadsheet holds 10 as 10.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
