"""Which language a label names: a column's heading, a JSON key or an XML language tag."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from payoff.languages import Langs, base_language

_ROLES = ({"source", "src", "input", "original"}, {"target", "tgt", "trg", "reference", "ref", "translation", "output"})
_FILLER = {"text", "texts", "sentence", "sentences", "segment"}
_ROLE, _LANGUAGE, _EXACT = 1, 2, 3


def normal_label(label: str) -> str:
    """`source_text` for `Source Text`: a label as the keyword that a reward function receives."""
    return "_".join(re.findall(r"[^\W_]+", label.lower()))


def closest_labels(labels: Sequence[str], langs: Langs, side: int) -> list[int]:
    """The places of the labels that best name the source (side 0) or the target (side 1)."""
    scores = [_closeness(label, langs, side) for label in labels]
    best = max(scores, default=0)
    return [place for place, score in enumerate(scores) if score and score == best]


def names_a_language(label: str) -> bool:
    label = normal_label(label)
    # As headings, these two are rarely Indonesian and Norwegian.
    return label not in ("id", "no") and label in _common_language_labels()


@lru_cache(4096)
def _closeness(label: str, langs: Langs, side: int) -> int:
    code, other = langs[side], langs[1 - side]
    words = [word for word in normal_label(label).split("_") if word not in _FILLER]
    if len(words) == 1 and words[0] in _ROLES[side]:
        return _ROLE
    words = [word for word in words if word not in _ROLES[side]]
    if "_".join(words) == normal_label(code):
        return _EXACT
    if base_language(code) == base_language(other):  # only the region tells the two apart
        return 0
    names = _names(base_language(code), langs)
    if "_".join(words) in names:
        return _LANGUAGE
    is_qualified = len(words) > 1 and words[0] in names
    return _LANGUAGE if is_qualified and all(word in names or word in _regions() for word in words) else 0


@lru_cache
def _names(code: str, langs: Langs) -> frozenset[str]:
    """A language's two- and three-letter codes, and its names in English and in both languages."""
    from babel.core import get_global

    aliases = get_global("language_aliases")
    code = base_language(aliases.get(code, code))
    names = {code} | {alias for alias, meaning in aliases.items() if meaning == code}
    for speaker in ("en", code, *map(base_language, langs)):
        names.add(_locale_data(speaker).get("languages", {}).get(code, code))
    return frozenset(map(normal_label, names))


@lru_cache
def _regions() -> frozenset[str]:
    """The words that may follow a language, as in `de-AT`, `zh-Hans` and `German (Austria)`."""
    english = _locale_data("en")
    labels = [*english["territories"], *english["territories"].values(), *english["scripts"]]
    return frozenset("_".join(map(normal_label, labels)).split("_")) - {"id"} | {"simplified", "traditional"}


@lru_cache
def _common_language_labels() -> frozenset[str]:
    languages = _locale_data("en")["languages"].items()
    return frozenset(normal_label(label) for entry in languages if len(entry[0]) == 2 for label in entry)


def _locale_data(code: str) -> Any:
    from babel import localedata

    return localedata.load(code) if code.isalpha() and localedata.exists(code) else {}
