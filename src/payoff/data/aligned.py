"""Corpora of one file a language, aligned line by line."""

import re
from collections.abc import Iterator
from pathlib import Path

from payoff.data.lines import OPENERS, clean_space
from payoff.data.pair import Pair, Reader
from payoff.data.segments import MARKUP_SUFFIXES, stream_segments
from payoff.errors import PayoffError


def find_side(prefix: str, language: str) -> Path | None:
    """`train.de`, `train.de.gz`, `train.de.xml` or `train-src.de.sgm` for `train`: the plainest one."""
    start = Path(prefix.removesuffix("."))
    markup, compression = ("|".join(map(re.escape, suffixes)) for suffixes in (MARKUP_SUFFIXES, OPENERS))
    ending = rf"(-src|-ref)?\.{re.escape(language)}({markup}|\.txt)?({compression})?"
    pattern = re.compile(f"{re.escape(start.name)}(?i:{ending})")
    try:
        found = [path for path in start.parent.iterdir() if pattern.fullmatch(path.name) and path.is_file()]
    except (FileNotFoundError, NotADirectoryError):
        return None
    return min(found, key=lambda path: (len(path.name), path.name), default=None)


def open_aligned(files: list[Path], encoding: str) -> Reader:
    """`files` are the source's and, if there is one, the target's."""

    def side(path: Path) -> Iterator[str]:
        return map(clean_space, stream_segments(path, encoding))

    if len(files) == 1:
        return Reader(lambda: (Pair(source, None) for source in side(files[0])), has_targets=False)
    (sources, last_source), (targets, last_target) = (_extent(path, encoding) for path in files)
    if max(last_source, last_target) > min(sources, targets):  # surplus blank lines at the end are harmless
        raise PayoffError(
            f"{files[0]} has {sources} lines but {files[1]} has {targets}. "
            "Line n of one must be the translation of line n of the other."
        )
    return Reader(lambda: map(Pair, side(files[0]), side(files[1])))


def _extent(path: Path, encoding: str) -> tuple[int, int]:
    """The number of lines, and that of the last line with text."""
    count = last = 0
    for count, line in enumerate(stream_segments(path, encoding), 1):
        if line and not line.isspace():
            last = count
    return count, last
