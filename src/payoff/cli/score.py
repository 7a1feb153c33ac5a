"""`payoff score`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from payoff.cli import options
from payoff.errors import PayoffError


def score(
    models: options.Models,
    corpus: Annotated[str | None, Option(help="The pairs to score: a prefix, a file or a public name.")] = None,
    n_best: Annotated[str | None, Option(help="An n-best list to rescore, in place of a corpus.")] = None,
    source: Annotated[str | None, Option(help="The sources of the n-best list, one a line.")] = None,
    output: options.Output = "-",
    batch_size: options.BatchSize = None,
    langs: options.ModelLangs = None,
    device: options.Device = None,
    precision: options.Precision = "auto",
    encoding: options.Encoding = None,
    overrides: options.DataOverrides = None,
) -> None:
    """Print each pair's log-probability, or an n-best list with new scores."""
    if bool(corpus) == bool(n_best) or bool(n_best) != bool(source):
        raise PayoffError("Give either --corpus, or --n-best with its --source.")
    from payoff.cli.corpora import open_test_corpus, reported_pairs
    from payoff.cli.nbest import format_entry, parse_entry
    from payoff.cli.streams import files_of_models, sized_blocks, writing
    from payoff.data import read_lines, read_segments
    from payoff.progress import activity
    from payoff.search.translator import Translator

    translator = Translator.load(models, device or "auto", langs, precision)
    if corpus:
        pairs, inputs = open_test_corpus(corpus, translator.langs, encoding, overrides)
        entries = ((0, pair.source, pair.target or "") for pair in reported_pairs(pairs))
    else:
        assert n_best and source
        inputs, sources = [Path(n_best), Path(source)], read_segments(source, encoding or "utf-8")
        lines = enumerate(read_lines(n_best, encoding or "utf-8", whole=True), start=1)
        parsed = (parse_entry(line, n_best, number, len(sources)) for number, line in lines if line.strip())
        entries = ((number, sources[number], text) for number, text in parsed)
    done = 0
    with writing(output, [*inputs, *files_of_models(models)]) as out, activity(lambda: f"Scored {done:,} pairs so far"):
        for block in sized_blocks(entries, lambda entry: len(entry[1]) + len(entry[2])):
            numbers, block_sources, targets = zip(*block, strict=True)
            scores = translator.score(block_sources, targets, batch_size)
            done += len(block)
            for number, target, value in zip(numbers, targets, scores, strict=True):
                print(f"{value:.6f}" if corpus else format_entry(number, target, value), file=out)
