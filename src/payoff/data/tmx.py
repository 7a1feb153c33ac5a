"""Translation memories in TMX."""

from collections.abc import Iterator
from pathlib import Path

from payoff.data.inline_codes import pair_of_elements
from payoff.data.pair import Account, Pair, Reader
from payoff.data.settings import DataSettings
from payoff.data.versions import Tags, asked_tags, open_versions
from payoff.data.xml_units import XML_LANG, Element, stream_units
from payoff.languages import Langs


def open_tmx(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    def units(_account: Account) -> Iterator[tuple[Tags, list[Element]]]:
        for unit in stream_units(path, "tu"):
            segments = [own for version in unit.iterchildren("{*}tuv") for own in version.iterchildren("{*}seg")]
            yield tuple(_tag(segment.getparent()) for segment in segments), segments

    def pair_of(segments: list[Element], source: int, target: int) -> Pair:
        return pair_of_elements(path, segments[source], segments[target])

    return open_versions(path, units, pair_of, asked_tags(langs, settings))


def _tag(version: Element) -> str:
    return version.get(XML_LANG) or version.get("lang", "")  # TMX 1.1 has the second
