"""Running jobs on a Slurm cluster, through submitit. They outlive the command, which finds them again."""

import signal
import time
from pathlib import Path
from types import FrameType
from typing import Any

from payoff.atomic import write_text
from payoff.errors import PayoffError, missing_extra
from payoff.study.trial import Job
from payoff.training.interrupts import Interrupted

try:
    import submitit
    from submitit.core.utils import FailedJobError, UncompletedJobError
except ImportError as error:
    raise missing_extra("Running a study on Slurm", "submitit") from error

_POLL_SECONDS = 1
_REQUEUES = 100
_WARNING_FOLLOWS_WITHIN = 3600  # seconds
_UNDER_WAY = ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "REQUEUED", "SUSPENDED")


class _Requeued(submitit.helpers.Checkpointable):
    """After pre-emption or a time limit, submitit queues the job again, and the run resumes."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def __call__(self) -> str | None:
        """Slurm's warning first stops the run as SIGTERM does, which saves it. Then submitit's handler has its turn."""
        warning = getattr(signal, f"SIG{submitit.JobEnvironment.USR_SIG}")
        requeue, outside_training = signal.getsignal(warning), signal.getsignal(signal.SIGTERM)
        assert callable(requeue)
        is_warned = False

        def save_first(number: int, frame: FrameType | None) -> None:
            nonlocal is_warned
            is_warned = True
            if signal.getsignal(signal.SIGTERM) is outside_training:
                requeue(number, frame)
            else:
                signal.raise_signal(signal.SIGTERM)

        signal.signal(warning, save_first)
        try:
            return self.job()
        except Interrupted:
            signal.signal(warning, requeue)
            if is_warned:
                requeue(warning, None)
            time.sleep(_WARNING_FOLLOWS_WITHIN)  # Pre-emption sends SIGTERM first. After scancel, SIGKILL follows.
            raise
        finally:
            signal.signal(warning, requeue)


class SlurmPool:
    def __init__(self, jobs: int | None, folder: Path, options: dict[str, Any]) -> None:
        self.size, self.folder = jobs, folder
        self.running: list[tuple[submitit.Job[str | None], Job]] = []
        try:
            self.executor = submitit.SlurmExecutor(folder, max_num_timeout=_REQUEUES)
            self.executor.update_parameters(**{"job_name": "payoff", "time": 24 * 60} | options)
        except (RuntimeError, ValueError) as error:
            raise PayoffError(f"Can't use Slurm: {' '.join(str(error).split())}") from error

    def __str__(self) -> str:
        return "on Slurm"

    def has_room(self) -> bool:
        return self.size is None or len(self.running) < self.size

    def submit(self, job: Job) -> None:
        note = _note(job)
        queued: Any = submitit.SlurmJob(self.folder, note.read_text().strip()) if note.exists() else None
        if queued is None or queued.get_info("force").get("State") not in _UNDER_WAY:
            try:
                queued = self.executor.submit(_Requeued(job))
            except FailedJobError as error:
                raise PayoffError(f"Slurm refused the job: {error}") from error
            note.parent.mkdir(parents=True, exist_ok=True)
            write_text(note, f"{queued.job_id}\n")
        self.running.append((queued, job))

    def next_ended(self) -> tuple[Job, str | None]:
        while not (ended := [entry for entry in self.running if entry[0].done()]):
            time.sleep(_POLL_SECONDS)
        queued, job = ended[0]
        self.running.remove(ended[0])
        _note(job).unlink(missing_ok=True)
        try:
            return job, queued.result()
        except UncompletedJobError:
            return job, f"Slurm job {queued.job_id} ended as {queued.state}. See {queued.paths.stderr}."

    def close(self) -> None:
        pass


def _note(job: Job) -> Path:
    return job.path.with_name(f"{job.path.name}.slurm")
