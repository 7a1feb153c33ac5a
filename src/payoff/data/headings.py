"""The source and target columns that a table's headings, or the user, name."""

import re
from collections.abc import Sequence
from pathlib import Path

from payoff.data.labels import closest_labels, names_a_language, normal_label
from payoff.data.settings import DataSettings
from payoff.errors import PayoffError
from payoff.languages import Langs

_KEYS = "data.source_column", "data.target_column"
HOW_TO_NAME = f"Name the columns with --set {_KEYS[0]}=... --set {_KEYS[1]}=... (a name, or a number from 1)."
_QUALIFIER = re.compile(r"[-_][A-Z]\w{1,3}$|\(.*")  # as in de-AT and German (Austria)


def matching_columns(labels: Sequence[str], langs: Langs, settings: DataSettings) -> list[list[int]]:
    """For the source and the target, the places of the labels that name it. Numbers play no part."""
    return [
        [place for place, label in enumerate(labels) if normal_label(label) == normal_label(choice)]
        if isinstance(choice, str)
        else closest_labels(labels, langs, side)
        for side, choice in enumerate(settings.columns)
    ]


def columns_by_heading(
    path: Path, labels: Sequence[str], langs: Langs, settings: DataSettings
) -> tuple[int, int | None]:
    """The places of the source and the target. There may be no target."""
    matches = matching_columns(labels, langs, settings)
    listed = ", ".join(label[:40] for label in labels[:20] if label)
    for side, choice in enumerate(settings.columns):
        if isinstance(choice, int):
            matches[side] = [choice - 1] if choice <= len(labels) else []
        if choice is not None and not matches[side]:
            raise PayoffError(f"{path} has no column '{choice}' ({_KEYS[side]}). Its columns are: {listed}.")
        if len(matches[side]) > 1:
            raise PayoffError(f"{path} has several columns for {langs[side]}: {listed}. {HOW_TO_NAME}")
    sources, targets = matches
    if sources and sources == targets:
        raise PayoffError(f"{path}: the source and the target are the same column. {HOW_TO_NAME}")
    unqualified = (_QUALIFIER.sub("", label) for at, label in enumerate(labels) if at not in sources)
    if not sources or (not targets and any(map(names_a_language, unqualified))):
        missing = langs.target if sources else langs.source
        raise PayoffError(f"{path} has no column for {missing}. Its columns are: {listed}. {HOW_TO_NAME}")
    return sources[0], targets[0] if targets else None
