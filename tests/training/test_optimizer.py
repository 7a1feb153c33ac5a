import copy
import math

import pytest
import torch
from tiny import tiny_model

from payoff.ops.dropout import dropout, dropout_scaled
from payoff.training.optimizer import Optimizer
from payoff.training.schedule import Schedule
from payoff.training.settings import TrainingSettings
from payoff.training.state import RunState


def optimizer_of(model, **settings):
    return Optimizer(model, torch.nn.Module(), TrainingSettings(**settings))


def test_adam_equals_torchs_with_clipping_after_division():
    model = tiny_model()
    oracle = copy.deepcopy(model)
    ours, theirs = (
        optimizer_of(model, optimizer="adam"),
        torch.optim.Adam(oracle.parameters(), 0.01, (0.9, 0.98), 1e-9),
    )
    for size in (1, 500, 20):
        ours.gradient.normal_()
        for own, other in zip(model.parameters(), oracle.parameters(), strict=True):
            other.grad = own.grad / size
        assert ours.step(0.01, size) == pytest.approx(
            float(torch.nn.utils.clip_grad_norm_(oracle.parameters(), 1)), rel=1e-4
        )
        theirs.step()
    torch.testing.assert_close(model.state_dict(), oracle.state_dict())


@pytest.mark.parametrize("name", ["expand", "contract"])
def test_soap_is_adam_in_the_eigenbasis_of_the_shorter_side(name):
    model = tiny_model().double()
    optimizer, weight = optimizer_of(model, clip=None), model.get_parameter(f"encoder.0.{name}.weight")
    tall = (lambda matrix: matrix) if name == "expand" else torch.t
    expected, basis = tall(weight.detach().clone()), torch.eye(8).double()
    mean, square, gram = torch.zeros_like(expected), torch.zeros_like(expected), torch.zeros_like(basis)
    for step in range(22):
        optimizer.gradient.normal_()
        grad = tall(weight.grad.clone())
        optimizer.step(0.01, 1)
        mean, square = 0.9 * mean + 0.1 * grad, 0.98 * square + 0.02 * (grad @ basis) ** 2
        spread = (square / (1 - 0.98 ** (step + 1))).sqrt() + 1e-9
        expected = expected - 0.01 * (mean @ basis / (1 - 0.9 ** (step + 1)) / spread) @ basis.T
        if step % 2 == 0:
            gram = 0.95 * gram + grad.T @ grad
        if step in (2, 8, 19):
            new = torch.linalg.eigh(gram)[1]
            basis, square = new, square @ (basis.T @ new) ** 2
    torch.testing.assert_close(tall(weight.detach()), expected, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_non_finite_gradient_changes_nothing(bad):
    model = tiny_model()
    optimizer = optimizer_of(model)
    before = copy.deepcopy((model.state_dict(), optimizer.state()))
    optimizer.gradient.normal_()[17] = bad
    assert math.isnan(optimizer.step(0.1, 1))
    torch.testing.assert_close((model.state_dict(), optimizer.state()), before, atol=0, rtol=0)


@pytest.mark.parametrize("budget", [(100, None, None), (None, 100 / 60, None), (None, None, 2), (100, 9, 9)])
def test_every_budget_warms_up_decays_and_validates_five_times(budget):
    schedule, state = Schedule(TrainingSettings(learning_rate=1), *budget, epoch_steps=50), RunState()
    rates, validations = [], []
    while not schedule.is_over(state):
        rates.append(schedule.learning_rate(state))
        state.step += 1
        state.train_seconds, (state.epoch, state.batch) = state.step + 1e-6, divmod(state.step, 50)
        if schedule.validation_is_due(state):
            validations.append(state.step)
            state.validated_step, state.validated_progress = state.step, schedule.progress(state)
    assert validations == [20, 40, 60, 80, 100]
    assert [rates[step] for step in (4, 9, 55, 99)] == pytest.approx([0.5, 1, 0.5, 1 / 90], abs=1e-3)


def test_without_a_budget_stalls_halve_the_rate_and_end_the_run():
    schedule = Schedule(TrainingSettings(learning_rate=1), None, None, None)
    assert schedule.learning_rate(RunState(step=99)) == 0.5
    assert schedule.learning_rate(RunState(step=900, halvings=2)) == 0.25
    assert [schedule.is_over(RunState(step=900, stalls=stalls)) for stalls in (4, 5)] == [False, True]


def test_the_rate_holds_between_the_warm_up_and_the_decay():
    schedule = Schedule(TrainingSettings(learning_rate=1, warmup=0.2, decay=0.5), 100, None, None)
    rates = [schedule.learning_rate(RunState(step=step)) for step in (9, 19, 35, 50, 75, 99)]
    assert rates == pytest.approx([0.5, 1, 1, 1, 0.5, 0.02])


def test_only_the_embeddings_take_their_own_rate():
    model = tiny_model()
    before, optimizer = copy.deepcopy(model), optimizer_of(model, embedding_rate=3)
    optimizer.gradient.fill_(1)
    optimizer.step(0.01, 1)
    for (name, new), old in zip(model.named_parameters(), before.parameters(), strict=True):
        torch.testing.assert_close(old - new, torch.full_like(old, 0.03 if "embedding" in name else 0.01))


def test_dropout_rises_with_the_epochs():
    schedule = Schedule(TrainingSettings(dropout_epochs=4), None, None, None, epoch_steps=10)
    for epoch, batch, expected in [(0, 0, 0), (1, 5, 0.15), (9, 0, 0.4)]:
        with dropout_scaled(schedule.dropout_share(RunState(epoch=epoch, batch=batch))):
            kept = dropout(torch.ones(300, 300), 0.4)
        assert [(kept == 0).float().mean(), kept.mean()] == pytest.approx([expected, 1], abs=0.01)
