"""`payoff evaluate`: score systems' outputs, and test their differences."""

import json
import sys
import unicodedata
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from payoff.cli import options
from payoff.errors import PayoffError

if TYPE_CHECKING:
    from payoff.metrics import Result

_SIGNIFICANCE_LEVEL = 0.05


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
    encoding: Annotated[str, typer.Option(help="The encoding of the files.")] = "utf-8",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    overrides: options.DataOverrides = None,
) -> None:
    """Score translations, with confidence intervals and a paired test against the first system."""
    from payoff import metrics
    from payoff.cli.corpora import open_test_corpus
    from payoff.data import read_segments
    from payoff.languages import Langs

    if not systems and sys.stdin.isatty():
        raise PayoffError("Name a file of translations: payoff evaluate test.out --reference test.en")
    systems, reference = systems or ["-"], reference or []
    language = Langs.parse(langs).target if langs else None
    paths = [*reference, *([source] if source else []), *systems]
    if paths.count("-") > 1:
        raise PayoffError("Standard input can be read only once. Name the other files.")
    texts = {path: read_segments(path, encoding=encoding) for path in dict.fromkeys(paths)}
    if corpus:
        if not langs or source:
            raise PayoffError("--corpus needs --langs, and takes the place of --source.")
        pairs = list(open_test_corpus(corpus, Langs.parse(langs), encoding, overrides)[0])
        source, target = f"the source side of {corpus}", f"the target side of {corpus}"
        texts |= {source: [pair.source for pair in pairs], target: [pair.target or "" for pair in pairs]}
        reference = [target, *reference]
    _check_line_counts(texts)
    _warn_of_mixed_accents({path: texts[path] for path in [*reference, *systems]})
    results = metrics.evaluate(
        dict(zip(_distinct_names(systems), (texts[path] for path in systems), strict=True)),
        [texts[path] for path in reference],
        metric or ["bleu"],
        sources=texts[source] if source else None,
        language=language,
        resamples=resamples,
        seed=seed,
    )
    default_tokenizer = language is None and any("tok:13a" in result.signature for result in results)
    if default_tokenizer and reference and _mostly_east_asian(texts[reference[0]]):
        typer.echo(
            "The references look Chinese, Japanese or Korean. Give --langs, so that words are split rightly.", err=True
        )
    if as_json:
        typer.echo(json.dumps([result.as_dict() for result in results], indent=2, ensure_ascii=False))
    else:
        typer.echo(results_table(results))


def _check_line_counts(texts: dict[str, list[str]]) -> None:
    (first, expected), *others = [
        ("standard input" if path == "-" else path, len(lines)) for path, lines in texts.items()
    ]
    for path, count in others:
        if count != expected:
            raise PayoffError(f"The line counts differ: {path} has {count} lines, but {first} has {expected}.")


def _warn_of_mixed_accents(texts: dict[str, list[str]]) -> None:
    """Normalising the text would be kinder, but the scores would no longer be sacreBLEU's."""
    wholes = {path: "\n".join(lines) for path, lines in texts.items()}
    composed = {path for path, text in wholes.items() if not unicodedata.is_normalized("NFD", text)}
    for path, text in wholes.items():
        if composed and path not in composed and not unicodedata.is_normalized("NFC", text):
            typer.echo(
                f"{path} has decomposed accents (NFD), which won't match those of {min(composed)}. Convert it to NFC.",
                err=True,
            )


def _distinct_names(paths: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for path in paths:
        seen[path] += 1
        names.append(path if seen[path] == 1 else f"{path} ({seen[path]})")
    return names


def _mostly_east_asian(lines: list[str]) -> bool:
    """Whether the text is mainly in kana, Han characters or Hangul."""
    sample = "".join(lines[:100])
    return sum("\u3040" <= character <= "\ud7af" for character in sample) > len(sample) / 3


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
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows] + [""]
    if results[0].confidence_interval:
        lines.append("Brackets hold 95% confidence intervals.")
    if results[-1].p_value is not None:
        lines.append(f"* differs from {results[0].system} at p < {_SIGNIFICANCE_LEVEL} (paired bootstrap).")
    return "\n".join(lines + [f"{each.metric}: {each.signature}" for each in baseline])
