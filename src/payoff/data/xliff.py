"""Translation jobs in XLIFF 1.2 and 2, with the states that Trados and memoQ add."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from payoff.data.inline_codes import pair_of_elements
from payoff.data.labels import label_fit
from payoff.data.pair import Account, Pair, Reader
from payoff.data.settings import DataSettings
from payoff.data.versions import Tags, asked_tags, open_versions
from payoff.data.xml_units import XML_LANG, Element, local_name, stream_units
from payoff.languages import Langs

_FINISHED = {"translated", "reviewed", "signed-off", "final"}
_SUGGESTIONS = ("fuzzy-match", "mt-suggestion", "tm-suggestion", "leveraged-mt", "rejected-")
_TRADOS_FINISHED = {"Translated", "ApprovedTranslation", "ApprovedSignOff"}
_MEMOQ_UNFINISHED = {
    *("NotStarted", "PreTranslated", "AssembledFromFragments", "MachineTranslated"),
    *("PartiallyEdited", "Rejected"),
}


class _Segment(NamedTuple):
    source: Element
    target: Element | None
    unfinished: str | None
    """Its state, if that says that the target is not yet a translation."""


def open_xliff(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    langs = asked_tags(langs, settings)

    def units(account: Account) -> Iterator[tuple[Tags, _Segment]]:
        for unit in stream_units(path, "trans-unit", "unit"):
            for segment in _segments_2(unit) if local_name(unit) == "unit" else _segments_1(unit):
                if _inherited(unit, "translate") == "no":
                    account.dropped['marked translate="no"'] += 1
                elif segment.target is None or not (len(segment.target) or (segment.target.text or "").strip()):
                    account.dropped["not translated"] += 1
                elif segment.unfinished and not settings.unfinished:
                    account.dropped[f"in the state {segment.unfinished} (data.unfinished=false)"] += 1
                else:
                    yield _tags(segment.target, langs), segment

    def pair_of(segment: _Segment, source: int, target: int) -> Pair:
        return pair_of_elements(path, segment[source], segment[target])

    return open_versions(path, units, pair_of, langs)


def _tags(target: Element, langs: Langs) -> Tags:
    source_tag = _inherited(target, "source-language", "srcLang") or langs.source
    target_tag = _inherited(target, "target-language", "trgLang") or _inherited(target, XML_LANG)
    # The target's is optional in XLIFF 1.2.
    return source_tag, target_tag or (langs.target if label_fit(source_tag, langs, 0) else langs.source)


def _inherited(element: Element, *attributes: str) -> str | None:
    values = (own.get(name) for own in (element, *element.iterancestors()) for name in attributes)
    return next(filter(None, values), None)


def _segments_2(unit: Element) -> Iterator[_Segment]:
    for segment in unit.iterchildren("{*}segment"):
        # `initial` is also the default, but tools that track no states leave it out of finished files.
        state = "initial" if segment.get("state") == "initial" else None
        if (source := segment.find("{*}source")) is not None:
            yield _Segment(source, segment.find("{*}target"), state)


def _segments_1(unit: Element) -> Iterator[_Segment]:
    """A unit is one segment, unless both its `seg-source` and its target are marked as several."""
    source, target = unit.find("{*}source"), unit.find("{*}target")
    sources, targets = _marked_segments(unit.find("{*}seg-source")), _marked_segments(target)
    state = _unfinished_state(unit, target)
    # Trados keeps a state for each segment. It spells a space in a segment's id as _x0020_ in `mid`.
    levels = {own.get("id", "").replace(" ", "_x0020_"): own.get("conf") for own in unit.iterfind("{*}seg-defs/{*}seg")}
    if sources and (targets or target is None):
        for mid, segment in sources.items():
            is_draft = mid in levels and levels[mid] not in _TRADOS_FINISHED
            yield _Segment(segment, targets.get(mid), (levels[mid] or "Not Translated") if is_draft else state)
    elif source is not None:
        yield _Segment(source, target, state)


def _marked_segments(element: Element | None) -> dict[str, Element]:
    marks = () if element is None else element.iter("{*}mrk")
    return {mark.get("mid") or f"#{at}": mark for at, mark in enumerate(m for m in marks if m.get("mtype") == "seg")}


def _unfinished_state(unit: Element, target: Element | None) -> str | None:
    if target is None or unit.get("approved") == "yes":
        return None
    state, qualifier = target.get("state", ""), target.get("state-qualifier", "")
    if state == "new" or state.startswith("needs-"):
        return state
    if state not in _FINISHED and qualifier.startswith(_SUGGESTIONS):
        return qualifier
    return status if (status := unit.get("{MQXliff}status")) in _MEMOQ_UNFINISHED else None
