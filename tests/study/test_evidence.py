"""No model of a study is scored on what it has seen, and the verdict hides nothing."""

import signal
import sys

import pytest
from tiny import pairs_of, table

import payoff
from payoff import PayoffError
from payoff.data.demo import generate
from payoff.models.history import History
from payoff.recipes import load_config
from payoff.study.slurm import _Requeued
from payoff.study.trial import Job
from payoff.training import trainer
from payoff.training.folder import RunFolder


def test_test_pairs_never_reach_training_and_are_counted(small_study, started, corpus, tmp_path):
    test = pairs_of(corpus / "test")
    copies = [(de.lower().replace(".", " ."), "another translation") for de, _ in test[10:15]]
    leaky = table(tmp_path / "leaky.tsv", [*pairs_of(corpus / "train"), *test[:10], *copies])
    settings = {"out": tmp_path / "study", "seeds": 1, "arms": {"ce": {}, "leaky": {"train": leaky}}}
    for steps in (4, 5):
        report = payoff.compare(small_study, **settings, steps=steps)
        assert not report.failed
        assert (
            f"15 of the 20 sources of {corpus / 'test'} are also in {leaky}. No run trained on them." in report.verdict
        )
    clean, cleaned = (History.load(tmp_path / f"study/runs/{arm}/seed-1/model").own for arm in ("ce", "leaky"))
    assert cleaned.fingerprint == clean.fingerprint


def test_a_test_set_that_is_the_validation_set_is_refused_before_any_run(small_study, started, corpus, tmp_path):
    copy = table(tmp_path / "copy.tsv", pairs_of(corpus / "valid"))
    with pytest.raises(PayoffError, match="20 are in the validation data.*can't test this study"):
        payoff.compare(small_study, test=copy, out=tmp_path / "study")
    assert not started


def test_no_arm_is_scored_on_pairs_that_a_model_has_seen(small_study, started, runs, corpus, tmp_path):
    train, test = pairs_of(corpus / "train"), pairs_of(corpus / "test")
    settings = {"out": tmp_path / "study", "seeds": 1, "model": str(runs["cgru"]), "steps": 1}
    settings["train"] = table(tmp_path / "new.tsv", test[10:])
    fair = payoff.compare(small_study, **settings, test=table(tmp_path / "fair.tsv", test[:10]))
    later = payoff.compare(small_study, **settings, test=table(tmp_path / "later.tsv", [*train[:3], *test[:12]]))
    assert later.results["tables"][0]["rows"] == fair.results["tables"][0]["rows"]
    (note,) = (line for line in later.verdict if "No arm is scored on those" in line)
    assert (
        "2 are in the data of runs that began without" in note
        and f"3 are in the training data of {runs['cgru']}" in note
    )
    with pytest.raises(PayoffError, match="600 are in the training data of"):
        payoff.compare(small_study, **settings, test=corpus / "train")


def test_arms_run_again_when_their_start_is_trained_further(small_study, started, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer.Trainer, "_improves", lambda *_: True)
    settings = {"out": tmp_path, "seeds": 1, "arms": {"ce": {}, "more": {"start": "ce", "steps": 1}}}
    payoff.compare(small_study, **settings)
    assert not payoff.compare(small_study, **settings, steps=6).failed
    first, second = (RunFolder(tmp_path / f"runs/{arm}/seed-1").read_metrics() for arm in ("ce", "more"))
    assert (first[-1]["step"], second[0]["valid_perplexity"]) == (6, first[-1]["valid_perplexity"])
    assert payoff.load(tmp_path / "runs/more/seed-1.old-1").langs == ("de", "en")


def test_the_verdict_names_kept_starts_and_losses_and_survives_lost_logs(small_study, started, runs, corpus, tmp_path):
    shouted = [(de, en.upper()) for de, en in generate(200, seed=11)]
    valid = [table(tmp_path / "v.tsv", shouted[:10]), str(corpus / "valid")]
    settings = {"out": tmp_path / "study", "seeds": 1, "model": str(runs["cgru"]), "select_by": "perplexity"}
    arms = {
        "shouting": {"train": table(tmp_path / "new.tsv", shouted[10:]), "training.learning_rate": 0.03},
        "wild": {"training.learning_rate": 1, "training.clip": None},
    }
    settings |= {"valid": valid, "arms": arms, "metrics": "bleu + chrf"}
    report = payoff.compare(small_study, **settings)
    assert any(line.startswith(f"shouting, in validation: On {valid[1]}, perplexity rose") for line in report.verdict)
    assert "Never beat its start: wild." in report.verdict[0]
    assert {one["metric"] for one in report.results["comparisons"]} == {"1*bleu + 1*chrf", "bleu", "chrf"}
    for log in tmp_path.rglob("metrics.jsonl"):
        log.write_text('{"step": 0, "ep')
    assert payoff.compare(small_study, **settings).verdict[0] == report.verdict[0]


@pytest.mark.parametrize(
    "signals", [[signal.SIGUSR2], [signal.SIGTERM, signal.SIGUSR2]], ids=["time limit", "pre-emption"]
)
def test_under_submitit_a_run_is_saved_and_then_requeued(signals, small_study, tmp_path, monkeypatch):
    saved_when_requeued, remaining = [], list(signals)

    def requeue(*_):
        saved_when_requeued.append(RunFolder(tmp_path / "run").read_checkpoint().header["state"]["step"])
        sys.exit(-1)

    def update_and_signal(self):
        update(self)
        if self.state.step == 2:
            signal.raise_signal(remaining.pop(0))

    update = trainer.Trainer.update
    monkeypatch.setattr(trainer.Trainer, "update", update_and_signal)
    monkeypatch.setattr("payoff.study.slurm.time.sleep", lambda _: signal.raise_signal(remaining.pop(0)))
    job = Job(load_config(None, small_study["base"] | {"out": tmp_path / "run"}), "", {})
    before = signal.signal(signal.SIGTERM, lambda *_: None), signal.signal(signal.SIGUSR2, requeue)
    try:
        with pytest.raises(SystemExit):
            _Requeued(job)()
    finally:
        signal.signal(signal.SIGTERM, before[0])
        signal.signal(signal.SIGUSR2, before[1])
    assert saved_when_requeued == [2]
