"""A direction of translation, and the codes of languages."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from enum import IntEnum
from typing import NamedTuple

from payoff.errors import PayoffError

_OPUS_CODES = {"pob": "pt_BR"}
_SERBO_CROATIAN = ("bs", "hr", "sr")
_MACROLANGUAGES = {"sh": _SERBO_CROATIAN, "hbs": _SERBO_CROATIAN, "no": ("nn",), "nor": ("nn",)}
_UNSPACED_SCRIPTS = {
    *("Hans", "Hant", "Hani", "Jpan", "Yiii"),
    *("Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Lana", "Talu", "Tale", "Tavt", "Java", "Bali"),
}


class Langs(NamedTuple):
    source: str
    target: str

    @classmethod
    def parse(cls, text: str) -> "Langs":
        """Reads `de-en`. Codes that hold a hyphen themselves are joined by a colon: `pt-BR:en`."""
        codes = re.split("[:,]" if re.search("[:,]", text) else "-", text.strip())
        if len(codes) != 2 or not all(re.fullmatch(r"[\w-]+", code) for code in codes):
            raise PayoffError(f"Can't read the languages '{text}'. Write source-target, such as de-en or pt_BR-en.")
        return cls(*codes)

    def __str__(self) -> str:
        return (":" if "-" in self.source + self.target else "-").join(self)


def base_language(code: str) -> str:
    """`pt` for `pt_BR`, `pt-br`, `PT` or `por_Latn`."""
    base = _subtags(code)[0].lower()
    # NLLB and OPUS name languages by three letters.
    return _alias(base) if len(base) == 3 else base


def _full_alias(code: str) -> str:
    from babel.core import get_global

    return get_global("language_aliases").get(code, code)


def _alias(code: str) -> str:
    return _full_alias(code).split("_")[0]


def same_language(first: str, second: str) -> bool:
    bases = {_alias(base_language(code)) for code in (first, second)}
    return len(bases) == 1 or bases == {"no", "nb"}


def covers(offered: str, asked: str) -> bool:
    """Whether a model of the one language serves the other, as Serbo-Croatian serves Croatian."""
    members = _MACROLANGUAGES.get(_subtags(offered)[0].lower(), ())
    return same_language(offered, asked) or base_language(asked) in members


def english_name(code: str) -> str:
    """The code itself if it names no known language."""
    from babel import Locale

    return Locale("en").languages.get(base_language(code), code)


def _subtags(code: str) -> list[str]:
    return re.split("[-_]", _OPUS_CODES.get(code, code))


def _named_script(code: str) -> str | None:
    return next((part.title() for part in _subtags(code)[1:] if len(part) == 4), None)


def _region(code: str) -> str | None:
    return next((part.upper() for part in _subtags(code)[1:] if re.fullmatch(r"[A-Za-z]{2}|\d{3}", part)), None)


def script_of(code: str) -> str | None:
    """The one that the code names, or else the usual one of its language and region."""
    from babel.core import get_global

    if named := _named_script(code):
        return named
    likely, base = get_global("likely_subtags"), base_language(code)
    full = likely.get(f"{base}_{_region(code)}") or likely.get(base)
    return full.split("_")[1] if full else None


def is_unspaced(code: str) -> bool:
    """Whether the language is written without spaces between its words."""
    return script_of(code) in _UNSPACED_SCRIPTS


class Fit(IntEnum):
    """How well a language tag answers the code that was asked for."""

    NONE = 0
    """Another language, or another script or region than the code names."""
    POSSIBLE = 1
    """The tag doesn't name the code's region, or it has an unusual script where the code names none."""
    FULL = 2
    EXACT = 3


def fit_of(tag: str, code: str) -> Fit:
    if [part.lower() for part in _subtags(tag)] == [part.lower() for part in _subtags(code)]:
        return Fit.EXACT
    if not same_language(tag, code):
        return Fit.NONE
    region = _region(code)
    if script_of(tag) != script_of(code):
        return Fit.NONE if region or _named_script(code) else Fit.POSSIBLE
    if region is None or region == _region(tag):
        return Fit.FULL
    return Fit.NONE if _region(tag) else Fit.POSSIBLE


def pick_language(code: str, known: Sequence[str], model: str) -> str:
    """A model's closest tag for a language: `deu_Latn` or `de_DE` for `de`."""
    if code in known:
        return code
    related = [own for own in known if same_language(own, code)] or [own for own in known if covers(own, code)]
    is_bare = not (_region(code) or _named_script(code))
    written = [own for own in related if script_of(own) == script_of(code) or not same_language(own, code)]
    usable = written or (related if is_bare else [])
    best = max((_closeness(own, code) for own in usable), default=None)
    closest = [own for own in usable if _closeness(own, code) == best]
    if len({own.lower().replace("-", "_") for own in closest}) == 1:  # OPUS-MT has some tags in two spellings
        return closest[0]
    names = {own: f"{own} ({english_name(own)})" if english_name(own) != own else own for own in known}
    near = related or sorted(
        known, key=lambda own: -max(_likeness(code, text) for text in (base_language(own), own, english_name(own)))
    )
    fault = "has several languages for" if closest else "doesn't have the language"
    raise PayoffError(
        f"{model} {fault} '{code}'. The nearest of its {len(known)} are: {', '.join(map(names.__getitem__, near[:6]))}."
    )


def _closeness(tag: str, code: str) -> tuple[bool, ...]:
    """The first difference decides."""
    return (
        fit_of(tag, code) == Fit.EXACT,
        _region(tag) == _region(code),
        _region(tag) is None,
        # A bare code gets a bare tag, and any other the tag that is sure of its script.
        (_named_script(tag) is None) == (len(_subtags(code)) == 1),
        # Of pes and prs, which are both Persian, the second is that of a region.
        "_" not in _full_alias(_subtags(tag)[0]),
        _subtags(tag)[0] == _subtags(code)[0],
    )


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first.lower(), second.lower()).ratio()
