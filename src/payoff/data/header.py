"""Where a table's rows begin: below its titles and its header, if it has them. No row of text is either."""

import re
from pathlib import Path
from statistics import median

from payoff.data.contents import holds_text, is_code
from payoff.data.delimited import Row, usual_width
from payoff.data.headings import matching_columns
from payoff.data.labels import is_language_tag, names_a_language
from payoff.data.lines import fault
from payoff.data.settings import DataSettings
from payoff.errors import PayoffError
from payoff.languages import Langs

_HEADER_WITHIN_ROWS = 10
_LONGEST_LABEL = 40
_ID_LABEL = re.compile(r"\b(id|key)$", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?…。！？؟।][\"'“”»«)]*$")


def without_preamble(sample: list[Row]) -> list[Row]:
    """The first row of a Wordfast memory describes the file, and not its columns."""
    return sample[1:] if sample and re.match(r"%\d{8}~\d{6}", sample[0].cells[0]) else sample


def find_header(path: Path, sample: list[Row], langs: Langs, settings: DataSettings) -> Row | None:
    if settings.header is not None:
        header = next((row for row in sample if row.line == settings.header), None)
        if settings.header and not header:
            raise PayoffError(f"Line {settings.header} of {path} (data.header) is empty, or not among its first rows.")
        return header
    header = header_by_name(sample, langs, settings)
    if header is None:
        return _header_by_contrast(below_titles(sample))
    # A row that reads "Deutsch, English" is a pair like any other if pairs come before it.
    places = [own[0] for own in matching_columns(header.cells, langs, settings) if own]
    above, below = (
        [texts for row in rows if len(texts := _texts_at(row, places)) == len(places) > 1]
        for rows in (sample[: sample.index(header)], sample[sample.index(header) + 1 :])
    )
    if any(all(map(_is_sentence, texts)) for texts in above):
        return None
    if above and not (below and median(sum(map(_is_sentence, texts)) for texts in below)):
        raise fault(
            path,
            header.line,
            "can't tell whether this is the header or a pair, since the rows above it look like those below. Add "
            f"--set data.header={header.line} to skip them, or data.header=0 to read them all.",
        )
    return header


def header_by_name(sample: list[Row], langs: Langs, settings: DataSettings) -> Row | None:
    """The row that names both sides, or else a first full row that names the source or two languages."""
    first = sample[:_HEADER_WITHIN_ROWS]
    candidates = [row for row in first if not _names_its_own_languages(row, first)]
    for row in candidates:
        sources, targets = matching_columns(row.cells, langs, settings)
        if sources and targets and sources != targets:
            return row
    width = usual_width(sample)[0]
    for row in candidates:
        if row.filled > 1 or not width:
            sources, targets = matching_columns(row.cells, langs, settings)
            languages = {cell.lower() for cell in row.cells if names_a_language(cell)}
            is_named = len(sources) == 1 or len(languages) > 1 or (targets and row.filled > 2)
            if is_named and sum(map(_is_sentence, row.cells)) < 2:
                return row
            if width or _SENTENCE_END.search(row.cells[0]):
                break
    return None


def _names_its_own_languages(row: Row, rows: list[Row]) -> bool:
    """As other rows do in the same columns, where each would otherwise pass for a header."""
    places = [at for at, cell in enumerate(row.cells) if is_language_tag(cell)] if row.filled > 2 else []
    others = (other.cells for other in rows if other.cells != row.cells)
    return any(sum(at < len(cells) and is_language_tag(cells[at]) for at in places) > 1 for cells in others)


def _header_by_contrast(body: list[Row]) -> Row | None:
    """A first row of short labels, one of which stands over numbers or one repeated value, or is that of ids."""
    if len(body) < 3 or any(_is_sentence(cell) for cell in body[0].cells):
        return None
    for at, label in enumerate(body[0].cells):
        values = [row.cells[at] for row in body[1:] if at < len(row.cells) and row.cells[at]]
        if not label or is_code(label) or label in values or len(values) < 2:
            continue
        is_id = _ID_LABEL.search(label) is not None and not holds_text(values)
        if is_id or len(set(values)) == 1 or not any(map(str.isalpha, "".join(values))):
            return body[0]
    return None


def below_titles(sample: list[Row]) -> list[Row]:
    """A lone cell at the top is a source that has no translation yet, unless it is plainly not like the others."""
    first = next((at for at, row in enumerate(sample) if row.filled > 1), 0)
    pairs = sample[first:]
    others_end = 2 * sum(any(map(_SENTENCE_END.search, row.cells)) for row in pairs) > len(pairs)
    start = 0
    for at, row in enumerate(sample[:first]):
        if _SENTENCE_END.search("".join(row.cells)):
            break
        is_set_apart = sample[at + 1].line > row.line + 1
        if is_set_apart or (at == start and (others_end or len(row.cells) == 1)):
            start = at + 1
    return sample[start:]


def _texts_at(row: Row, places: list[int]) -> list[str]:
    return [row.cells[at] for at in places if at < len(row.cells) and row.cells[at] and not is_code(row.cells[at])]


def _is_sentence(cell: str) -> bool:
    """Rather than a label, which may be an abbreviation such as `Nr.`"""
    return (len(cell) > 3 and _SENTENCE_END.search(cell) is not None) or len(cell.encode()) > _LONGEST_LABEL
