"""Files as text: encodings and line ends."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from payoff.data.streams import display_name, open_bytes
from payoff.errors import PayoffError

MAX_LINE = 1_000_000

# Decoders work in chunks, so their errors know no line. Bad bytes become this lone surrogate, which
# no real text holds, and the reader reports it where it meets it.
UNDECODABLE = "\udcff"
codecs.register_error("payoff.mark", lambda error: (UNDECODABLE, error.end))


def fault(path: str | Path, line: int, cause: str) -> PayoffError:
    return PayoffError(f"{display_name(path)}, line {line}: {cause}")


def encoding_fault(path: str | Path, line: int, encoding: str) -> PayoffError:
    return fault(
        path,
        line,
        f"the text is not {encoding.upper()}. Save it as UTF-8, or name its encoding (such as cp1252) with "
        "--encoding or the config key data.encoding.",
    )


def unicode_form(head: bytes) -> str:
    """UTF-16 or UTF-32 if a file's first bytes say so, else UTF-8."""
    return json.detect_encoding(head[:4]).removesuffix("-sig")


def _encoding_of(stream: Any, named: str) -> str:
    """`named` is for the files that are not Unicode, so that it can't garble the others of a command."""
    form = unicode_form(stream.getvalue() if isinstance(stream, io.BytesIO) else stream.peek(4))
    if form != "utf-8" or codecs.lookup(named).name == form:
        return form
    if not stream.seekable():
        return named
    start = stream.tell()
    chunks = codecs.iterdecode(iter(lambda: stream.read(1 << 20), b""), form, "payoff.mark")
    # NUL and escape are the marks of two encodings whose bytes pass for ASCII: UTF-16 and ISO 2022.
    is_utf8 = not any(mark in chunk for chunk in chunks for mark in (UNDECODABLE, "\0", "\x1b$"))
    stream.seek(start)
    return form if is_utf8 else named


@contextmanager
def open_text(path: str | Path, encoding: str, whole: bool = False) -> Iterator[io.TextIOWrapper]:
    """Line ends are left as they are, and bad bytes arrive as `UNDECODABLE`. `whole` awaits the end of a pipe."""
    with open_bytes(path) as opened:
        stream: Any = io.BytesIO(opened.read()) if whole and not opened.seekable() else opened
        try:
            text = io.TextIOWrapper(stream, _encoding_of(stream, encoding), errors="payoff.mark", newline="\n")
        except LookupError as error:
            raise PayoffError(f"Unknown encoding '{encoding}'. Try utf-8, cp1252 or utf-16.") from error
        try:
            yield text
        except UnicodeError as error:  # UTF-16 without its byte-order mark
            raise encoding_fault(path, 1, encoding) from error
        finally:
            if not text.closed:
                text.detach()  # or it would close standard input


def read_lines(path: str | Path, encoding: str = "utf-8", whole: bool = False) -> Iterator[str]:
    """Yields each line as soon as it is complete, without its end. Only LF and CRLF end a line."""
    with open_text(path, encoding, whole) as text:
        number = 0
        while line := text.readline(MAX_LINE + 3):  # room for a byte-order mark and CRLF
            number += 1
            if UNDECODABLE in line or (number == 1 and "\0" in line):
                raise encoding_fault(path, number, text.encoding)
            if number == 1 and line[-1] == "\r" and line.count("\r") > 1:
                raise fault(path, 1, "its lines end with CR alone. Save it with LF or CRLF line ends.")
            # Files that were joined with `cat` have a byte-order mark on later lines too.
            line = line.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
            if len(line) > MAX_LINE:
                raise fault(path, number, f"the line is longer than the limit of {MAX_LINE:,} characters.")
            yield line
