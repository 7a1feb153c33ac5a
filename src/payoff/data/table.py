"""Corpora in TSV and CSV files, with or without a header."""

import logging
import re
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path

from payoff.data.columns import HOW_TO_NAME, chosen_columns, find_columns, matching_columns
from payoff.data.delimited import SAMPLE_ROWS, DelimitedFile, Row, has_spreadsheet_quotes, usual_width
from payoff.data.labels import names_a_language, normal_label
from payoff.data.lines import fault, format_suffix
from payoff.data.pair import Pair, Reader
from payoff.data.settings import DataSettings
from payoff.errors import PayoffError
from payoff.languages import Langs

log = logging.getLogger(__name__)

_SEPARATORS = "\t,;|"
_HEADER_WITHIN_ROWS = 10
_LETTER = re.compile(r"[^\W\d]")


def open_table(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    file = _with_separator(path, langs, settings)
    sample = file.sample()
    if header := _find_header(sample, langs, settings):
        labels, first_line = header.cells, header.line + 1
        source, target = find_columns(path, labels, langs, settings)
        others = {normal_label(label): at for at, label in enumerate(labels) if normal_label(label)}
    else:
        body = _below_title(file, sample)
        labels, first_line = [f"column{at + 1}" for at in range(usual_width(body)[0])], body[0].line
        source, target = _columns_by_place(path, body, langs, settings)
        others = {labels[at]: at for at in _places_in_use(body)}
    others = {name: at for name, at in others.items() if at not in (source, target)}
    width, may_be_wider = len(labels), not header and settings.target_column is not None

    def read() -> Iterator[Pair]:
        for line, cells in file.rows():
            if line < first_line or cells == labels:  # files that were joined repeat their header
                continue
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif any(cells[width:]) and not may_be_wider:
                cause = f"the row has {len(cells)} cells where others have {width}."
                raise fault(path, line, f"{cause} Does its text hold an unquoted {file.separator!r}?")
            columns = {name: cells[at] for name, at in others.items()} if others else {}
            yield Pair(cells[source], None if target is None else cells[target], columns)

    return Reader(read, has_targets=target is not None)


def _with_separator(path: Path, langs: Langs, settings: DataSettings) -> DelimitedFile:
    """Takes the separator that shows a header, or else the one that parts the most rows alike."""
    is_tsv = format_suffix(path) != ".csv"

    def parted_by(separator: str) -> DelimitedFile:
        quoted = not (is_tsv and separator == "\t") if settings.quoted is None else settings.quoted
        return DelimitedFile(path, settings.encoding, separator, quoted)

    def fit(separator: str) -> tuple[bool, int, int]:
        sample = parted_by(separator).sample()
        header, alike = _find_header(sample, langs, settings), usual_width(sample)[1]
        # Text holds commas, but hardly ever tabs.
        is_tabbed = separator == "\t" and alike > (0 if is_tsv else len(sample) // 2)
        return is_tabbed, header.filled if header else 0, alike

    fits = {separator: fit(separator) for separator in settings.separator or _SEPARATORS}
    separator, *rivals = (separator for separator, value in fits.items() if value == max(fits.values()))
    _, headings, alike = fits[separator]
    if rivals and alike and not headings:
        raise PayoffError(
            f"Can't tell whether the cells of {path} are parted by {separator!r} or {rivals[0]!r}. "
            "Add a header, or name the separator with --set data.separator=..."
        )
    file = parted_by(separator)
    if not file.quoted and settings.quoted is None and has_spreadsheet_quotes(path, settings.encoding):
        log.warning("%s is quoted as spreadsheets do it. If its quotes are text, set data.quoted=false.", path)
        return DelimitedFile(path, settings.encoding, separator, quoted=True)
    return file


def _find_header(sample: list[Row], langs: Langs, settings: DataSettings) -> Row | None:
    """The row that names both sides, or else a first full row that names the source or two languages."""
    for row in sample[:_HEADER_WITHIN_ROWS]:
        sources, targets = matching_columns(row.cells, langs, settings)
        if sources and targets and sources != targets:
            return row
    width = usual_width(sample)[0]
    for row in sample[:_HEADER_WITHIN_ROWS]:
        if row.filled > 1 or not width:
            sources, targets = matching_columns(row.cells, langs, settings)
            languages = {cell.lower() for cell in row.cells if names_a_language(cell)}
            if len(sources) == 1 or len(languages) > 1 or (targets and row.filled > 2):
                return row
            if width:
                break
    return None


def _below_title(file: DelimitedFile, sample: list[Row]) -> list[Row]:
    body = list(dropwhile(lambda row: row.filled < 2, sample))
    if 2 * sum(len(row.cells) > 1 for row in body) <= len(body):
        list(islice(file.rows(), SAMPLE_ROWS))  # a misplaced quote is the better message
        raise PayoffError(
            f"{file.path} has no header that names a language, and its first rows are not pairs of cells "
            "parted by a tab, comma, semicolon or |."
        )
    return body


def _places_in_use(body: list[Row]) -> list[int]:
    width = usual_width(body)[0]
    return sorted({at for row in body if len(row.cells) == width for at in range(width) if row.cells[at]})


def _columns_by_place(path: Path, body: list[Row], langs: Langs, settings: DataSettings) -> tuple[int, int | None]:
    """Without a header, the first two columns in use are the source and the target."""
    rows = [row.cells for row in body if len(row.cells) == usual_width(body)[0]]
    in_use = _places_in_use(body)
    free = [at + 1 for at in in_use if at + 1 not in chosen_columns(settings)]
    source, target = (choice or free.pop(0) for choice in chosen_columns(settings))
    by_number = settings.model_copy(update={"source_column": source, "target_column": target})
    places = find_columns(path, rows[0], langs, by_number)
    if chosen_columns(settings) == (None, None):
        for at in in_use[:2] if len(in_use) > 2 else ():
            # The first row may be a header that names no language.
            if not any(_LETTER.search(cells[at]) for cells in rows[1:] or rows):
                raise PayoffError(f"Column {at + 1} of {path} holds numbers, not text. {HOW_TO_NAME}")
        if f"_{langs.target}_{langs.source}_".lower() in f"_{normal_label(path.name)}_":
            log.warning(
                "%s has no header, so its first column is read as %s, though its name suggests otherwise. "
                "To swap the columns, add --set data.source_column=2.",
                path,
                langs.source,
            )
    return places
