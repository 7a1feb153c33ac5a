"""A direction of translation, and the codes of languages."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from payoff.errors import PayoffError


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
    base = re.split("[-_]", code)[0].lower()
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


def english_name(code: str) -> str:
    """The code itself if it names no known language."""
    from babel import Locale

    return Locale("en").languages.get(base_language(code), code)


def _script(code: str) -> str | None:
    """The one that the code names, or else the usual one of its language and region."""
    from babel.core import get_global

    _, *parts = re.split("[-_]", code)
    if named := [part.title() for part in parts if len(part) == 4]:
        return named[0]
    likely, base = get_global("likely_subtags"), base_language(code)
    full = likely.get("_".join([base, *map(str.upper, parts)])) or likely.get(base)
    return full.split("_")[1] if full else None


def pick_language(code: str, known: Sequence[str], model: str) -> str:
    """A model's own name for a language: `deu_Latn` or `de_DE` for `de`."""
    exact = [own for own in known if own.lower().replace("-", "_") == code.lower().replace("-", "_")]
    related = [own for own in known if same_language(own, code)]
    written = [own for own in related if _script(own) == _script(code)]
    plain = [own for own in written if not re.search("[-_]", own)]
    # Of pes and prs, which are both Persian, the second is that of a region.
    unmarked = [own for own in written if "_" not in _full_alias(re.split("[-_]", own)[0])]
    for matches in (exact, written, plain, unmarked, [] if re.search("[-_]", code) else related):
        if len(matches) == 1:
            return matches[0]
    names = {own: f"{own} ({english_name(own)})" if english_name(own) != own else own for own in known}
    near = related or sorted(
        known, key=lambda own: -max(_likeness(code, text) for text in (base_language(own), own, english_name(own)))
    )
    fault = "has several languages for" if len(written) > 1 else "doesn't have the language"
    raise PayoffError(
        f"{model} {fault} '{code}'. The nearest of its {len(known)} are: {', '.join(map(names.__getitem__, near[:6]))}."
    )


def _likeness(first: str, second: str) -> float:
    return SequenceMatcher(None, first.lower(), second.lower()).ratio()
