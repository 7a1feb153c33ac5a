"""`payoff evaluate` beside the `sacrebleu` command, and rewards beside sacreBLEU's `sentence_score`."""

import random
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from measuring import Row, corpus, run, seconds, write_lines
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


def wmt17() -> tuple[list[list[str]], list[str]]:
    """Eleven systems' translations, and the reference."""
    systems = [read_segments(str(path)) for path in sorted(corpus("wmt17-systems").glob("*.sgm"))]
    return systems, read_segments(str(corpus("wmt-news/newstest2017.en")))


def command_rows(work: Path) -> Iterator[Row]:
    """Start-up counts. Both commands get plain text, since sacreBLEU reads no SGML."""
    systems, reference = wmt17()
    first, *rest = (write_lines(work / f"{number}.txt", lines) for number, lines in enumerate([reference, *systems]))
    for metric in ("bleu", "chrf"):
        ours = seconds(
            run, work, sys.executable, "-m", "payoff", "evaluate", *rest, "--reference", first, "--metric", metric
        )
        theirs = seconds(
            run, work, sys.executable, "-m", "sacrebleu", first, "-i", *rest, "-m", metric, "--paired-bs", "-f", "text"
        )
        work_done = f"`evaluate`, {metric}, {len(systems)} WMT17 systems, 1,000 resamples, seconds"
        yield Row(work_done, ours, "`sacrebleu`", theirs, "2×", inverted=True)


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


def reward_row(name: str, sources: int = 160, samples: int = 20) -> Row:
    systems, reference = wmt17()
    batches = sampled_batches(systems, reference[:sources], samples)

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

    own, other = (sources * samples / min(seconds(cold, work) for _ in range(2)) for work in (ours, theirs))
    return Row(f"{name} as a reward, {samples} candidates a source, hypotheses/s", own, "`sentence_score`", other)
