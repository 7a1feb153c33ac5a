"""Translation edit rate (Snover et al. 2006), equal to sacreBLEU's."""

import math
from importlib.metadata import version

import numpy as np
from sacrebleu.tokenizers.tokenizer_ter import TercomTokenizer

from payoff.metrics.base import Metric, case_label, ratio
from payoff.metrics.ngrams import number_words
from payoff.metrics.pairs import Pairs
from payoff.metrics.segments import Segments
from payoff.metrics.shifts import count_edits
from payoff.metrics.words import default_tokenizer
from payoff.ragged import Array


class Ter(Metric):
    name = "ter"
    higher_is_better = False
    range = (0.0, math.inf)

    def __init__(
        self,
        language: str | None = None,
        lowercase: bool = True,
        normalized: bool | None = None,
        no_punct: bool = False,
        asian_support: bool | None = None,
    ) -> None:
        if asian_support is None:
            asian_support = default_tokenizer(language) in ("zh", "ja-mecab")
        if normalized is None:
            # Tercom parts Chinese and Japanese characters only while it normalises.
            normalized = asian_support
        tercom = TercomTokenizer(normalized, no_punct, asian_support, case_sensitive=not lowercase)
        by_character = default_tokenizer(language) == "char"  # Tercom would take a whole clause for a word.
        self._tokenize = (lambda text: " ".join(tercom(text))) if by_character else tercom
        flags = {"norm": normalized, "punct": not no_punct, "asian": asian_support}
        self._settings = "|".join(
            [
                f"case:{case_label(lowercase)}|tok:{'char' if by_character else 'tercom'}",
                *(f"{key}:{'yes' if on else 'no'}" for key, on in flags.items()),
            ]
        )

    @property
    def signature(self) -> str:
        return f"{self._settings}|version:{version('sacrebleu')}"

    def statistics(self, segments: Segments) -> Array:
        references = self.references(segments)
        # sacreBLEU tokenises references twice, which matters when normalising.
        tokenized = [[self._tokenize(text.rstrip()) for text in texts] for texts in references]
        pairs = Pairs(segments.hypotheses, tokenized)
        words = number_words([self._tokenize(text.rstrip()).split() for text in pairs.texts])
        edits = np.array([count_edits(words[i], words[j]) for i, j in zip(pairs.left, pairs.right, strict=True)])
        total_lengths = np.bincount(pairs.references.rows, words.lengths[pairs.right])
        return np.column_stack([edits[pairs.best(edits)], total_lengths / pairs.references.lengths])

    def aggregate(self, statistics: Array) -> Array:
        edits, length = statistics[..., 0], statistics[..., 1]
        return 100 * np.where(edits > 0, ratio(edits, length, otherwise=1.0), 0.0)

    def as_rewards(self, scores: Array) -> Array:
        """An empty hypothesis has a TER of 100, and nothing is worth less than that."""
        return np.maximum(1 - scores / 100, 0.0)
