"""`payoff augment`."""

import json
from typing import Annotated

from typer import Option

from payoff.cli import options


def augment(
    input_path: options.Input = "-",
    output: options.Output = "-",
    reward: Annotated[
        str | None, Option(help="hamming (the default) or edit; any other metric weighs the samples.")
    ] = None,
    tau: Annotated[float | None, Option(help="The thesis's temperature; 0 changes nothing.")] = None,
    samples: Annotated[int | None, Option(help="Targets a line: 1, or 2 where the reward weighs them.")] = None,
    proposal: Annotated[str | None, Option(help="hamming, edit or ngram.")] = None,
    weighting: Annotated[str | None, Option(help="prior (the default) or thesis.")] = None,
    replacements: Annotated[str | None, Option(help="uniform (the default) or unigram.")] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the sampling.")] = 1,
    encoding: options.Encoding = None,
) -> None:
    """Draw RAML's weighted targets for lines of space-separated tokens, as JSON lines."""
    flags = options.given(**locals())
    from payoff.cli.streams import writing
    from payoff.data import read_lines
    from payoff.objectives import augment as targets
    from payoff.objectives.payoffs import PayoffSettings

    settings = {key: value for key, value in flags.items() if key in PayoffSettings.model_fields}
    with writing(output, [input_path]) as out:
        for target in targets.augment(read_lines(input_path, encoding or "utf-8"), reward, seed, **settings):
            print(json.dumps(target._asdict(), ensure_ascii=False), file=out)
