"""Running a user's code so that any fault in it ends as one message that names it."""

import hashlib
import reprlib
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from payoff.errors import PayoffError
from payoff.ragged import Array

DEFAULT_TIMEOUT = 600.0


class _Overdue(BaseException):
    """Not an `Exception`, so that a retry loop in the user's code doesn't swallow it."""


def overdue(name: str, seconds: float) -> PayoffError:
    return PayoffError(
        f"The reward '{name}' gave no answer in {seconds:g} seconds. Its option 'timeout' sets the limit."
    )


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Only a signal can interrupt Python code: there is no limit on Windows, or outside the main thread."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise _Overdue

    handler = signal.signal(signal.SIGALRM, interrupt)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def _place(error: BaseException) -> str:
    """The deepest line of the first file outside this package that the error passed through."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != Path(__file__).parent and "importlib" not in frame.filename
    ]
    own = [frame for frame in frames if frame.filename == frames[0].filename]
    return f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""


@contextmanager
def guarded(name: str, timeout: float) -> Iterator[None]:
    """What the code prints goes to standard error, since standard output carries results."""
    try:
        with redirect_stdout(sys.stderr), _time_limit(timeout):
            yield
    except _Overdue:
        raise overdue(name, timeout) from None
    except PayoffError:
        raise
    except (Exception, SystemExit) as error:
        raise PayoffError(f"The reward '{name}' raised {type(error).__name__}: {error}{_place(error)}") from error


def checked(name: str, values: Any, shape: tuple[int | None, ...], hypotheses: list[str] | None = None) -> Array:
    """`values` as finite floats of this shape, in which None is any size. Rows belong to `hypotheses`."""
    # A tensor may be on a GPU, or carry a gradient.
    plain = values.tolist() if hasattr(values, "detach") else values
    try:
        array = np.asarray(plain, dtype=float)
    except (TypeError, ValueError) as error:
        raise PayoffError(f"The reward '{name}' must return numbers, but returned {reprlib.repr(values)}.") from error
    if array.ndim != len(shape) or any(size not in (None, got) for size, got in zip(shape, array.shape, strict=True)):
        if len(shape) != 1:
            raise PayoffError(f"The reward '{name}' returned an array of shape {array.shape}, not {shape}.")
        got = f"{len(array)} values" if array.ndim == 1 else reprlib.repr(values)
        raise PayoffError(
            f"The reward '{name}' returned {got} for {shape[0]} hypotheses. It must return a number for each."
        )
    faults = np.argwhere(~np.isfinite(array))
    if len(faults):
        culprit = f" for the hypothesis {hypotheses[faults[0][0]]!r}" if hypotheses else ""
        raise PayoffError(
            f"The reward '{name}' returned {array[tuple(faults[0])]}{culprit}. It must return finite numbers."
        )
    return array
