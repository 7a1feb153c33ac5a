"""`payoff demo`."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from payoff.cli import options

log = logging.getLogger(__name__)

_SHOWN_SENTENCES = 3
_REAL_DATA = "payoff train --langs de-en --train multi30k:train --valid multi30k:valid --minutes 15 --out runs/multi30k"


def demo(
    out: Annotated[Path, Option(help="The folder for the corpus and the runs.")] = Path("runs/demo"),
    steps: Annotated[int, Option(min=1, help="Updates for cross-entropy and RAML; MRT makes a third as many.")] = 240,
    device: options.Device = None,
) -> None:
    """Train three small models on a generated corpus, and compare them. Needs no network and no files."""
    import payoff
    from payoff.atomic import require_vacant
    from payoff.cli.evaluate import results_table
    from payoff.data import read_lines
    from payoff.data.demo import write_demo_corpus

    data = out / "generated"
    if not data.exists():
        require_vacant(out)
    data.mkdir(parents=True, exist_ok=True)
    write_demo_corpus(data)
    shared: dict[str, Any] = {
        "langs": "de-en",
        "train": data / "train",
        "valid": data / "valid",
        "device": device or "auto",
    }
    arms: dict[str, dict[str, Any]] = {
        "ce": {"model": "cgru-tiny", "steps": steps, "batch_tokens": 600},
        "raml": {"model": "cgru-tiny", "steps": steps, "batch_tokens": 600},
        "mrt": {"model": out / "ce", "steps": max(1, steps // 3), "training.learning_rate": 5e-4},
    }
    sources, references = (list(read_lines(data / f"test.{language}")) for language in ("de", "en"))
    outputs = {}
    for name, settings in arms.items():
        log.info("\n== %s", name)
        run = payoff.train(objective=name, out=out / name, training={"log_steps": 100}, **shared, **settings)
        outputs[name] = run.load(device or "auto").translate(sources)

    print("\nSample translations")
    # Sentences on which the models disagree say the most.
    rows = sorted(range(len(sources)), key=lambda row: -len({texts[row] for texts in outputs.values()}))
    for row in rows[:_SHOWN_SENTENCES]:
        shown = {"source": sources, "reference": references} | outputs
        print("", *(f"  {label:10} {texts[row]}" for label, texts in shown.items()), sep="\n")
    print(f"\nScores on {len(sources)} unseen sentences (mrt continues the ce model)\n")
    print(results_table(payoff.evaluate(outputs, references, ["bleu", "chrf"], language="en")))
    print("\nThis corpus is generated from a small grammar, so its scores say nothing of real text.")
    print(f"The runs are in {out}. For real data:\n\n  {_REAL_DATA}")
