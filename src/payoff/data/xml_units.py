"""Streams the units of an XML file, within limits and without entities or network."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from payoff.data.lines import MAX_LINE, clean_space, fault, open_bytes
from payoff.errors import PayoffError

Element = Any

MAX_UNIT_BYTES = 5_000_000
MAX_DEPTH = 256  # libxml2's own limit
_CHUNK_BYTES = 1 << 16
# What these hold is the original document's markup, not text.
_NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}


def stream_units(path: Path, *names: str) -> Iterator[Element]:
    """Each element with one of these names, in any namespace. It is discarded once the next is asked for."""
    from lxml import etree

    parser = etree.XMLPullParser(
        tag=[f"{{*}}{name}" for name in names],
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    since_unit = 0
    with open_bytes(path) as stream:
        try:
            chunk = stream.read(_CHUNK_BYTES).lstrip()
            while chunk:
                parser.feed(chunk)
                since_unit += len(chunk)
                for _, unit in parser.read_events():
                    since_unit = 0
                    yield unit
                    _discard_up_to(unit)
                if since_unit > MAX_UNIT_BYTES:
                    raise PayoffError(f"{path}: no <{names[0]}> ends within {MAX_UNIT_BYTES:,} bytes.")
                chunk = stream.read(_CHUNK_BYTES)
            parser.close()
        except etree.XMLSyntaxError as error:
            raise fault(path, error.lineno or 1, _explained(str(error.msg))) from error


def _explained(message: str) -> str:
    if "depth" in message.lower():
        return f"elements are nested more than {MAX_DEPTH} deep."
    if "encoding" in message.lower() or "UTF-8" in message:
        return (
            "the text is not in the file's encoding. Save it as UTF-8, or name its encoding in the first "
            'line, as in <?xml version="1.0" encoding="windows-1252"?>.'
        )
    return f"the file is not well-formed XML: {message.strip()}."


def _discard_up_to(unit: Element) -> None:
    unit.clear(keep_tail=True)  # the parser may still be adding to the tail
    while (parent := unit.getparent()) is not None:
        while unit.getprevious() is not None:
            del parent[0]
        unit = parent


def plain_text(path: Path, element: Element) -> str:
    """The cleaned text of an element, without its inline tags."""
    text = "".join(_pieces(path, element)) if len(element) else element.text or ""
    if len(text) > MAX_LINE:
        raise fault(path, element.sourceline, f"the segment is longer than {MAX_LINE:,} characters.")
    return clean_space(text)


def _pieces(path: Path, element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if not isinstance(child.tag, str):
            raise fault(path, element.sourceline, f"entities such as {child.text} are not expanded.")
        if (child.get("ctype") or child.get("type")) == "lb" or child.get("subType") == "xlf:lb":
            yield " "
        elif child.tag.rpartition("}")[2] not in _NATIVE_CODE:
            yield from _pieces(path, child)
        yield child.tail or ""
