"""White space in a corpus."""

import re

# No-break, figure, thin, narrow and ideographic spaces are part of a language's spelling.
_TYPOGRAPHIC = "\u00a0\u2007\u2009\u202f\u3000"
_GAP = re.compile(rf"\s{{2,}}|[^\S {_TYPOGRAPHIC}]")


def _is_clean(text: str) -> bool:
    """Most text is, and this is quicker than splitting it. No white space but the space itself is printable."""
    return text.isprintable() and "  " not in text and text.strip(" ") == text


def clean_space(text: str) -> str:
    """Turns every run of Unicode white space into one space, and removes it from both ends."""
    return text if _is_clean(text) else " ".join(text.split())


def clean_target(text: str) -> str:
    """As `clean_space`, but a typographic space between two words stays, for a model to learn."""
    return text if _is_clean(text) else _GAP.sub(" ", text.strip())
