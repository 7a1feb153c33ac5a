import json
import logging
import math
import shutil

import pytest
import torch
import transformers
from families import ENGLISH, GERMAN
from safetensors.torch import load_file
from tiny import assert_same_run, last_weights

import payoff
from payoff import PayoffError
from payoff.objectives import OBJECTIVES
from payoff.training.trainer import Trainer


@pytest.fixture(scope="module")
def brief(quick, tmp_path_factory):
    valid = tmp_path_factory.mktemp("valid") / "valid.tsv"
    valid.write_text("de\ten\nDer Hund.\tThe dog.\nEin Mann.\tA man.\n")
    return quick | {"valid": valid, "batch_sentences": 3, "select_by": "perplexity"}


@pytest.fixture(autouse=True)
def no_collapse(monkeypatch):
    """A random model's translations change wildly at any update."""
    monkeypatch.setattr("payoff.training.trainer.collapse", lambda *_: None)


def moved(run, start, prefix="model.library."):
    before, after = load_file(start / "model.safetensors"), last_weights(run.path)
    return {
        key for key, value in before.items() if prefix + key in after and not torch.equal(value, after[prefix + key])
    }


@pytest.mark.parametrize(
    ("objective", "name"),
    [*((objective, "nllb") for objective in OBJECTIVES), ("grpo", "umt5"), ("bso", "umt5"), ("raml", "marian")],
)
def test_every_objective_trains_a_pretrained_model(objective, name, family, brief, tmp_path):
    run = payoff.train(**brief, model=family(name), objective=objective, reward="chrf", steps=1, out=tmp_path / "run")
    (loss,) = [line["loss"] for line in run.metrics if "loss" in line]
    assert math.isfinite(loss) and abs(loss) < 1e4
    assert len(moved(run, family(name))) > 20


def test_a_tuned_model_stands_alone_with_its_languages(family, brief, tmp_path):
    start = shutil.copytree(family("m2m100"), tmp_path / "start")
    settings = brief | {"model": start, "training": {"learning_rate": 1e-2, "valid_steps": 100}}
    run = payoff.train(**settings, steps=20, out=tmp_path / "run")
    assert run.best["valid_perplexity"] < 0.5 * run.metrics[0]["valid_perplexity"]
    frame = payoff.load(start, langs="de-en").models[0].frame
    shutil.rmtree(start)
    assert payoff.train(run.path / "config.yaml", steps=21).steps == 21
    translator = payoff.load(shutil.move(run.path / "model", tmp_path / "moved"))
    assert translator.models[0].frame == frame and len(translator.translate(GERMAN[:2])) == 2
    assert str(tmp_path) not in (tmp_path / "moved/config.json").read_text()
    with pytest.raises(PayoffError, match="translates de-en, not de-fr"):
        payoff.load(tmp_path / "moved", langs="de-fr")


@pytest.mark.parametrize("lora", [None, 2])
def test_a_stopped_run_ends_as_an_unbroken_one(lora, family, brief, tmp_path, monkeypatch):
    settings = brief | {"model": family("madlad"), "steps": 4, "reward": "chrf"}
    settings |= {"objective": {"name": "grpo", "kl_weight": 0.1, "samples": 3}}
    settings |= {
        "training": {"lora": lora, "checkpoint_steps": 1, "valid_steps": 4, "log_steps": 1, "learning_rate": 1e-2}
    }
    whole, update = payoff.train(**settings, out=tmp_path / "whole"), Trainer.update
    first, *_, last = [line["kl"] for line in whole.metrics if "kl" in line]
    assert first == pytest.approx(0, abs=1e-3) and abs(last) > 1e-2
    assert any(key.startswith("objective.start") for key in last_weights(whole.path)) == (lora is None)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "update", lambda self: 1 / 0 if self.state.step == 2 else update(self))
        payoff.train(**settings, out=tmp_path / "broken")
    assert_same_run(payoff.train(**settings, out=tmp_path / "broken").path, whole.path)


@pytest.mark.parametrize("name", ["marian", "umt5", "own"])
def test_lora_trains_only_adapters_and_saves_them_merged(name, family, runs, brief, tmp_path):
    start = runs["transformer"] / "model" if name == "own" else family(name)
    training = {"lora": 2, "learning_rate": 1e-2, "valid_steps": 3, "snapshots": 1}
    run = payoff.train(**brief, model=start, steps=3, training=training, out=tmp_path / "run")
    assert not moved(run, start, "model." if name == "own" else "model.library.")
    assert all("lora_" in key for key in last_weights(run.path) if key.startswith("optimizer.model"))
    shutil.copy(next((run.path / "snapshots").iterdir()), run.path / "model/model.safetensors")
    merged, targets = run.load(), ["The dog.", "A man."]
    tokens = sum(len(row) + 1 for row in merged.tokenizer.encode_target(targets))
    first, last = [line["valid_perplexity"] for line in run.metrics if "valid_perplexity" in line]
    assert math.exp(-sum(merged.score(["Der Hund.", "Ein Mann."], targets)) / tokens) == pytest.approx(last, rel=1e-4)
    assert last != pytest.approx(first, rel=1e-3)


def test_lora_is_refused_where_it_has_no_meaning(runs, brief, tmp_path):
    for model, message in (("transformer-tiny", "fresh"), (runs["cgru"], "conditional GRU")):
        with pytest.raises(PayoffError, match=message):
            payoff.train(**brief, model=model, training={"lora": 2}, out=tmp_path / message)


def test_weights_stored_in_float16_are_trained_in_float32(family, brief, tmp_path):
    folder = shutil.copytree(family("madlad"), tmp_path / "half")
    transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float16).save_pretrained(folder)
    assert json.loads((folder / "config.json").read_text())["dtype"] == "float16"
    run = payoff.train(**brief, model=folder, steps=1, out=tmp_path / "run")
    assert {value.dtype for value in load_file(run.path / "model/model.safetensors").values()} == {torch.float32}


def test_characters_that_the_vocabulary_cannot_write_are_reported(family, brief, tmp_path, caplog):
    pairs = [*zip(GERMAN[:20], ENGLISH, strict=False), ("Ein Hund für fünf.", "A dog for 5 € in Łódź, for €.")]
    (tmp_path / "train.tsv").write_text("de\ten\n" + "".join(f"{de}\t{en}\n" for de, en in pairs), "utf-8")
    with caplog.at_level(logging.WARNING):
        payoff.train(**brief | {"train": tmp_path / "train.tsv"}, model=family("madlad"), steps=1, out=tmp_path / "run")
    (listed,) = [message.partition("first: ")[2].split() for message in caplog.messages if "can't write" in message]
    assert listed[0] == "€" and {"Ł", "ó", "ź"} < set(listed) and "d" not in listed
