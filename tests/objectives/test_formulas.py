"""Each objective against a naive version of its formula, one sentence at a time with plain autograd."""

import numpy as np
import pytest
import torch
from sacrebleu.metrics import BLEU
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

from payoff.objectives import OBJECTIVES
from payoff.objectives.gradient import accumulate_gradient
from payoff.symbols import EOS, FIRST_ORDINARY

SIZE = 8
SOURCES, TARGETS = [[4, 5, 6], [7], [5, 5]], [[6, 4, 4, 7, 5], [5], [7, 6, 4]]
GOLD = [(*target, EOS) for target in TARGETS]
SENTENCE_BLEU = BLEU(smooth_method="add-k", smooth_value=1, effective_order=True)


@pytest.fixture(params=["cgru", "transformer"])
def model(request):
    return tiny_model(request.param, SIZE)


def batch():
    return make_batch(SOURCES, TARGETS, SIZE)


def bleu(tokens, reference):
    return SENTENCE_BLEU.sentence_score(spell(tokens), [spell(reference)]).score / 100


def proposed(objective):
    """Each source's candidates. A fresh batch draws the same ones again."""
    with torch.no_grad():
        candidates = objective.propose(batch(), objective.task.model.eval().encode(batch().sources))
    rows = list(map(tuple, candidates.tokens.tolist()))
    return [[row for row, own in zip(rows, candidates.source, strict=True) if own == source] for source in range(3)]


def check(objective, losses, size):
    model = objective.task.model
    trained = torch.nn.ModuleList([model, objective])
    total = sum(losses)
    total.backward()
    expected = take_gradient(trained)
    loss = accumulate_gradient(objective, batch())
    assert (float(loss.total), loss.size) == (pytest.approx(total.item(), abs=1e-3), size)
    assert_same_gradient(take_gradient(trained), expected, 1e-3)


def test_cross_entropy(model):
    def loss(source, gold):
        log_probs = plain_logits(model, source, gold).log_softmax(1)
        return -(0.8 * log_probs[range(len(gold)), gold] + 0.2 * log_probs[:, FIRST_ORDINARY:].mean(1)).sum()

    check(make_objective("ce", model, batch(), label_smoothing=0.2), map(loss, SOURCES, GOLD, strict=True), 12)


@pytest.mark.parametrize(
    "settings",
    [{}, {"samples": 3}, {"reward": "edit"}, {"reward": "bleu"}, {"proposal": "ngram"}, {"replacements": "unigram"}],
)
def test_raml_at_zero_temperature_is_cross_entropy(model, settings):
    expected = accumulate_gradient(make_objective("ce", model, batch()), batch()), take_gradient(model)
    loss = accumulate_gradient(make_objective("raml", model, batch(), tau=0, **settings), batch())
    assert (float(loss.total), loss.size) == pytest.approx((float(expected[0].total), expected[0].size))
    assert_same_gradient(take_gradient(model), expected[1], 1e-5)


@pytest.mark.parametrize("proposal", ["hamming", "edit", "ngram"])
def test_weighted_raml(model, proposal):
    objective = make_objective("raml", model, batch(), "bleu", tau=0.9, samples=3, proposal=proposal, label_smoothing=0)

    def loss(source, target, samples):
        weights = torch.tensor([len(target) * bleu(row, target) / 0.9 for row in samples]).softmax(0)
        return -weights @ torch.stack([plain_log_probs(model, source, row).sum() for row in samples])

    check(objective, list(map(loss, SOURCES, TARGETS, proposed(objective), strict=True)), 12)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"reference": True},
        {"ce_weight": 0.1},
        {"candidates": "beam"},
        {"candidates": "beam", "reference": True, "ce_weight": 0.1},
    ],
)
def test_minimum_risk(model, settings):
    objective = make_objective("mrt", model, batch(), samples=6, alpha=0.3, **settings)
    with_references = "reference" in settings or "ce_weight" in settings

    def loss(source, gold, rows):
        distinct = list(set(rows[:-1] if with_references else rows) | ({gold} if "reference" in settings else set()))
        q = torch.stack([0.3 * plain_log_probs(model, source, row).sum() for row in distinct]).softmax(0)
        risk = q @ torch.tensor([1 - bleu(row, gold) for row in distinct])
        return risk - settings.get("ce_weight", 0) * plain_log_probs(model, source, gold).sum()

    check(objective, list(map(loss, SOURCES, GOLD, proposed(objective), strict=True)), 3)


@pytest.mark.parametrize(("kind", "prefix"), [("reinforce", 0), ("mixer", 2)])
def test_reinforce_and_mixer(model, kind, prefix):
    objective = make_objective(kind, model, batch(), samples=2, temperature=0.8, **{"prefix": prefix} if prefix else {})
    torch.nn.init.normal_(objective.baseline.weight, std=0.1)
    decode, states = model.decode, []
    groups = proposed(objective)
    model.decode = lambda *arguments: states.append(decode(*arguments)) or states[-1]

    def loss(source, gold, row):
        assert row[:prefix] == gold[:prefix]
        log_probs = plain_log_probs(model, source, row, 0.8)
        advantages = bleu(row, gold) - objective.baseline(states[-1].detach())[prefix:, 0]
        return -log_probs[:prefix].sum() - advantages.detach() @ log_probs[prefix:] + advantages.square().sum()

    check(
        objective,
        [loss(source, gold, row) for source, gold, rows in zip(SOURCES, GOLD, groups, strict=True) for row in rows],
        6,
    )


def test_mixers_prefix_falls_to_zero_within_the_budget(model):
    objective = make_objective("mixer", model, batch(), prefix=8, stage_steps=10)

    def prefix(step, progress):
        objective.task.step, objective.task.progress = step, progress
        return objective.prefix

    assert [prefix(0, progress) for progress in (0, 0.24, 0.25, 0.5, 0.75, 1)] == [8, 8, 5, 2, 0, 0]
    assert [prefix(step, None) for step in (0, 10, 20, 30, 99)] == [8, 5, 2, 0, 0]


@pytest.mark.parametrize("kl_weight", [0, 0.2])
def test_grpo(model, kl_weight):
    objective = make_objective("grpo", model, batch(), samples=5, temperature=0.8, kl_weight=kl_weight)
    with torch.no_grad():
        model.output.weight += 0.1 * torch.randn_like(model.output.weight)
    losses = []
    for source, gold, rows in zip(SOURCES, GOLD, proposed(objective), strict=True):
        rewards = np.array([bleu(row, gold) for row in rows])
        for row, own in zip(rows, rewards, strict=True):
            log_probs = plain_log_probs(model, source, row, 0.8)
            losses.append(-((own - rewards.mean()) / rewards.std() if rewards.std() else 0) * log_probs.sum())
            if kl_weight:
                ratios = (plain_log_probs(objective.start, source, row, 0.8) - log_probs).exp()
                losses.append(kl_weight * (ratios - ratios.log() - 1).sum())
    check(objective, losses, 15)


@pytest.mark.parametrize("kind", ["grpo", "rloo"])
def test_equal_rewards_teach_nothing(model, kind):
    objective = make_objective(kind, model, batch(), lambda hypotheses: [0.1] * len(hypotheses), samples=3)
    accumulate_gradient(objective, batch())
    assert not take_gradient(model).any()


def rivals_of(beam, gold_prefix, score):
    """Every extension of the beam but the reference's own, best first."""
    allowed = [*range(FIRST_ORDINARY, SIZE), *[EOS] * (len(gold_prefix) > 1)]
    pool = [row for row in beam if row[-1:] == (EOS,)]
    pool += [(*row, token) for row in beam if row not in pool for token in allowed]
    return sorted((row for row in pool if row != gold_prefix), key=lambda row: -score(row).item())


def steadying(model, source, gold):
    log_z = plain_logits(model, source, gold).logsumexp(1)
    return 0.3 * log_z.square().sum() - 0.5 * plain_log_probs(model, source, gold).sum()


@pytest.mark.parametrize("size", [2, 4])
def test_beam_search_optimisation(model, size):
    def loss(source, gold):
        def score(row):
            return plain_logits(model, source, row)[-1, row[-1]]

        beam, start, total = [()], 0, steadying(model, source, gold)
        for end in range(1, len(gold) + 1):
            rivals = rivals_of(beam, gold[:end], score)
            beam = [gold[:end], *rivals[: size - 1]]
            rival = rivals[0] if end == len(gold) else rivals[size - 1] if len(rivals) >= size else None
            if rival and (violation := 1 - score(gold[:end]) + score(rival)) > 0:
                total = total + (1 - bleu(rival[start:], gold[start:end])) * violation
                beam, start = [gold[:end]], end
        return total

    objective = make_objective("bso", model, batch(), beam=size, first_beam=size, ce_weight=0.5, log_z_weight=0.3)
    check(objective, map(loss, SOURCES, GOLD, strict=True), 3)


@pytest.mark.parametrize("size", [2, 5, 40])
def test_global_normalisation(model, size):
    def loss(source, gold):
        def score(row):
            return plain_logits(model, source, row)[range(len(row)), row].sum()

        beam = [()]
        for end in range(1, len(gold) + 1):
            beam = sorted([gold[:end], *rivals_of(beam, gold[:end], score)[:size]], key=lambda row: -score(row).item())[
                :size
            ]
            if gold[:end] not in beam:
                break
        total = torch.stack([score(row) for row in {*beam, gold[:end]}]).logsumexp(0) - score(gold[:end])
        return total + steadying(model, source, gold)

    objective = make_objective("global", model, batch(), beam=size, ce_weight=0.5, log_z_weight=0.3)
    check(objective, map(loss, SOURCES, GOLD, strict=True), 3)


@torch.no_grad()
def test_calibration_levels_log_z_and_leaves_probabilities_alone(model):
    def logits():
        return torch.cat([plain_logits(model, source, gold) for source, gold in zip(SOURCES, GOLD, strict=True)])

    before = logits()
    make_objective("global", model, batch()).begin([batch()])
    after = logits()
    assert after.logsumexp(1).std() < 0.7 * before.logsumexp(1).std()
    assert float(after.amax(1).mean()) == pytest.approx(0, abs=0.05)
    torch.testing.assert_close(after.softmax(1), before.softmax(1))


@pytest.mark.parametrize("kind", OBJECTIVES)
def test_chunks_add_up_to_the_whole_and_hold_no_more_than_their_budget(model, kind):
    settings = {"raml": {"samples": 3}, "reinforce": {"samples": 3}}.get(kind, {})
    whole = (accumulate_gradient(make_objective(kind, model, batch(), **settings), batch()), take_gradient(model))
    decode, trees = model.decode, []
    model.decode = lambda memory, tree: trees.append(tree) or decode(memory, tree)
    parts = accumulate_gradient(make_objective(kind, model, batch(), chunk_tokens=6, **settings), batch())
    assert (float(parts.total), parts.size) == pytest.approx((float(whole[0].total), whole[0].size), abs=1e-3)
    assert_same_gradient(take_gradient(model), whole[1], 1e-3)
    assert all(len(tree) <= max(6, tree.depth.max() + 1) for tree in trees)


@pytest.mark.parametrize("name", ["cgru", "transformer"])
def test_under_dropout_the_gradient_is_that_of_the_reported_loss(name):
    model = tiny_model(name, SIZE, dropout=0.3).double()
    objective = make_objective("mrt", model, batch(), samples=5, alpha=0.5, dropout=True, chunk_tokens=9)

    def loss_after(change):
        with torch.no_grad():
            model.output.weight += change
        torch.manual_seed(0)
        return float(accumulate_gradient(objective, batch()).total)

    direction = 1e-6 * torch.randn_like(model.output.weight)
    before = loss_after(0)
    slope = float((model.output.weight.grad * direction).sum())
    assert loss_after(direction) - before == pytest.approx(slope, rel=1e-2)
