"""chrF and chrF++ (Popović 2015, 2017), equal to sacreBLEU's."""

from importlib.metadata import version
from string import punctuation

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from payoff.metrics.base import case_label, ratio
from payoff.metrics.ngrams import (
    NgramMetric,
    clipped_matches,
    ngram_totals,
    number_characters,
    number_words,
    pairwise_matches,
)
from payoff.metrics.pairs import Pairs
from payoff.ragged import Array, Ragged

_EPSILON = 1e-16


def _words(text: str) -> list[str]:
    """chrF++ parts at most one punctuation mark from each word."""
    words = []
    for word in text.split():
        if len(word) > 1 and word[-1] in punctuation:
            words += [word[:-1], word[-1]]
        elif len(word) > 1 and word[0] in punctuation:
            words += [word[0], word[1:]]
        else:
            words.append(word)
    return words


def _statistics(lengths: Array, reference_lengths: Array, matches: Array) -> Array:
    """[..., 3 orders]: for each order, the n-grams of the hypothesis, of the reference, and of both."""
    order = matches.shape[-1]
    reference_totals = ngram_totals(reference_lengths, order)
    totals = ngram_totals(lengths, order) * (reference_totals > 0)
    return np.stack([totals, reference_totals, matches], axis=-1).reshape(*lengths.shape, 3 * order)


class Chrf(NgramMetric):
    def __init__(
        self,
        char_order: PositiveInt = 6,
        word_order: NonNegativeInt = 0,
        beta: PositiveFloat = 2,
        lowercase: bool = False,
        whitespace: bool = False,
        eps_smoothing: bool = False,
    ) -> None:
        self.name = "chrf" + "+" * word_order
        self._char_order = char_order
        self._word_order = word_order
        self._beta = beta
        self._lowercase = lowercase
        self._whitespace = whitespace
        self._eps_smoothing = eps_smoothing

    @property
    def signature(self) -> str:
        return (
            f"case:{case_label(self._lowercase)}|eff:{'no' if self._eps_smoothing else 'yes'}"
            f"|nc:{self._char_order}|nw:{self._word_order}|space:{'yes' if self._whitespace else 'no'}"
            f"{'' if self._beta == 2 else f'|beta:{self._beta:g}'}|version:{version('sacrebleu')}"
        )

    def _units(self, texts: list[str]) -> list[tuple[Ragged, int]]:
        """The texts as characters and, for chrF++, as words, each with its highest order."""
        if self._lowercase:
            texts = [text.lower() for text in texts]
        characters = texts if self._whitespace else ["".join(text.split()) for text in texts]
        units = [(number_characters(characters), self._char_order)]
        if self._word_order:
            units.append((number_words([_words(text) for text in texts]), self._word_order))
        return units

    def _compare(self, hypotheses: list[str], references: list[list[str]]) -> Array:
        pairs = Pairs(hypotheses, references)
        left, right = pairs.left, pairs.right
        distinct = np.unique(right)
        parts = []
        for units, order in self._units(pairs.texts):
            matches = clipped_matches(units.take(left), right, units.take(distinct), distinct, order)
            parts.append(_statistics(units.lengths[left], units.lengths[right], matches))
        statistics = np.concatenate(parts, axis=-1)
        return statistics[pairs.best(-self.aggregate(statistics))]

    def _f_score(self, precision: Array, recall: Array, otherwise: float) -> Array:
        weight = self._beta**2
        return ratio((1 + weight) * precision * recall, weight * precision + recall, otherwise)

    def aggregate(self, statistics: Array) -> Array:
        # Python's sum adds the orders as sacreBLEU does, so that references tie exactly where they do there.
        totals, reference_totals, matches = (np.moveaxis(statistics[..., part::3], -1, 0) for part in range(3))
        if self._eps_smoothing:
            precisions, recalls = ratio(matches, totals, _EPSILON), ratio(matches, reference_totals, _EPSILON)
            return np.asarray(100 * sum(self._f_score(precisions, recalls, _EPSILON)) / len(matches))
        orders = np.count_nonzero(totals * reference_totals, axis=0)
        precision, recall = (ratio(np.asarray(sum(ratio(matches, of))), orders) for of in (totals, reference_totals))
        return 100 * self._f_score(precision, recall, 0.0)

    def pairwise(self, candidates: list[str], source: str) -> Array:
        parts = []
        for units, order in self._units(candidates):
            lengths, reference_lengths = np.meshgrid(units.lengths, units.lengths, indexing="ij")
            parts.append(_statistics(lengths, reference_lengths, pairwise_matches(units, order)))
        return self.as_rewards(self.aggregate(np.concatenate(parts, axis=-1)))


class ChrfPlusPlus(Chrf):
    def __init__(
        self,
        char_order: PositiveInt = 6,
        beta: PositiveFloat = 2,
        lowercase: bool = False,
        whitespace: bool = False,
        eps_smoothing: bool = False,
    ) -> None:
        super().__init__(char_order, 2, beta, lowercase, whitespace, eps_smoothing)
