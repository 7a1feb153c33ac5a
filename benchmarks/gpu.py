"""payoff on one GPU beside the fastest peer that is installed, all in bfloat16, with warm-up stated apart.

    PAYOFF_DATA=data python benchmarks/gpu.py [--eole ENV/bin/python] [--joey ENV/bin/python]

transformers is always a peer, but has no recurrent model. `--rehearse` runs every step at a tiny size on the CPU.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import Row, corpus, print_table, write_lines
from quality import with_payoff
from searching import Contest
from toolkits import Job, peer_rates
from training import multi30k, rate_rows

import payoff

MEAN_LENGTH = 25


class Sizes(NamedTuple):
    device: str = "cuda"
    recurrent: str = "cgru-thesis"
    transformer: str = "transformer-base"
    small: str = "cgru-small"
    share: float = 1
    """Of the full vocabularies, batches and budgets."""

    def of(self, count: int) -> int:
        return max(1, round(count * self.share))


REHEARSAL = Sizes("cpu", "cgru-tiny", "transformer-tiny", "cgru-tiny", 0.01)


def write_random_corpus(work: Path, words: int, pairs: int) -> None:
    """Speed depends only on lengths and on the vocabulary. Words follow Zipf's law, and each occurs at least once."""
    generator, frequencies = np.random.default_rng(0), 1 / np.arange(1, words + 1)
    lengths = generator.gamma(4, MEAN_LENGTH / 4, pairs).clip(2, 2 * MEAN_LENGTH)
    (work / "data").mkdir(parents=True)
    for side in ("de", "en"):
        ends = np.cumsum((lengths * generator.uniform(0.9, 1.1, pairs)).round().astype(int))
        tokens = generator.choice(words, ends[-1], p=frequencies / frequencies.sum())
        tokens[generator.choice(ends[-1], words, replace=False)] = np.arange(words)
        write_lines(
            work / f"data/train.{side}", (" ".join(map("w{}".format, row)) for row in np.split(tokens, ends[:-1]))
        )


def rows(work: Path, sizes: Sizes, options: argparse.Namespace) -> Iterator[Row]:
    for preset, words, batches in (
        (sizes.recurrent, 90_000, {80 * MEAN_LENGTH: "5×", 8000: "2×"}),
        (sizes.transformer, 32_000, {8000: "2×"}),
    ):
        write_random_corpus(work / preset, sizes.of(words), sizes.of(50_000))
        for tokens, target in batches.items():
            job = Job(work / preset, preset, max(sizes.of(tokens), 60), max(sizes.of(100), 20), sizes.device)
            yield from rate_rows(job, peer_rates(job, options.eole, options.joey), target)

    data = multi30k()
    if sizes.share < 1:
        data["valid"] = str(write_lines(work / "valid.tsv", ["de\ten", "Ein Hund läuft.\tA dog runs."]))
    payoff.train(**data, model=sizes.transformer, steps=sizes.of(600), device=sizes.device, out=work / "trained")
    contest = Contest(str(work / "trained"), None, work, sizes.device)
    yield from contest.tuning_rows(data["train"], "mrt", 20, sizes.of(32), sizes.of(10), "10×")
    yield from contest.beam_rows(corpus("multi30k/test2016.de"), sizes.of(1000), 256, ("5×",))

    settings = {"model": sizes.small, "steps": sizes.of(options.steps), "device": sizes.device, "valid": data["valid"]}
    spent, bleu = with_payoff(work, "race", **settings)
    yield Row(f"`{sizes.small}` from raw text to the next row's BLEU, seconds", spent, target="under 60")
    yield Row("BLEU on test2016 after that time", bleu, target="37")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--eole", help="the Python of eole's environment")
    parser.add_argument("--joey", help="the Python of Joey NMT's environment")
    parser.add_argument("--steps", type=int, default=700, help="cgru-small's budget for BLEU 37")
    parser.add_argument("--rehearse", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        print_table(rows(Path(name), REHEARSAL if options.rehearse else Sizes(), options))


if __name__ == "__main__":
    main()
