"""BLEU (Papineni et al. 2002), equal to sacreBLEU's. Rewards use add-one smoothing (Lin and Och 2004)."""

from importlib.metadata import version

import numpy as np

from payoff.metrics.base import ratio
from payoff.metrics.ngrams import NgramMetric, clipped_matches, ngram_totals, number_words, pairwise_matches
from payoff.metrics.pairs import Pairs
from payoff.metrics.segments import Segments
from payoff.metrics.words import WordSplitter
from payoff.ragged import Array

ORDER = 4


def _statistics(lengths: Array, reference_lengths: Array, matches: Array) -> Array:
    """[..., 1 + 2 ORDER]: the reference's length, then the matches and the totals of each order."""
    return np.concatenate([reference_lengths[..., None], matches, ngram_totals(lengths, ORDER)], axis=-1)


def _bleu(statistics: Array, added: Array | int) -> Array:
    """BLEU in [0, 1], after adding `added` to the matches and the totals of each order."""
    reference_length, length = statistics[..., 0], statistics[..., 1 + ORDER]
    matches, totals = statistics[..., 1 : 1 + ORDER] + added, statistics[..., 1 + ORDER :] + added
    # As in mteval, the k-th order with no match counts as 1 / 2^k of one.
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
    precision = ratio(smoothed, totals).prod(axis=-1) ** (1 / ORDER)
    brevity = np.exp(np.minimum(1 - ratio(reference_length, length), 0))
    return np.where(matches[..., 0] > 0, brevity * precision, 0.0)


def _sentence_bleu(statistics: Array) -> Array:
    return _bleu(statistics, added=np.arange(ORDER) > 0)


def word_precision(statistics: Array) -> float:
    """From summed statistics: the share of the hypotheses' words that their references have too."""
    return float(ratio(statistics[1], statistics[1 + ORDER]))


class Bleu(NgramMetric):
    name = "bleu"

    def __init__(self, language: str | None = None, tokenize: str | None = None, lowercase: bool = False) -> None:
        self._split = WordSplitter(language, tokenize, lowercase)

    @property
    def signature(self) -> str:
        return f"case:{self._split.case}|eff:no|tok:{self._split.name}|smooth:exp|version:{version('sacrebleu')}"

    def _compare(self, hypotheses: list[str], references: list[list[str]]) -> Array:
        pairs = Pairs(hypotheses, references)
        words = number_words([self._split(text) for text in pairs.texts])
        sets = pairs.reference_sets
        matches = clipped_matches(words.take(pairs.hypotheses), pairs.chosen, words.take(sets.values), sets.rows, ORDER)
        lengths, reference_lengths = words.lengths[pairs.hypotheses], words.lengths[pairs.right]
        closest = pairs.best(np.abs(reference_lengths - words.lengths[pairs.left]), reference_lengths)
        return _statistics(lengths, reference_lengths[closest], matches)

    def aggregate(self, statistics: Array) -> Array:
        return 100 * _bleu(statistics, added=0)

    def rewards(self, segments: Segments) -> Array:
        return _sentence_bleu(self.statistics(segments))

    def pairwise(self, candidates: list[str], source: str) -> Array:
        words = number_words([self._split(text) for text in candidates])
        lengths, reference_lengths = np.meshgrid(words.lengths, words.lengths, indexing="ij")
        return _sentence_bleu(_statistics(lengths, reference_lengths, pairwise_matches(words, ORDER)))
