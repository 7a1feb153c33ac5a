"""Prints the table of docs/benchmarks.md: payoff beside its peers, on a CPU that has nothing else to do.

    PAYOFF_DATA=data python benchmarks/speed.py --eole ENV/bin/python --joey ENV/bin/python

All of it takes about 50 minutes on 2 cores. `--only` picks parts; `beam` and `tuning` then need a --model.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evaluation import command_rows
from measuring import Row, corpus, print_table
from pipeline import pipeline_row
from quality import quarter_hour_rows, race_rows
from searching import Contest
from toolkits import Job, peer_rates
from training import raml_rows, rate_rows, segment_multi30k

PARTS = ["race", "quarter", "training", "raml", "tuning", "beam", "pipeline", "evaluate"]
NEEDS = {"race": ["eole"], "training": ["eole", "joey"], "tuning": ["model"], "beam": ["model"]}


def training_rows(work: Path, eole: str, joey: str) -> Iterator[Row]:
    segment_multi30k(work)
    transformer, recurrent = (Job(work, preset, 2000, 30) for preset in ("transformer-small", "cgru-small"))
    for job, target in ((transformer, "1.5×"), (recurrent, "1.4×")):
        for own in [job, replace(job, low_precision=False)] if job.bfloat16 else [job]:
            yield next(rate_rows(own, peer_rates(own, eole, joey), target))


def rows(part: str, options: argparse.Namespace, work: Path) -> Iterator[Row]:
    match part:
        case "race":
            yield from race_rows(work, options.race_steps, options.eole, options.eole_steps)
        case "quarter":
            yield from quarter_hour_rows(work)
        case "training":
            yield from training_rows(work, options.eole, options.joey)
        case "raml":
            yield from raml_rows(work, "transformer-small", 12)
        case "tuning":
            contest = Contest(options.model, None, work, "cpu")
            for objective in ("mrt", "grpo"):
                yield from contest.tuning_rows(str(corpus("multi30k/train")), objective, 20, 16, 4, "4×")
        case "beam":
            contest = Contest(options.model, None, work, "cpu")
            for name, count in (("multi30k/test2016.de", 1000), ("wmt-news/newstest2014.de", 128)):
                yield from contest.beam_rows(corpus(name), count, 32, ("3×", "1×"))
        case "pipeline":
            yield pipeline_row(work, options.pairs)
        case "evaluate":
            yield from command_rows(work)


def all_rows(options: argparse.Namespace, folder: Path) -> Iterator[Row]:
    for part in filter(options.only.__contains__, PARTS):
        (folder / part).mkdir()
        yield from rows(part, options, folder / part)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--eole", help="the Python of eole's environment")
    parser.add_argument("--joey", help="the Python of Joey NMT's environment")
    parser.add_argument("--model", help="a transformer-small trained on Multi30k; by default that of `quarter`")
    parser.add_argument("--race-steps", type=int, default=600, help="payoff's budget for BLEU 38")
    parser.add_argument("--eole-steps", type=int, default=2000, help="eole's budget")
    parser.add_argument("--pairs", type=int, default=500_000, help="for the pipeline")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = (options.keep or Path(name)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if "quarter" in options.only:
            options.model = options.model or str(folder / "quarter/quarter")
        for part in options.only:
            for option in NEEDS.get(part, ()):
                if not getattr(options, option):
                    parser.error(f"{part} needs --{option}")
        print_table(all_rows(options, folder))


if __name__ == "__main__":
    main()
