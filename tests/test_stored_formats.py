"""A run stored in format version 1 must open whole in every later release. Never regenerate it."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from tiny import InProcess

import payoff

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
    found, stored = (own["tables"][0] for own in (report.results, expected))
    scores = [table["rows"][0][table["columns"].index("chrf")]["runs"] for table in (found, stored)]
    assert scores[0] == pytest.approx(scores[1])
