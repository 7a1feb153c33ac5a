"""The text of TMX and XLIFF segments. An inline code stays, as the document had it or else as a numbered tag."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from payoff.data.lines import MAX_LINE, fault
from payoff.data.pair import Pair, cleaned_pair
from payoff.data.xml_units import Element, local_name

# The tag that stands for each kind of code whose own text the file doesn't give.
_OPENING, _CLOSING, _ALONE = "<g{}>", "</g{}>", "<x{}/>"
_STAND_INS = (
    dict.fromkeys(("bpt", "bx", "sc"), _OPENING)
    | dict.fromkeys(("ept", "ex", "ec"), _CLOSING)
    | dict.fromkeys(("ph", "x", "it", "ut"), _ALONE)
)
_SPANNING = ("g", "pc")
_WHITE_SPACE = {"lb", "xlf:lb", "x-tab", "tab"}
_MEMOQ_WRAPPER = re.compile(r'</?mq:[^>]*?\bval="([^"]*)".*', re.DOTALL)


def pair_of_elements(path: Path, source: Element, target: Element) -> Pair:
    numbers: dict[str, int] = {}  # shared, so that a code has one number on both sides
    return cleaned_pair(_text(path, source, numbers), _text(path, target, numbers))


def _text(path: Path, segment: Element, numbers: dict[str, int]) -> str:
    text = "".join(_Spelling(path, segment, numbers).pieces(segment)) if len(segment) else segment.text or ""
    if len(text) > MAX_LINE:
        raise fault(path, segment.sourceline, f"the segment is longer than {MAX_LINE:,} characters.")
    return text


class _Spelling:
    def __init__(self, path: Path, segment: Element, numbers: dict[str, int]) -> None:
        self.path, self.segment, self.numbers = path, segment, numbers
        self.opened: dict[str, int] = {}
        self.unnamed = 0

    def pieces(self, element: Element) -> Iterator[str]:
        yield element.text or ""
        for child in element:
            if not isinstance(child.tag, str):
                raise fault(self.path, element.sourceline, f"entities such as {child.text} are not expanded.")
            yield from self._pieces_of_child(child)
            yield child.tail or ""

    def _pieces_of_child(self, child: Element) -> Iterator[str]:
        name = local_name(child)
        if name in _STAND_INS:
            yield self._native(child) or self._stand_in(child, _STAND_INS[name])
        elif name in _SPANNING:
            start, end = self._referred(child, "Start"), self._referred(child, "End")
            number = 0 if start and end else self._number(child)
            yield _OPENING.format(number) if number else start
            yield from self.pieces(child)
            yield _CLOSING.format(number) if number else end
        elif name == "cp":  # a character that XML can't hold
            yield " "
        elif child.get("mtype") != "x-sdl-deleted":  # Trados's tracked changes
            yield from self.pieces(child)

    def _native(self, code: Element) -> str:
        content = "".join(code.itertext())
        if wrapped := _MEMOQ_WRAPPER.fullmatch(content):
            return html.unescape(wrapped[1])
        if content == "{}" and local_name(code) in ("bpt", "ept"):  # memoQ's mark for formatting
            content = ""
        return content or self._referred(code, "") or code.get("equiv-text", "")

    def _referred(self, code: Element, end: str) -> str:
        """XLIFF 2 keeps a code's text apart, in its unit."""
        if reference := code.get(f"dataRef{end}"):
            for unit in self.segment.iterancestors("{*}unit"):
                for data in unit.iterfind("{*}originalData/{*}data"):
                    if data.get("id") == reference:
                        return "".join(data.itertext())
        return code.get(f"equiv{end}", "")

    def _stand_in(self, code: Element, form: str) -> str:
        if _WHITE_SPACE & {code.get("ctype"), code.get("type"), code.get("subType")}:
            return " "
        partner = code.get("i") or code.get("rid") or code.get("startRef") or code.get("id", "")
        number = self.opened[partner] if form == _CLOSING and partner in self.opened else self._number(code)
        if form == _OPENING:
            self.opened[partner] = number
        return form.format(number)

    def _number(self, code: Element) -> int:
        """From 1 in each pair, since a file's own numbers run on through the document."""
        name = code.get("x") or code.get("id") or code.get("i")
        if name is None:
            self.unnamed += 1
        return self.numbers.setdefault(name or f"#{self.unnamed}", len(self.numbers) + 1)
