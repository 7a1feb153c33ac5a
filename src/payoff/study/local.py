"""Running jobs side by side on this machine, each in a process with its own cores or GPU."""

import os
import signal
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import replace

import torch
from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from payoff.study.trial import Job

_GIB_A_RUN = 3


class _Worker:
    """One process, kept between jobs because it takes seconds to start."""

    def __init__(self, threads: int) -> None:
        counts = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        self.pool = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=counts)
        self.pid = self.pool.submit(os.getpid)

    def stop(self, busy: bool) -> None:
        if busy:
            with suppress(BrokenProcessPool, ProcessLookupError):
                os.kill(self.pid.result(), signal.SIGTERM)


def _follow(parent: int) -> None:
    """A run saves and stops when its study is killed, so that the next study finds its folder free."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        while True:  # A run takes the first signal as a request to save; a later one ends the idle process.
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(1)

    threading.Thread(target=watch, daemon=True).start()


class LocalPool:
    """The share of each run follows from the study's size, not from what is left, so that all get the same."""

    def __init__(self, jobs: int | None, runs: int, on_gpus: bool) -> None:
        self.gpus = torch.cuda.device_count() if on_gpus else 0
        self.size = min(jobs or self.gpus or min(cpu_count(), _runs_that_fit()), runs)
        self.threads = max(cpu_count() // self.size, 1)
        self.workers: dict[int, _Worker] = {}
        self.running: dict[Future[str | None], tuple[int, Job]] = {}

    def __str__(self) -> str:
        return f"{self.size} at a time, each on {'a GPU' if self.gpus else f'{self.threads} of the cores'}"

    def has_room(self) -> bool:
        return len(self.running) < self.size

    def submit(self, job: Job) -> None:
        slot = min(set(range(self.size)) - {slot for slot, _ in self.running.values()})
        if slot not in self.workers:
            self.workers[slot] = _Worker(self.threads)
        placed = job
        if self.gpus and job.config.device in ("auto", "cuda"):
            placed = replace(job, config=job.config.model_copy(update={"device": f"cuda:{slot % self.gpus}"}))
        self.running[self.workers[slot].pool.submit(placed)] = slot, job

    def next_ended(self) -> tuple[Job, str | None]:
        """Waits for a job to end. Returns it, and why it failed if it did."""
        future = next(iter(wait(self.running, return_when=FIRST_COMPLETED).done))
        slot, job = self.running.pop(future)
        error = future.exception()
        if error is None:
            return job, future.result()
        if isinstance(error, KeyboardInterrupt):
            raise KeyboardInterrupt
        self.workers.pop(slot).pool.shutdown()
        if isinstance(error, BrokenProcessPool):
            return job, "Its process died. If memory ran out, lower --jobs."
        return job, f"{type(error).__name__}: {error}"

    def close(self) -> None:
        """Runs under way save their checkpoints first."""
        busy = {slot for future, (slot, _) in self.running.items() if not future.done()}
        for slot, worker in self.workers.items():
            worker.stop(slot in busy)
        for worker in self.workers.values():
            worker.pool.shutdown()


def _runs_that_fit() -> int:
    if not hasattr(os, "sysconf"):
        return cpu_count()
    return max(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // (_GIB_A_RUN << 30), 1)
