"""One side of a corpus: plain lines, or the segments of a WMT or IWSLT test set.

WMT's SGML is not well-formed XML (its text holds bare `&` and `<`), so no XML parser reads it.
"""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from payoff.data.lines import MAX_LINE, fault, read_lines
from payoff.data.spaces import clean_target
from payoff.data.streams import format_suffix
from payoff.data.wmt import is_wmt_xml, wmt_texts
from payoff.errors import PayoffError

MARKUP_SUFFIXES = (".sgm", ".sgml", ".xml")
_TAG = re.compile(r"<(/?seg|doc|ref|hyp)(\s[^<>]*|/)?>", re.IGNORECASE)
_SYSTEM = re.compile(r"""sysid\s*=\s*["']?([^"'\s]*)""", re.IGNORECASE)
_XML_ESCAPE = re.compile(r"<!\[CDATA\[((?:(?!<!\[).)*?)\]\]>|&(?:amp|lt|gt|quot|apos|#\d{1,7}|#x\w{1,6});")


def read_segments(path: str | Path, encoding: str = "utf-8", role: str = "src") -> list[str]:
    """The lines of a file as they are, or the segments of a `.sgm`, `.sgml` or `.xml` file.

    `role` picks the `src`, `ref` or `hyp` of a WMT test set that holds them all.
    """
    return list(stream_segments(path, encoding, role, whole=True))


def read_references(path: str | Path, encoding: str) -> list[list[str]]:
    """One set, or one for each translator of a WMT test set."""
    return wmt_texts(path, "ref") if is_wmt_xml(path) else [read_segments(path, encoding)]


def stream_segments(path: str | Path, encoding: str, role: str = "src", whole: bool = False) -> Iterator[str]:
    suffix = format_suffix(path)
    if suffix not in MARKUP_SUFFIXES:
        return read_lines(path, encoding, whole)
    if is_wmt_xml(path):
        first, *others = wmt_texts(path, role)
        if others:
            raise PayoffError(f"{path} holds the <{role}> of {len(others) + 1} authors. Give each a file of its own.")
        return iter(first)
    segments = map(clean_target, _tagged_segments(path, encoding))
    # WMT doesn't escape its SGML, and published scores take what looks like an escape as text.
    return map(_unescape, segments) if suffix == ".xml" else segments


def _unescape(text: str) -> str:
    return clean_target(_XML_ESCAPE.sub(lambda found: found[1] if found.lastindex else html.unescape(found[0]), text))


def _tagged_segments(path: str | Path, encoding: str) -> Iterator[str]:
    segment: str | None = None
    systems: set[str] = set()
    opened_at = 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        start = 0
        for tag in _TAG.finditer(line):
            name, attributes = tag[1].lower(), tag[2] or ""
            if name == "/seg":
                if segment is None:
                    raise fault(path, number, "</seg> closes no segment.")
                yield segment + line[start : tag.start()]
                segment = None
            elif name == "seg":
                if segment is not None:
                    raise fault(path, opened_at, "<seg> is never closed.")
                opened_at, start = number, tag.end()
                if attributes.endswith("/"):
                    yield ""
                else:
                    segment = ""
            elif segment is None:
                systems.update(_SYSTEM.findall(attributes)[:1])  # some files give a document two
                if name != "doc" or len(systems) > 1:
                    raise fault(path, number, "the file holds several texts. Give each a file of its own.")
        if segment is not None:
            segment += line[start:] + " "
            if len(segment) > MAX_LINE:
                raise fault(path, opened_at, f"the segment is longer than {MAX_LINE:,} characters.")
    if segment is not None:
        raise fault(path, opened_at, "<seg> is never closed.")
    if not opened_at:
        raise PayoffError(f"{path} holds no <seg> element, so it is not a WMT or IWSLT test set.")
