"""Times `payoff evaluate` beside the `sacrebleu` command, and rewards beside sacreBLEU's `sentence_score`.

python benchmarks/evaluation.py --reference newstest2017.en systems/*.sgm
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sacrebleu import BLEU, CHRF, TER
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp
from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

from payoff.data import read_segments
from payoff.metrics import Segments, create_metric

ORACLES = {
    "bleu": partial(BLEU, smooth_method="add-k", smooth_value=1, effective_order=True),
    "chrf": CHRF,
    "chrf++": partial(CHRF, word_order=2),
    "ter": TER,
}
SOURCES_IN_A_BATCH = 16


def best_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def print_row(work: str, ours: float, theirs: float) -> None:
    print(f"| {work} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f}× |", flush=True)


def time_commands(systems: list[list[str]], reference: list[str], metric: str, repeats: int) -> None:
    """Start-up counts. Both commands get plain text, since sacreBLEU reads no SGML."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(Path(folder, f"{number}.txt")) for number in range(len(systems) + 1)]
        for path, lines in zip(paths, [reference, *systems], strict=True):
            Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")
        commands = [
            ["payoff", "evaluate", *paths[1:], "--reference", paths[0], "--metric", metric],
            ["sacrebleu", paths[0], "-i", *paths[1:], "-m", metric, "--paired-bs", "-f", "text"],
        ]
        run = partial(subprocess.run, check=True, capture_output=True)
        seconds = [best_seconds(partial(run, [sys.executable, "-m", *words]), repeats) for words in commands]
    print_row(f"`evaluate`, {metric}, {len(systems)} systems, 1,000 resamples", *seconds)


def sampled_batches(systems: list[list[str]], reference: list[str], samples: int) -> list[Segments]:
    """Like a model's samples, the candidates are mostly distinct: each is an output less two words."""
    rng = random.Random(0)

    def candidate(line: int) -> str:
        words = rng.choice(systems)[line].split()
        dropped = rng.choices(range(len(words) or 1), k=2)
        return " ".join(word for place, word in enumerate(words) if place not in dropped)

    batches = []
    for start in range(0, len(reference), SOURCES_IN_A_BATCH):
        lines = np.repeat(np.arange(len(reference))[start : start + SOURCES_IN_A_BATCH], samples)
        batches.append(Segments([candidate(line) for line in lines], [[reference[line]] for line in lines]))
    return batches


def time_rewards(batches: list[Segments], name: str, repeats: int) -> None:
    def ours() -> None:
        metric = create_metric(name)
        for batch in batches:
            metric.rewards(batch)

    def theirs() -> None:
        oracle = ORACLES[name]()
        for batch in batches:
            for hypothesis, references in zip(batch.hypotheses, batch.references or [], strict=True):
                oracle.sentence_score(hypothesis, references)

    def cold(work: Callable[[], None]) -> None:
        # In training, a tokenizer seldom meets the same hypothesis twice.
        for tokenizer in (Tokenizer13a, TokenizerRegexp, TercomTokenizer):
            tokenizer.__call__.cache_clear()
        work()

    seconds = [best_seconds(partial(cold, work), repeats) for work in (ours, theirs)]
    print_row(f"{name} rewards, {sum(map(len, batches)):,} hypotheses", *seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", help="two or more files of translations")
    parser.add_argument("--reference", required=True)
    parser.add_argument("--commands", nargs="*", default=["bleu", "chrf"], choices=["bleu", "chrf", "ter"])
    parser.add_argument("--rewards", nargs="*", default=list(ORACLES), choices=ORACLES)
    parser.add_argument("--sources", type=int, default=480, help="sources whose candidates get rewards")
    parser.add_argument("--samples", type=int, default=20, help="candidates for each source")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest of these runs counts")
    options = parser.parse_args()

    systems, reference = [read_segments(path) for path in options.systems], read_segments(options.reference)
    print("| Work | payoff, seconds | sacreBLEU, seconds | Speed-up |\n| --- | --- | --- | --- |")
    for metric in options.commands:
        time_commands(systems, reference, metric, options.repeats)
    batches = sampled_batches(systems, reference[: options.sources], options.samples)
    for name in options.rewards:
        time_rewards(batches, name, options.repeats)


if __name__ == "__main__":
    main()
