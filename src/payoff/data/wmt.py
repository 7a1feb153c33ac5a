"""WMT's XML test sets, from 2021 on: each document holds its source, its references and systems' outputs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from payoff.data.pair import Account, Reader, cleaned_pair
from payoff.data.settings import DataSettings
from payoff.data.spaces import clean_target
from payoff.data.streams import format_suffix, open_bytes
from payoff.data.versions import Tags, asked_tags, open_versions
from payoff.data.xml_units import Element, local_name, stream_units
from payoff.errors import PayoffError
from payoff.languages import Langs


class _Text(NamedTuple):
    """One version of a document, with an entry for each segment of its source."""

    role: str
    author: str
    language: str
    segments: list[str]


def is_wmt_xml(path: str | Path) -> bool:
    if format_suffix(path) != ".xml":
        return False
    with open_bytes(path) as stream:
        return b"<dataset" in stream.read(2000)


def open_wmt(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    if not is_wmt_xml(path):
        raise PayoffError(f"{path} is not a WMT test set with a <dataset>. Name IWSLT's two files by their prefix.")
    langs = asked_tags(langs, settings)

    def units(_account: Account) -> Iterator[tuple[Tags, tuple[str, ...]]]:
        for document in _documents(path):
            texts = [text for text in document if text.role != "hyp"]
            if len(texts) == 1:  # a test suite's, which has no reference
                texts.append(_Text("ref", "", langs.target, [""] * len(texts[0].segments)))
            tags = tuple(text.language for text in texts)
            yield from ((tags, row) for row in zip(*(text.segments for text in texts), strict=True))

    return open_versions(path, units, lambda row, source, target: cleaned_pair(row[source], row[target]), langs)


def wmt_texts(path: str | Path, role: str) -> list[list[str]]:
    """For `src`, `ref` or `hyp`: the segments of each translator or system, blank where it skipped a document."""
    documents = list(_documents(Path(path)))
    own = [text for document in documents for text in document if text.role == role]
    if not own:
        raise PayoffError(f"{path} holds no <{role}> element.")
    if len(languages := sorted({text.language for text in own})) > 1:
        raise PayoffError(f"{path} has <{role}> in {', '.join(languages)}. Read it with --corpus and --langs.")

    def segments_by(author: str) -> Iterator[str]:
        for document in documents:
            blanks = [""] * len(document[0].segments)
            yield from next((text.segments for text in document if text[:2] == (role, author)), blanks)

    return [list(segments_by(author)) for author in dict.fromkeys(text.author for text in own)]


def _documents(path: Path) -> Iterator[list[_Text]]:
    """The source comes first."""
    for document in stream_units(path, "doc"):
        source = document.find("{*}src")
        if source is None:
            raise PayoffError(f"{path}, line {document.sourceline}: the document has no <src>.")
        ids = list(_segments(source))
        yield [_text(element, ids) for element in (source, *document.iterchildren("{*}ref", "{*}hyp"))]


def _text(element: Element, ids: list[tuple[str, int]]) -> _Text:
    segments, author = _segments(element), element.get("translator") or element.get("system", "")
    role = local_name(element)
    return _Text(role, "" if role == "src" else author, element.get("lang", ""), [segments.get(id, "") for id in ids])


def _segments(element: Element) -> dict[tuple[str, int], str]:
    """By id, and by the number of earlier segments with that id, which is 0 in a valid file."""
    seen: Counter[str] = Counter()
    segments = {}
    for segment in element.iter("{*}seg"):
        name = segment.get("id", "")
        segments[name, seen[name]] = clean_target("".join(segment.itertext()))
        seen[name] += 1
    return segments
