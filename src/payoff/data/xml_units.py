"""Streams the units of an XML file, within limits and without entities or network."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from payoff.data.lines import MAX_LINE, fault, unicode_form
from payoff.data.streams import open_bytes
from payoff.errors import PayoffError

Element = Any

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
MAX_UNIT_BYTES = 5_000_000
MAX_DEPTH = 256  # libxml2's own limit
_CHUNK_BYTES = 1 << 16

# XML bars control characters, but translation tools pass on Word's: 1E is its no-break hyphen, 1F its optional one.
_CONTROLS = bytes(code for code in range(1, 32) if code not in b"\t\n\r")
_CONTROLS_AS_TEXT = bytes.maketrans(_CONTROLS, bytes(b"- "[code != 0x1E] for code in _CONTROLS))
_OPTIONAL_HYPHEN = b"\x1f"
_REFERENCES = re.compile(rb"(?:&#(?:x[\da-fA-F]{1,6}|\d{1,7});)+")
# Trados embeds the whole original document in its files.
_EMBEDDED = re.compile(rb"<internal-file[^<>]*>[^<]*\Z")


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def stream_units(path: Path, *names: str) -> Iterator[Element]:
    """Each element with one of these names, in any namespace. It is discarded once the next is asked for."""
    from lxml import etree

    since_unit = 0
    with open_bytes(path) as stream:
        head = stream.read(_CHUNK_BYTES)
        form, rest = unicode_form(head), iter(lambda: stream.read(_CHUNK_BYTES), b"")
        if form == "utf-8":
            chunks: Iterator[bytes] = chain([head.lstrip()], rest)
        else:  # the mending works on bytes that agree with ASCII
            chunks = codecs.iterencode(codecs.iterdecode(chain([head], rest), form), "utf-8")
        parser = etree.XMLPullParser(
            tag=[f"{{*}}{name}" for name in names],
            encoding=None if form == "utf-8" else "utf-8",
            resolve_entities=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
        )
        try:
            for chunk in _mended(chunks):
                parser.feed(chunk)
                since_unit += len(chunk)
                for _, unit in parser.read_events():
                    since_unit = 0
                    yield unit
                    _discard_up_to(unit)
                if since_unit > MAX_UNIT_BYTES:
                    raise PayoffError(f"{path}: no <{names[0]}> ends within {MAX_UNIT_BYTES:,} bytes.")
            parser.close()
        except etree.XMLSyntaxError as error:
            raise fault(path, error.lineno or 1, _explained(str(error.msg))) from error
        except UnicodeError as error:
            raise PayoffError(f"{path} begins as {form.upper()}, but is not: {error}.") from error


def _mended(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Without the characters that XML bars, and without embedded files."""
    held, is_embedded = b"", False
    for chunk in chunks:
        if is_embedded:
            if (start := chunk.find(b"<")) < 0:
                continue
            chunk = chunk[start:]
        chunk = held + chunk
        is_embedded = b"<internal-file" in chunk and _EMBEDDED.search(chunk) is not None
        # What follows the last tag waits for the next chunk, so that no tag or reference is cut in two.
        end = len(chunk) if is_embedded or len(held) > MAX_LINE else chunk.rfind(b">") + 1
        chunk, held = chunk[:end].translate(_CONTROLS_AS_TEXT, _OPTIONAL_HYPHEN), chunk[end:]
        yield _REFERENCES.sub(_allowed_references, chunk) if b"&#" in chunk else chunk
    yield held


def _allowed_references(found: re.Match[bytes]) -> bytes:
    """Some tools also write a character as the two halves of its UTF-16."""
    numbers = found[0][2:-1].split(b";&#")
    codes = [int(number[1:], 16) if number.startswith(b"x") else int(number) for number in numbers]
    if all(code in b"\t\n\r" if code < 0x20 else code < 0xD800 for code in codes):
        return found[0]
    text = "".join(chr(code) if code < 0xFFFE or 0xFFFF < code < 0x110000 else " " for code in codes if code)
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return b"".join(
        b"&#%d;" % ord(own) for own in whole.encode().translate(_CONTROLS_AS_TEXT, _OPTIONAL_HYPHEN).decode()
    )


def _explained(message: str) -> str:
    if "depth" in message.lower():
        return f"elements are nested more than {MAX_DEPTH} deep."
    if "encoding" in message.lower() or "UTF-8" in message:
        return (
            "the text is not in the file's encoding. Save it as UTF-8, or name its encoding in the first "
            'line, as in <?xml version="1.0" encoding="windows-1252"?>.'
        )
    return f"the file is not well-formed XML: {' '.join(message.split())}."


def _discard_up_to(unit: Element) -> None:
    unit.clear(keep_tail=True)  # the parser may still be adding to the tail
    while (parent := unit.getparent()) is not None:
        while unit.getprevious() is not None:
            del parent[0]
        unit = parent
