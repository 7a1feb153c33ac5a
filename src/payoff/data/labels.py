"""Which language or side a label names: a column's heading, a JSON key or a language tag."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from payoff.languages import Fit, Langs, base_language, english_name, fit_of, same_language

_ROLES = (
    {"source", "src", "input", "original"} | {"quelle", "quelltext", "ausgangstext", "origen", "原文"},
    {"target", "tgt", "trg", "reference", "ref", "translation", "output"}
    | {"ziel", "zieltext", "übersetzung", "cible", "traduction", "destino", "traducción", "译文", "訳文"},
)
_FILLER = {"text", "texts", "texte", "texto", "sentence", "sentences", "segment"}
_LANGUAGE_WORDS = {"lang", "language", "locale"}


def normal_label(label: str) -> str:
    """`source_text` for `Source Text`: a label as the keyword that a reward function receives."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", label).lower()))


def closest_labels(labels: Sequence[str], langs: Langs, side: int) -> list[int]:
    """The places of the labels that best name the source (side 0) or the target (side 1): by language, or by role."""
    scores = [(label_fit(label, langs, side), _is_role(label, side)) for label in labels]
    best = max(scores, default=None)
    return [place for place, score in enumerate(scores) if any(score) and score == best]


def names_a_language(label: str) -> bool:
    label = normal_label(label)
    # As headings, these are rarely Indonesian, Norwegian and Ndebele.
    return label not in ("id", "no", "nr") and label in _common_language_labels()


def is_language_tag(cell: str) -> bool:
    """Such as `de`, `deu`, `pt-BR` or `German`."""
    is_code = re.fullmatch(r"[A-Za-z]{2,3}(?:[-_][A-Za-z\d]{2,4}){0,2}", cell) is not None
    return (is_code and english_name(cell) != cell) or names_a_language(cell)


def side_of_language_column(label: str) -> int | None:
    """0 for `source_lang` or `srcLang`, 1 for `Target language`, and None for any other heading."""
    words = set(_words(re.sub(r"(?i)lang(?:uage)?|locale", r" \g<0> ", label)))
    return next((side for side, role in enumerate(_ROLES) if words & role and words & _LANGUAGE_WORDS), None)


@lru_cache(4096)
def label_fit(label: str, langs: Langs, side: int) -> Fit:
    """How well a label such as `deu`, `text_de` or `German (Austria)` names one side's language."""
    code, words = langs[side], [word for word in _words(label) if word not in _ROLES[side]]
    if normal_label(code) in ("_".join(words), normal_label(label)):
        return Fit.EXACT
    if re.search(r"[_ ]id$", label, re.IGNORECASE) and words[0] != "id":  # `de_id` holds ids, not Indonesia's German
        return Fit.NONE
    names = _names(code, langs)
    for end in range(len(words), 0, -1):
        tag, subtags = names.get("_".join(words[:end])), _as_subtags(words[end:])
        if tag and subtags is not None:
            return min(fit_of("_".join([tag, *subtags]), code), Fit.FULL)
    return Fit.NONE


def _words(label: str) -> tuple[str, ...]:
    return tuple(word for word in normal_label(label).split("_") if word not in _FILLER)


def _is_role(label: str, side: int) -> bool:
    return "_".join(_words(label)) in _ROLES[side]


def _as_subtags(words: list[str]) -> list[str] | None:
    """`Hant` and `HK` for `traditional hong kong`. None if a word is neither a script nor a region."""
    if not words or words[0] == "x":  # what follows x in a tag is private
        return []
    for end in range(min(len(words), 6), 0, -1):
        if (subtag := _subtags().get("_".join(words[:end]))) and (rest := _as_subtags(words[end:])) is not None:
            return [subtag, *rest]
    return None


@lru_cache
def _names(code: str, langs: Langs) -> dict[str, str]:
    """To tags, from a language's two- and three-letter codes and its names in English and in both languages."""
    from babel.core import get_global

    base = base_language(code)
    codes = [base, *get_global("language_aliases"), *_locale_data("en")["languages"]]
    tags = [tag for tag in codes if same_language(tag, base)]
    names = {normal_label(tag): tag for tag in tags}
    for speaker in ("en", *map(base_language, langs)):
        spoken = _locale_data(speaker).get("languages", {})
        names |= {normal_label(spoken[tag]): tag for tag in tags if tag in spoken}
    return names


@lru_cache
def _subtags() -> dict[str, str]:
    """From what may follow a language, as in `de-AT`, `zh-Hans` and `German (Austria)`, to its code."""
    english = _locale_data("en")
    entries = [*english["territories"].items(), *english["scripts"].items()]
    usual = {"simplified": "Hans", "traditional": "Hant", "uk": "GB", "usa": "US", "hong_kong": "HK", "xx": "XX"}
    return {normal_label(label): code for code, name in entries for label in (code, name)} | usual


@lru_cache
def _common_language_labels() -> frozenset[str]:
    languages = _locale_data("en")["languages"].items()
    return frozenset(normal_label(label) for entry in languages if len(entry[0]) == 2 for label in entry)


def _locale_data(code: str) -> Any:
    from babel import localedata

    return localedata.load(code) if code.isalpha() and localedata.exists(code) else {}
