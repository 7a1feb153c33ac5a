"""The forms that a line takes on its way into a model and out of it."""

import re
import unicodedata

_GAPS = re.compile(r"[\x00-\x20\x7f\x85\u2028\u2029]+")


def one_line(text: str) -> str:
    """Turns each run of spaces, line breaks and ASCII control characters into one space."""
    if "  " in text or not text.isprintable():
        text = _GAPS.sub(" ", text)
    return text.strip(" ")


def composed(source: str) -> str:
    """One spelling for sources that Unicode holds to be the same text, such as ä and a with a combining mark."""
    return unicodedata.normalize("NFC", source)
