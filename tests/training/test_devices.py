"""bfloat16 on the CPU, and everything on a GPU where there is one."""

import itertools
import math

import pytest
import torch
from tiny import SMALL_MODELS, last_weights

import payoff
from payoff.objectives import OBJECTIVES

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
every_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


def gradient_of(run):
    return torch.cat(
        [value.flatten() for key, value in sorted(last_weights(run.path).items()) if key.endswith(".mean")]
    )


@pytest.fixture(scope="module")
def brief(quick, tmp_path_factory):
    valid = tmp_path_factory.mktemp("valid") / "valid.tsv"
    valid.write_text("de\ten\nDer Hund.\tThe dog.\n")
    return quick | {"valid": valid, "select_by": "perplexity", "batch_sentences": 4, "steps": 1}


@pytest.fixture(autouse=True)
def no_collapse(monkeypatch):
    monkeypatch.setattr("payoff.training.trainer.collapse", lambda *_: None)


@every_device
@pytest.mark.parametrize("name", [*SMALL_MODELS, "madlad", "nllb", "umt5"])
def test_the_gradient_in_bfloat16_is_near_the_cpus_in_float32(name, device, runs, family, brief, tmp_path):
    model = {"name": runs[name] if name in runs else family(name), "dropout": 0}
    exact, rounded = (
        gradient_of(
            payoff.train(
                **brief | {"device": where},
                model=model,
                training={"precision": own, "optimizer": "adam"},
                out=tmp_path / own,
            )
        )
        for where, own in (("cpu", "float32"), (device, "bfloat16"))
    )
    assert rounded.dtype == torch.float32 and 1e-4 < (rounded - exact).norm() / exact.norm() < 0.2


@every_device
@pytest.mark.parametrize(("objective", "architecture"), list(zip(OBJECTIVES, itertools.cycle(SMALL_MODELS))))
def test_every_objective_trains_in_bfloat16_and_resumes_on_a_cpu(
    objective, architecture, device, runs, brief, tmp_path
):
    settings = brief | {"model": runs[architecture], "objective": objective, "out": tmp_path / "run"}
    payoff.train(**settings | {"device": device}, training={"precision": "bfloat16"})
    losses = [line["loss"] for line in payoff.train(**settings | {"steps": 2}).metrics if "loss" in line]
    assert len(losses) == 2 and all(map(math.isfinite, losses))


@needs_gpu
@pytest.mark.parametrize("model", ["cgru-tiny", "transformer-tiny"])
def test_bfloat16_reaches_the_bleu_of_float32(model, real_data, tmp_path):
    data = {"langs": "de-en", "train": real_data / "multi30k/train", "valid": real_data / "multi30k/valid"}
    exact, rounded = (
        payoff.train(**data, model=model, epochs=4, device="cuda", training={"precision": own}, out=tmp_path / own).best
        for own in ("float32", "bfloat16")
    )
    assert rounded["valid_bleu"] == pytest.approx(exact["valid_bleu"], abs=1.5) and exact["valid_bleu"] > 25
