"""Times the features that speed.py leaves out, through the command and through Python, at two sizes.

    PAYOFF_DATA=data python benchmarks/features.py runs/ce

The model is a German-English one of payoff's own. The text is news and Europarl.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from evaluation import ORACLES, reward_row
from gpu import write_random_corpus
from measuring import PAYOFF, Row, corpus, print_table, seconds, write_lines

import payoff
from payoff.data import read_segments
from payoff.devices import without_denormals
from payoff.recipes import load_config
from payoff.training.assembly import assemble
from payoff.training.folder import RunFolder

PARTS = ["start", "lines", "training", "rewards"]
# A process's peak counts its parent's size, so a small one stands between.
MEASURER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def command(*arguments: object) -> list[float]:
    """Seconds and peak megabytes."""
    printed = subprocess.check_output([sys.executable, "-c", MEASURER, *PAYOFF, *map(str, arguments)])
    return list(map(float, printed.split()))


def start_rows(model: str, work: Path) -> Iterator[Row]:
    one = write_lines(work / "one", ["Ein Hund läuft."])
    yield Row("`payoff --help`, seconds", command("--help")[0])
    yield Row("`payoff translate` of one line, seconds", min(command("translate", model, "-i", one)[0] for _ in "12"))
    translator, lines = payoff.load(model), read_segments(corpus("multi30k/valid.de"))[:31]
    yield Row("One caption in Python, milliseconds", 1000 * median(seconds(translator.translate, [x]) for x in lines))
    words = " ".join(read_segments(corpus("europarl/train.de.gz"))[:100]).split()
    for count in (30, 300):
        spent = seconds(translator.translate, [" ".join(words[:count])], split=False)
        yield Row(f"One sentence of {count} words in Python, not split, milliseconds", 1000 * spent)


def line_table(model: str, work: Path) -> None:
    sources, targets = (read_segments(corpus(f"europarl/train.{side}.gz")) for side in ("de", "en"))
    single, double = payoff.load(model), payoff.load(model, model)
    single.translate(sources[:1], mbr="chrf")
    single.score(sources[:1], targets[:1])

    def paragraph(count: int) -> list[str]:
        return [" ".join(sources[:count])]

    reading, both = ["translate", model, "-i", work / "x.de"], ["--corpus", work / "x"]
    features: list[tuple[str, int, list, Callable[[int], object]]] = [
        ("Beam 5", 10, reading, lambda count: single.translate(sources[:count])),
        ("Greedy", 30, [*reading, "--beam", 1], lambda count: single.translate(sources[:count], beam=1)),
        ("Beam 5, all as one line", 10, [*reading[:-1], work / "long"], lambda n: single.translate(paragraph(n))),
        ("An ensemble of two", 5, [*reading, model], lambda count: double.translate(sources[:count])),
        (
            "MBR by chrF, 32 samples",
            2,
            [*reading, "--mbr", "chrf"],
            lambda n: single.translate(sources[:n], mbr="chrf"),
        ),
        ("`score`", 40, ["score", model, *both], lambda count: single.score(sources[:count], targets[:count])),
        ("`augment`", 1000, ["augment", "-i", work / "x.en"], lambda count: list(payoff.augment(targets[:count]))),
    ]
    print("| Work on Europarl | Lines | Python, seconds | Command, seconds | Command, peak MB |")
    print("| --- | --- | --- | --- | --- |")
    for name, small, arguments, call in features:
        cells = []
        for count in (small, 10 * small):
            for file, lines in (("x.de", sources[:count]), ("x.en", targets[:count]), ("long", paragraph(count))):
                write_lines(work / file, lines)
            spent, peak = command(*arguments)
            cells.append((f"{count:,}", f"{seconds(call, count):.2f}", f"{spent:.1f}", f"{peak:.0f}"))
        print(f"| {name} | {' | '.join(map(' / '.join, zip(*cells, strict=True)))} |", flush=True)


def update_rows(name: str, settings: dict, out: Path, saving: bool = False) -> Iterator[Row]:
    with ExitStack() as stack, without_denormals():
        trainer = assemble(load_config(None, settings | {"langs": "de-en", "device": "cpu"}), RunFolder(out), stack)
        trainer.update()
        before = trainer.state.target_tokens
        spent = sum(seconds(trainer.update) for _ in range(3))
        yield Row(f"{name}, target tokens/s", (trainer.state.target_tokens - before) / spent)
        if saving:
            yield Row(f"{name}, seconds to save a checkpoint", seconds(trainer.save))


def training_rows(model: str, work: Path) -> Iterator[Row]:
    for words in (8000, 32_000, 90_000):
        write_random_corpus(work / str(words), words, 5000)
        settings = {"train": work / f"{words}/data/train", "tokenizer": "segmented", "vocab_size": words + 4}
        yield from update_rows(f"`ce`, a vocabulary of {words:,}", settings, work / f"{words}/run", saving=True)
    for objective in ("mrt", "mixer", "bso", "global"):
        settings = {"train": corpus("wmt-news/newstest2013"), "model": model, "objective": objective, "steps": 4}
        yield from update_rows(f"`{objective}` on news", settings, work / objective)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        model, work = options.model, Path(name)
        if "lines" in options.only:
            line_table(model, work)
            print()
        rows = {
            "start": start_rows(model, work),
            "training": training_rows(model, work),
            "rewards": map(reward_row, ORACLES),
        }
        print_table(itertools.chain.from_iterable(own for part, own in rows.items() if part in options.only))


if __name__ == "__main__":
    main()
