"""Products in 16-bit integers against float64, alone and within whole updates."""

import numpy as np
import pytest
import torch
from tiny import assert_same_gradient, make_batch, make_objective, random_rows, take_gradient, tiny_model

from payoff import PayoffError, devices
from payoff.devices import pick_precision
from payoff.objectives.gradient import accumulate_gradient
from payoff.ops import integers, products
from payoff.ops.integers import multiply, rounded
from payoff.ops.products import integer_products, through


def in_integers(left, right, **options):
    return multiply(rounded(left, interleaved=False), rounded(right), torch.empty(len(left), len(right)), **options)


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_order_and_scale_is_near_float64(seed, monkeypatch):
    generator = np.random.default_rng(seed)
    torch.manual_seed(seed)
    monkeypatch.setattr(integers, "_task", lambda rows, columns: (16 << seed % 3, 1 + seed % 4))
    rows, columns, depth = map(int, generator.choice([1, 2, 3, 16, 17, 63, 255, 256, 257, 515], 3))
    left, right = (torch.randn(count, depth) * 10 ** (8 * torch.rand(count, 1) - 6) for count in (rows, columns))
    left, right = (own.T.contiguous().T if generator.random() < 0.5 else own for own in (left, right))
    bounds = left.norm(dim=1)[:, None] * right.norm(dim=1)
    bias, add = bounds.amin(0) * torch.randn(columns), seed % 2 == 0
    whole = torch.full((rows + 2, columns + 5), 7.0)
    out = whole[1:-1, 3:-2].copy_(bias.flip(0).clamp(-bounds.min(), bounds.min()))
    expected = left.double() @ right.double().T + (out if add else bias)

    multiply(rounded(left, interleaved=seed % 5 == 0), rounded(right), out, bias, add)
    assert ((out - expected).abs() <= 1e-4 * bounds).all()
    out.fill_(7)
    assert (whole == 7).all()


def test_the_error_is_the_stated_one():
    left, right = torch.randn(2, 64, 1024, generator=torch.Generator().manual_seed(0))
    assert_same_gradient(in_integers(left, right), left @ right.T, tolerance=2.2e-4)


@pytest.mark.parametrize("row", [torch.ones(256), -torch.eye(256)[3], torch.full((256,), 1e-20), torch.zeros(256)])
def test_the_worst_cases_do_not_overflow(row):
    left, right = row[None], torch.stack([row.sign(), -row.sign()])
    torch.testing.assert_close(in_integers(left, right), left @ right.T, rtol=1e-3, atol=1e-19)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("by_columns", [False, True])
def test_a_number_that_is_not_finite_spoils_its_own_row_alone(bad, by_columns):
    left = torch.ones(300, 3).T if by_columns else torch.ones(3, 300)
    left[1, 280] = bad
    assert in_integers(left, torch.ones(2, 300)).isfinite().tolist() == [[True] * 2, [False] * 2, [True] * 2]


def test_a_row_has_the_same_result_in_any_batch_and_a_new_block_sees_new_weights():
    rows, weight = torch.randn(37, 300), torch.randn(300, 200)
    with integer_products():
        together = through(rows, weight)
        assert torch.equal(together, torch.cat([through(part, weight) for part in rows.split(5)]))
    assert not torch.equal(together, through(rows, weight))
    weight *= 2
    with integer_products():
        assert torch.equal(through(rows, weight), 2 * together)


@pytest.mark.parametrize("architecture", ["transformer", "deep-cgru"])
def test_an_updates_gradient_is_near_that_of_float32(architecture, monkeypatch):
    monkeypatch.setattr(products, "_SHORTEST_SIDE", 1)
    generator = np.random.default_rng(0)
    model, batch = tiny_model(architecture), make_batch(random_rows(generator, 9), random_rows(generator, 9))
    gradients = []
    for enabled in (True, False):
        with integer_products(enabled):
            accumulate_gradient(make_objective("ce", model, batch), batch)
        gradients.append(take_gradient(model))
    assert_same_gradient(*gradients, tolerance=1e-3)
    assert not torch.equal(*gradients)


@pytest.mark.parametrize(
    ("features", "expected"),
    [("neon", "float32"), ("avx2", "int16"), ("avx2 avx512f", "float32"), ("avx2 avx512f avx512vnni", "int16")],
)
def test_integers_are_chosen_where_they_are_faster(features, expected, monkeypatch):
    monkeypatch.setattr(devices, "cpu_features", features.split)
    assert pick_precision("auto", torch.device("cpu")) == expected
    with pytest.raises(PayoffError, match="for a CPU"):
        pick_precision("int16", torch.device("cuda"))
