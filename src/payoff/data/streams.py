"""Files as bytes: standard input, compression, and the members of a zip archive."""

import importlib
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from types import ModuleType
from typing import IO

from payoff.errors import PayoffError

# Each module is imported on first use.
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}


def compression_of(path: str | Path) -> ModuleType | None:
    name = COMPRESSIONS.get(Path(path).suffix.lower())
    return importlib.import_module(name) if name else None


def format_suffix(path: str | Path) -> str:
    """`.tsv` for `pairs.tsv` and for `PAIRS.TSV.GZ`."""
    name = Path(str(path).lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix


def display_name(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_bytes(path: str | Path) -> Iterator[IO[bytes]]:
    """The decompressed bytes of a file, of `archive.zip/member`, or of standard input for `-`."""
    compression = compression_of(path)
    damage = zlib.error, lzma.LZMAError, zipfile.BadZipFile, getattr(compression, "ZstdError", EOFError)
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(_open_raw(path))
            yield stack.enter_context(compression.open(stream)) if compression else stream
    except (OSError, EOFError, *damage) as error:
        cause = getattr(error, "strerror", None) or error
        raise PayoffError(f"Can't read {display_name(path)}: {cause}.") from error


def _open_raw(path: str | Path) -> AbstractContextManager[IO[bytes]]:
    if str(path) == "-":
        return nullcontext(sys.stdin.buffer)
    for archive in Path(path).parents:
        if archive.suffix.lower() == ".zip" and archive.is_file():
            with zipfile.ZipFile(archive) as members:
                try:
                    return members.open(Path(path).relative_to(archive).as_posix())
                except (KeyError, RuntimeError) as error:  # missing, encrypted, or packed in an unknown way
                    raise OSError(error.args[0]) from error
    return open(path, "rb")


def zip_members(path: Path) -> list[Path]:
    """As paths for `open_bytes`, without the hidden files that macOS adds."""
    with open_bytes(path) as stream, zipfile.ZipFile(stream) as archive:
        members = [path / member.filename.lstrip("/") for member in archive.infolist() if not member.is_dir()]
    return [member for member in members if not member.name.startswith(".")]
