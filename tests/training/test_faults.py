"""Whatever stops a run, the same command continues it, and nothing that was saved is lost."""

import errno
import functools
import json
import math
import os
import runpy
import shutil
import signal
from pathlib import Path

import pytest
import torch
from safetensors import SafetensorError
from tiny import SMALL_MODELS, assert_same_run, last_weights, logged

import payoff
from payoff import PayoffError
from payoff.models import tensor_files
from payoff.objectives import OBJECTIVES
from payoff.training import trainer
from payoff.training.folder import RunFolder


class Killed(BaseException):
    """Stands for SIGKILL: nothing catches it, so nothing is saved on the way out."""


@pytest.fixture
def fresh(quick):
    training = {"checkpoint_steps": 2, "log_steps": 3, "valid_steps": 4}
    return quick | {"model": SMALL_MODELS["transformer"], "batch_sentences": 200, "steps": 8, "training": training}


def on_call(monkeypatch, owner, name, numbers, action):
    """Runs `action` after the calls of these numbers, counted from 1."""
    original, calls = getattr(owner, name), []

    def wrapper(*arguments):
        result = original(*arguments)
        calls.append(None)
        if len(calls) in numbers:
            action(*arguments)
        return result

    monkeypatch.setattr(owner, name, wrapper)


def raising(error):
    def action(*_):
        raise error

    return action


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_resumed_run_equals_an_unbroken_one(fresh, runs, tmp_path, monkeypatch, objective):
    start = shutil.copytree(
        runs["cgru" if list(OBJECTIVES).index(objective) % 2 else "transformer"], tmp_path / "start"
    )
    section = {"name": objective} | ({"kl_weight": 0.1} if objective == "grpo" else {})
    settings = fresh | {"model": start, "objective": section, "batch_sentences": 8}
    payoff.train(**settings, out=tmp_path / "unbroken")
    on_call(monkeypatch, trainer, "accumulate_gradient", {1, 5, 10}, raising(Killed))
    for _ in range(3):
        with pytest.raises(Killed):
            payoff.train(**settings, out=tmp_path / "broken")
        shutil.rmtree(start, ignore_errors=True)
    payoff.train(**settings, out=tmp_path / "broken")
    assert_same_run(tmp_path / "broken", tmp_path / "unbroken")


def test_a_kill_within_any_save_loses_nothing_across_epochs(fresh, tmp_path, monkeypatch):
    payoff.train(**fresh, out=tmp_path / "unbroken")
    for number in range(1, 9):
        with monkeypatch.context() as patch, pytest.raises(Killed):
            on_call(patch, tensor_files, "save_file", {number}, raising(Killed))
            payoff.train(**fresh, out=tmp_path / str(number))
        payoff.train(**fresh, out=tmp_path / str(number))
        assert_same_run(tmp_path / str(number), tmp_path / "unbroken")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    ("owner", "name", "call", "step"),
    [(trainer, "accumulate_gradient", 6, 5), (trainer.Optimizer, "step", 3, 3), (trainer.Validator, "__call__", 1, 4)],
)
def test_a_signal_saves_and_stops(fresh, tmp_path, monkeypatch, number, owner, name, call, step):
    payoff.train(**fresh, out=tmp_path / "unbroken")
    on_call(monkeypatch, owner, name, {call}, lambda *_: signal.raise_signal(number))
    with pytest.raises(KeyboardInterrupt):
        payoff.train(**fresh, out=tmp_path / "broken")
    assert RunFolder(tmp_path / "broken").read_checkpoint().header["state"]["step"] == step
    payoff.train(**fresh, out=tmp_path / "broken")
    assert_same_run(tmp_path / "broken", tmp_path / "unbroken")


def test_a_finished_run_is_left_alone_and_a_larger_budget_continues_it(fresh, tmp_path):
    first = payoff.train(**fresh, out=tmp_path).metrics
    assert payoff.train(**fresh, out=tmp_path).metrics == first
    training = fresh["training"] | {"log_steps": 1, "chunk_tokens": 500}
    longer = payoff.train(**fresh | {"steps": 10, "training": training}, out=tmp_path).metrics
    assert longer[: len(first)] == first
    assert longer[-2]["learning_rate"] * 2 == pytest.approx(longer[-3]["learning_rate"])


def test_a_changed_setting_or_corpus_is_refused_by_name(fresh, corpus, tmp_path):
    run, moved = tmp_path / "run", shutil.copytree(corpus, tmp_path / "moved")
    payoff.train(**fresh, out=run)
    payoff.train(**fresh | {"train": moved / "train"}, out=run)
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    (moved / "train.en").write_text((moved / "train.en").read_text().replace("The", "A", 1))
    for change, message in [
        ({"seed": 2}, "seed was 1 and is now 2"),
        ({"steps": 7}, "steps was 8"),
        ({"objective": "raml"}, "objective.name was ce"),
        ({"training": fresh["training"] | {"clip": 5}}, "training.clip"),
        ({"train": moved / "train"}, "data has changed"),
    ]:
        with pytest.raises(PayoffError, match=message):
            payoff.train(**fresh | change, out=run)
    assert before == {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


def test_a_retrained_starting_model_does_not_silently_continue_a_run(fresh, runs, tmp_path):
    start = shutil.copytree(runs["cgru"], tmp_path / "start")
    settings = fresh | {"model": start, "steps": 1, "out": tmp_path / "run"}
    payoff.train(**settings)
    shutil.copy(RunFolder(start).snapshot_files()[0], start / "model/model.safetensors")
    with pytest.raises(PayoffError, match="the model that it started from has changed"):
        payoff.train(**settings)


def test_a_run_writes_only_a_folder_of_its_own(fresh, runs, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    kept = shutil.copytree(runs["cgru"], tmp_path / "kept")
    (kept / "checkpoint.safetensors").unlink()
    with RunFolder(tmp_path / "busy").held():
        for out, message in [
            (tmp_path, "not a payoff run"),
            (tmp_path / "config.yaml", "not a payoff run"),
            (tmp_path / "config.yaml/below", "Can't write .*Not a directory"),
            (kept, "no checkpoint"),
            (tmp_path / "busy", "Another run"),
        ]:
            with pytest.raises(PayoffError, match=message):
                payoff.train(**fresh, out=out)
    assert (tmp_path / "config.yaml").read_text() == "mine"


def test_a_full_disk_is_named_and_the_last_checkpoint_survives(fresh, tmp_path, monkeypatch):
    def fill_up(_tensors, path, _header):
        os.truncate(path, 100)
        raise SafetensorError(os.strerror(errno.ENOSPC))

    payoff.train(**fresh, out=tmp_path / "unbroken")
    on_call(monkeypatch, tensor_files, "save_file", {6}, fill_up)
    with pytest.raises(PayoffError, match="checkpoint.safetensors: No space left"):
        payoff.train(**fresh, out=tmp_path / "run")
    assert payoff.load(tmp_path / "run").langs == ("de", "en")
    payoff.train(**fresh, out=tmp_path / "run")
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


def test_a_truncated_checkpoint_is_named_and_the_model_survives(fresh, tmp_path):
    payoff.train(**fresh, out=tmp_path)
    os.truncate(tmp_path / "checkpoint.safetensors", 50_000)
    with pytest.raises(PayoffError, match="checkpoint.safetensors.*cut short"):
        payoff.train(**fresh, out=tmp_path)
    assert payoff.load(tmp_path).langs == ("de", "en")


@pytest.mark.parametrize(("bad_updates", "steps"), [({3}, 8), (set(range(3, 99)), 30)])
def test_a_non_finite_gradient_never_reaches_the_weights(fresh, tmp_path, monkeypatch, bad_updates, steps):
    on_call(
        monkeypatch,
        trainer,
        "accumulate_gradient",
        bad_updates,
        lambda objective, _: objective.task.model.output.weight.grad.fill_(math.nan),
    )
    if len(bad_updates) > 1:
        with pytest.raises(PayoffError, match="not finite for 10 updates"):
            payoff.train(**fresh | {"steps": steps}, out=tmp_path)
    else:
        payoff.train(**fresh, out=tmp_path)
    weights = last_weights(tmp_path)
    assert weights["optimizer.steps"] == (2 if len(bad_updates) > 1 else 7)
    assert all(tensor.isfinite().all() for tensor in weights.values())
    assert "NaN" not in json.dumps(logged(tmp_path))


def test_running_out_of_memory_names_the_setting(fresh, tmp_path, monkeypatch):
    on_call(monkeypatch, trainer, "accumulate_gradient", {1}, lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(PayoffError, match="Out of memory. Lower training.chunk_tokens"):
        payoff.train(**fresh, out=tmp_path)


@pytest.mark.parametrize("result", ["1 / 0", "[float('nan')] * len(hypotheses)", "[1.0]"])
def test_a_failing_reward_is_named_and_the_run_can_go_on(fresh, runs, tmp_path, monkeypatch, result):
    (tmp_path / "flaky.py").write_text(
        "import os\ndef reward(hypotheses):\n"
        f"    return {result} if os.environ.get('FAIL') else list(map(len, hypotheses))\n"
    )
    settings = fresh | {
        "model": runs["cgru"],
        "objective": "rloo",
        "reward": f"{tmp_path}/flaky.py:reward",
        "batch_sentences": 4,
    }
    on_call(monkeypatch, trainer, "accumulate_gradient", {3}, lambda *_: monkeypatch.setenv("FAIL", "1"))
    with pytest.raises(PayoffError, match="flaky.py:reward"):
        payoff.train(**settings, out=tmp_path / "run")
    monkeypatch.delenv("FAIL")
    assert payoff.train(**settings, out=tmp_path / "run").steps == 8

    # The model needs neither the reward's code nor its run.
    Path(tmp_path / "flaky.py").write_text("raise SystemExit")
    moved = (tmp_path / "run/model").rename(tmp_path / "moved")
    assert payoff.load(moved).translate(["Der Mann liest."])[0]


def test_real_kills_at_random_moments_change_nothing(tmp_path, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/soak.py"))["soak"](tmp_path, kills=3, seed=1)
    assert sum(int(line.split()[-2]) for line in capsys.readouterr().out.splitlines() if "identical" in line) == 3


@pytest.mark.parametrize("size", [0, 333, None])
def test_a_damaged_log_stops_neither_the_run_nor_its_report(fresh, run_reports, tmp_path, size):
    payoff.train(**fresh, out=tmp_path)
    (tmp_path / "metrics.jsonl").unlink() if size is None else os.truncate(tmp_path / "metrics.jsonl", size)
    run_reports(payoff.train(**fresh, out=tmp_path))
    assert "The kept model is that of update" in (tmp_path / "report.html").read_text("utf-8")
    payoff.train(**fresh | {"steps": 9}, out=tmp_path)
    assert logged(tmp_path)[-1]["step"] == 9


@pytest.mark.parametrize("name", ["joint.spm", "config.json", "history.safetensors", "model.safetensors"])
def test_the_same_command_mends_a_model_that_has_lost_a_file(fresh, tmp_path, monkeypatch, name):
    monkeypatch.setattr(trainer.Trainer, "_improves", lambda *_: False)  # The best is then not the last.
    payoff.train(**fresh, out=tmp_path)
    lost = tmp_path / "model" / name
    content = lost.read_bytes()
    lost.unlink()
    assert payoff.train(**fresh, out=tmp_path).best_step == 4
    assert lost.read_bytes() == content


def test_best_weights_that_are_lost_for_good_give_way_to_the_last(fresh, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(trainer.Trainer, "_improves", lambda *_: False)
    payoff.train(**fresh, out=tmp_path)
    shutil.rmtree(tmp_path / "snapshots")
    os.truncate(tmp_path / "model/model.safetensors", 1000)
    assert payoff.train(**fresh, out=tmp_path).best_step == 8
    assert "lost or damaged" in caplog.text and payoff.load(tmp_path).langs == ("de", "en")


def test_a_reward_with_other_values_is_another_run(fresh, runs, tmp_path):
    def without(hypotheses, unwanted):
        return [unwanted not in text for text in hypotheses]

    settings = fresh | {"model": runs["cgru"], "objective": "rloo", "batch_sentences": 2, "steps": 1, "out": tmp_path}
    for _ in range(2):
        payoff.train(**settings, reward=functools.partial(without, unwanted="man"))
    with pytest.raises(PayoffError, match="values or files that its reward is given have changed"):
        payoff.train(**settings, reward=functools.partial(without, unwanted="dog"))


@pytest.mark.parametrize("write", [payoff.average, lambda models, out: payoff.export(models[0], "ctranslate2", out)])
def test_a_failed_average_or_export_is_named_and_blocks_no_retry(runs, tmp_path, monkeypatch, write):
    with monkeypatch.context() as patch, pytest.raises(PayoffError, match="Can't write .*out.*No space left"):
        full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        patch.setattr("payoff.models.tensor_files.save_file", raising(full))
        patch.setattr("payoff.exporting.ctranslate.write_example", lambda *_, **__: raising(full)())
        write([runs["transformer"]], tmp_path / "out")
    assert not list(tmp_path.iterdir())
    write([runs["transformer"]], tmp_path / "out")
    assert list(tmp_path.iterdir()) == [tmp_path / "out"]
