"""The NIST score (Doddington 2002), as mteval-v13a computes it."""

import math
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from payoff.metrics.base import Metric, ratio
from payoff.metrics.segments import Segments, distinct_references
from payoff.metrics.words import WordSplitter
from payoff.ragged import Array

ORDER = 5
# Halves the score of a translation that has two thirds of the references' length.
_BREVITY = math.log(0.5) / math.log(1.5) ** 2
_LOWER_A_TO_Z = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)

Ngrams = Counter[tuple[str, ...]]


class _References(NamedTuple):
    limits: Ngrams
    """The most times that any one of the references holds each n-gram."""
    counts: Ngrams
    """The times that they hold it together."""
    mean_length: float


def _information(ngram: tuple[str, ...], counts: Ngrams, unseen: int) -> float:
    """Bits in the last word, given the others."""
    # Perl takes the context "0" for false, so mteval treats it as no context.
    context = () if ngram[:-1] == ("0",) else ngram[:-1]
    return math.log2((counts[context] + unseen) / counts[ngram])


def _total(parts: Iterable[Ngrams]) -> Ngrams:
    total: Ngrams = Counter()
    for part in parts:
        total.update(part)
    return total


def _statistics(ngrams: Ngrams, references: _References, counts: Ngrams, unseen: int = 0) -> list[float]:
    """The references' length, then the information matched and the n-gram total of each order."""
    information = [0.0] * ORDER
    for ngram, count in ngrams.items():
        if ngram and ngram in references.limits:
            information[len(ngram) - 1] += min(count, references.limits[ngram]) * _information(ngram, counts, unseen)
    return [references.mean_length, *information, *(max(ngrams[()] - n, 0) for n in range(ORDER))]


class Nist(Metric):
    name = "nist"
    range = (0.0, math.inf)

    def __init__(self, language: str | None = None, tokenize: str | None = None, lowercase: bool = True) -> None:
        self._split = WordSplitter(language, tokenize, lowercase=False)
        self._lowercase = lowercase

    @property
    def signature(self) -> str:
        return f"case:{'lc-ascii' if self._lowercase else 'mixed'}|tok:{self._split.name}|variant:mteval-v13a"

    def _ngrams(self, text: str) -> Ngrams:
        """The empty n-gram counts the words, as it is the context of each."""
        words = self._split(text)
        if self._lowercase:
            words = " ".join(words).translate(_LOWER_A_TO_Z).split()
        ngrams: Ngrams = Counter({(): len(words)})
        for n in range(1, ORDER + 1):
            ngrams.update(zip(*(words[start:] for start in range(n)), strict=False))
        return ngrams

    def _prepare(self, texts: Sequence[str]) -> _References:
        limits, *others = each = [self._ngrams(text) for text in texts]
        counts = _total(each) if others else limits
        for ngrams in others:
            limits |= ngrams
        return _References(limits, counts, counts[()] / len(texts))

    def statistics(self, segments: Segments) -> Array:
        """The information of an n-gram is estimated from all the references in `segments`."""
        sets, chosen = distinct_references(self.references(segments))
        prepared = [self._prepare(texts) for texts in sets]
        counts = _total(prepared[index].counts for index in chosen)
        rows = [
            _statistics(self._ngrams(hypothesis), prepared[index], counts)
            for hypothesis, index in zip(segments.hypotheses, chosen, strict=True)
        ]
        return np.reshape(rows, (-1, 1 + 2 * ORDER))

    def aggregate(self, statistics: Array) -> Array:
        information, totals = statistics[..., 1 : 1 + ORDER], statistics[..., 1 + ORDER :]
        length_ratio = np.clip(ratio(totals[..., 0], statistics[..., 0]), np.finfo(float).tiny, 1)
        return ratio(information, totals).sum(axis=-1) * np.exp(_BREVITY * np.log(length_ratio) ** 2)

    def rewards(self, segments: Segments) -> Array:
        """The share of its best reference's score that a hypothesis gets, whatever else is in the batch.

        Information comes from the segment's own references. There most contexts occur once, which would
        make longer n-grams worthless and word order free, so each context gets one unseen continuation.
        """
        sets, chosen = distinct_references(self.references(segments))
        prepared = [self._prepare(texts) for texts in sets]

        def scores(texts: Sequence[str], indices: Sequence[int]) -> Array:
            rows = [
                _statistics(self._ngrams(text), prepared[index], prepared[index].counts, unseen=1)
                for text, index in zip(texts, indices, strict=True)
            ]
            return self.aggregate(np.reshape(rows, (-1, 1 + 2 * ORDER)))

        ceilings = np.array([scores(texts, [index] * len(texts)).max() for index, texts in enumerate(sets)])
        return np.minimum(ratio(scores(segments.hypotheses, chosen), ceilings[chosen]), 1.0)
