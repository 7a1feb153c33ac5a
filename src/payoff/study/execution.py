"""Bringing every run of a plan to its end, whatever has been done before."""

import logging
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from payoff.data import corpus_files
from payoff.data.cache import digest, file_version
from payoff.languages import Langs
from payoff.metrics import create_metric
from payoff.models.origins import model_digest
from payoff.preparation import prepare_ahead
from payoff.progress import activity
from payoff.study.local import LocalPool
from payoff.study.plan import Plan, Trial
from payoff.study.test_sets import Quarantine, read_test_set
from payoff.study.trial import Job, Outcome, Result, log_file
from payoff.training.assembly import StudyTerms
from payoff.training.folder import RunFolder
from payoff.training.identity import metric_identity

log = logging.getLogger(__name__)

_METRIC_KEYS = ("reward", "select_by")
_REPORTED_RUNS = 8


class Pool(Protocol):
    def has_room(self) -> bool: ...
    def submit(self, job: Job) -> None: ...
    def next_ended(self) -> tuple[Job, str | None]: ...
    def close(self) -> None: ...


@dataclass
class Execution:
    plan: Plan
    folder: Path

    def __post_init__(self) -> None:
        first = self.plan.trials[0].config
        self.langs = Langs.parse(first.langs or first.completed(first.inherited()).langs or "")
        self.tests = [read_test_set(name, self.langs, first) for name in self.plan.study.test]
        self.quarantine = Quarantine(self.plan, self.tests, self.langs)
        sources = [[pair.source for pair in test.translated] for test in self.tests]
        self._wanted: dict[str, tuple[list[str], int | None]] = {
            test.file(): (own, None) for test, own in zip(self.tests, sources, strict=True)
        } | {self.tests[0].file(beam): (sources[0], beam) for beam in self.plan.study.beams}
        self._metric_identities: dict[tuple[str, str], dict[str, str | None]] = {}
        self._corpus_version, self._model_version = cache(self._files_version), cache(model_digest)
        self.outcomes: dict[Trial, Outcome] = {}
        for trial in self.plan.trials:
            if self._can_start(trial) and (result := self._job(trial).finished()):
                self.outcomes[trial] = result

    def _can_start(self, trial: Trial) -> bool:
        return trial.start is None or isinstance(self.outcomes.get(trial.start), Result)

    def _job(self, trial: Trial) -> Job:
        """Its key covers the text of the corpora and the code of the rewards, but not where they are."""
        config, start = trial.config, self.outcomes[trial.start] if trial.start else None
        settings = config.model_dump(mode="json", exclude={"out", "device"}, exclude_unset=True)
        settings["train"] = [(self._corpus_version(item.corpus), item.weight) for item in config.train]
        settings["valid"] = [self._corpus_version(name) for name in config.valid]
        known: dict[str, str | None] = {}
        for name in _METRIC_KEYS:
            settings[name] = spec = getattr(config, name)
            if spec not in (None, "perplexity"):
                known |= self._metric_identity(name, spec)
        settings |= {name: version for name, version in known.items() if version}
        weights = start.weights if isinstance(start, Result) else None
        if config.model.is_trained:
            settings["model"]["name"] = weights or self._model_version(config.model.name)
        return Job(config, digest(settings), self._wanted, StudyTerms(known), weights)

    def _submit(self, trial: Trial, pool: Pool) -> None:
        job = self._job(trial)
        pool.submit(replace(job, terms=replace(job.terms, test_sources=self.quarantine.test_sources(trial.config))))
        log.info("Started %s; its log is %s", trial, log_file(trial.path))

    def _files_version(self, corpus: str) -> list[str]:
        return [file_version(path) for path in corpus_files(corpus, self.langs)]

    def _metric_identity(self, name: str, spec: Any) -> dict[str, str | None]:
        if (key := (name, repr(spec))) not in self._metric_identities:
            with closing(create_metric(spec, self.langs.target)) as metric:
                self._metric_identities[key] = metric_identity(name, metric)
        return self._metric_identities[key]

    def run(self, jobs: int | None) -> None:
        waiting = [trial for trial in self.plan.trials if trial not in self.outcomes]
        if not waiting:
            return
        self._prepare(waiting)
        running: dict[Path, Trial] = {}
        with closing(self._pool(jobs)) as pool, activity(lambda: _latest_news(running.values())):
            log.info("%d of %d runs are to do, %s", len(waiting), len(self.plan.trials), pool)
            while waiting or running:
                for trial in list(waiting):
                    if trial.start and isinstance(self.outcomes.get(trial.start), str):
                        self._end(trial, f"The run that it continues ({trial.start}) failed.")
                    elif not self._can_start(trial):
                        continue
                    elif result := self._job(trial).finished():
                        self._end(trial, result)
                    elif pool.has_room():
                        self._submit(trial, pool)
                        running[trial.path] = trial
                    else:
                        break
                    waiting.remove(trial)
                if running:
                    job, failure = pool.next_ended()
                    self._end(running.pop(job.path), failure or job.finished() or "It left no result.")

    def _prepare(self, trials: list[Trial]) -> None:
        """Once, on all cores; the runs then find it in the cache. A fault in the data ends the study here."""
        keys = {"model", "train", "data", "tokenizer", "vocab_size"}
        fresh = [trial for trial in trials if not trial.start and not RunFolder(trial.path).has_begun]
        distinct = {trial.config.model_dump_json(include=keys): trial.config for trial in fresh}
        lines: dict[str, None] = {}
        for config in distinct.values():
            inherited = config.inherited()
            prepared = prepare_ahead(config.completed(inherited), inherited, self.quarantine.test_sources(config))
            lines |= dict.fromkeys(prepared.summary())
        for line in lines:
            log.info("%s", line)

    def _pool(self, jobs: int | None) -> Pool:
        if self.plan.study.slurm is not None:
            from payoff.study.slurm import SlurmPool

            return SlurmPool(jobs, self.folder / "slurm", self.plan.study.slurm)
        trials = self.plan.trials
        on_gpus = any(trial.config.device.lower() in ("auto", "cuda") for trial in trials)
        return LocalPool(jobs, sum(trial.start is None for trial in trials), on_gpus)

    def _end(self, trial: Trial, outcome: Outcome) -> None:
        self.outcomes[trial] = outcome
        count = f"[{len(self.outcomes)}/{len(self.plan.trials)}]"
        if isinstance(outcome, str):
            log.warning("%s Failed: %s. %s", count, trial, outcome)
        else:
            kept = "" if outcome.best_step else ", which is its start's: no update beat that"
            log.info("%s Finished %s: %.4g on validation data%s", count, trial, outcome.valid["valid_score"], kept)


def _latest_news(trials: Iterable[Trial]) -> str:
    """The last line of each run's log."""
    news = []
    for trial in list(trials)[:_REPORTED_RUNS]:
        with suppress(OSError, IndexError):
            news.append(f"{trial}: {log_file(trial.path).read_bytes().splitlines()[-1].decode(errors='replace')[:200]}")
    return "\n".join(news) or "Waiting for the runs to start"
