"""The process that carries out a study's jobs: it reads each on standard input, and answers when it has ended."""

import os
import pickle
import queue
import signal
import sys
import threading
from contextlib import suppress


def serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A reward's own reading and printing must not touch the two pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        """However the study dies, its pipe closes. The run then saves and stops, which frees its folder."""
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                jobs.put(pickle.load(requests))
        os.kill(os.getpid(), signal.SIGTERM)

    # An ordinary exit lets libraries release their semaphores.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    threading.Thread(target=listen, daemon=True).start()
    with suppress(KeyboardInterrupt, BrokenPipeError):
        while True:
            pickle.dump(pickle.loads(jobs.get())(), answers)
            answers.flush()


if __name__ == "__main__":
    serve()
