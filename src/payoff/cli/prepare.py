"""`payoff prepare`: the data pipeline alone."""

from pathlib import Path
from typing import Annotated

import typer

from payoff.cli import options


def prepare(
    out: Annotated[str, typer.Option(help="The folder to write.")],
    recipe: options.Recipe = None,
    langs: options.Langs = None,
    train: options.Train = None,
    valid: options.Valid = None,
    tokenizer: options.Tokenizer = None,
    vocab_size: options.VocabSize = None,
    encoding: options.Encoding = None,
    overrides: options.Overrides = None,
) -> None:
    """Clean and segment corpora as training would, and write the text and the tokenizer."""
    flags = options.given(**locals())
    from payoff import preparation
    from payoff.data import corpus_files
    from payoff.data.segmented import check_output_folder, write_segmented
    from payoff.languages import Langs
    from payoff.recipes import load_config

    config = load_config(recipe, options.as_settings(flags), overrides or [])
    inherited = config.inherited()
    config = config.completed(inherited)
    names = [*(item.corpus for item in config.train), *config.valid]
    inputs = [path for name in names for path in corpus_files(name, Langs.parse(config.langs or ""))]
    folder = Path(out).expanduser()
    check_output_folder(folder, [*inputs, *map(Path, config.tokenizer.codes)])
    data = preparation.prepare_ahead(config, inherited)
    write_segmented(data, folder)
    typer.echo("\n".join([*data.summary(), f"Wrote the segmented text and the tokenizer to {folder}"]))
