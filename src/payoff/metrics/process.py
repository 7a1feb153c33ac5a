"""A reward served by a long-lived child process: one JSON line asks, and one answers, for each batch."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path

from pydantic import PositiveFloat

from payoff.errors import PayoffError
from payoff.metrics.base import SentenceMetric
from payoff.metrics.guard import DEFAULT_TIMEOUT, checked, digest, overdue
from payoff.metrics.inputs import files_digest
from payoff.metrics.segments import Segments
from payoff.ragged import Array

_SECONDS_TO_EXIT = 2
# A larger file named in the command is a program or a model, not the user's script.
_LARGEST_SCRIPT_BYTES = 2**20


def _kill(child: subprocess.Popen[bytes]) -> None:
    """Ends the child's whole group, since a launcher such as `conda run` has children of its own."""
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def _stop(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin and child.stdout
    with suppress(OSError):
        child.stdin.close()
    try:
        child.wait(_SECONDS_TO_EXIT)
    except subprocess.TimeoutExpired:
        _kill(child)
    child.stdout.close()


class ProcessReward(SentenceMetric):
    def __init__(
        self, command: str, timeout: PositiveFloat = DEFAULT_TIMEOUT, references: bool = True, sources: bool = False
    ) -> None:
        self.name = f"process:{command}"
        self.needs_references = references
        self.needs_sources = sources
        self._timeout = timeout
        self._child: subprocess.Popen[bytes] | None = None
        try:
            self._arguments = [os.path.expanduser(word) for word in shlex.split(command)]
        except ValueError as error:
            raise PayoffError(f"Can't read the command of the reward '{self.name}': {error}.") from error
        if not self._arguments or not shutil.which(self._arguments[0]):
            raise PayoffError(f"Can't start the reward '{self.name}': its command names no program that can be run.")
        scripts = [
            word for word in self._arguments if os.path.isfile(word) and os.path.getsize(word) < _LARGEST_SCRIPT_BYTES
        ]
        # As in --terms=terms.csv. The program itself may be upgraded.
        self.inputs = files_digest(word.rpartition("=")[2] for word in self._arguments[1:] if word not in scripts)
        self._code = digest(b"".join(Path(script).read_bytes() for script in scripts))

    @property
    def signature(self) -> str:
        return f"code:{self._code}"

    def _running_child(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            try:
                # In a session of its own, it survives the Ctrl-C that asks training to save and stop.
                self._child = subprocess.Popen(
                    self._arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
                )
            except OSError as error:
                raise PayoffError(f"Can't start the reward '{self.name}': {error.strerror}.") from error
            self._stop_child = weakref.finalize(self, _stop, self._child)
        return self._child

    def _ask(self, request: bytes) -> bytes:
        child = self._running_child()
        answers = []

        def exchange() -> None:
            assert child.stdin and child.stdout
            with suppress(OSError):
                child.stdin.write(request)
                child.stdin.flush()
                answers.append(child.stdout.readline())

        # Writing blocks too when the child doesn't read, so both directions are under the time limit.
        worker = threading.Thread(target=exchange, daemon=True)
        worker.start()
        try:
            worker.join(self._timeout)
            if worker.is_alive():
                raise overdue(self.name, self._timeout)
        except BaseException:
            _kill(child)
            raise
        if not any(answers):
            self.close()
            raise PayoffError(f"The reward '{self.name}' ended with exit status {child.returncode} before it answered.")
        return answers[0]

    def sentence_scores(self, segments: Segments) -> Array:
        self.check(segments)
        try:
            answer = self._ask(json.dumps(segments.keywords(), default=str).encode() + b"\n")
            try:
                values = json.loads(answer)
            except ValueError as error:
                raise PayoffError(
                    f"The reward '{self.name}' answered {answer.decode(errors='replace').strip()[:200]!r}, "
                    "which is not JSON. It must print one list of numbers for each request, and anything "
                    "else to standard error."
                ) from error
            return checked(self.name, values, (len(segments),), segments.hypotheses)
        except BaseException:
            # Its next line might answer this request, not the next one.
            self.close()
            raise

    def close(self) -> None:
        if self._child is not None:
            self._stop_child()
            self._child = None
