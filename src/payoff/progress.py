"""Saying what is going on whenever the log has been silent for a while."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from payoff.logs import LOGGER

log = logging.getLogger(__name__)

LONGEST_SILENCE = 20.0
"""Seconds."""

_activities: list[Callable[[], str]] = []


class _Watch(logging.Handler):
    """Hears every line of the log, and fills the long gaps between them."""

    def __init__(self) -> None:
        super().__init__()
        self.last_heard = time.monotonic()

    def emit(self, _record: logging.LogRecord) -> None:
        self.last_heard = time.monotonic()

    def fill_gaps(self, ended: threading.Event) -> None:
        while not ended.wait(LONGEST_SILENCE / 20):
            if time.monotonic() - self.last_heard >= LONGEST_SILENCE:
                for describe in _activities[-1:]:
                    log.info("%s", describe())

    @contextmanager
    def kept(self) -> Iterator[None]:
        ended = threading.Event()
        thread = threading.Thread(target=self.fill_gaps, args=(ended,), daemon=True)
        LOGGER.addHandler(self)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            LOGGER.removeHandler(self)


@contextmanager
def activity(description: str | Callable[[], str]) -> Iterator[None]:
    """A stretch of work that may be long. The innermost is described, from another thread."""
    started = time.monotonic()

    def with_time() -> str:
        return f"{description} ({time.monotonic() - started:.0f} s so far)"

    describe = description if callable(description) else with_time
    is_watched = not _activities and log.isEnabledFor(logging.INFO)
    _activities.append(describe)
    try:
        with _Watch().kept() if is_watched else nullcontext():
            yield
    finally:
        _activities.remove(describe)
