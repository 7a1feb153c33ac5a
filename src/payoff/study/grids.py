"""The report's section on the arms that have a grid."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from payoff.report.document import (
    BARS,
    Cell,
    Line,
    Plot,
    Section,
    Table,
    mean_and_spread,
    number,
)
from payoff.study.findings import Findings, Setting
from payoff.study.plan import describe, short_key, shown
from payoff.study.verdict import digits_for


def grid_section(findings: Findings) -> Section | None:
    metric, tables = findings.metrics[0], []
    for arm, settings in findings.settings.items():
        if len(settings) > 1:
            rows: list[list[Cell]] = [
                [
                    *map(shown, setting.point.values()),
                    number(len(setting.runs), "d"),
                    mean_and_spread(setting.valid, digits_for(findings.selector)),
                    *(
                        mean_and_spread(
                            findings.scores(setting, test, metric) if setting.runs else np.zeros(0), digits_for(metric)
                        )
                        for test in findings.tests
                    ),
                    "chosen" if setting is findings.chosen.get(arm) else "",
                ]
                for setting in settings
            ]
            tests = [f"{metric.name} on {test.name}" for test in findings.tests]
            header = [*map(short_key, settings[0].point), "Seeds", f"Validation {findings.selector_name}", *tests, ""]
            tables.append(Table(f"The grid of {arm}", header, rows))
    text = f"Validation data chooses; test scores are only shown. {BARS}"
    return Section("Settings", text, tables, list(_grid_plots(findings))) if tables else None


def _grid_plots(findings: Findings) -> Iterator[Plot]:
    """For each arm, the score against the numeric setting of which it has the most values."""
    finished = {arm: [setting for setting in own if setting.runs] for arm, own in findings.settings.items()}
    axes = {arm: key for arm, settings in finished.items() if (key := _axis(settings))}
    metric, test = findings.metrics[0], findings.tests[0]
    measures: dict[str, Any] = {
        f"validation {findings.selector_name}": lambda setting: setting.valid,
        f"test {metric.name}": lambda setting: findings.scores(setting, test, metric),
    }
    for place, key in enumerate(dict.fromkeys(axes.values()), 1):
        groups: dict[tuple[str, str], list[Setting]] = {}
        for arm in (arm for arm, own in axes.items() if own == key):
            for setting in sorted(finished[arm], key=lambda setting: setting.point[key]):
                others = describe({name: value for name, value in setting.point.items() if name != key})
                groups.setdefault((arm, others), []).append(setting)
        name = short_key(key).replace("tau", "τ")
        for label, measure in measures.items():
            lines = [
                Line(
                    f"{arm} {others}".strip(),
                    [s.point[key] for s in own],
                    list(map(measure, own)),
                    findings.place(arm),
                )
                for (arm, others), own in groups.items()
            ]
            for arm, setting in findings.chosen.items():
                if axes.get(arm) != key:
                    objective = next(iter(setting.runs)).config.objective
                    fixed = getattr(objective, key.removeprefix("objective."), None)
                    x = [fixed] if isinstance(fixed, int | float) else []
                    lines.append(Line(arm, x, [measure(setting)], findings.place(arm), level=not x))
            yield Plot(f"grid{place}-{label.split()[0]}", f"{label.capitalize()} against {name}", name, label, lines)


def _axis(settings: list[Setting]) -> str | None:
    values = {key: [setting.point[key] for setting in settings] for key in (settings[0].point if settings else ())}
    counts = {key: len(set(own)) for key, own in values.items() if all(type(value) in (int, float) for value in own)}
    return max((key for key, count in counts.items() if count > 1), key=counts.__getitem__, default=None)
