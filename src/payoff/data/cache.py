"""The folder of downloads and prepared corpora, shared by all of a user's runs."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from payoff.atomic import write_text
from payoff.errors import PayoffError

_INVENTORY = "inventory.json"
_LARGEST_HASHED_FILE = 64 << 20


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("PAYOFF_CACHE") or user_cache_path("payoff")).expanduser()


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
        with FileLock(path.with_name(f".{path.name}.lock")):
            yield
    except OSError as error:
        raise PayoffError(
            f"Can't write to the cache folder {cache_folder()}: {error.strerror or error}. "
            "Set PAYOFF_CACHE to use another folder."
        ) from error


def cached_folder(key: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills, which is only called if no intact one exists for this key."""
    folder = cache_folder() / "prepared" / key
    with locked(folder):
        if not _is_intact(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                build(folder)
                _seal(folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    return folder


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _seal(folder: Path) -> None:
    """The inventory comes last and atomically, so a folder whose writer was killed has none."""
    sizes = {}
    for path in _files(folder):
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
