"""How the rows of a table, or records, become pairs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from payoff.data.contents import columns_by_content, language_columns
from payoff.data.headings import columns_by_heading, matching_columns
from payoff.data.identification import are_swapped, require_languages
from payoff.data.labels import label_fit, names_a_language
from payoff.data.pair import Account, Pair, Reader, cleaned_pair
from payoff.data.settings import DataSettings
from payoff.data.versions import Tags, open_versions
from payoff.languages import Langs

Fields = tuple[Sequence[str] | Mapping[int, str], Mapping[str, Any]]
"""A row's cells by place, and its other columns by name."""


class Layout(NamedTuple):
    source: int
    target: int | None
    languages: tuple[int | None, int | None] = (None, None)
    """The columns, if any, in which each row names the languages of those two cells, and so their order."""
    note: str = ""


def find_layout(
    path: Path, labels: Sequence[str] | None, rows: list[list[str]], langs: Langs, settings: DataSettings
) -> Layout:
    """`rows` are the first ones, all of one width."""
    columns = [[row[at] for row in rows if row[at]] for at in range(len(labels or rows[0]))]
    headings = labels or ()
    is_named = any(matching_columns(headings, langs, settings)) or any(map(names_a_language, headings))
    if is_named:
        source, target = columns_by_heading(path, headings, langs, settings)
    else:
        source, target = columns_by_content(path, labels, columns, langs, settings)
    names = [f"'{label}'" for label in labels] if labels else range(1, len(columns) + 1)
    if target is None:
        return Layout(source, None, note=f"{langs.source} from column {names[source]}")

    remark = ""
    if not (is_named and (label_fit(headings[source], langs, 0) or label_fit(headings[target], langs, 1))):
        languages = language_columns(labels, columns, (source, target), langs)
        if languages != (None, None):
            return Layout(source, target, languages)
        if settings.check_languages and not any(settings.columns):
            if are_swapped(columns[source], columns[target], langs):
                source, target, remark = target, source, ", as their text shows them to be swapped"
            require_languages(path, columns[source], columns[target], langs)
    note = f"{langs.source} from column {names[source]}, {langs.target} from column {names[target]}{remark}"
    return Layout(source, target, note=note)


def open_layout(path: Path, layout: Layout, rows: Callable[[Account], Iterator[Fields]], langs: Langs) -> Reader:
    source, target = layout.source, layout.target
    if target is None or layout.languages == (None, None):

        def read(account: Account) -> Iterator[Pair]:
            for cells, others in rows(account):
                yield cleaned_pair(cells[source], None if target is None else cells[target], others)

        return Reader(read, has_targets=target is not None).noting(layout.note)

    def units(account: Account) -> Iterator[tuple[Tags, Fields]]:
        for row in rows(account):
            first, second = (None if at is None else row[0][at].strip() for at in layout.languages)
            yield (_or_opposite(first, second, langs), _or_opposite(second, first, langs)), row

    def pair_of(row: Fields, first: int, second: int) -> Pair:
        cells, others = row
        texts = cells[source], cells[target]
        return cleaned_pair(texts[first], texts[second], others)

    return open_versions(path, units, pair_of, langs)


def _or_opposite(tag: str | None, other: str | None, langs: Langs) -> str:
    """Where only one cell's language is named, the other cell is in the other language."""
    if tag is not None:
        return tag
    return langs.target if label_fit(other or "", langs, 0) else langs.source
