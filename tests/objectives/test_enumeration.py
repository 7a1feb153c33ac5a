"""The unbiased objectives' expected gradients, against exact enumeration on a tiny vocabulary.

The real sampler is driven to each possible outcome, whose gradient is weighted by its probability.
"""

import itertools
import math
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from tiny import (
    assert_same_gradient,
    make_batch,
    make_objective,
    plain_log_probs,
    plain_logits,
    spell,
    take_gradient,
    tiny_model,
)

from payoff.data.batching import Batch
from payoff.objectives.gradient import accumulate_gradient
from payoff.symbols import EOS, UNK

SOURCE, SIZE = [4, 5], 6
OUTCOMES = [(EOS,), *itertools.product((UNK, 4, 5), (EOS, UNK, 4, 5))]
both_models = pytest.mark.parametrize("name", ["cgru", "transformer"])


def reward(hypotheses):
    return [{"w4": 1.0, "w5 w4": 0.6, "": 0.1}.get(text, 0.3 * text.count("w5")) for text in hypotheses]


def gradient_given(objective, uniforms, reference, size):
    """The gradient when the pair's generator yields these numbers."""
    with mock.patch.object(Batch, "generators", [SimpleNamespace(random=lambda shape: np.reshape(uniforms, shape))]):
        loss = accumulate_gradient(objective, make_batch([SOURCE], [reference], size))
    return take_gradient(objective.task.model) / loss.size


@both_models
@pytest.mark.parametrize(("kind", "samples", "kl_weight"), [("reinforce", 1, 0), ("rloo", 2, 0), ("rloo", 2, 0.3)])
def test_policy_gradients_are_unbiased(name, kind, samples, kl_weight, monkeypatch):
    monkeypatch.setattr("payoff.models.base.Model.length_limits", lambda self, lengths: np.full(len(lengths), 2))
    model, temperature = tiny_model(name, SIZE), 1.5
    extra = {"kl_weight": kl_weight} if kl_weight else {}
    objective = make_objective(
        kind, model, make_batch([SOURCE], [[4]], SIZE), reward, samples=samples, temperature=temperature, **extra
    )
    with torch.no_grad():
        for parameter in objective.parameters():  # The baseline, or the starting model.
            parameter += 0.1 * torch.randn_like(parameter)

    log_probs = torch.stack([plain_log_probs(model, SOURCE, row, temperature).sum() for row in OUTCOMES])
    returns = torch.tensor(reward([spell(row) for row in OUTCOMES]))
    if kl_weight:
        start = torch.stack([plain_log_probs(objective.start, SOURCE, row, temperature).sum() for row in OUTCOMES])
        returns = returns - kl_weight * (log_probs - start)
    (-log_probs.exp() @ returns).backward()
    exact, chances = take_gradient(model), log_probs.detach().exp()
    assert float(chances.sum()) == pytest.approx(1, abs=1e-5)

    def uniforms_for(row):
        cumulative = (plain_logits(model, SOURCE, row).detach() / temperature).softmax(1).cumsum(1)
        return [float(cumulative[step, token - 1 : token + 1].mean()) for step, token in enumerate(row)] + [0.5] * (
            2 - len(row)
        )

    uniforms = [uniforms_for(row) for row in OUTCOMES]
    expected = sum(
        chances[list(group)].prod() * gradient_given(objective, [uniforms[own] for own in group], [4], SIZE)
        for group in itertools.product(range(len(OUTCOMES)), repeat=samples)
    )
    assert_same_gradient(expected, exact)


@both_models
@pytest.mark.parametrize("expected_labels", [False, True])
@pytest.mark.parametrize("replacements", ["uniform", "unigram"])
def test_hamming_raml_is_unbiased(name, expected_labels, replacements):
    model, reference, tau, ordinary = tiny_model(name, 7), [4, 6], 0.9, (4, 5, 6)
    counted = make_batch([SOURCE], [[4, 4, 4, 5, 6, 6]], 7)
    objective = make_objective(
        "raml", model, counted, tau=tau, label_smoothing=0, expected_labels=expected_labels, replacements=replacements
    )
    counts = dict(zip(ordinary, (3, 1, 2) if replacements == "unigram" else (1, 1, 1), strict=True))
    payoff = math.exp(-(1 + math.log(2)) / tau)  # exp(-1 / τ')
    rate = 2 * payoff / (1 + 2 * payoff)

    def outcomes(token):
        """Each token that may stand here, its chance, and a uniform number that draws it."""
        others = [other for other in ordinary if other != token]
        shares = np.array([counts[other] for other in others]) / sum(counts[other] for other in others)
        return [
            (token, 1 - rate, 0.999),
            *zip(others, rate * shares, rate * (shares.cumsum() - shares / 2), strict=True),
        ]

    expected, exact_loss = 0, 0
    for outcome in itertools.product(*map(outcomes, reference)):
        tokens, chances, uniforms = zip(*outcome, strict=True)
        if replacements == "uniform":
            edits = sum(a != b for a, b in zip(tokens, reference, strict=True))
            assert math.prod(chances) == pytest.approx(payoff**edits / (1 + 2 * payoff) ** 2)
        expected += math.prod(chances) * gradient_given(objective, uniforms, reference, 7)
        exact_loss -= math.prod(chances) * plain_log_probs(model, SOURCE, [*tokens, EOS]).mean()
    exact_loss.backward()
    assert_same_gradient(expected, take_gradient(model))
