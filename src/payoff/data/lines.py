"""Files as text: compression, encodings, line ends and white space."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from payoff.errors import PayoffError

MAX_LINE = 1_000_000
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

# Decoders work in chunks, so their errors know no line. Bad bytes become this lone surrogate, which
# no real text holds, and the reader reports it where it meets it.
UNDECODABLE = "\udcff"
codecs.register_error("payoff.mark", lambda error: (UNDECODABLE, error.end))


def clean_space(text: str) -> str:
    """Turns every run of Unicode white space into one space, and removes it from both ends."""
    return " ".join(text.split())


def format_suffix(path: str | Path) -> str:
    """`.tsv` for `pairs.tsv` and for `PAIRS.TSV.GZ`."""
    name = Path(str(path).lower())
    return (name.with_suffix("") if name.suffix in OPENERS else name).suffix


def display_name(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def fault(path: str | Path, line: int, cause: str) -> PayoffError:
    return PayoffError(f"{display_name(path)}, line {line}: {cause}")


def encoding_fault(path: str | Path, line: int, encoding: str) -> PayoffError:
    return fault(
        path,
        line,
        f"the text is not {encoding.upper()}. Save it as UTF-8, or name its encoding (such as cp1252 or "
        "utf-16) with --encoding or the config key data.encoding.",
    )


@contextmanager
def open_bytes(path: str | Path) -> Iterator[IO[bytes]]:
    """The decompressed bytes of a file, or of standard input for `-`."""
    opener = OPENERS.get(Path(path).suffix.lower(), open)
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else opener(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise PayoffError(f"Can't read {display_name(path)}: {cause}.") from error


@contextmanager
def open_text(path: str | Path, encoding: str) -> Iterator[IO[str]]:
    """Line ends are left as they are, and bytes that don't decode arrive as `UNDECODABLE`."""
    with open_bytes(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding, errors="payoff.mark", newline="\n")
        except LookupError as error:
            raise PayoffError(f"Unknown encoding '{encoding}'. Try utf-8, cp1252 or utf-16.") from error
        try:
            yield text
        except UnicodeError as error:  # UTF-16 without its byte-order mark
            raise encoding_fault(path, 1, encoding) from error
        finally:
            if not text.closed:
                text.detach()  # or it would close standard input


def read_lines(path: str | Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yields each line as soon as it is complete, without its end. Only LF and CRLF end a line."""
    with open_text(path, encoding) as text:
        number = 0
        while line := text.readline(MAX_LINE + 3):  # room for a byte-order mark and CRLF
            number += 1
            if UNDECODABLE in line or (number == 1 and "\0" in line):
                raise encoding_fault(path, number, encoding)
            if number == 1 and line[-1] == "\r" and line.count("\r") > 1:
                raise fault(path, 1, "its lines end with CR alone. Save it with LF or CRLF line ends.")
            # Files that were joined with `cat` have a byte-order mark on later lines too.
            line = line.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
            if len(line) > MAX_LINE:
                raise fault(path, number, f"the line is longer than the limit of {MAX_LINE:,} characters.")
            yield line
