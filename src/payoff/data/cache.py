"""The folder of downloads and prepared corpora, shared by all of a user's runs."""

import atexit
import functools
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from payoff.atomic import write_text
from payoff.errors import PayoffError

_INVENTORY, _DESCRIPTION = "inventory.json", "description.txt"
_LARGEST_HASHED_FILE = 64 << 20
_KEPT_UNUSED = timedelta(days=30)


class Entry(NamedTuple):
    folder: Path
    description: str
    bytes: int
    last_used: datetime


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    if chosen := os.environ.get("PAYOFF_CACHE"):
        return Path(chosen).expanduser()
    usual = user_cache_path("payoff")
    with suppress(OSError):
        usual.mkdir(0o700, parents=True, exist_ok=True)
    return usual if os.access(usual, os.W_OK) else _passing_folder()


@functools.cache
def _passing_folder() -> Path:
    """For a user who has no home to write to. It lasts as long as the process."""
    folder = tempfile.mkdtemp(prefix="payoff-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_version(path: Path) -> str:
    """Changes whenever the file does. A large file is not read, so that a second run starts at once."""
    try:
        status = path.stat()
        if status.st_size > _LARGEST_HASHED_FILE:
            return digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        with path.open("rb") as file:
            return digest(path.suffixes, hashlib.file_digest(file, "sha256").hexdigest())
    except OSError as error:
        raise PayoffError(f"Can't read {path}: {error.strerror}.") from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other processes from a path in the cache. The lock ends with its process."""
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(_lock_of(path)):
            yield
    except OSError as error:
        raise PayoffError(
            f"Can't write to the cache folder {cache_folder()}: {error.strerror or error}. "
            "Set PAYOFF_CACHE to use another folder."
        ) from error


def cached_folder(key: str, description: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, which is only called if no intact one exists for this key."""
    folder = cache_folder() / "prepared" / key
    with locked(folder):
        with suppress(PermissionError):  # it is another user's
            folder.parent.chmod(0o700)
        if not _is_intact(folder):
            shutil.rmtree(folder, ignore_errors=True)
            for entry in entries():
                if datetime.now() - entry.last_used > _KEPT_UNUSED:
                    remove(entry.folder)
            folder.mkdir(0o700)
            try:
                (folder / _DESCRIPTION).write_bytes(description.encode(errors="replace"))
                build(folder)
                _seal(folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
        folder.touch()
    return folder


def entries() -> list[Entry]:
    """The most recently used first."""
    found = []
    for folder in cache_folder().glob("prepared/*/"):
        with suppress(FileNotFoundError):  # another process has just removed it
            size, described = sum(path.stat().st_size for path in _files(folder)), folder / _DESCRIPTION
            description = described.read_text("utf-8", "replace") if described.exists() else folder.name
            found.append(Entry(folder, description, size, datetime.fromtimestamp(folder.stat().st_mtime)))
    return sorted(found, key=lambda entry: entry.last_used, reverse=True)


def remove(folder: Path) -> bool:
    """False for an entry that is being built. A run that has opened its files keeps them."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(_lock_of(folder), timeout=0):
            shutil.rmtree(folder, ignore_errors=True)
    except Timeout:
        return False
    return not folder.exists()


def _lock_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _seal(folder: Path) -> None:
    """The inventory comes last and atomically, so a folder whose writer was killed has none."""
    sizes = {}
    for path in _files(folder):
        path.chmod(0o600)
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        sizes[path.relative_to(folder).as_posix()] = path.stat().st_size
    write_text(folder / _INVENTORY, json.dumps(sizes))


def _is_intact(folder: Path) -> bool:
    try:
        sizes = json.loads((folder / _INVENTORY).read_bytes())
        return all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError):
        return False
