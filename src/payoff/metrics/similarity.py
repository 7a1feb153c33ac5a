"""How close a translation's meaning is to its source's, by multilingual sentence embeddings. It needs no reference.

An embedding comes closer with each word that is left untranslated or said twice, so training finds those first:

score = 100 × max(cosine, 0) × (1 - copied²) × (1 - wasted) × exp(-excess length)
"""

import re
from collections import Counter

import numpy as np

from payoff.errors import missing_extra
from payoff.huggingface import quietly
from payoff.metrics.base import SentenceMetric
from payoff.metrics.segments import Segments
from payoff.ragged import Array

DEFAULT_MODEL = "sentence-transformers/LaBSE"
_ORDER = 4
_WORD = re.compile(r"[^\W\d_]{3,}")
_FREE_RATIO, _FREE_TOKENS = 1.5, 3


def copied_share(hypothesis: str, source: str) -> float:
    """The share of its runs of four letters that the source has too. Case, digits and punctuation don't count."""
    own, other = ("".join(filter(str.isalpha, text.casefold())) for text in (hypothesis, source))
    order = min(_ORDER, len(own))
    runs = [own[start : start + order] for start in range(len(own) - order + 1)] if own else []
    return sum(run in other for run in runs) / max(len(runs), 1)


def wasted_share(hypothesis: str, source: str) -> float:
    """The share of its letters in untranslated words, and in more repeated words than the source has.

    A word with a capital in the source may be a name, which is rightly kept.
    """
    own, other = _WORD.findall(hypothesis.casefold()), _WORD.findall(source)
    common = {word.casefold() for word in other if word.islower()}
    untranslated = sum(len(word) for word in own if word in common)
    repeated = _repeated_letters(own) - _repeated_letters([word.casefold() for word in other])
    return min((untranslated + max(repeated, 0)) / max(sum(map(str.isalpha, hypothesis)), 1), 1)


def _repeated_letters(words: list[str]) -> int:
    """Articles and the like recur in any text, so only longer words count."""
    return sum(len(word) * (count - 1) for word, count in Counter(words).items() if len(word) > 5)


def length_factors(lengths: Array, source_lengths: Array) -> Array:
    """1 while neither side is much longer than the other, in the embedder's tokens, which are alike across scripts."""
    longer, shorter = np.maximum(lengths, source_lengths), np.minimum(lengths, source_lengths)
    return np.exp(-np.maximum(longer / (_FREE_RATIO * shorter + _FREE_TOKENS) - 1, 0) * 2) * (lengths > 0)


class Similarity(SentenceMetric):
    name = "similarity"
    range = (0.0, 100.0)
    needs_references, needs_sources = False, True

    def __init__(self, model: str = DEFAULT_MODEL, guard: bool = True, device: str | None = None) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise missing_extra("The metric similarity", "sentence-transformers") from error
        self._name, self._guard = model, guard
        with quietly(f"Can't load the sentence embedder {model}"):
            self._embedder = SentenceTransformer(model, device=device, trust_remote_code=False)

    @property
    def signature(self) -> str:
        return f"model:{self._name}|guard:{'yes' if self._guard else 'no'}"

    def sentence_scores(self, segments: Segments) -> Array:
        self.check(segments)
        hypotheses, sources = segments.hypotheses, segments.sources or []
        if not hypotheses:
            return np.zeros(0)
        texts, places = np.unique(np.array([*hypotheses, *sources], dtype=object), return_inverse=True)
        own, other = places.reshape(2, -1)
        vectors = self._embedder.encode(texts.tolist(), normalize_embeddings=True, show_progress_bar=False)
        scores = 100 * np.einsum("nd,nd->n", vectors[own], vectors[other], dtype=float).clip(0, 1)
        if not self._guard:
            return scores
        tokens = self._embedder.tokenizer(texts.tolist(), add_special_tokens=False, verbose=False).input_ids
        lengths = np.array(list(map(len, tokens)))
        copied, wasted = (np.array(list(map(share, hypotheses, sources))) for share in (copied_share, wasted_share))
        return scores * (1 - copied**2) * (1 - wasted) * length_factors(lengths[own], lengths[other])
