"""`payoff compare`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from payoff.cli import options


def compare(
    study: Annotated[str, Argument(help="A YAML file of arms and seeds, or a shipped study's name: thesis.")],
    out: Annotated[Path, Option(help="The study's folder. The same command again resumes it.")],
    langs: options.Langs = None,
    train: options.Train = None,
    valid: options.Valid = None,
    test: Annotated[list[str] | None, Option(help="A test corpus. Repeat it for several.")] = None,
    model: Annotated[str | None, Option(help="The model of every arm that names none.")] = None,
    device: options.Device = None,
    overrides: Annotated[
        list[str] | None, Option("--set", help="Such as steps=4000, seeds=[1,2] or arms.mrt.steps=500.")
    ] = None,
    jobs: Annotated[int | None, Option(min=1, help="Runs at a time. By default one a GPU, or one a core.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs, and start none.")] = False,
    report_only: Annotated[bool, Option("--report-only", help="Report on the runs that have finished.")] = False,
) -> None:
    """Train several arms with several seeds, and report whether any beats the first."""
    from payoff.report.texts import terminal_table
    from payoff.study import compare
    from payoff.study.definition import read_study

    flags = options.given(langs=langs, train=train, valid=valid, test=test, model=model, device=device)
    chosen, out = read_study(study, flags, overrides or []), out.expanduser()
    if dry_run:
        print(terminal_table(compare.list_runs(chosen, out)))
        return
    report = compare.compare(chosen, out, jobs, train=not report_only)
    print(report, end="")
    if report.failed:
        raise typer.Exit(1)
