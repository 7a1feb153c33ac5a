"""Two CPU ranks against one process."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
import torch
from tiny import SMALL_MODELS, last_weights, logged

import payoff
from payoff.objectives import OBJECTIVES
from payoff.training.ranks import Ranks

PROGRAM = """
import json, sys, payoff
from payoff.study import curves
curves.write_run_report = lambda run: None
for settings in json.loads(sys.argv[1]):
    payoff.train(**settings)
"""
# Without momentum or clipping, Adam's mean is the update's gradient itself.
TRAINING = {"optimizer": "adam", "betas": [0, 0.9], "clip": None, "log_steps": 1, "valid_steps": 1000}


def start_ranks(*arguments):
    """As torchrun does on two machines, so that no supervisor ends one rank for the other."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    return [
        subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            env=os.environ | place | {"RANK": str(rank), "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]


@pytest.fixture(scope="module")
def cases(quick, runs):
    shared = quick | {"steps": 1, "batch_sentences": 5, "training": TRAINING}
    found = {
        name: shared | {"objective": name, "model": {"name": str(runs[model]), "dropout": 0}}
        for name, model in zip(OBJECTIVES, [*runs] * len(OBJECTIVES), strict=False)
    }
    return found | {"an idle rank": found["ce"] | {"batch_sentences": 1, "steps": 3}}


@pytest.fixture(scope="module")
def on_two_ranks(cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    (folder / "program.py").write_text(PROGRAM)
    settings = json.dumps([case | {"out": str(folder / name)} for name, case in cases.items()])
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    subprocess.run([*torchrun, folder / "program.py", settings], check=True, timeout=300)
    return folder


@pytest.mark.parametrize("name", [*OBJECTIVES, "an idle rank"])
def test_two_ranks_make_the_update_and_the_log_of_one_process(name, cases, on_two_ranks, tmp_path):
    alone = payoff.train(**cases[name], out=tmp_path / "alone").path
    found, expected = (
        torch.cat([value.flatten() for key, value in sorted(last_weights(run).items()) if key.endswith(".mean")])
        for run in (on_two_ranks / name, alone)
    )
    assert expected.norm() > 0 and (found - expected).norm() <= 1e-3 * expected.norm()
    for own, other in zip(logged(on_two_ranks / name), logged(alone), strict=True):
        ignored = {"examples": 0, "train_seconds": 0}
        assert own | ignored == pytest.approx(other | ignored, rel=2e-3, abs=1e-5)


@pytest.mark.parametrize(("rank", "number"), [(1, signal.SIGKILL), (1, signal.SIGTERM)], ids=["kill", "terminate"])
def test_when_one_rank_is_stopped_both_end_and_one_process_continues(rank, number, quick, tmp_path):
    settings = quick | {
        "model": SMALL_MODELS["cgru"],
        "steps": 10**6,
        "batch_sentences": 4,
        "out": str(tmp_path / "run"),
    }
    settings |= {"training": TRAINING | {"checkpoint_steps": 2, "valid_steps": 10**6}}
    (tmp_path / "recipe.yaml").write_text(json.dumps(settings))
    processes = start_ranks("-m", "payoff", "train", tmp_path / "recipe.yaml")
    try:
        while not (tmp_path / "run/checkpoint.safetensors").exists():
            assert all(process.poll() is None for process in processes)
            time.sleep(0.01)
        processes[rank].send_signal(number)
        (_, first), (_, second) = (process.communicate(timeout=30) for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert "Traceback" not in first + second and "step 1 " not in second
    if number == signal.SIGKILL:
        assert processes[0].returncode == 1 and "another rank" in first
    else:
        assert [process.returncode for process in processes] == [128 + number] * 2 and "Stopped at step" in first

    steps = int(last_weights(tmp_path / "run")["optimizer.steps"])
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            "payoff.training.schedule.Schedule.is_over", lambda self, state: state.step == steps + 2 and 1 / 0
        )
        payoff.train(**settings)
    assert [line["step"] for line in logged(tmp_path / "run")] == list(range(1, steps + 3))


def test_a_collectives_own_error_is_passed_on(monkeypatch):
    def fail(_tensor):
        raise RuntimeError("NCCL error: unhandled system error\nno usable interface")

    monkeypatch.setattr("torch.distributed.all_reduce", fail)
    with pytest.raises(payoff.PayoffError, match="Rank 1 .*NCCL error: unhandled system error no usable interface"):
        Ranks(1, 2).add_up(torch.zeros(1))
