"""`payoff demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from payoff.cli import options

_REAL_DATA = "payoff train --langs de-en --train multi30k:train --valid multi30k:valid --minutes 15 --out runs/multi30k"


def demo(
    out: Annotated[Path, Option(help="The folder for the corpus and the study.")] = Path("runs/demo"),
    steps: Annotated[int, Option(min=1, help="Updates for cross-entropy and RAML; MRT makes a third as many.")] = 200,
    device: options.Device = None,
) -> None:
    """Run a small study of three objectives on a generated corpus. Needs no network and no files."""
    import payoff
    from payoff.atomic import require_vacant
    from payoff.data.demo import write_demo_corpus
    from payoff.report.texts import terminal_table

    data = out / "generated"
    if not data.exists():
        require_vacant(out)
    data.mkdir(parents=True, exist_ok=True)
    write_demo_corpus(data)
    report = payoff.compare(
        out=out / "study",
        base={"langs": "de-en", "train": data / "train", "valid": data / "valid", "device": device or "auto"},
        test=data / "test",
        seeds=[1, 2],
        arms={
            "ce": {"objective": "ce", "model": "cgru-tiny", "steps": steps, "batch_tokens": 600},
            "raml": {"objective": "raml", "model": "cgru-tiny", "steps": steps, "batch_tokens": 600},
            "mrt": {"objective": "mrt", "start": "ce", "steps": max(1, steps // 3), "training.learning_rate": 5e-4},
        },
    )
    if report.failed:
        raise payoff.PayoffError(f"A run of the demo failed: {report.failed[0]['cause']}")

    print("\nSample translations")
    for examples in report.document.sections[-1].examples.values():
        for example in examples[:1]:
            texts = [(name, "".join(text for text, _ in pieces)) for name, _, pieces in example.translations]
            shown = [("source", example.source), ("reference", example.reference), *texts]
            print("", *(f"  {label:10} {text}" for label, text in shown), sep="\n")
    print("", terminal_table(report.document.tables[0]), "", *report.verdict, sep="\n")
    print("\nThis corpus is generated from a small grammar, so its scores say nothing of real text. For real data:")
    print(f"\n  {_REAL_DATA}\n\nOpen the whole report in a browser: {report.path}")
