"""Corpora in the translation industry's formats: TMX, and XLIFF 1.2 and 2."""

from collections.abc import Callable, Iterator
from pathlib import Path

from payoff.data.labels import closest_labels
from payoff.data.pair import Pair, Reader
from payoff.data.settings import DataSettings
from payoff.data.xml_units import Element, plain_text, stream_units
from payoff.errors import PayoffError
from payoff.languages import Langs

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_LISTED_LANGUAGES = 20

# The versions of one sentence: each a language tag, and the element that holds the text.
Versions = list[tuple[str, Element]]


def open_tmx(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    def units() -> Iterator[Versions]:
        for unit in stream_units(path, "tu"):
            yield [
                (version.get(_XML_LANG) or version.get("lang", ""), segment)
                for version in unit.iterchildren("{*}tuv")
                for segment in version.iterchildren("{*}seg")
            ]

    return _open_units(path, units, langs)


def open_xliff(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    def units() -> Iterator[Versions]:
        for unit in stream_units(path, "trans-unit", "segment"):
            source, target = unit.find("{*}source"), unit.find("{*}target")
            if source is None or target is None or _inherited(unit, "translate") == "no":
                continue
            source_tag = _inherited(unit, "source-language", "srcLang") or langs.source
            target_tag = _inherited(unit, "target-language", "trgLang") or target.get(_XML_LANG)
            if not target_tag:  # it is optional in XLIFF 1.2
                target_tag = langs.target if closest_labels([source_tag], langs, 0) else langs.source
            yield [(source_tag, source), (target_tag, target)]

    return _open_units(path, units, langs)


def _inherited(unit: Element, *attributes: str) -> str | None:
    values = (element.get(name) for element in (unit, *unit.iterancestors()) for name in attributes)
    return next(filter(None, values), None)


def _open_units(path: Path, units: Callable[[], Iterator[Versions]], langs: Langs) -> Reader:
    def read() -> Iterator[Pair]:
        found = False
        other_tags: set[str] = set()
        for versions in units():
            tags = [tag for tag, _ in versions]
            sources, targets = closest_labels(tags, langs, 0), closest_labels(tags, langs, 1)
            if sources and targets:
                found = True
                yield Pair(plain_text(path, versions[sources[0]][1]), plain_text(path, versions[targets[0]][1]))
            elif len(other_tags) < _LISTED_LANGUAGES:
                other_tags.update(tags[:_LISTED_LANGUAGES])
        if not found:
            others = f" Its languages are: {', '.join(sorted(other_tags))}." if other_tags else ""
            raise PayoffError(f"{path} has no translated unit in {langs.source} and {langs.target}.{others}")

    return Reader(read)
