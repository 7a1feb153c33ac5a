import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from tiny import ARCHITECTURES, ended, plain_log_probs, plain_logits, random_rows, tiny_model

from payoff.ragged import Ragged
from payoff.search.beam import BeamSearch
from payoff.search.candidates import by_beam, by_sampling, flattened
from payoff.search.ensemble import Ensemble
from payoff.search.forced import Scorer
from payoff.search.loop import ModelDecoder, decode
from payoff.search.rules import LOG_PROB, RULES
from payoff.search.sampling import Sampler
from payoff.symbols import BOS, EOS, PAD, UNK

pytestmark = pytest.mark.usefixtures("without_gradients")
every_model = pytest.mark.parametrize("name", ARCHITECTURES)
every_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
SOURCES = random_rows(np.random.default_rng(0), 4)


@pytest.fixture
def without_gradients():
    with torch.no_grad():
        yield


def plain_score(model, source, target, rule):
    logits = plain_logits(model, source, target)
    own = (logits.log_softmax(1) if rule.normalised else logits)[range(len(target)), list(target)]
    return float(own.sum() if rule.cumulative else own[-1])


def beam_search(model, sources, limits, size, rule):
    search = BeamSearch(np.array(limits), size, rule)
    decode(ModelDecoder(model, model.encode(ended(sources)), size, rule), search)
    return search.results()


@every_rule
def test_a_wide_beam_finds_every_sequence_in_order(rule):
    model = tiny_model(size=7)
    model.output.shift_weight.normal_()
    sequences = [(*body, EOS) for length in (1, 2, 3) for body in itertools.product((4, 5, 6), repeat=length)]
    scores = {row: plain_score(model, [4, 5], row, rule) / (len(row) if rule.normalised else 1) for row in sequences}
    (found,) = beam_search(model, [[4, 5]], [4], 50, rule)
    assert {tuple(h.tokens): h.score for h in found} == pytest.approx(scores, abs=1e-4)
    assert [h.score for h in found] == sorted((h.score for h in found), reverse=True)
    assert all(h.cut == (len(h.tokens) == 4) for h in found)


@every_rule
@pytest.mark.parametrize(("name", "size"), [("cgru", 1), ("cgru", 3), ("transformer", 3)])
def test_batched_beams_equal_a_naive_search_of_each_sentence(name, size, rule):
    model, limits = tiny_model(name, size=8), [3, 7, 5]
    sources = [[4, 5], [7], [6, 6, 5]]
    for source, limit, found in zip(sources, limits, beam_search(model, sources, limits, size, rule), strict=True):
        beam = [()]
        for step in range(limit):
            allowed = [EOS] if step == limit - 1 else [4, 5, 6, 7] + [EOS] * (step > 0)
            pool = [row for row in beam if row[-1:] == (EOS,)]
            pool += [(*row, token) for row in beam if row not in pool for token in allowed]
            beam = sorted(pool, key=lambda row: -plain_score(model, source, row, rule))[:size]
        assert {tuple(h.tokens) for h in found} == set(beam)


def test_a_beam_writes_neither_nothing_nor_special_tokens():
    model = tiny_model("cgru")
    model.output.bias[[BOS, PAD, EOS, UNK]] = 50
    for found in beam_search(model, SOURCES, [9] * 4, 3, LOG_PROB):
        assert all(len(h.tokens) > 1 and min(h.tokens[:-1]) > UNK for h in found)


@every_model
@pytest.mark.parametrize("temperature", [1.0, 0.6])
def test_the_samplers_log_probabilities_equal_the_scorers(name, temperature):
    model = tiny_model(name)
    memory, forced = model.encode(ended(SOURCES)), Ragged.of([[], [5, 6], [7, EOS], []])
    sampler = Sampler([np.random.default_rng(seed) for seed in range(4)], np.array([3, 9, 9, 9]), 6, forced=forced)
    decode(ModelDecoder(model, memory, 6, temperature=temperature), sampler)
    tokens, log_probs, _ = sampler.results()
    scores = Scorer(model, 20, temperature=temperature)(memory, tokens, np.arange(24) // 6)
    torch.testing.assert_close(log_probs, scores.log_prob, atol=1e-4, rtol=1e-4)
    rows = tokens.tolist()
    assert max(map(len, rows[:6])) == 3
    assert all(row[:2] == [5, 6] for row in rows[6:12])
    assert rows[12:18] == [[7, EOS]] * 6


def test_samples_follow_the_model_and_share_their_prefixes():
    model, count = tiny_model(size=6), 20_000
    sampler = Sampler([np.random.default_rng(0)], np.array([2]), count, temperature=2.0)
    decoder = ModelDecoder(model, model.encode(ended([[4]])), count)
    decode(decoder, sampler)
    assert len(decoder.hidden) == 3  # UNK and the two ordinary tokens
    for row, seen in Counter(map(tuple, sampler.results().tokens.tolist())).items():
        assert seen / count == pytest.approx(float(plain_log_probs(model, [4], row, 2.0).sum().exp()), abs=0.01)


@every_rule
def test_an_ensembles_search_scores_equal_its_forced_scores(rule):
    models = [tiny_model("cgru"), tiny_model("transformer")]
    ensemble = Ensemble(models, ended(SOURCES), rule)
    found = by_beam(ensemble, 3, length_penalty=0)
    tokens, source = flattened(found)
    forced = rule.of_sequences(ensemble.token_scores(tokens, source), tokens)
    assert [h.score for own in found for h in own] == pytest.approx(forced, abs=1e-3)
    if rule.normalised:
        mean = sum(plain_log_probs(model, SOURCES[0], tokens[0]).exp() for model in models) / 2
        assert forced[0] == pytest.approx(float(mean.log().sum()), abs=1e-3)


def test_sampled_translations_are_never_empty_and_carry_their_forced_scores():
    ensemble = Ensemble([tiny_model("cgru")], ended(SOURCES), LOG_PROB)
    ensemble.members[0][0].output.bias[EOS] = 3
    found = by_sampling(ensemble, [np.random.default_rng(seed) for seed in range(4)], 5, 1.0, length_penalty=0)
    tokens, source = flattened(found)
    assert tokens.lengths.min() > 1
    forced = LOG_PROB.of_sequences(ensemble.token_scores(tokens, source), tokens)
    assert [h.score for own in found for h in own] == pytest.approx(forced, abs=1e-3)
