"""What the benchmarks share: the corpora, running and timing commands, and the table."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import yaml

PAYOFF = sys.executable, "-m", "payoff"
# What payoff asks of glibc by itself, for the peers to have too: keep freed memory, in huge pages.
ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


class Row(NamedTuple):
    work: str
    ours: float
    peer: str | None = None
    theirs: float | None = None
    target: str = ""
    inverted: bool = False
    """The ratio is theirs over ours, as suits a time."""

    def __str__(self) -> str:
        if self.theirs is None:
            return f"| {self.work} | {figure(self.ours)} | | | {self.target} |"
        ratio = self.theirs / self.ours if self.inverted else self.ours / self.theirs
        cells = self.work, figure(self.ours), f"{figure(self.theirs)} ({self.peer})", f"{ratio:.2f}×", self.target
        return f"| {' | '.join(cells)} |"


def figure(number: float) -> str:
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2 if number >= 1 else 3}f}"


def print_table(rows: Iterable[Row]) -> None:
    print("| Work | payoff | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |", flush=True)
    for row in rows:
        print(row, flush=True)


def corpus(name: str) -> Path:
    if "PAYOFF_DATA" not in os.environ:
        sys.exit("Set PAYOFF_DATA to the folder of corpora.")
    return Path(os.environ["PAYOFF_DATA"], name).resolve()


def write_yaml(path: Path, values: dict) -> Path:
    path.write_text(yaml.safe_dump(values))
    return path


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def run(work: Path, *command: object, reads: str = os.devnull, writes: str = os.devnull) -> str:
    """Runs a command in `work`, with payoff's cache and the standard streams there. Returns its messages."""
    environment = os.environ | ALLOCATOR | {"PAYOFF_CACHE": str(work / "cache"), "PYTHONUTF8": "1"}
    with (work / reads).open("rb") as stdin, (work / writes).open("wb") as stdout:
        words = list(map(str, command))
        done = subprocess.run(words, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, cwd=work, env=environment)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr.decode()[-3000:]}")
    return done.stderr.decode()


def seconds(work: Callable[..., object], *arguments: object, **keywords: object) -> float:
    start = time.perf_counter()
    work(*arguments, **keywords)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start
