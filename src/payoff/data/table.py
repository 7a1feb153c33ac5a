"""Corpora in TSV and CSV files, with or without a header."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from payoff.data.columns import HOW_TO_NAME, chosen_columns, find_columns, matching_columns
from payoff.data.delimited import DelimitedFile, Row, has_spreadsheet_quotes, usual_width
from payoff.data.labels import names_a_language, normal_label
from payoff.data.lines import fault, format_suffix
from payoff.data.pair import Pair, Reader
from payoff.data.settings import DataSettings
from payoff.errors import PayoffError
from payoff.languages import Langs

log = logging.getLogger(__name__)

_SEPARATORS = "\t,;|"
_HEADER_WITHIN_ROWS = 10


def open_table(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    file = _with_separator(path, langs, settings)
    sample = file.sample()
    if header := _find_header(sample, langs, settings):
        labels, first_line = header.cells, header.line + 1
        source, target = find_columns(path, labels, langs, settings)
    else:
        if not usual_width(sample)[0]:
            next(iter(file.rows()), None)  # a broken quote is the better message
            raise PayoffError(f"{path} has no row of two cells, parted by a tab, comma, semicolon or |.")
        labels = [f"column{place + 1}" for place in range(usual_width(sample)[0])]
        first_line = next(row.line for row in sample if row.filled > 1)  # below any title
        source, target = _columns_by_place(path, sample, labels, langs, settings)
    others = {name: at for at, label in enumerate(labels) if (name := normal_label(label))}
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

    def fit(separator: str) -> tuple[bool, bool, int]:
        sample = parted_by(separator).sample()
        header, alike = _find_header(sample, langs, settings), usual_width(sample)[1]
        # Text holds commas, but hardly ever tabs.
        is_tabbed = separator == "\t" and alike > (0 if is_tsv else len(sample) // 2)
        return is_tabbed, header is not None and header.filled > 1, alike

    fits = {separator: fit(separator) for separator in settings.separator or _SEPARATORS}
    best = [separator for separator, value in fits.items() if value == max(fits.values())]
    _, has_header, alike = fits[best[0]]
    if len(best) > 1 and alike and not has_header:
        raise PayoffError(
            f"Can't tell whether the cells of {path} are parted by {best[0]!r} or {best[1]!r}. "
            "Add a header, or name the separator with --set data.separator=..."
        )
    separator = best[0]
    if not settings.separator and not has_header and _find_header(parted_by("\t").sample(), langs, settings):
        separator = "\t"  # one column, whose commas are text
        if not is_tsv:
            return parted_by(separator)
    file = parted_by(separator)
    if not file.quoted and settings.quoted is None and has_spreadsheet_quotes(path, settings.encoding):
        log.warning(
            "%s is quoted as spreadsheets do it. If its quotes are text, set data.quoted=false.", path
        )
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
    if sample and any(isinstance(choice, str) for choice in chosen_columns(settings)):
        return next((row for row in sample if row.filled > 1), sample[0])  # to list what it has instead
    return None


def _columns_by_place(
    path: Path, sample: list[Row], labels: list[str], langs: Langs, settings: DataSettings
) -> tuple[int, int | None]:
    """Without a header, the first two columns in use are the source and the target."""
    rows = [row.cells for row in sample if len(row.cells) == len(labels) and row.filled > 1]
    free = [at + 1 for at in range(len(labels)) if any(cells[at] for cells in rows)]
    free = [number for number in free if number not in chosen_columns(settings)]
    source, target = (choice or free.pop(0) for choice in chosen_columns(settings))
    by_number = settings.model_copy(update={"source_column": source, "target_column": target})
    places = find_columns(path, labels, langs, by_number)
    if chosen_columns(settings) == (None, None):
        for at in places:
            # The first row may be a header that names no language.
            if len(labels) > 2 and not any(
                re.search(r"[^\W\d]", cells[at or 0]) for cells in rows[1:] or rows
            ):
                raise PayoffError(f"Column {(at or 0) + 1} of {path} holds numbers, not text. {HOW_TO_NAME}")
        if f"_{langs.target}_{langs.source}_".lower() in f"_{normal_label(path.name)}_":
            log.warning(
                "%s has no header, so its first column is read as %s, though its name suggests otherwise. "
                "To swap the columns, add --set data.source_column=2.",
                path,
                langs.source,
            )
    return places
