"""Corpora of one file a language, aligned line by line."""

import re
from collections.abc import Iterator
from pathlib import Path

from payoff.data.pair import Pair, Reader
from payoff.data.segments import MARKUP_SUFFIXES, stream_segments
from payoff.data.spaces import clean_space, clean_target
from payoff.data.streams import COMPRESSIONS
from payoff.errors import PayoffError


def side_pattern(stem: str, language: str) -> re.Pattern[str]:
    """The names of one side's file, for a pattern of their common beginning."""
    markup, compression = ("|".join(map(re.escape, suffixes)) for suffixes in (MARKUP_SUFFIXES, COMPRESSIONS))
    return re.compile(rf"{stem}(?i:(-src|-ref)?\.{re.escape(language)}({markup}|\.txt)?({compression})?)")


def find_side(prefix: str, language: str) -> Path | None:
    """`train.de`, `train.de.gz`, `train.de.xml` or `train-src.de.sgm` for `train`: the plainest one."""
    start = Path(prefix.removesuffix("."))
    pattern = side_pattern(re.escape(start.name), language)
    try:
        found = [path for path in start.parent.iterdir() if pattern.fullmatch(path.name) and path.is_file()]
    except (FileNotFoundError, NotADirectoryError):
        return None
    return min(found, key=lambda path: (len(path.name), path.name), default=None)


def open_aligned(files: list[Path], encoding: str) -> Reader:
    """`files` are the source's and, if there is one, the target's."""

    def side(place: int) -> Iterator[str]:
        return map(clean_target if place else clean_space, stream_segments(files[place], encoding))

    if len(files) == 1:
        return Reader(lambda _: (Pair(source, None) for source in side(0)), has_targets=False)
    (sources, last_source), (targets, last_target) = (_extent(path, encoding) for path in files)
    if max(last_source, last_target) > min(sources, targets):  # surplus blank lines at the end are harmless
        raise PayoffError(
            f"{files[0]} has {sources} lines but {files[1]} has {targets}. "
            "Line n of one must be the translation of line n of the other."
        )
    return Reader(lambda _: map(Pair, side(0), side(1)), unit="line")


def _extent(path: Path, encoding: str) -> tuple[int, int]:
    """The number of lines, and that of the last line with text."""
    count = last = 0
    for count, line in enumerate(stream_segments(path, encoding), 1):
        if line and not line.isspace():
            last = count
    return count, last
