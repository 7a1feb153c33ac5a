"""Times the Moses and BPE pipeline of `payoff prepare` beside the sacremoses and subword-nmt commands.

    PAYOFF_DATA=data python benchmarks/pipeline.py --pairs 500000 --merges 32000

The pairs are recombined from the German-English corpora under PAYOFF_DATA. Both pipelines normalise,
tokenise, learn and apply truecasing, learn joint BPE and apply it. Only payoff also cleans the corpus.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scale import LANGS, recombine

TOOLS = Path(sys.executable).parent


def run(folder: Path, command: list[str | Path], reads: str = os.devnull, writes: str = os.devnull) -> float:
    """Seconds that the command takes, with its standard streams on files in `folder`."""
    environment = {**os.environ, "PAYOFF_CACHE": str(folder / "cache"), "PYTHONUTF8": "1"}
    with (folder / reads).open("rb") as stdin, (folder / writes).open("wb") as stdout:
        start = time.perf_counter()
        done = subprocess.run(command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, cwd=folder, env=environment)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode()[-2000:]}")
    return time.perf_counter() - start


def time_payoff(folder: Path, merges: int) -> float:
    options = f"--langs de-en --train train --tokenizer moses --set tokenizer.merges={merges} --out prepared"
    # Room for every piece, since the other pipeline has no cap.
    room = f"--vocab-size {merges + 2000}"
    return run(folder, [sys.executable, "-m", "payoff", "prepare", *options.split(), *room.split()])


def time_peers(folder: Path, merges: int, jobs: int) -> float:
    seconds = 0.0
    for language in LANGS:
        moses: list[str | Path] = [TOOLS / "sacremoses", "-q", "-l", language, "-j", str(jobs)]
        seconds += run(folder, [*moses, "normalize", "tokenize"], f"train.{language}", f"tok.{language}")
        # With a model that doesn't exist yet, `truecase` learns it first.
        seconds += run(folder, [*moses, "truecase", "-m", f"case.{language}"], f"tok.{language}", f"tc.{language}")
    (folder / "both").write_bytes(b"".join((folder / f"tc.{language}").read_bytes() for language in LANGS))
    bpe, workers = TOOLS / "subword-nmt", ["--num-workers", str(jobs)]
    seconds += run(folder, [bpe, "learn-bpe", "-s", str(merges), "-i", "both", "-o", "codes", *workers])
    for language in LANGS:
        files = ["-i", f"tc.{language}", "-o", f"bpe.{language}"]
        seconds += run(folder, [bpe, "apply-bpe", "-c", "codes", *files, *workers])
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pairs", type=int, default=500_000)
    parser.add_argument("--merges", type=int, default=32_000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes for the other tools")
    arguments = parser.parse_args()
    if "PAYOFF_DATA" not in os.environ:
        parser.error("set PAYOFF_DATA to the folder of corpora")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        recombine(Path(os.environ["PAYOFF_DATA"]), folder / "train", arguments.pairs)
        ours = time_payoff(folder, arguments.merges)
        print(f"payoff prepare              {ours:8.1f} s", flush=True)
        theirs = time_peers(folder, arguments.merges, arguments.jobs)
        print(f"sacremoses and subword-nmt  {theirs:8.1f} s  ({theirs / ours:.1f} times as long)")


if __name__ == "__main__":
    main()
