"""Learning curves from `metrics.jsonl`, and the small report that a single run gets."""

from typing import Any

import numpy as np

from payoff.atomic import write_text
from payoff.ragged import Array
from payoff.report.document import Cell, Document, Example, Line, Plot, Section, Table, number
from payoff.report.page import as_html, drawings
from payoff.training.run import Run

Log = list[dict[str, Any]]
_TRAINING = ("loss", "reward")
_PLOTTED = ("bleu", "reward", "perplexity")


def learning_curve(logs: list[Log], against: str, figure: str) -> tuple[Array, list[Array]]:
    """At the n-th time that the runs log the figure: their mean place, and the value of each that got so far."""
    curves = [[(line[against], line[figure]) for line in log if figure in line] for log in logs]
    points = [np.array([own[n] for own in curves if n < len(own)]) for n in range(max(map(len, curves)))]
    return np.array([point[:, 0].mean() for point in points]), [point[:, 1] for point in points]


def write_run_report(run: Run) -> None:
    document = run_document(run)
    write_text(run.report, as_html(document, drawings(document)))


def run_document(run: Run) -> Document:
    log, config = run.metrics, run.config
    selector = str(config["select_by"])
    validations = [line for line in log if "valid_score" in line]
    names = [
        name
        for name in validations[-1]
        if name.startswith("valid") and name.split("_", 1)[1] not in ("distinct", "copies")
    ]
    if selector in _PLOTTED:
        names = [name for name in names if not name.endswith("_score")]

    def label(name: str) -> str:
        return name.replace("_score", f" {selector}").replace("_", " ")

    plots = []
    for name in [*(name for name in names if name.endswith((*_PLOTTED, "score"))), *_TRAINING]:
        x, y = learning_curve([log], "step", name)
        if len(y) > 1:
            plots.append(Plot(name, label(name).capitalize(), "updates", label(name), [Line(name, x.tolist(), y, 1)]))
    rows: list[list[Cell]] = [
        [
            number(line["step"], ","),
            number(line["train_seconds"] / 60, ".1f"),
            *(number(line.get(name), ".4g") for name in names),
            "kept" if line["step"] == run.best_step else "",
        ]
        for line in validations
    ]
    sections = [
        Section("Learning", "", [Table("Validation", ["Update", "Minutes", *map(label, names), ""], rows)], plots)
    ]
    if examples := [_example(line) for line in log if "examples" in line][-3:]:
        sections.append(Section("Candidates", examples={"The last ones logged, with their rewards": examples}))
    settings: list[list[Cell]] = [[key, str(value)] for key, value in config.items() if value is not None]
    sections.append(Section("Settings", tables=[Table("From config.yaml", ["Key", "Value"], settings)]))

    start = f", from {validations[0]['valid_score']:.4g} at the start" if validations[0]["step"] == 0 else ""
    verdict = [
        f"The kept model is that of update {run.best_step:,} of {run.steps:,}. Its validation {selector} is "
        f"{run.best['valid_score']:.4g}{start}.",
        "Validation data chose this model, so that figure flatters it. For evidence of a gain, use a test set: "
        "payoff evaluate for one run, or payoff compare for several seeds.",
    ]
    return Document(f"Run {run.path.resolve().name}", verdict, sections)


def _example(line: dict[str, Any]) -> Example:
    candidates = line["examples"]["candidates"]
    shown = [(f"update {line['step']:,}", f"{one['reward']:.3f}", [(one["text"], False)]) for one in candidates]
    return Example(line["examples"]["source"], "", shown)
