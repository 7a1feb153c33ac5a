import json
import shutil

import pytest
import torch
import yaml
from tiny import SMALL_MODELS, last_weights

import payoff
from payoff import PayoffError
from payoff.data import read_lines
from payoff.data.demo import generate
from payoff.objectives import OBJECTIVES

FRESH = {"model": SMALL_MODELS["transformer"], "batch_tokens": 200}


def shorter(hypotheses):
    return [-len(text) / 100 for text in hypotheses]


@pytest.mark.parametrize("name", SMALL_MODELS)
def test_a_run_learns_and_leaves_a_complete_folder(runs, corpus, name):
    run = runs[name]
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    losses = [line for line in lines if "loss" in line]
    assert losses[-1]["step"] == lines[-1]["step"] == 150
    assert losses[-1]["loss"] < 0.6 * losses[0]["loss"]
    assert all({"step", "train_seconds", "target_tokens", "source_sentences"} <= line.keys() for line in lines)
    config = yaml.safe_load((run / "config.yaml").read_text())
    assert (config["select_by"], config["objective"]["label_smoothing"]) == ("bleu", 0.1)

    translations = payoff.load(run).translate(read_lines(corpus / "valid.de"))
    (result,) = payoff.evaluate({"run": translations}, list(read_lines(corpus / "valid.en")), resamples=0)
    assert result.score == pytest.approx(max(line.get("valid_bleu", 0) for line in lines))
    assert result.score > 5


@pytest.mark.parametrize("name", SMALL_MODELS)
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_every_objective_trains_every_model(quick, runs, tmp_path, name, objective):
    training = {"valid_steps": 3}
    run = payoff.train(
        **quick, model=runs[name], objective=objective, reward="chrf", steps=3, training=training, out=tmp_path
    )
    start, *_, update, end = run.metrics
    assert (start["step"], end["step"]) == (0, 3)
    assert run.best["valid_score"] == max(start["valid_score"], end["valid_score"])
    assert update["gradient_norm"] > 0
    if objective in ("mrt", "reinforce", "mixer", "rloo", "grpo"):
        assert {"reward", "reward_spread", "distinct_samples", "length_ratio"} <= update.keys()
        assert end["examples"]["candidates"]
    rule = {"bso": "last_logit", "global": "logit_sum"}.get(objective, "log_prob")
    assert run.load().rule.name == (rule if run.best_step else "log_prob")


@pytest.mark.parametrize(("objective", "rule"), [("bso", "last_logit"), ("global", "logit_sum")])
def test_raw_score_models_are_saved_with_their_rule(quick, runs, tmp_path, monkeypatch, objective, rule):
    monkeypatch.setattr("payoff.training.trainer.Trainer._improves", lambda *_: True)
    monkeypatch.setattr("payoff.training.trainer.collapse", lambda *_: None)
    translator = payoff.train(**quick, model=runs["cgru"], objective=objective, steps=1, out=tmp_path).load()
    assert translator.rule.name == rule
    source = ["Der Mann liest den Brief."]
    ((best,),) = translator.search(source, details=True)
    token_scores = best.sentences[0].token_scores
    assert best.score == pytest.approx(token_scores[-1] if objective == "bso" else sum(token_scores), abs=1e-3)
    assert translator.score(source, [best.text]) == pytest.approx([best.score], abs=1e-3)


@pytest.mark.parametrize("name", SMALL_MODELS)
@pytest.mark.parametrize("objective", ["ce", "raml"])
def test_accumulation_equals_one_large_batch(quick, tmp_path, name, objective):
    shared = quick | {"model": SMALL_MODELS[name] | {"dropout": 0}, "objective": objective, "steps": 1}
    large = payoff.train(**shared, batch_sentences=24, out=tmp_path / "large")
    parts = payoff.train(**shared, batch_sentences=8, training={"accumulate": 3}, out=tmp_path / "parts")
    assert parts.metrics[0]["source_sentences"] == 24
    assert parts.metrics[0]["loss"] == pytest.approx(large.metrics[0]["loss"], rel=1e-5)
    # After one update, Adam's first moment is a tenth of the gradient.
    moments = [
        {key: value for key, value in last_weights(run.path).items() if key.endswith(".mean")} for run in (large, parts)
    ]
    torch.testing.assert_close(*moments, atol=1e-7, rtol=1e-4)


def test_raml_logs_its_edits_and_counts_reference_tokens_once(quick, tmp_path):
    ce = payoff.train(**quick, **FRESH, steps=1, out=tmp_path / "ce").metrics[0]
    objective = {"name": "raml", "tau": 1, "samples": 3}
    raml = payoff.train(**quick, **FRESH, objective=objective, steps=1, out=tmp_path / "raml").metrics[0]
    assert raml["target_tokens"] == ce["target_tokens"]
    assert raml["edited_share"] == pytest.approx(1 / (1 + torch.e), abs=0.07)


def test_epochs_and_minutes_are_budgets(quick, tmp_path):
    settings = quick | {"model": FRESH["model"], "batch_sentences": 100, "training": {"valid_steps": 999}}
    last = payoff.train(**settings, epochs=2, out=tmp_path / "epochs").metrics[-1]
    assert (last["step"], last["epoch"]) == (12, 2)
    last = payoff.train(**settings, minutes=0.002, out=tmp_path / "minutes").metrics[-1]
    assert last["train_seconds"] >= 0.12 and "valid_bleu" in last


def test_without_a_budget_training_stops_when_validation_stalls_and_keeps_the_best(quick, runs, tmp_path):
    training = {"learning_rate": 0.5, "warmup_steps": 0, "valid_steps": 2, "patience": 2, "snapshots": 1}
    run = payoff.train(**quick, model=runs["transformer"], batch_tokens=100, training=training, out=tmp_path)
    assert (run.steps, run.best_step) == (4, 0)
    weights = "model/model.safetensors"
    assert (tmp_path / weights).read_bytes() == (runs["transformer"] / weights).read_bytes()
    assert [path.name for path in (tmp_path / "snapshots").iterdir()] == ["step-000000004.safetensors"]


def test_further_validation_corpora_are_watched_and_perplexity_can_select(quick, corpus, tmp_path):
    (tmp_path / "other.tsv").write_text("de\ten\nEin ganz anderer Satz.\tQuite another sentence.\n")
    settings = quick | {"valid": [corpus / "valid", tmp_path / "other.tsv"], "select_by": "perplexity"}
    run = payoff.train(**settings, **FRESH, steps=2, out=tmp_path / "run")
    assert run.best["valid_score"] == min(line.get("valid_perplexity", 1e9) for line in run.metrics)
    assert {"valid2_bleu", "valid2_perplexity"} <= run.best.keys()


@pytest.mark.parametrize("objective", ["mrt", "rloo", "grpo"])
def test_source_text_alone_serves_a_reward_without_references(runs, corpus, tmp_path, objective):
    shutil.copy(corpus / "train.de", tmp_path / "mono.de")
    settings = {"train": tmp_path / "mono", "model": runs["cgru"], "objective": objective, "steps": 10}
    training = {"learning_rate": 3e-4, "valid_steps": 10}
    run = payoff.train(**settings, reward=shorter, training=training, out=tmp_path / "run")
    assert run.best["valid_reward"] > run.metrics[0]["valid_reward"]
    assert run.metrics[-1]["target_tokens"] == 0
    with pytest.raises(PayoffError, match="references"):
        payoff.train(**settings, reward="bleu", out=tmp_path / "refused")


def test_a_reward_gets_a_tables_other_columns(runs, tmp_path):
    sources, seen = [source for source, _ in generate(60, seed=7)], {}
    (tmp_path / "table.tsv").write_text("de\ten\tsize\n" + "".join(f"{line}\tx\t{len(line)}\n" for line in sources))

    def reward(hypotheses, sources, size):
        seen.update(zip(sources, size, strict=True))
        return shorter(hypotheses)

    payoff.train(
        train=tmp_path / "table.tsv", model=runs["cgru"], objective="grpo", reward=reward, steps=1, out=tmp_path / "run"
    )
    assert len(seen) > 10 and all(int(size) == len(source) for source, size in seen.items())


def test_mistakes_about_the_model_are_named_before_any_work(quick, runs, tmp_path):
    for settings, message in [
        (
            {"objective": "mrt", "model": "cgru-tiny"},
            r"payoff train --langs de-en --train \S+ --valid \S+ --model cgru-tiny --out runs/ce",
        ),
        ({"model": "cgru-smal"}, "Did you mean 'cgru-small'"),
        ({"model": tmp_path / "absent"}, "no model at"),
        ({"model": runs["cgru"], "langs": "en-de"}, "translates de-en, not en-de"),
        ({"model": {"name": runs["cgru"], "state_size": 64}}, "only a trained model's dropout"),
        ({"model": runs["cgru"], "vocab_size": 500}, "keeps its own vocabulary"),
        ({"device": "gpu"}, "device 'gpu'"),
    ]:
        with pytest.raises(PayoffError, match=message):
            payoff.train(**quick | settings, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_tensorboard_gets_the_logged_losses(quick, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = payoff.train(**quick, **FRESH, steps=1, training={"tensorboard": True}, out=tmp_path)
    (event,) = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss")
    assert (event.step, event.value) == (1, pytest.approx(run.metrics[0]["loss"]))


def test_averaging(runs, tmp_path):
    from safetensors.torch import load_file

    files = payoff.average([runs["cgru"]], tmp_path / "mean")
    first, second = map(load_file, files)
    mean = load_file(tmp_path / "mean/model.safetensors")
    torch.testing.assert_close(mean, {name: (first[name] + second[name]) / 2 for name in first})
    assert payoff.load(tmp_path / "mean").translate(["Der Mann liest."])[0]
    with pytest.raises(PayoffError, match="exists already"):
        payoff.average([runs["cgru"]], tmp_path / "mean")
    with pytest.raises(PayoffError, match="doesn't match"):
        payoff.average(list(runs.values()), tmp_path / "mixed")
