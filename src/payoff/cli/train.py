"""`payoff train`."""

import json
from typing import Annotated

import typer
from typer import Option

from payoff.cli import options


def train(
    recipe: options.Recipe = None,
    langs: options.Langs = None,
    train: options.Train = None,
    valid: options.Valid = None,
    model: Annotated[
        str | None,
        Option(
            help="A run, a model folder or a Hugging Face name to start from, or a preset: "
            "transformer-small (the default), "
            "transformer-tiny, transformer-base, cgru-tiny, cgru-small, cgru-thesis."
        ),
    ] = None,
    objective: Annotated[
        str | None, Option(help="ce (the default), raml, mrt, reinforce, mixer, rloo, grpo, bso or global.")
    ] = None,
    reward: Annotated[str | None, Option(help="A metric such as chrf, file.py:function, or a weighted sum.")] = None,
    select_by: Annotated[str | None, Option(help="The validation metric that picks the best model.")] = None,
    out: Annotated[str | None, Option(help="The run's folder. The same command again resumes it.")] = None,
    steps: Annotated[int | None, Option(help="A budget in updates.")] = None,
    minutes: Annotated[float | None, Option(help="A budget in training time.")] = None,
    epochs: Annotated[float | None, Option(help="A budget in epochs.")] = None,
    seed: Annotated[int | None, Option(help="Seeds the weights, the batches and all sampling.")] = None,
    tokenizer: options.Tokenizer = None,
    vocab_size: options.VocabSize = None,
    batch_tokens: Annotated[int | None, Option(help="Target tokens a batch.")] = None,
    batch_sentences: Annotated[int | None, Option(help="Sources a batch.")] = None,
    device: options.Device = None,
    encoding: options.Encoding = None,
    overrides: options.Overrides = None,
) -> None:
    """Train a model. Without a budget, training ends when validation stops improving."""
    flags = options.given(**locals())
    from payoff.recipes import load_config
    from payoff.study.curves import write_run_report
    from payoff.training import run
    from payoff.training.interrupts import Interrupted

    try:
        done = run.train(load_config(recipe, options.as_settings(flags), overrides or []))
    except Interrupted as stop:
        raise typer.Exit(128 + stop.number) from None
    if done.leads:
        write_run_report(done)
        print(json.dumps(done.as_dict(), ensure_ascii=False))
