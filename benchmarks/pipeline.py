"""The Moses and BPE pipeline of `payoff prepare` beside the sacremoses and subword-nmt commands.

Both normalise, tokenise, learn and apply truecasing, learn joint BPE and apply it, on every core where that
helps. Only payoff also cleans the corpus.
"""

import os
import sys
from pathlib import Path

from measuring import PAYOFF, Row, run, seconds
from scale import LANGS, recombine

TOOLS = Path(sys.executable).parent
MERGES = 32_000


def with_payoff(work: Path) -> None:
    options = f"--langs de-en --train train --tokenizer moses --set tokenizer.merges={MERGES} --out prepared"
    # Room for every piece, since the other pipeline has no cap.
    run(work, *PAYOFF, "prepare", *options.split(), "--vocab-size", MERGES + 2000)


def with_peers(work: Path) -> None:
    for language in LANGS:
        moses, cores = (TOOLS / "sacremoses", "-q", "-l", language), ("-j", os.cpu_count())
        run(work, *moses, *cores, "normalize", "tokenize", reads=f"train.{language}", writes=f"tok.{language}")
        # `truecase` first learns a model that doesn't exist yet. It is many times slower with -j.
        run(work, *moses, "truecase", "-m", f"case.{language}", reads=f"tok.{language}", writes=f"tc.{language}")
    (work / "both").write_bytes(b"".join((work / f"tc.{language}").read_bytes() for language in LANGS))
    bpe, workers = TOOLS / "subword-nmt", ("--num-workers", os.cpu_count())
    run(work, bpe, "learn-bpe", "-s", MERGES, "-i", "both", "-o", "codes", *workers)
    for language in LANGS:
        run(work, bpe, "apply-bpe", "-c", "codes", "-i", f"tc.{language}", "-o", f"bpe.{language}", *workers)


def pipeline_row(work: Path, pairs: int) -> Row:
    recombine(work / "train", pairs)
    ours, theirs = seconds(with_payoff, work), seconds(with_peers, work)
    work_done = f"The thesis's pipeline, {pairs:,} pairs, {MERGES:,} merges, seconds"
    return Row(work_done, ours, "sacremoses and subword-nmt", theirs, "2×", inverted=True)
