"""Running jobs side by side on this machine, each in a process with its own cores or GPU."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace

import cloudpickle
import torch
from joblib import cpu_count

from payoff.study.trial import Job

_GIB_A_RUN = 3
_DIED = "Its process died. If memory ran out, lower --jobs."

Endings = queue.SimpleQueue[tuple[int, str | None]]


class _Worker:
    """One process of `payoff.study.worker`, kept between jobs because it takes seconds to start."""

    def __init__(self, slot: int, threads: int, endings: Endings) -> None:
        counts = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "payoff.study.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | counts | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C reaches it through this process, and so only once.
        )
        self.slot, self.endings = slot, endings

    def begin(self, job: Job) -> None:
        threading.Thread(target=self._see_through, args=(cloudpickle.dumps(job),), daemon=True).start()

    def _see_through(self, job: bytes) -> None:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(job, self.process.stdin)
            self.process.stdin.flush()
            failure = pickle.load(self.process.stdout)
        except (OSError, EOFError, ValueError):
            self.process.wait()
            failure = _DIED
        self.endings.put((self.slot, failure))


class LocalPool:
    """The share of each run follows from the study's size, not from what is left, so that all get the same."""

    def __init__(self, jobs: int | None, runs: int, on_gpus: bool) -> None:
        self.gpus = torch.cuda.device_count() if on_gpus else 0
        self.size = min(jobs or self.gpus or min(cpu_count(), _runs_that_fit()), runs)
        self.threads = max(cpu_count() // self.size, 1)
        self.workers: dict[int, _Worker] = {}
        self.running: dict[int, Job] = {}
        self.endings: Endings = queue.SimpleQueue()

    def __str__(self) -> str:
        return f"{self.size} at a time, each on {'a GPU' if self.gpus else f'{self.threads} of the cores'}"

    def has_room(self) -> bool:
        return len(self.running) < self.size

    def submit(self, job: Job) -> None:
        slot = min(set(range(self.size)) - self.running.keys())
        if slot not in self.workers or self.workers[slot].process.poll() is not None:
            self.workers[slot] = _Worker(slot, self.threads, self.endings)
        self.running[slot] = job
        if self.gpus and job.config.device.lower() in ("auto", "cuda"):
            job = replace(job, config=job.config.model_copy(update={"device": f"cuda:{slot % self.gpus}"}))
        self.workers[slot].begin(job)

    def next_ended(self) -> tuple[Job, str | None]:
        slot, failure = self.endings.get()
        return self.running.pop(slot), failure

    def close(self) -> None:
        """Runs under way save their checkpoints first."""
        processes = [worker.process for worker in self.workers.values()]
        for process in processes:
            process.terminate()
        for process in processes:
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout)):
                with suppress(OSError):
                    pipe.close()


def _runs_that_fit() -> int:
    if not hasattr(os, "sysconf"):
        return cpu_count()
    return max(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // (_GIB_A_RUN << 30), 1)
