"""Cutting paragraphs into pieces that a model can translate, and putting them together again."""

import re
from collections.abc import Callable
from itertools import pairwise

from payoff.languages import base_language

UNSPACED_LANGUAGES = frozenset({"zh", "ja", "yue", "zho", "jpn", "cmn"})
# These write "3." for "3rd".
DOTTED_ORDINAL_LANGUAGES = frozenset(
    {"cs", "da", "de", "et", "fi", "hr", "hu", "is", "lv", "nb", "no", "pl", "sk", "sl", "sr", "tr"}
)

_END_MARK_INSIDE = re.compile(r"[^\w\s,'\"()-](?!$)")
_ORDINAL = re.compile(r"(?<![\w.,:])\d{1,3}\.$")
_ABBREVIATION = re.compile(r"\b(?:Ms|[ap]\.m)\.$")
_LIST_NUMBER = re.compile(r"\d{1,3}\.")


def split_sentences(text: str, language: str) -> list[str]:
    """The sentences of a paragraph. Only the white space between them is lost."""
    text, language = text.strip(), base_language(language)
    if not _END_MARK_INSIDE.search(text):
        return [text] if text else []
    import sentencex

    # The text is cut at the places found, so that nothing depends on the parts being complete.
    cuts, position, previous = [0], 0, ""
    for part in filter(None, map(str.strip, sentencex.segment(language, text))):
        start = text.find(part, position)
        if start >= 0:
            if previous and not _continues(previous, part, language):
                cuts.append(start)
            position, previous = start + len(part), part
    return [text[start:end].strip() for start, end in pairwise([*cuts, len(text)])]


def _continues(before: str, after: str, language: str) -> bool:
    """Finds sentencex's false breaks. A missed break harms a translation less than a false one."""
    ending = before[-8:]
    return bool(
        not any(map(str.isalnum, after))
        or _LIST_NUMBER.fullmatch(before)
        or _ABBREVIATION.search(ending)
        or (language in DOTTED_ORDINAL_LANGUAGES and _ORDINAL.search(ending))
        or (after[0].islower() and ending.endswith(("...", "…", '"', "“", "”", "»", "«", ")")))
    )


def join_sentences(sentences: list[str], language: str) -> str:
    return ("" if base_language(language) in UNSPACED_LANGUAGES else " ").join(filter(None, sentences))


# From the best place for a cut to the worst; a cut falls at the end of a match.
_BOUNDARIES = [re.compile(pattern) for pattern in (r"[.!?;:…]\s|\s[-–—]\s|[。！？；：]", r"[,،]\s|[，、]", r"\s")]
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
