"""From a study to its report."""

import json
import logging
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from payoff.atomic import write_text
from payoff.errors import PayoffError
from payoff.metrics import Metric, create_metric
from payoff.metrics.mix import Mix
from payoff.metrics.spec import create_selector
from payoff.progress import activity
from payoff.report.document import Cell, Document, Table, number
from payoff.report.page import as_html, drawings
from payoff.report.texts import as_latex, as_markdown, as_plain, as_terminal
from payoff.study.definition import Study
from payoff.study.execution import Execution
from payoff.study.findings import Findings
from payoff.study.folder import holding_study, require_study
from payoff.study.plan import describe, plan_study, shown
from payoff.study.sections import study_document

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """What a study found. Printing it gives the tables and the verdict."""

    path: Path
    """`report.html`"""
    document: Document
    results: dict[str, Any]
    """What `report.json` holds."""

    @property
    def verdict(self) -> list[str]:
        return self.document.verdict

    @property
    def failed(self) -> list[dict[str, Any]]:
        return [run for run in self.results["runs"] if run["status"] == "failed"]

    def __str__(self) -> str:
        return as_terminal(self.document)


def list_runs(study: Study, out: Path) -> Table:
    require_study(out)
    execution = Execution(plan_study(study, out), out)
    rows: list[list[Cell]] = [
        [
            trial.arm,
            describe(trial.point),
            number(trial.seed, "d"),
            "finished" if trial in execution.outcomes else "begun" if trial.path.exists() else "to do",
            str(trial.path),
        ]
        for trial in execution.plan.trials
    ]
    title = f"{len(rows)} runs, {len(execution.outcomes)} of them finished"
    return Table(title, ["Arm", "Setting", "Seed", "Status", "Folder"], rows)


def compare(study: Study, out: Path, jobs: int | None = None, train: bool = True) -> Report:
    """Without `train`, it reports on the runs that have finished, even while another command trains the rest."""
    require_study(out)
    plan = plan_study(study, out)
    execution = Execution(plan, out)
    with ExitStack() as stack:
        language = execution.langs.target
        metrics = [stack.enter_context(closing(create_metric(spec, language))) for spec in plan.metrics]
        selector = create_selector(plan.select_by, language, (plan.metrics[0], metrics[0]), stack)
        metrics += [part for metric in metrics if isinstance(metric, Mix) for part in _new_parts(metric, metrics)]
        execution.quarantine.enforce()
        if train:
            stack.enter_context(holding_study(out))
            execution.run(jobs)
        elif not execution.outcomes:
            raise PayoffError(f"No run of this study has finished in {out}.")
        with activity("Scoring the test sets"):
            findings = Findings(plan, execution.outcomes, execution.tests, metrics, selector)
            document = study_document(findings, out.resolve().name)
    report = Report(out / "report.html", document, _results(findings, out) | as_plain(document))
    _write(report, out)
    return report


def _new_parts(mix: Mix, metrics: list[Metric]) -> list[Metric]:
    return [part for _, part in mix.parts if part.name not in {metric.name for metric in metrics}]


def _results(findings: Findings, out: Path) -> dict[str, Any]:
    comparisons = [
        {
            "arm": one.arm,
            "setting": findings.chosen[one.arm].point,
            "test": one.test.name,
            "metric": one.metric.name,
            "difference": one.difference.value,
            "interval": one.difference.interval,
            "p_value": one.corrected_p,
            "uncorrected_p_value": one.difference.p_value,
            "verdict": one.verdict,
        }
        for one in findings.comparisons
    ]
    runs = []
    for trial in findings.plan.trials:
        outcome = findings.outcomes.get(trial)
        run = {
            "arm": trial.arm,
            "setting": trial.point,
            "seed": trial.seed,
            "folder": trial.path.relative_to(out).as_posix(),
        }
        if outcome is None or isinstance(outcome, str):
            runs.append(run | {"status": "failed" if outcome else "unfinished", "cause": outcome})
        else:
            runs.append(run | {"status": "finished", "best_step": outcome.best_step} | outcome.valid)
    tests = {test.name: test.file() for test in findings.tests}
    return {"baseline": findings.baseline, "comparisons": comparisons, "runs": runs, "translations": tests}


def _write(report: Report, out: Path) -> None:
    document = report.document
    drawn = drawings(document)
    (out / "plots").mkdir(exist_ok=True)
    for old in (out / "plots").glob("*.svg"):
        if old.stem not in drawn and old.stem.startswith(("grid", "beam")):
            old.unlink()
    for name, text in drawn.items():
        write_text(out / "plots" / f"{name}.svg", text)
    write_text(out / "report.md", as_markdown(document))
    write_text(out / "report.tex", as_latex(document))
    write_text(out / "report.json", json.dumps(report.results, indent=1, ensure_ascii=False, default=shown) + "\n")
    write_text(report.path, as_html(document, drawn))
    log.info("The report is %s", report.path)
