"""The one kind of error that users see without a traceback."""

import difflib
from collections.abc import Iterable


class PayoffError(Exception):
    """A fault in the user's input or surroundings. The message names the cause."""


def unknown(kind: str, name: str, known: Iterable[str]) -> PayoffError:
    """The error for a misspelt name: it suggests the nearest one, or lists them all."""
    choices = list(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
    return PayoffError(f"Unknown {kind} '{name}'. {hint}")


def missing_extra(feature: str, package: str) -> PayoffError:
    return PayoffError(f"{feature} needs the package {package}. Install it with: pip install {package}")
