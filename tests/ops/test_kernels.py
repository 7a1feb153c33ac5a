"""Each compiled kernel against its plain reference. Float64 takes the torch path that a GPU takes."""

import numpy as np
import pytest
import torch

from payoff.models.recurrence import Cell
from payoff.models.tree import grouping
from payoff.ops import output
from payoff.ops.choice import draw_tokens, top_tokens
from payoff.ops.dropout import dropout
from payoff.ops.output import Projection, Scores

both_paths = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


@both_paths
@pytest.mark.parametrize("scale", [1, 100])
def test_the_cell_equals_torchs_over_several_steps(dtype, scale):
    torch.manual_seed(0)
    oracle, cell = torch.nn.GRUCell(5, 19).to(dtype), Cell(5, 19, layer_norm=False).to(dtype)
    names = {"input.weight": "weight_ih", "input.bias": "bias_ih", "state.weight": "weight_hh", "state.bias": "bias_hh"}
    cell.load_state_dict({ours: getattr(oracle, theirs) for ours, theirs in names.items()})
    inputs, weights = scale * torch.randn(4, 3, 5, dtype=dtype), torch.randn(3, 19, dtype=dtype)
    expected = found = torch.randn(3, 19, dtype=dtype)
    advance = cell.transition()
    for step in inputs:
        expected, found = oracle(step, expected), advance(cell.input(step), found, torch.arange(3))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-5)
    ((found + expected) * weights).sum().backward()
    for ours, theirs in names.items():
        torch.testing.assert_close(
            cell.get_parameter(ours).grad, getattr(oracle, theirs).grad, atol=1e-4 * scale, rtol=1e-4
        )


@both_paths
@pytest.mark.parametrize("seed", range(4))
def test_the_fused_loss_equals_autograd_under_random_signed_weights(dtype, seed, monkeypatch):
    monkeypatch.setattr(output, "_CHUNK_ROWS", 4)
    monkeypatch.setattr(output, "_CPU_CHUNK_LOGITS", 1)
    torch.manual_seed(seed)
    temperature, banned = [1.0, 0.7][seed % 2], torch.tensor([0, 1])
    hidden, weight, bias = (torch.randn(shape, dtype=dtype, requires_grad=True) for shape in [(11, 5), (37, 5), (37,)])
    nodes, tokens = torch.randint(11, (30,)), torch.randint(2, 37, (30,))
    priors = torch.rand(seed % 3, 37, dtype=dtype).index_fill(1, banned, 0)
    weights = Scores(*(torch.randn(shape, dtype=dtype) for shape in [(30,), (30,), (30, len(priors))]))

    logits = ((hidden @ weight.T + bias) / temperature).index_fill(1, banned, -1e9)
    expected = logits[nodes, tokens], logits.logsumexp(1)[nodes], (logits @ priors.T)[nodes]
    total = sum((own * score).sum() for own, score in zip(weights, expected, strict=True))
    expected_grads = torch.autograd.grad(total, [hidden, weight, bias])

    scores, grad = Projection(weight, bias, banned, temperature).score(hidden, nodes, tokens, priors, weights)
    torch.testing.assert_close(tuple(scores), expected, atol=1e-4, rtol=1e-5)
    torch.testing.assert_close((grad, weight.grad, bias.grad), expected_grads, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_non_finite_state_gives_a_non_finite_score(bad):
    hidden = torch.ones(2, 3).index_fill(0, torch.tensor([1]), bad)
    projection = Projection(torch.randn(100, 3), None, torch.tensor([0]))
    scores, _ = projection.score(hidden, torch.arange(2), torch.tensor([5, 5]), torch.zeros(0, 100))
    assert scores.log_prob.isfinite().tolist() == [True, False]


@both_paths
@pytest.mark.parametrize("size", [5, 64, 1001])
def test_top_tokens(dtype, size):
    logits = 10 * torch.randn(7, size, dtype=dtype, generator=torch.Generator().manual_seed(size))
    torch.testing.assert_close(top_tokens(logits, 5), (*logits.topk(5), logits.logsumexp(1)))


@both_paths
@pytest.mark.parametrize("temperature", [1.0, 0.5])
def test_draws_invert_the_cumulative_distribution(dtype, temperature):
    generator = np.random.default_rng(0)
    logits = 2 * generator.normal(size=(3, 200))
    logits[:, [0, 1, 70]] = output.BANNED
    rows, uniforms = np.sort(generator.integers(3, size=500)), generator.random(500)
    uniforms[:2] = 0, 1 - 1e-12
    tokens, log_z = draw_tokens(
        torch.tensor(logits, dtype=dtype), grouping(rows, 3, "cpu"), torch.tensor(uniforms), temperature
    )
    cumulative = torch.tensor(logits / temperature).softmax(1).cumsum(1).numpy()
    assert np.all(cumulative[rows, tokens - 1] <= uniforms + 1e-5)
    assert np.all(uniforms - 1e-5 <= cumulative[rows, tokens])
    assert not np.isin(tokens, [0, 1, 70]).any()
    torch.testing.assert_close(log_z, torch.tensor(logits, dtype=dtype).logsumexp(1))


@both_paths
@pytest.mark.parametrize("size", [64, 130, 200])
def test_a_draw_that_rounds_to_one_is_never_a_banned_token(dtype, size):
    logits = torch.randn(20, size, generator=torch.Generator().manual_seed(0)).to(dtype)
    logits[:, -70:][:, 8:] = output.BANNED
    rows = np.repeat(np.arange(20), 2)
    tokens, _ = draw_tokens(logits, grouping(rows, 20, "cpu"), torch.tensor([1 - 1e-17, 1 - 1e-9] * 20, dtype=float), 1)
    assert (logits[rows, tokens] > output.BANNED).all()


def test_dropout_is_unbiased_independent_and_has_the_same_mask_backwards():
    torch.manual_seed(0)
    ones = torch.ones(500, 400, requires_grad=True)
    first, second = dropout(ones, 0.3), dropout(ones, 0.3)
    first.sum().backward()
    assert torch.equal(ones.grad, first)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    for other in (second, first.roll(1, 0), first.roll(1, 1)):
        assert (first * other).mean().item() == pytest.approx(1, abs=0.015)
