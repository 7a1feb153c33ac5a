"""Corpora in tables, with or without a header."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from payoff.data.aligned import open_aligned
from payoff.data.delimited import SAMPLE_ROWS, DelimitedFile, Row, has_spreadsheet_quotes, usual_width
from payoff.data.header import below_titles, find_header, header_by_name, without_preamble
from payoff.data.identification import Sample
from payoff.data.labels import normal_label
from payoff.data.layout import Fields, find_layout, open_layout
from payoff.data.lines import fault
from payoff.data.pair import Account, Reader
from payoff.data.settings import DataSettings
from payoff.data.spaces import clean_space
from payoff.data.streams import format_suffix
from payoff.errors import PayoffError
from payoff.languages import Langs

_SEPARATORS = "\t,;|"


def open_table(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    file = _with_separator(path, langs, settings)
    sample = file.sample()
    if format_suffix(path) != ".csv" and not settings.separator and _is_prose(file, sample, langs, settings):
        return open_aligned([path], settings.encoding)
    if not usual_width(sample)[0]:
        list(islice(file.rows(), SAMPLE_ROWS))  # a misplaced quote is the better message
    reader = open_rows(path, file.rows, sample, langs, settings)
    if file.quoted and file.separator == "\t" and format_suffix(path) != ".csv" and settings.quoted is None:
        return reader.noting("quotes as a spreadsheet adds them (data.quoted=false makes them text)")
    return reader


def open_rows(
    path: Path, rows: Callable[[], Iterator[Row]], sample: list[Row], langs: Langs, settings: DataSettings
) -> Reader:
    if not (sample := without_preamble(sample)):
        raise PayoffError(f"{path} is empty.")
    header = find_header(path, sample, langs, settings)
    body = [row for row in sample if row.line > header.line] if header else below_titles(sample)
    if not header and 2 * sum(len(row.cells) > 1 for row in body) <= len(body):
        raise PayoffError(
            f"{path} has no header that names a language, and its first rows are not pairs of cells. "
            "In a text file, part them by a tab, comma, semicolon or |."
        )
    width = len(header.cells) if header else usual_width(body)[0] or max(len(row.cells) for row in body)
    cells = [_padded(row.cells, width)[:width] for row in body]
    layout = find_layout(path, header.cells if header else None, cells, langs, settings)
    if header:
        others = {normal_label(label): at for at, label in enumerate(header.cells) if normal_label(label)}
    else:
        others = {f"column{at + 1}": at for at in range(width) if any(row[at] for row in cells)}
    others = {name: at for name, at in others.items() if at not in (layout.source, layout.target)}
    first_line = header.line + 1 if header else body[0].line
    may_be_wider = not header and settings.target_column is not None
    heading = header.cells[layout.source] if header else None

    def read(account: Account) -> Iterator[Fields]:
        for line, cells in rows():
            if not "".join(cells).strip():
                account.dropped["empty"] += 1
                continue
            if line < first_line:
                if not header or line < header.line:
                    account.dropped["above the table"] += 1
                continue
            if len(cells) < width:
                cells = _padded(cells, width)
            elif len(cells) > width and not may_be_wider and "".join(cells[width:]).strip():
                cause = f"the row has {len(cells)} cells where others have {width}."
                raise fault(path, line, f"{cause} Does its text hold a separator that is not quoted?")
            if header and cells[layout.source].strip() == heading and list(map(clean_space, cells)) == header.cells:
                account.dropped["repeating the header"] += 1  # as files do that were joined
            else:
                yield cells, {name: clean_space(cells[at]) for name, at in others.items()} if others else {}

    return open_layout(path, layout, read, langs)


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _is_prose(file: DelimitedFile, sample: list[Row], langs: Langs, settings: DataSettings) -> bool:
    """Whether a text file holds just a sentence a line, and any separators in it are punctuation."""
    header = header_by_name(sample, langs, settings)
    if header and (header.filled > 1 or format_suffix(file.path) == ".tsv"):
        return False
    parted = [row.cells for row in sample if len(row.cells) > 1]
    if file.separator == "\t":
        return 10 * len(parted) <= len(sample)
    if 2 * len(parted) <= len(sample):
        return True
    columns = [Sample([cells[at] for cells in parted if at < len(cells)]) for at in range(usual_width(sample)[0])]
    has_target = any(column.prefers(langs.target, langs.source) for column in columns)
    has_source = any(column.prefers(*langs) for column in columns)
    # Commas are common in prose, so only two languages make them separators. For the others, anything but one does.
    is_table = has_source and has_target if file.separator == "," else not _is_one_language(columns, langs)
    return not is_table


def _is_one_language(columns: list[Sample], langs: Langs) -> bool:
    return any(all(column.prefers(*order) for column in columns[:2]) for order in (langs, langs[::-1]))


def _with_separator(path: Path, langs: Langs, settings: DataSettings) -> DelimitedFile:
    """Takes the separator that shows a header, or else the one that parts the most rows alike."""
    is_tsv = format_suffix(path) != ".csv"

    def parted_by(separator: str) -> DelimitedFile:
        quoted = not (is_tsv and separator == "\t") if settings.quoted is None else settings.quoted
        return DelimitedFile(path, settings.encoding, separator, quoted)

    def fit(separator: str) -> tuple[bool, int, int]:
        sample = parted_by(separator).sample()
        header, alike = header_by_name(sample, langs, settings), usual_width(sample)[1]
        # Text holds commas, but hardly ever tabs.
        is_tabbed = separator == "\t" and alike > (0 if is_tsv else len(sample) // 2)
        return is_tabbed, header.filled if header else 0, alike

    fits = {separator: fit(separator) for separator in settings.separator or _SEPARATORS}
    separator, *rivals = (separator for separator, value in fits.items() if value == max(fits.values()))
    _, headings, alike = fits[separator]
    file = parted_by(separator)
    if rivals and alike and not headings:
        if is_tsv and all(_is_prose(own, own.sample(), langs, settings) for own in (file, parted_by(rivals[0]))):
            return file
        raise PayoffError(
            f"Can't tell whether the cells of {path} are parted by {separator!r} or {rivals[0]!r}. "
            "Add a header, or name the separator with --set data.separator=..."
        )
    if not file.quoted and settings.quoted is None and has_spreadsheet_quotes(path, settings.encoding):
        return DelimitedFile(path, settings.encoding, separator, quoted=True)
    return file
