"""Bringing every run of a plan to its end, whatever has been done before."""

import logging
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from payoff.config import Config
from payoff.data import corpus_files, open_corpus
from payoff.data.cache import digest, file_version
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.metrics import create_metric
from payoff.models.origins import model_digest
from payoff.preparation import prepare
from payoff.study.local import LocalPool
from payoff.study.plan import Plan, Trial
from payoff.study.trial import Job, Outcome, Result, TestSet, log_file

log = logging.getLogger(__name__)

_METRIC_KEYS = ("reward", "select_by")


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
        self.tests = [_test_set(name, self.langs, first) for name in self.plan.study.test]
        self._wanted: dict[str, tuple[list[str], int | None]] = {
            test.file(): (test.sources, None) for test in self.tests
        } | {self.tests[0].file(beam): (self.tests[0].sources, beam) for beam in self.plan.study.beams}
        self._metric_versions: dict[str, str] = {}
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
        for name in _METRIC_KEYS:
            settings[name] = self._metric_version(getattr(config, name))
        if isinstance(start, Result):
            settings["model"]["name"] = start.weights
        elif config.model.is_trained:
            settings["model"]["name"] = self._model_version(config.model.name)
        known = {name: settings[name] for name in _METRIC_KEYS if settings[name] not in (None, "perplexity")}
        return Job(config, digest(settings), self._wanted, known)

    def _files_version(self, corpus: str) -> list[str]:
        return [file_version(path) for path in corpus_files(corpus, self.langs)]

    def _metric_version(self, spec: Any) -> str | None:
        if spec in (None, "perplexity"):
            return spec
        if repr(spec) not in self._metric_versions:
            with closing(create_metric(spec, self.langs.target)) as metric:
                self._metric_versions[repr(spec)] = metric.fingerprint
        return self._metric_versions[repr(spec)]

    def run(self, jobs: int | None) -> None:
        waiting = [trial for trial in self.plan.trials if trial not in self.outcomes]
        if not waiting:
            return
        self._prepare(waiting)
        running: dict[Path, Trial] = {}
        with closing(self._pool(jobs)) as pool:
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
                        pool.submit(self._job(trial))
                        running[trial.path] = trial
                        log.info("Started %s; its log is %s", trial, log_file(trial.path))
                    else:
                        break
                    waiting.remove(trial)
                if running:
                    job, failure = pool.next_ended()
                    self._end(running.pop(job.path), failure or job.finished() or "It left no result.")

    def _prepare(self, trials: list[Trial]) -> None:
        """Once, on all cores; the runs then find it in the cache. A fault in the data ends the study here."""
        keys = {"model", "train", "data", "tokenizer", "vocab_size"}
        distinct = {trial.config.model_dump_json(include=keys): trial.config for trial in trials if not trial.start}
        lines: dict[str, None] = {}
        for config in distinct.values():
            inherited = config.inherited()
            prepared = prepare(config.completed(inherited), inherited.tokenizer if inherited else None)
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
            log.info("%s Finished %s: %.4g on validation data", count, trial, outcome.valid["valid_score"])


def _test_set(name: str, langs: Langs, config: Config) -> TestSet:
    corpus = open_corpus(name, langs, config.data)
    if not corpus.has_targets:
        raise PayoffError(f"The test corpus {name} has no {langs.target} side.")
    pairs = [pair for pair in corpus if not pair.is_empty]
    if not pairs:
        raise PayoffError(f"The test corpus {name} holds no pair that is not empty.")
    return TestSet(name, pairs)
