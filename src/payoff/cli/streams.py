"""A command's input in blocks, and its output written whole or not at all."""

import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, Queue
from typing import IO

from payoff.atomic import naming_failures, replacing
from payoff.blocks import in_blocks
from payoff.errors import PayoffError

_BLOCK_LINES, _BLOCK_CHARACTERS = 4000, 2_000_000
_PAUSE_SECONDS = 0.02
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/[\w-]+)/fd/\d+")


def sized_blocks[T](items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Large enough for sorting by length to pay."""
    return in_blocks(items, size, _BLOCK_LINES, _BLOCK_CHARACTERS)


def prompt_blocks(lines: Iterator[str]) -> Iterator[list[str]]:
    """Blocks that also end whenever the input pauses, so that a person or a program gets its answer."""
    queue: Queue[str | Exception | None] = Queue(maxsize=64)
    item: str | Exception | None = ""

    # Python aborts if it closes standard input, on exit, while a thread waits on it. A reference prevents that.
    def read(_kept_open: IO[str] = sys.stdin) -> None:
        try:
            for line in lines:
                queue.put(line)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    def until_pause() -> Iterator[str]:
        nonlocal item
        while isinstance(item, str):
            yield item
            try:
                item = queue.get(timeout=_PAUSE_SECONDS)
            except Empty:
                return

    threading.Thread(target=read, daemon=True).start()
    while isinstance(item, str):
        item = queue.get()
        yield from sized_blocks(until_pause(), len)
    if item is not None:
        raise item


def require_not_input(output: str | Path, inputs: Iterable[str | Path]) -> None:
    target = Path(output)
    for path in inputs:
        # /dev/stdin stands for a file that the shell redirects.
        source = Path("/dev/stdin" if str(path) == "-" else path)
        if target.is_file() and source.exists() and target.samefile(source):
            raise PayoffError(f"{output} is an input of this command, and would be overwritten.")


@contextmanager
def writing(output: str, inputs: Iterable[str | Path]) -> Iterator[IO[str]]:
    from payoff.data.streams import compression_of

    if output == "-":
        yield sys.stdout
        return
    require_not_input(output, inputs)
    compression = compression_of(output)
    with (
        _destination(Path(output)) as written,
        (compression.open if compression else open)(written, "at", encoding="utf-8", newline="\n") as file,
    ):
        yield file


@contextmanager
def _destination(path: Path) -> Iterator[Path]:
    """A file to append to. The result is what a shell's `>` gives, but a failure leaves an old file as it was."""
    if _DESCRIPTOR.fullmatch(os.path.abspath(path)) or (path.exists() and not path.is_file()):
        with naming_failures(path):  # a device, a pipe, or a file that the shell has opened
            yield path
    elif path.is_file() and (path.stat().st_nlink > 1 or not os.access(path.resolve().parent, os.W_OK)):
        with _rewriting(path) as written:
            yield written
    else:
        with replacing(path.resolve()) as written:  # a link is written through
            yield written


@contextmanager
def _rewriting(path: Path) -> Iterator[Path]:
    """For a file that can't be replaced, since it has other names or lies in a read-only folder."""
    import fcntl

    with naming_failures(path), path.open("r+b") as file, tempfile.NamedTemporaryFile() as whole:
        yield Path(whole.name)
        fcntl.flock(file, fcntl.LOCK_EX)
        shutil.copyfileobj(whole, file)
        file.truncate()


def files_of_models(models: Iterable[str]) -> list[Path]:
    """A hub name has none."""
    folders = [folder for model in models for folder in (Path(model).expanduser(), Path(model, "model").expanduser())]
    return [file for folder in folders if folder.is_dir() for file in folder.iterdir()]
