"""Time and peak memory of preparing large corpora, and of a second run's way to its first update.

    PAYOFF_DATA=/path/to/corpora python benchmarks/scale.py [--pairs 500000 5000000] [--work DIR]

The corpora are recombined from real German-English text under PAYOFF_DATA. Five million pairs need
about 4 GB of disk. Memory is the resident size of the largest process, so this needs Linux or macOS.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from measuring import corpus

from payoff.data import DataSettings, open_corpus
from payoff.languages import Langs

LANGS = Langs("de", "en")
CORPORA = ["multi30k/train", "europarl/train", "wmt-mixed/train"]
CORPORA += [f"wmt-news/newstest{year}" for year in range(2008, 2018)]
POLL_SECONDS = 0.02


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def recombine(prefix: Path, size: int) -> None:
    """Each pair joins the first half of one real pair to the second half of another, so few repeat."""
    real = [
        (pair.source.split(), (pair.target or "").split())
        for name in CORPORA
        for pair in open_corpus(str(corpus(name)), LANGS, DataSettings())
    ]
    for side, language in enumerate(LANGS):
        heads = [" ".join(pair[side][: len(pair[side]) // 2]) for pair in real]
        tails = [" ".join(pair[side][len(pair[side]) // 2 :]) for pair in real]
        rng = random.Random(0)  # the same draws on both sides
        with open(f"{prefix}.{language}", "w", encoding="utf-8") as file:
            file.writelines(f"{rng.choice(heads)} {rng.choice(tails)}\n" for _ in range(size))


def measure(arguments: list[str], cache: Path, reached: Callable[[], bool]) -> Cost:
    """Runs `payoff` to its end: the seconds until `reached()`, and the peak memory of the whole run."""
    start, seconds = time.monotonic(), None
    command = [sys.executable, "-m", "payoff", *arguments]
    process = subprocess.Popen(command, env={**os.environ, "PAYOFF_CACHE": str(cache)}, stdout=sys.stderr)
    while True:
        ended, status, usage = os.wait4(process.pid, os.WNOHANG)
        if seconds is None and reached():
            seconds = time.monotonic() - start
        if ended:
            break
        time.sleep(POLL_SECONDS)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode or seconds is None:
        sys.exit(f"This failed: {' '.join(command)}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def has_updated(run: Path) -> bool:
    log = run / "metrics.jsonl"
    whole_lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
    return any(json.loads(line)["step"] >= 1 for line in whole_lines)


def benchmark(work: Path, size: int, steps: int) -> tuple[Cost, Cost]:
    """The first run prepares the corpus and takes one step; the second finds it in the cache."""
    prefix, cache = work / "corpus", work / "cache"
    recombine(prefix, size)
    train = ["train", "--langs", str(LANGS), "--train", str(prefix), "--model", "transformer-small"]
    train += ["--set", "data.holdout=20"]  # An untrained model is slow to validate.
    first = measure(
        [*train, "--steps", "1", "--out", str(work / "first")],
        cache,
        lambda: any(cache.glob("prepared/*/inventory.json")),
    )
    second = measure(
        [*train, "--steps", str(steps), "--out", str(work / "second")], cache, lambda: has_updated(work / "second")
    )
    return first, second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pairs", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--steps", type=int, default=20, help="updates of the second run")
    parser.add_argument("--work", type=Path, help="where to put the temporary files")
    options = parser.parse_args()
    rows = [
        "| Pairs | Preparing | Per million pairs | First run's peak | Second run's first update | Its peak |",
        "| --- | --- | --- | --- | --- | --- |",
    ]
    for size in options.pairs:
        with tempfile.TemporaryDirectory(dir=options.work) as work:
            first, second = benchmark(Path(work), size, options.steps)
        rows.append(
            f"| {size:,} | {first.seconds:.0f} s | {first.seconds * 1e6 / size:.0f} s "
            f"| {first.megabytes:.0f} MB | {second.seconds:.1f} s | {second.megabytes:.0f} MB |"
        )
    print("\n".join(rows))


if __name__ == "__main__":
    main()
