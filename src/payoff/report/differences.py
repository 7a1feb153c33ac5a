"""Marking where two translations differ."""

import re
from difflib import SequenceMatcher

from payoff.report.document import Marked

# In scripts that are written without spaces, each character is a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\s*(?:[{_UNSPACED}]|[^\s{_UNSPACED}.,;:!?\"()。、]+|\S)")


def words(text: str) -> list[str]:
    """Each with the space before it."""
    return _WORD.findall(text)


def marked_differences(first: str, second: str) -> tuple[Marked, Marked]:
    left, right = words(first), words(second)
    matcher = SequenceMatcher(None, [word.strip() for word in left], [word.strip() for word in right], autojunk=False)
    marked: tuple[Marked, Marked] = [], []
    for kind, *bounds in matcher.get_opcodes():
        for pieces, span in zip(marked, (left[bounds[0] : bounds[1]], right[bounds[2] : bounds[3]]), strict=True):
            text = "".join(span)
            pieces += (
                [(text[: len(text) - len(text.lstrip())], False), (text.lstrip(), kind != "equal")] if text else []
            )
    return marked
