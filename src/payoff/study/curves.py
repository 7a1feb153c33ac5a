"""Learning curves from `metrics.jsonl`, and the small report that a single run gets."""

from pathlib import Path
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
    kinds = {name: name.partition("_")[2] for name in run.best}
    unshown = ("distinct", "copies", "precision", "score" if selector in _PLOTTED else "")
    names = [name for name, kind in kinds.items() if kind not in unshown]
    labels = {name: _label(name, selector, run.corpora) for name in names}
    in_training = dict.fromkeys(name for line in log for name in line if name.partition("[")[0] in _TRAINING)
    plotted = {name: labels[name] for name in names if kinds[name].partition("[")[0] in (*_PLOTTED, "score")}

    plots = []
    for place, (name, label) in enumerate((plotted | {name: f"training {name}" for name in in_training}).items()):
        x, y = learning_curve([log], "step", name)
        if len(y) > 1:
            plots.append(Plot(f"curve{place}", label, "updates", label, [Line(name, x.tolist(), y, 1)]))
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
        Section("Learning", "", [Table("Validation", ["Update", "Minutes", *labels.values(), ""], rows)], plots)
    ]
    if examples := [_example(line) for line in log if "examples" in line][-3:]:
        sections.append(Section("Candidates", examples={"The last ones logged, with their rewards": examples}))
    settings: list[list[Cell]] = [[key, str(value)] for key, value in config.items() if value is not None]
    sections.append(Section("Settings", tables=[Table("From config.yaml", ["Key", "Value"], settings)]))

    fresh = [] if run.start else [f"Its validation {selector} is {run.best['valid_score']:.4g}."]
    verdict = [
        *run.verdict,
        *fresh,
        f"The figures on {run.corpora[0]} chose this model, so they flatter it. For evidence of a gain, use a "
        "test set: payoff evaluate for one run, or payoff compare for several seeds.",
    ]
    return Document(f"Run {run.path.resolve().name}", verdict, sections)


def _label(name: str, selector: str, corpora: list[str]) -> str:
    """`bleu on news` for `valid2_bleu`."""
    prefix, _, kind = name.partition("_")
    corpus = corpora[int(prefix.removeprefix("valid") or 1) - 1]
    figure = selector if kind == "score" else kind.replace("length_ratio", "length ratio")
    return f"valid {figure}" if len(corpora) == 1 else f"{figure} on {Path(corpus).name}"


def _example(line: dict[str, Any]) -> Example:
    candidates = line["examples"]["candidates"]
    shown = [(f"update {line['step']:,}", f"{one['reward']:.3f}", [(one["text"], False)]) for one in candidates]
    return Example(line["examples"]["source"], "", shown)
