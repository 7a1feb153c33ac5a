"""Cutting paragraphs into pieces that a model can translate, and putting them together again."""

import re
from collections.abc import Callable

from payoff.languages import base_language

UNSPACED_LANGUAGES = frozenset({"zh", "ja", "yue", "zho", "jpn", "cmn"})


def split_sentences(text: str, language: str) -> list[str]:
    import sentencex

    return [part.strip() for part in sentencex.segment(base_language(language), text) if part.strip()]


def join_sentences(sentences: list[str], language: str) -> str:
    return ("" if base_language(language) in UNSPACED_LANGUAGES else " ").join(filter(None, sentences))


# From the best place for a cut to the worst; a cut falls at the end of a match.
_BOUNDARIES = [
    re.compile(pattern) for pattern in (r"[.!?;:…]\s|\s[-–—]\s|[。！？；：]", r"[,،]\s|[，、]", r"\s")
]
_MAX_CHARACTERS_PER_TOKEN = 64


def split_to_fit(sentence: str, length: Callable[[str], int], limit: int) -> list[str]:
    """Parts of at most `limit` tokens by `length`. Only a single character can be over the limit."""
    parts = []
    pending = [sentence.strip()]
    while pending:
        text = pending.pop()
        # Text that is far too long isn't measured, so `length` sees each character only a few times.
        if len(text) > 1 and (len(text) > limit * _MAX_CHARACTERS_PER_TOKEN or length(text) > limit):
            cut = _best_cut(text)
            pending += [text[cut:].lstrip(), text[:cut].rstrip()]
        elif text:
            parts.append(text)
    return parts


def _best_cut(text: str) -> int:
    """The best kind of boundary nearest the middle. Avoiding the ends keeps the splitting balanced."""
    middle, margin = len(text) // 2, len(text) // 5
    for boundary in _BOUNDARIES:
        cuts = [match.end() for match in boundary.finditer(text, margin, len(text) - margin - 1)]
        if cuts:
            return min(cuts, key=lambda cut: abs(cut - middle))
    return middle
