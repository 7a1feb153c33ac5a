"""A run stored in format version 1 must open whole in every later release. Never regenerate it."""

import shutil
from pathlib import Path

import pytest
import yaml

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
