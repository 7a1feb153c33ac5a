"""SIGTERM and Ctrl-C stop a run at once, except while its state is changing or being saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


class Interrupts:
    def __init__(self, alone: bool) -> None:
        """A rank that is not alone only notes a signal, for all to act on after the same update."""
        self._alone, self._deferring = alone, False
        self.pending: int | None = None

    @contextmanager
    def caught(self) -> Iterator[None]:
        # Python gives signals to the main thread only.
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        if self._alone and self.pending is not None:
            raise Interrupted(self.pending)

    def _handle(self, number: int, _frame: FrameType | None) -> None:
        # A second signal must not cut short the saving that the first has begun.
        is_first, self.pending = self.pending is None, number
        if is_first and self._alone and not self._deferring:
            raise Interrupted(number)
