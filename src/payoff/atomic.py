"""Writes that are either whole or absent, whenever the process dies and whoever else is writing."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from payoff.errors import PayoffError


def _partial_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.partial")


@contextmanager
def naming_failures(path: Path | str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PayoffError(f"Can't write {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary file, which takes the place of `path`, with its owner and mode, if the block succeeds."""
    partial = _partial_beside(path)
    try:
        with naming_failures(path):
            old = path.stat() if path.exists() else None
            if old and not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            partial.touch(0o600 if old else 0o666, exist_ok=False)
            mode = stat.S_IMODE((old or partial.stat()).st_mode)
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if old and hasattr(os, "chown"):
                with suppress(PermissionError):
                    os.chown(partial, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
            partial.chmod(mode)  # for a new file too, since some libraries make theirs private
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a temporary folder, whose files appear at the vacant `path` if the block succeeds."""
    require_vacant(path)
    target = path.resolve()
    partial = _partial_beside(target)
    try:
        with naming_failures(path):
            partial.mkdir(parents=True)
            if target.exists():
                shutil.copymode(target, partial)
            yield partial
            require_vacant(path)  # another command may have been quicker
            partial.replace(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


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
