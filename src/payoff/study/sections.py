"""The report on a study, section by section."""

import numpy as np

from payoff.report.differences import marked_differences, words
from payoff.report.document import (
    BARS,
    Cell,
    Document,
    Example,
    Figure,
    Line,
    Plot,
    Section,
    Table,
    mean_and_spread,
    number,
)
from payoff.study.curves import learning_curve
from payoff.study.findings import Findings, ancestry
from payoff.study.grids import grid_section
from payoff.study.plan import describe
from payoff.study.verdict import digits_for, p_text, verdict
from payoff.training.folder import RunFolder

_LENGTH_GROUPS, _EXAMPLES = 5, 3
_SPREAD = "Figures are the mean ± the standard deviation over seeds."


def study_document(findings: Findings, name: str) -> Document:
    parts = (
        (_results, _from_the_start, grid_section, _learning, _by_length, _by_beam, _sentences)
        if findings.chosen
        else ()
    )
    sections = [section for part in (_failures, *parts) if (section := part(findings))]
    return Document(f"Study {name}", verdict(findings), sections)


def _failures(findings: Findings) -> Section | None:
    rows: list[list[Cell]] = [
        [trial.arm, describe(trial.point), number(trial.seed, "d"), cause]
        for trial in findings.plan.trials
        if isinstance(cause := findings.outcomes.get(trial), str)
    ]
    note = "Each run's log lies beside its folder."
    return (
        Section("Failures", tables=[Table("Failed runs", ["Arm", "Setting", "Seed", "Cause"], rows, note)])
        if rows
        else None
    )


def _results(findings: Findings) -> Section:
    tables = []
    for metric in findings.metrics:
        digits = digits_for(metric)
        for test in findings.tests:
            compared = {one.arm: one for one in findings.comparisons if one.metric is metric and one.test is test}
            rows: list[list[Cell]] = []
            for arm, setting in findings.chosen.items():
                scores = mean_and_spread(findings.scores(setting, test, metric), digits)
                cells: list[Cell] = [Figure("", None)] * 3 + ["baseline" if arm == findings.baseline else ""]
                if one := compared.get(arm):
                    value, interval, _ = one.difference
                    cells = [
                        number(value, f"+.{digits}f"),
                        Figure(" to ".join(f"{end:+.{digits}f}" for end in interval or ()), interval),
                        Figure("" if one.corrected_p is None else p_text(one.corrected_p), one.corrected_p),
                        one.verdict,
                    ]
                rows.append([arm, scores, *cells, number(len(setting.runs), "d"), describe(setting.point)])
            header = ["Arm", metric.name, "Difference", "95% interval", "p", "Verdict", "Seeds", "Setting"]
            note = f"{len(test.pairs):,} sentences; {metric.signature}"
            tables.append(Table(f"{metric.name} on {test.name}", header, rows, note))
    text = (
        f"Each arm is at its best setting by validation {findings.selector_name}. {_SPREAD} The interval covers both "
        "seeds and test sentences. p is corrected for the number of arms and test sets, and the interval is not, so "
        f"an interval can miss 0 with no detectable difference. {findings.metrics[0].name} gives the verdict."
    )
    return Section("Results", text, tables)


def _from_the_start(findings: Findings) -> Section | None:
    rows: list[list[Cell]] = [
        [
            arm,
            own.corpus,
            own.figure,
            number(own.start, ".4g"),
            number(own.kept, ".4g"),
            "worse" if own.is_worse else "",
        ]
        for arm, setting in findings.chosen.items()
        for own in findings.changes(setting)
    ]
    table = Table(
        "Validation, from the start to the kept model", ["Arm", "Corpus", "Figure", "Start", "Kept", ""], rows
    )
    return (
        Section("Tuning", "Means over seeds, for the arms that start from a trained model.", [table]) if rows else None
    )


def _learning(findings: Findings) -> Section | None:
    label, plots = f"validation {findings.selector_name}", []
    logged = {
        arm: own
        for arm, own in findings.chosen.items()
        if any("valid_score" in line for log in own.logs for line in log)
    }
    if not logged:
        return None
    for name, field, unit in (("updates", "step", 1), ("minutes", "train_seconds", 60)):
        lines = []
        for arm, setting in logged.items():
            earlier = [[RunFolder(run.path).read_metrics() for run in ancestry(trial)] for trial in setting.runs]
            before = [sum(log[-1][field] for log in logs if log) for logs in earlier]
            x, y = learning_curve(setting.logs, field, "valid_score")
            lines.append(Line(arm, ((x + np.mean(before)) / unit).tolist(), y, findings.place(arm)))
        plots.append(Plot(f"learning-{name}", f"Against {name} of training", name, label, lines, zoom=True))

    rows: list[list[Cell]] = []
    for arm, setting in logged.items():
        last = {
            name: np.array([log[-1][name] for log in setting.logs])
            for name in ("step", "train_seconds", "source_sentences")
        }
        everything = [log[-1]["train_seconds"] for own in findings.settings[arm] for log in own.logs]
        rows.append(
            [
                arm,
                number(float(last["step"].mean()), ",.0f"),
                number(float(np.mean([result.best_step for result in setting.runs.values()])), ",.0f"),
                mean_and_spread(last["train_seconds"] / 60, 1),
                number(float(last["source_sentences"].sum() / max(last["train_seconds"].sum(), 1e-9)), ",.0f"),
                number(len(everything), "d"),
                number(sum(everything) / 60, ",.1f"),
            ]
        )
    header = ["Arm", "Updates", "Best at", "Minutes a run", "Sources/s", "Runs in all", "Minutes in all"]
    note = "Training time only, and without that of an arm's start. The last two columns cover the whole grid."
    text = f"{BARS} An arm with a start is drawn after it."
    return Section("Learning and cost", text, [Table("Cost", header, rows, note)], plots)


def _by_length(findings: Findings) -> Section:
    metric, test = findings.metrics[0], findings.tests[0]
    lengths = np.array([sum(any(map(str.isalnum, word)) for word in words(source)) for source, *_ in test.pairs])
    bounds = np.unique(np.quantile(lengths, np.linspace(0, 1, _LENGTH_GROUPS + 1)[1:], method="lower"))
    groups = [np.flatnonzero(np.searchsorted(bounds, lengths) == group) for group in range(len(bounds))]
    names = ["-".join(map(str, sorted({lengths[rows].min(), lengths[rows].max()}))) for rows in groups]
    lines = []
    rows: list[list[Cell]] = []
    ratios: list[list[Cell]] = []
    for arm, setting in findings.chosen.items():
        statistics = findings.statistics(setting, test, metric)
        scores = [metric.aggregate(statistics[:, group].sum(1)) for group in groups]
        lines.append(Line(arm, list(range(len(groups))), scores, findings.place(arm)))
        rows.append([arm, *(mean_and_spread(own, digits_for(metric)) for own in scores)])
        ratios.append([arm, *(mean_and_spread(findings.length_ratios(setting, own), 3) for own in findings.tests)])
    note = f"Sentences in each group: {', '.join(str(len(group)) for group in groups)}."
    return Section(
        "Length",
        "Exposure bias shows as a loss that grows with the sentence, since early mistakes have longer to compound.",
        [
            Table(f"{metric.name} by source words, on {test.name}", ["Arm", *names], rows, note),
            Table(
                "Length ratio",
                ["Arm", *(own.name for own in findings.tests)],
                ratios,
                "Characters, of translations to references.",
            ),
        ],
        [Plot("length", "By sentence length", "source words", metric.name, lines, dict(enumerate(names)))],
    )


def _by_beam(findings: Findings) -> Section | None:
    metric, test, beams = findings.metrics[0], findings.tests[0], sorted(findings.plan.study.beams)
    if not beams:
        return None
    places = np.log2(beams).tolist()
    ticks = dict(zip(places, map(str, beams), strict=True))
    scores, ratios = [], []
    rows: list[list[Cell]] = []
    for arm, setting in findings.chosen.items():
        colour = findings.place(arm)
        scores.append(Line(arm, places, [findings.scores(setting, test, metric, beam) for beam in beams], colour))
        ratios.append(Line(arm, places, [findings.length_ratios(setting, test, beam) for beam in beams], colour))
        rows.append([arm, *(mean_and_spread(own, digits_for(metric)) for own in scores[-1].y)])
    return Section(
        "Beam size",
        "Label bias shows as a wider beam that finds shorter, worse translations.",
        [Table(f"{metric.name} by beam size, on {test.name}", ["Arm", *map(str, beams)], rows)],
        [
            Plot("beam", "Score by beam size", "beam size", metric.name, scores, ticks),
            Plot("beam-length", "Length by beam size", "beam size", "length ratio", ratios, ticks),
        ],
    )


def _sentences(findings: Findings) -> Section | None:
    metric, test, baseline = findings.metrics[0], findings.tests[0], findings.chosen.get(findings.baseline)
    examples = {}
    for arm, setting in findings.chosen.items():
        if baseline is None or setting is baseline:
            continue
        seed = next((seed for seed in setting.seeds if seed in baseline.seeds), None)
        trials = [next((t for t in own.runs if t.seed == seed), next(iter(own.runs))) for own in (baseline, setting)]
        before, after = (findings.segments(trial, test) for trial in trials)
        rewards = np.array([metric.rewards(before), metric.rewards(after)])
        gains = rewards[1] - rewards[0]
        order = np.argsort(-gains, kind="stable")
        rows = [
            *(row for row in order[:_EXAMPLES] if gains[row] > 0),
            *(row for row in order[-_EXAMPLES:] if gains[row] < 0),
        ]
        heading = (
            f"{arm} against {findings.baseline}, seed {trials[1].seed}: better on {(gains > 0).sum():,} sentences "
            f"and worse on {(gains < 0).sum():,}"
        )
        examples[heading] = [
            Example(
                test.pairs[row].source,
                test.pairs[row].target or "",
                [
                    (name, f"{reward:.2f}", marked)
                    for name, reward, marked in zip(
                        (findings.baseline, arm),
                        rewards[:, row],
                        marked_differences(before.hypotheses[row], after.hypotheses[row]),
                        strict=True,
                    )
                ],
            )
            for row in rows
        ]
    text = (
        f"Each arm's largest gains and then its largest losses on {test.name}, by {metric.name} as a sentence "
        "reward. They are extremes, which two seeds of one arm would show too."
    )
    return Section("Sentences", text, examples=examples) if examples else None
