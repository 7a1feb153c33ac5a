"""What a table's columns hold: text, codes, or the names of languages. A column is its first filled cells."""

import re
from collections.abc import Sequence
from pathlib import Path

from payoff.data.headings import HOW_TO_NAME, columns_by_heading
from payoff.data.identification import Sample
from payoff.data.labels import is_language_tag, label_fit, side_of_language_column
from payoff.data.settings import DataSettings
from payoff.errors import PayoffError
from payoff.languages import Langs

Column = list[str]

# Without letters; or one word with a digit, an underscore, a mark within it or a capital after a small letter.
_CODE = re.compile(r"[\W\d_]+|(?=[!-~]+$).*(?:[\d_]|\w[./:\\]\w|[a-z][A-Z]).*")


def is_code(cell: str) -> bool:
    """A number, an id or a file's name."""
    return _CODE.fullmatch(cell[:200]) is not None


def _holds_codes(column: Column) -> bool:
    return sum(map(is_code, column)) >= 0.8 * len(column)


def holds_text(column: Column) -> bool:
    """Rather than codes, or one value over and over."""
    return not _holds_codes(column) and (len(column) == 1 or len(set(column)) > 1)


def _holds_languages(column: Column, langs: Langs) -> bool:
    """With one of ours among them."""
    tags = set(column)
    are_tags = all(map(is_language_tag, tags))
    return are_tags and any(label_fit(tag, langs, side) for tag in tags for side in (0, 1))


def columns_by_content(
    path: Path, labels: Sequence[str] | None, columns: list[Column], langs: Langs, settings: DataSettings
) -> tuple[int, int | None]:
    """The places of the source and the target, though of just two columns of text it doesn't settle the order."""
    in_use = [at for at, column in enumerate(columns) if column]
    texts = [at for at in in_use if holds_text(columns[at]) and not _holds_languages(columns[at], langs)]
    if len(in_use) == 2 and not (texts and any(_holds_codes(columns[at]) for at in in_use)):
        texts = in_use
    shown = labels or [column[0] if column else "" for column in columns]
    if any(settings.columns):
        free = (at + 1 for at in (*texts, *in_use) if at + 1 not in settings.columns)
        source, target = (choice or next(free, None) for choice in settings.columns)
        numbered = settings.model_copy(update={"source_column": source, "target_column": target})
        return columns_by_heading(path, shown, langs, numbered)
    if len(in_use) == 1 and not labels:
        return in_use[0], None
    if len(texts) == 2:
        return texts[0], texts[1]
    sources, targets = (
        [at for at in texts if not (settings.check_languages and Sample(columns[at]).other_language(code))]
        for code in langs
    )
    if len(sources) == len(targets) == 1 and sources != targets:
        return sources[0], targets[0]
    if len(texts) > 2 and in_use[0] in sources and in_use[1] in targets:
        return in_use[0], in_use[1]
    listed = ", ".join(f"{at + 1} ({shown[at][:30]})" for at in in_use[:20])
    raise PayoffError(
        f"Can't tell which columns of {path} hold {langs.source} and {langs.target}. Its columns are: {listed}. "
        + HOW_TO_NAME
    )


def language_columns(
    labels: Sequence[str] | None, columns: list[Column], sides: tuple[int, int], langs: Langs
) -> tuple[int | None, int | None]:
    """The columns, if any, in which each row names the languages of its two cells at `sides`."""
    by_role = {side_of_language_column(label): at for at, label in enumerate(labels or ()) if columns[at]}
    if 0 in by_role or 1 in by_role:
        return by_role.get(0), by_role.get(1)
    named = [at for at, column in enumerate(columns) if at not in sides and _holds_languages(column, langs)]
    if len(named) == 2:
        return (named[0], named[1]) if sides[0] < sides[1] else (named[1], named[0])
    if len(named) == 1 and len(tags := set(columns[named[0]])) > 1:
        # A column such as `locale` is about the cell whose language varies. It never names that of the other.
        steady = [code for side, code in enumerate(langs) if not any(label_fit(tag, langs, side) for tag in tags)]
        if steady:
            return (named[0], None) if Sample(columns[sides[0]]).other_language(steady[0]) else (None, named[0])
    return None, None
