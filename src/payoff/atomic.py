"""Writes that are either whole or absent, whenever the process dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from payoff.errors import PayoffError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` if the block succeeds."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        raise PayoffError(f"Can't write {path}: {error.strerror or error}.") from error
    finally:
        if partial.exists():
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def exclusively(folder: Path, marker: str, writer: str) -> Iterator[None]:
    """Marks a folder as that of a run or a study, and keeps others out of it. The lock dies with the process."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / marker).touch()
        lock.acquire()
    except Timeout as error:
        raise PayoffError(f"Another {writer} is writing {folder}. Stop it, or choose another --out.") from error
    except OSError as error:
        raise PayoffError(f"Can't write {folder}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def require_vacant(folder: Path) -> None:
    if not is_vacant(folder):
        raise PayoffError(f"{folder} exists already. Choose a new or empty folder.")
