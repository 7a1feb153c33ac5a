"""Fine-tunes one model on Multi30k de-en with each objective's defaults, and prints how each fares.

    PAYOFF_DATA=data python benchmarks/objectives.py runs/ce --out runs/objectives

Runs go side by side, each on one thread, and finished ones are not repeated. `terminology` is `grpo`
with examples/terminology.py.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import payoff
from payoff.data import read_segments
from payoff.models.storage import TrainedModel
from payoff.objectives import OBJECTIVES
from payoff.search.translator import Translator
from payoff.training.folder import RunFolder

TERMINOLOGY = Path(__file__).parents[1] / "examples/terminology.py"


def train(name: str, options: argparse.Namespace, data: Path) -> None:
    own = ["--objective", name, "--minutes", options.minutes]
    if name == "terminology":
        own = ["--objective", "grpo", "--reward", f"{TERMINOLOGY}:reward", "--minutes", 8]
    corpora = ["--train", data / "train", "--valid", data / "valid"]
    command = [sys.executable, "-m", "payoff", "train", *corpora, "--model", options.model, *own]
    with (options.out / f"{name}.log").open("a") as log:
        arguments = map(str, [*command, "--out", options.out / name])
        subprocess.run(list(arguments), env=os.environ | {"OMP_NUM_THREADS": "1"}, stdout=log, stderr=log, check=True)


def objectives_table(runs: dict[str, RunFolder], start: list[str], sources: list[str], references: list[str]) -> None:
    rows = ["Objective | Updates | Sources/s | Valid, last | Valid, kept | Reward gain | Test, last | p | Test, kept"]
    rows.append(" | ".join(["---"] * 9))
    for name, run in runs.items():
        lines = run.read_metrics()
        validations = [line for line in lines if "valid_bleu" in line]
        first, last, kept = validations[0], validations[-1], max(validations, key=lambda line: line["valid_score"])
        trained = TrainedModel.load(run.path)
        trained.load_weights(run.snapshot_files()[-1])
        outputs = {"start": start, "last": Translator([trained]).translate(sources)}
        same = {0: start, last["step"]: outputs["last"]}.get(kept["step"])
        outputs["kept"] = same or payoff.load(run.path).translate(sources)
        before, at_last, at_kept = payoff.evaluate(outputs, references)
        if len(rows) == 2:
            valid, test = f"{first['valid_bleu']:.2f}", f"{before.score:.2f}"
            rows.append(f"The start | | | {valid} | {valid} | | {test} | | {test}")
        sampled = any("reward_spread" in line for line in lines)
        gain = f"{100 * (last['valid_reward'] - first['valid_reward']):+.2f}" if sampled else ""
        rows.append(
            f"`{name}` | {last['step']} | {last['source_sentences'] / last['train_seconds']:.0f} "
            f"| {last['valid_bleu']:.2f} | {kept['valid_bleu']:.2f} | {gain} "
            f"| {at_last.score:.2f} | {at_last.p_value:.2f} | {at_kept.score:.2f}"
        )
    print(*(f"| {row} |" for row in rows), sep="\n")


def terminology_report(outputs: dict[str, list[str]], references: list[str]) -> None:
    """The other sentences are those in which neither the reference nor the starting model has the term."""
    term = re.compile(r"\bstreet", re.IGNORECASE)
    others = [
        row
        for row, texts in enumerate(zip(outputs["start"], references, strict=True))
        if not term.search(" ".join(texts))
    ]
    for name, texts in outputs.items():
        (result,) = payoff.evaluate({name: [texts[row] for row in others]}, [references[row] for row in others])
        uses = {word: len(re.findall(rf"(?i)\b{word}", " ".join(texts))) for word in ("street", "road")}
        print(f"{name}: {json.dumps(uses)}, BLEU {result.score:.2f} on the other {len(others)} sentences")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path, help="a cross-entropy run")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    data = Path(os.environ["PAYOFF_DATA"], "multi30k")
    options.out.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda name: train(name, options, data), ["terminology", *OBJECTIVES]))
    sources, references = (read_segments(data / f"test2016.{language}") for language in ("de", "en"))
    start = payoff.load(options.model).translate(sources)
    objectives_table({name: RunFolder(options.out / name) for name in OBJECTIVES}, start, sources, references)
    terminology_report(
        {"start": start, "tuned": payoff.load(options.out / "terminology").translate(sources)}, references
    )


if __name__ == "__main__":
    main()
