"""Calling the transformers library, which is an extra."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from payoff.errors import PayoffError, missing_extra


def import_transformers(purpose: str = "A Hugging Face model") -> Any:
    try:
        import transformers
    except ImportError as error:
        raise missing_extra(purpose, "transformers") from error
    return transformers


@contextmanager
def quietly(failure: str) -> Iterator[None]:
    """Keeps the library's notes and bars out of logs, and turns its many kinds of error into one message."""
    logging = import_transformers().logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield
    except (PayoffError, MemoryError):
        raise
    except Exception as error:
        raise PayoffError(f"{failure}: {(str(error).strip() or type(error).__name__).splitlines()[0]}") from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
