"""The `payoff` command. Each command imports what it needs as it runs, so that `--help` is quick."""

import io
import os
import signal
import sys

import typer

from payoff.cli import augment, average, cache, compare, demo, evaluate, export, prepare, score, train, translate
from payoff.errors import PayoffError
from payoff.logs import log_shown

app = typer.Typer(
    help="Train translation models on the score that their users care about.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    train.train,
    compare.compare,
    translate.translate,
    evaluate.evaluate,
    score.score,
    export.export,
    prepare.prepare,
    augment.augment,
    average.average,
    cache.cache,
):
    app.command()(command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # As an exception, SIGTERM lets each command remove what it has half written.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        try:
            with log_shown():
                app(prog_name="payoff")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (PayoffError, OSError) as error:
        sys.exit(f"payoff: {error}")
