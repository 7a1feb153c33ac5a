"""`payoff evaluate`: score systems' outputs, and test their differences."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from payoff.cli import options
from payoff.errors import PayoffError

if TYPE_CHECKING:
    from payoff.metrics import Result

_SIGNIFICANCE_LEVEL = 0.025  # The test is one-sided, and a system may differ in either direction.


def evaluate(
    systems: Annotated[
        list[str] | None,
        typer.Argument(help="Files of translations; the first is the baseline. Standard input if none, or for -."),
    ] = None,
    reference: Annotated[
        list[str] | None, typer.Option("--reference", "-r", help="A file of references. Repeat it for several.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            "--metric",
            "-m",
            help="bleu (the default), chrf, chrf++, ter, nist, meteor, hamming, edit, file.py:function, "
            "process:COMMAND or a weighted sum. Repeat it for several.",
        ),
    ] = None,
    source: Annotated[str | None, typer.Option(help="The source text, for metrics that read it.")] = None,
    corpus: Annotated[str | None, typer.Option(help="A corpus that gives the sources and a reference.")] = None,
    langs: Annotated[str | None, typer.Option(help="Such as en-zh. The target picks the tokenizer.")] = None,
    resamples: Annotated[int, typer.Option(min=0, help="Bootstrap resamples; 0 gives the scores alone.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the resampling.")] = 12345,
    encoding: Annotated[str, typer.Option(help="The encoding of those files that are not Unicode.")] = "utf-8",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    overrides: options.DataOverrides = None,
) -> None:
    """Score translations, with confidence intervals and a paired test against the first system."""
    from payoff import metrics
    from payoff.cli.evaluation_inputs import read_test_set
    from payoff.languages import Langs
    from payoff.progress import activity

    if not systems and sys.stdin.isatty():
        raise PayoffError("Name a file of translations: payoff evaluate test.out --reference test.en")
    if corpus and (not langs or source):
        raise PayoffError("--corpus needs --langs, and takes the place of --source.")
    pair = Langs.parse(langs) if langs else None
    test = read_test_set(systems or ["-"], reference or [], source, corpus, pair, encoding, overrides)
    with activity("Scoring"):
        results = metrics.evaluate(
            test.systems,
            test.references,
            metric or ["bleu"],
            sources=test.sources,
            language=pair.target if pair else None,
            resamples=resamples,
            seed=seed,
            columns=test.columns,
        )
    if as_json:
        typer.echo(json.dumps([result.as_dict() for result in results], indent=2, ensure_ascii=False))
    else:
        typer.echo(results_table(results))


def _cell(result: "Result") -> str:
    # NIST is quoted to four places, and so are rewards near 1.
    places = 4 if abs(result.score) < 1 or result.metric.startswith("nist") else 2
    cell = f"{result.score:.{places}f}"
    if result.confidence_interval:
        cell += " [{:.{places}f}, {:.{places}f}]".format(*result.confidence_interval, places=places)
    if result.p_value is not None:
        cell += f" p={result.p_value:.3f}{'*' if result.p_value < _SIGNIFICANCE_LEVEL else ''}"
    return cell


def results_table(results: list["Result"]) -> str:
    """Plain text, which no terminal's width cuts short."""
    by_system: dict[str, list[Result]] = {}
    for result in results:
        by_system.setdefault(result.system, []).append(result)
    baseline = by_system[results[0].system]
    rows = [["system", *(each.metric + ("" if each.higher_is_better else " (lower is better)") for each in baseline)]]
    rows += [[system, *map(_cell, row)] for system, row in by_system.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + [""]
    if results[0].confidence_interval:
        lines.append("Brackets hold 95% confidence intervals.")
    if results[-1].p_value is not None:
        test = f"paired bootstrap, one-sided p < {_SIGNIFICANCE_LEVEL}"
        lines.append(f"* differs from {results[0].system} at the 5% level ({test}).")
    return "\n".join(lines + [f"{each.metric}: {each.signature}" for each in baseline])
