"""The form that a line takes on its way into a model and out of it."""

import re

_GAPS = re.compile(r"[\x00-\x20\x7f\x85\u2028\u2029]+")


def one_line(text: str) -> str:
    """Turns each run of spaces, line breaks and ASCII control characters into one space."""
    if "  " in text or not text.isprintable():
        text = _GAPS.sub(" ", text)
    return text.strip(" ")
