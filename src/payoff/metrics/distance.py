"""Hamming and edit distance over words, as the share of words that are right."""

from abc import abstractmethod

import numpy as np
import rapidfuzz.distance

from payoff.metrics.base import Metric, ratio
from payoff.metrics.ngrams import number_words
from payoff.metrics.pairs import Pairs
from payoff.metrics.segments import Segments
from payoff.metrics.words import WordSplitter
from payoff.ragged import Array


class WordDistance(Metric):
    """100 (1 - distance / length of the longer sentence), against the reference that scores best."""

    range = (0.0, 100.0)

    def __init__(self, language: str | None = None, tokenize: str | None = None, lowercase: bool = False) -> None:
        self._split = WordSplitter(language, tokenize, lowercase)

    @abstractmethod
    def _distance(self, hypothesis: list[int], reference: list[int]) -> int: ...

    @property
    def signature(self) -> str:
        return self._split.signature

    def statistics(self, segments: Segments) -> Array:
        pairs = Pairs(segments.hypotheses, self.references(segments))
        left, right = pairs.left, pairs.right
        words = number_words([self._split(text) for text in pairs.texts])
        sentences = words.tolist()
        distances = [self._distance(sentences[i], sentences[j]) for i, j in zip(left, right, strict=True)]
        statistics = np.column_stack([distances, np.maximum(words.lengths[left], words.lengths[right])])
        return statistics[pairs.best(-self.aggregate(statistics))]

    def aggregate(self, statistics: Array) -> Array:
        return 100 * (1 - ratio(statistics[..., 0], statistics[..., 1]))


class Hamming(WordDistance):
    name = "hamming"

    def _distance(self, hypothesis: list[int], reference: list[int]) -> int:
        return rapidfuzz.distance.Hamming.distance(hypothesis, reference, pad=True)


class Edit(WordDistance):
    name = "edit"

    def _distance(self, hypothesis: list[int], reference: list[int]) -> int:
        return rapidfuzz.distance.Levenshtein.distance(hypothesis, reference)
