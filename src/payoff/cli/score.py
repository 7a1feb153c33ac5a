"""`payoff score`."""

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
    langs: Annotated[str | None, Option(help="Refuse a model that translates other languages.")] = None,
    device: options.Device = None,
    encoding: options.Encoding = None,
    overrides: Annotated[
        list[str] | None, Option("--set", help="How to read the corpus, such as data.source_column=2.")
    ] = None,
) -> None:
    """Print each pair's log-probability, or an n-best list with new scores."""
    if bool(corpus) == bool(n_best) or bool(n_best) != bool(source):
        raise PayoffError("Give either --corpus, or --n-best with its --source.")
    from payoff.cli.nbest import format_entry, parse_entry
    from payoff.cli.streams import files_of_models, sized_blocks, writing
    from payoff.data import corpus_files, open_corpus, read_lines, read_segments
    from payoff.recipes import load_config
    from payoff.search.translator import Translator

    settings = load_config(None, options.as_settings(options.given(encoding=encoding)), overrides or []).data
    translator = Translator.load(models, device or "auto", langs)
    if corpus:
        pairs = open_corpus(corpus, translator.langs, settings)
        if not pairs.has_targets:
            raise PayoffError(f"{corpus} has no {translator.langs.target} side to score.")
        inputs = list(map(str, corpus_files(corpus, translator.langs)))
        entries = ((0, pair.source, pair.target or "") for pair in pairs)
    else:
        assert n_best and source
        inputs, sources = [n_best, source], read_segments(source, settings.encoding)
        lines = enumerate(read_lines(n_best, settings.encoding), start=1)
        parsed = (parse_entry(line, n_best, number, len(sources)) for number, line in lines if line.strip())
        entries = ((number, sources[number], text) for number, text in parsed)
    with writing(output, [*inputs, *files_of_models(models)]) as out:
        for block in sized_blocks(entries, lambda entry: len(entry[1]) + len(entry[2])):
            numbers, block_sources, targets = zip(*block, strict=True)
            scores = translator.score(block_sources, targets, batch_size)
            for number, target, value in zip(numbers, targets, scores, strict=True):
                print(f"{value:.6f}" if corpus else format_entry(number, target, value), file=out)
