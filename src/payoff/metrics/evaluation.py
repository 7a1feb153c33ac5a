"""Scoring several systems on one test set, with confidence intervals and significance."""

import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from typing import Any

from payoff.accents import composed, is_decomposed
from payoff.errors import PayoffError
from payoff.metrics.base import Metric
from payoff.metrics.bootstrap import confidence_interval, p_value, resampled_sums
from payoff.metrics.segments import Segments, is_text_list
from payoff.metrics.spec import MetricSpec, create_metric
from payoff.metrics.words import language_by_script

log = logging.getLogger(__name__)

DEFAULT_SEED = 12345
_TOKENISED = re.compile(r" \.\s*$|@@ |▁")


@dataclass(frozen=True)
class Result:
    system: str
    metric: str
    score: float
    signature: str
    higher_is_better: bool
    confidence_interval: tuple[float, float] | None = None
    """95%. None without resampling."""
    p_value: float | None = None
    """Of the difference from the first system. None for that system, and without resampling."""

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


def _references_by_segment(references: Sequence[Any], size: int) -> list[list[str]]:
    sets = [references] if is_text_list(references) else references
    for number, texts in enumerate(sets, 1):
        if not is_text_list(texts):
            raise PayoffError("The references must be a list of strings, or one such list for each reference set.")
        if len(texts) != size:
            raise PayoffError(
                f"Reference set {number} has {len(texts)} segments, but the systems have {size}. "
                "Give one list for each reference set, not one for each segment."
            )
    # A blank line marks a segment that one of several sets doesn't cover.
    return [[text for text in texts if text.strip()] or [""] for texts in zip(*sets, strict=True)]


def _test_sets(
    systems: Mapping[str, list[str]],
    references: Sequence[Any] | None,
    sources: list[str] | None,
    columns: dict[str, list[Any]],
) -> dict[str, Segments]:
    if not isinstance(systems, Mapping) or not systems:
        raise PayoffError("Give the systems as a dictionary from each one's name to its list of translations.")
    first, size = next((name, len(texts)) for name, texts in systems.items())
    for name, texts in systems.items():
        if not is_text_list(texts):
            raise PayoffError(f"The translations of '{name}' must be a list of strings.")
        if len(texts) != size:
            raise PayoffError(f"'{name}' has {len(texts)} segments, but '{first}' has {size}.")
    if not size:
        raise PayoffError(f"There is nothing to evaluate: '{first}' is empty.")
    by_segment = _references_by_segment(references, size) if references else None
    return {name: Segments(texts, by_segment, sources, columns) for name, texts in systems.items()}


def _with_matching_accents(test_sets: dict[str, Segments]) -> dict[str, Segments]:
    """Text is otherwise left as it is, so that the scores are sacreBLEU's."""
    references = next(iter(test_sets.values())).references or []
    texts = [*(own.hypotheses for own in test_sets.values()), *(references and zip_longest(*references, fillvalue=""))]
    if not references or not any(map(is_decomposed, texts)) or is_decomposed([text for own in texts for text in own]):
        return test_sets
    log.warning("Some of the texts have decomposed accents (NFD) and others don't, so all are scored as composed.")
    references = [list(map(composed, own)) for own in references]
    return {
        name: replace(own, hypotheses=list(map(composed, own.hypotheses)), references=references)
        for name, own in test_sets.items()
    }


def _warn_of_tokenised_text(test_sets: dict[str, Segments]) -> None:
    for name, segments in test_sets.items():
        if 2 * sum(_TOKENISED.search(text) is not None for text in segments.hypotheses) > len(segments):
            log.warning(
                "%s looks tokenised, so its scores can't be compared with published ones. Detokenise it or, if the "
                "references are tokenised alike, use bleu(tokenize=none).",
                name,
            )


def _compare(metric: Metric, test_sets: dict[str, Segments], resamples: int, seed: int) -> list[Result]:
    counts = {len(texts) for texts in next(iter(test_sets.values())).references or []}
    signature = metric.signature
    if resamples:
        signature = f"bs:{resamples}|seed:{seed}|{signature}"
    if counts:
        signature = f"nrefs:{counts.pop() if len(counts) == 1 else 'var'}|{signature}"
    statistics = [metric.statistics(segments) for segments in test_sets.values()]
    results = [
        Result(name, metric.name, float(metric.aggregate(table.sum(axis=0))), signature, metric.higher_is_better)
        for name, table in zip(test_sets, statistics, strict=True)
    ]
    if not resamples:
        return results
    resampled = [metric.aggregate(sums) for sums in resampled_sums(statistics, resamples, seed)]
    # If k sentences differ, a coin gives them all to one system once in 2^k times. The bootstrap can't see that.
    least_p = [0.5 ** int((table != statistics[0]).any(axis=1).sum()) for table in statistics]
    return [
        replace(
            result,
            confidence_interval=confidence_interval(scores),
            p_value=max(p_value(scores - resampled[0], result.score - results[0].score), least_p[index])
            if index
            else None,
        )
        for index, (result, scores) in enumerate(zip(results, resampled, strict=True))
    ]


def evaluate(
    systems: Mapping[str, list[str]],
    references: Sequence[Sequence[str]] | Sequence[str] | None,
    metrics: Sequence[MetricSpec] | MetricSpec = ("bleu",),
    sources: list[str] | None = None,
    language: str | None = None,
    resamples: int = 1000,
    seed: int = DEFAULT_SEED,
    columns: Mapping[str, Sequence[Any]] | None = None,
) -> list[Result]:
    """One result for each system and metric, system by system. The first system is the baseline.

    `references` holds one list for each reference set, or is a single set. `resamples=0` gives scores alone.
    `columns` holds further keywords for a user's metric, each with an entry for each segment.
    """
    if resamples < 0 or seed < 0:
        raise PayoffError("The number of resamples and the seed can't be negative.")
    test_sets = _test_sets(systems, references, sources, {name: list(own) for name, own in (columns or {}).items()})
    test_sets = _with_matching_accents(test_sets)
    first = next(iter(test_sets.values()))
    language = language or language_by_script([texts[0] for texts in first.references or []])
    specs = metrics if isinstance(metrics, Sequence) and not isinstance(metrics, str) else [metrics]
    with ExitStack() as stack:
        created = []
        for spec in specs:
            metric = create_metric(spec, language)
            if not isinstance(spec, Metric):
                stack.callback(metric.close)
            metric.check(first)
            created.append(metric)
        if first.references and any("tok:none" not in metric.signature for metric in created):
            _warn_of_tokenised_text(test_sets)
        by_metric = [_compare(metric, test_sets, resamples, seed) for metric in created]
    return [result for results in zip(*by_metric, strict=True) for result in results]
