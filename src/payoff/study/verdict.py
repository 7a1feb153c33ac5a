"""A study's conclusion, in words."""

from payoff.metrics import Metric
from payoff.study.findings import UNCHANGED, Comparison, Findings
from payoff.study.plan import describe
from payoff.training.outcome import described


def digits_for(metric: Metric | None) -> int:
    """A user's reward has no known scale, and is often within 0 and 1."""
    return 2 if metric is None or (metric.range[0] >= 0 and metric.range[1] > 1) else 4


def p_text(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def verdict(findings: Findings) -> list[str]:
    """The conclusion, a sentence for each arm and test set, and then what limits them."""
    deciding = [comparison for comparison in findings.comparisons if comparison.metric is findings.metrics[0]]
    sentences = [_sentence(findings, one) for one in deciding]
    notes = [note for test in findings.tests for note in test.notes]
    return [_conclusion(findings, deciding), *sentences, *_losses(findings), *notes, *_limits(findings)]


def _conclusion(findings: Findings, deciding: list[Comparison]) -> str:
    baseline, metric = findings.baseline, findings.metrics[0].name
    if baseline not in findings.chosen:
        return f"No verdict: no run of the baseline, {baseline}, has finished."
    if not deciding:
        return f"No verdict: no other arm has a finished run to compare with {baseline}."
    if all(test.is_void for test in findings.tests):
        return "No verdict: the test data has trained or chosen the models."
    unchanged = ", ".join(dict.fromkeys(one.arm for one in deciding if one.is_unchanged))
    remark = f" Never beat its start: {unchanged}." if unchanged else ""
    if all(comparison.corrected_p is None for comparison in deciding):
        return f"No verdict: it takes two finished seeds of each arm to tell a difference from a lucky seed.{remark}"
    claims = []
    for kind in ("better", "worse"):
        arms = [
            comparison.arm + (f" (on {comparison.test.name})" if len(findings.tests) > 1 else "")
            for comparison in deciding
            if comparison.verdict == kind
        ]
        claims += [f"{kind.capitalize()} than {baseline} by {metric}: {', '.join(arms)}."] if arms else []
    trained = "No arm that learnt anything" if unchanged else "No arm"
    return (" ".join(claims) or f"{trained} differs detectably from {baseline} by {metric}.") + remark


def _sentence(findings: Findings, comparison: Comparison) -> str:
    difference, digits = comparison.difference, digits_for(comparison.metric)
    point = describe(findings.chosen[comparison.arm].point)
    arm = comparison.arm + (f" ({point})" if point else "")
    place = f" on {comparison.test.name}" if len(findings.tests) > 1 else ""
    figures = f"{difference.value:+.{digits}f} {comparison.metric.name}"
    if difference.interval and comparison.corrected_p is not None:
        low, high = difference.interval
        p_value = p_text(comparison.corrected_p)
        figures += (
            f", 95% interval {low:+.{digits}f} to {high:+.{digits}f}, p {'' if '<' in p_value else '= '}{p_value}"
        )
    if comparison.verdict == UNCHANGED:
        return f"{arm}{place}: {UNCHANGED}, so its score is its start's and says nothing of the method ({figures})."
    return f"{arm}{place}: {comparison.verdict} ({figures})."


def _losses(findings: Findings) -> list[str]:
    """What a mean over seeds on the test sets doesn't show."""
    lines = []
    for arm, setting in findings.chosen.items():
        if (kept := setting.kept_starts) and (kept < len(setting.runs) or arm == findings.baseline):
            lines.append(f"{kept} of the {len(setting.runs)} runs of {arm} never beat their start, and kept it.")
        worse = [change for change in findings.changes(setting) if change.is_worse]
        lines += [f"{arm}, in validation: {sentence}" for sentence in described(worse)]
    return lines


def _limits(findings: Findings) -> list[str]:
    trials, outcomes, arms = findings.plan.trials, findings.outcomes, findings.plan.study.arms
    lines = []
    if failed := sum(isinstance(outcome, str) for outcome in outcomes.values()):
        lines.append(f"{failed} of {len(trials)} runs failed and are left out. The same command tries them again.")
    if unfinished := len(trials) - len(outcomes):
        lines.append(f"{unfinished} of {len(trials)} runs have not finished and are left out.")
    controlled = {arms[trial.arm].start for trial in trials if trial.config.objective.name == "ce"}
    longer = [name for name, arm in arms.items() if arm.start is not None and arm.start not in controlled]
    if any(one.arm in longer and one.verdict == "better" for one in findings.comparisons):
        lines.append(
            f"A gain of {', '.join(longer)} may come from training longer. To tell, add an arm that continues "
            "the same start with ce."
        )
    return lines
