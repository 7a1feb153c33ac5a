"""Unicode's two spellings of an accented letter: one character, or a letter and a combining mark."""

import unicodedata
from collections.abc import Sequence


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def is_decomposed(texts: Sequence[str]) -> bool:
    """Whether they have accents and spell every one apart, as some macOS programs do."""
    return not all(unicodedata.is_normalized("NFC", text) for text in texts) and all(
        unicodedata.is_normalized("NFD", text) for text in texts
    )
