"""A run stored in format version 1 must open whole in every later release. Never regenerate it."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from tiny import InProcess

import payoff
from payoff.data import Pair
from payoff.models.history import History

STORED = Path(__file__).parent / "stored/v1"
EXPECTED = yaml.safe_load((STORED / "expected.yaml").read_bytes())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_scores_as_it_did(name):
    scores = payoff.load(STORED / name).score(["Der Mann liest das Buch."], ["The man reads the book."])
    assert scores == pytest.approx([EXPECTED[name]["score"]], abs=1e-3)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_checkpoint_continues_as_it_did(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "v1"))
    *_, update, _ = payoff.train(f"{name}/config.yaml", steps=4).metrics
    assert (update["step"], update["loss"]) == (4, pytest.approx(EXPECTED[name]["loss"], abs=1e-3))


def test_a_stored_study_reports_as_it_did_with_no_more_training(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "v1"))
    monkeypatch.setattr("payoff.study.execution.Execution._pool", lambda self, jobs: InProcess([]))
    monkeypatch.setattr("payoff.training.trainer.Trainer.update", None)
    expected = json.loads(Path("study/report.json").read_bytes())
    report = payoff.compare("study.yaml", out="study")
    assert report.results["runs"] == expected["runs"]
    assert "no evidence" in " ".join(report.verdict)  # It tests on its validation data, which is now refused.
    found, stored = (own["tables"][0] for own in (report.results, expected))
    scores = [table["rows"][0][table["columns"].index("chrf")]["runs"] for table in (found, stored)]
    assert scores[0] == pytest.approx(scores[1])


def test_a_stored_history_knows_its_runs_and_its_pairs():
    history = History.load(STORED / "history")
    pairs = [
        Pair("Der Mann liest.", "The man reads."),
        Pair("Die Tür ist zu.", "Shut."),
        Pair("Der Mann liest.", "No."),
    ]
    assert history.lineage == ("first", "second") and history.seen.has_pairs(pairs).tolist() == [True, True, False]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "v1"))


def test_a_stored_run_continues_though_its_corpus_is_now_read_otherwise(stored, caplog):
    Path("train.en").write_text(Path("train.en").read_text("utf-8").replace(" ", "\u00a0", 1), "utf-8")
    assert payoff.train("transformer/config.yaml", steps=4).steps == 4
    assert "read its corpora less faithfully" in caplog.text


def test_a_stored_run_still_refuses_other_data(stored):
    Path("train.en").write_text(Path("train.en").read_text("utf-8").replace(" ", " very ", 1), "utf-8")
    with pytest.raises(payoff.PayoffError, match="data has changed"):
        payoff.train("transformer/config.yaml", steps=4)


def test_a_stored_run_keeps_its_vocabulary_and_its_weights_file(stored, monkeypatch):
    monkeypatch.setenv("PAYOFF_CACHE", "cache")
    monkeypatch.setattr("payoff.text.sentence_piece.LONGEST_LEARNT_WORD", 3)  # as if the library learnt otherwise
    before = {path: path.read_bytes() for path in Path("transformer/model").iterdir()}
    payoff.train("transformer/config.yaml")
    assert before == {path: path.read_bytes() for path in before}


def test_models_without_a_history_are_averaged_only_if_their_weights_are_akin(stored):
    payoff.train("transformer/config.yaml", model="transformer", out="tuned")
    shutil.copytree("tuned/model", "bare", ignore=shutil.ignore_patterns("history.*"))
    payoff.train("transformer/config.yaml", seed=2, out="stranger")
    for kin in ("tuned", "bare"):
        assert len(payoff.average(["transformer", kin], f"mean-{kin}")) == 2
    with pytest.raises(payoff.PayoffError, match="share no ancestor"):
        payoff.average(["transformer", "stranger"], "mean")
