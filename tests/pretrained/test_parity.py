"""Pretrained models against transformers itself."""

import copy

import numpy as np
import pytest
import torch
from families import BUILDERS, ENGLISH, GERMAN, USAGE, Library
from tiny import assert_same_gradient, ended, take_gradient

import payoff
from payoff.models.tree import Tree
from payoff.ops.output import Scores
from payoff.search.candidates import by_beam, by_sampling, flattened
from payoff.search.ensemble import Ensemble
from payoff.search.forced import Scorer
from payoff.symbols import FIRST_ORDINARY

every_family = pytest.mark.parametrize("name", BUILDERS)


def ensemble_of(translator, sources):
    return Ensemble(translator.models, ended(translator.tokenizer.encode_source(sources)), translator.rule)


def assert_same_translations_and_scores(translator, library, sources, targets):
    ensemble = ensemble_of(translator, sources)
    found = [[token - FIRST_ORDINARY for token in own[0].tokens[:-1]] for own in by_beam(ensemble, 1, 1)]
    assert found == library.greedy(sources, ensemble.length_limits.tolist())
    with torch.no_grad():
        expected = [float(library.log_prob(*pair)) for pair in zip(sources, targets, strict=False)]
    assert translator.score(sources[: len(targets)], targets) == pytest.approx(expected, abs=2e-3)
    return found


@every_family
def test_greedy_output_and_scores_are_the_librarys(name, family):
    translator = payoff.load(family(name), langs="de-en")
    assert translator.models[0].settings.library.driver == ("cached" if name in ("umt5", "t5gemma") else "flat")
    found = assert_same_translations_and_scores(
        translator, Library(family(name), *USAGE[name]), GERMAN[:200], ENGLISH[:20]
    )
    assert len(set(map(tuple, found))) > 10


def test_t5_small_on_real_sentences(from_the_hub, real_data):
    name = from_the_hub("google-t5/t5-small")
    english, german = (
        (real_data / f"multi30k/valid.{side}").read_text("utf-8").split("\n")[:200] for side in ("en", "de")
    )
    translator, library = payoff.load(name, langs="en-de"), Library(name, None, "translate English to German: ", None)
    found = assert_same_translations_and_scores(translator, library, english, german[:20])
    assert translator.translate(english[:10], beam=1) == library.tokenizer.batch_decode(
        found[:10], skip_special_tokens=True
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernels", "torch"])
@pytest.mark.parametrize("name", ["marian", "nllb", "mbart", "madlad", "umt5", "t5gemma"])
def test_gradients_through_the_tree_and_the_fused_loss_are_the_librarys(name, dtype, family):
    translator, library = payoff.load(family(name), langs="de-en"), Library(family(name), *USAGE[name])
    model, tokenizer = translator.models[0].to(dtype), translator.tokenizer
    # Shared prefixes, a repeat, and a source with no candidate.
    targets, source = [ENGLISH[0], ENGLISH[0][:-1] + " again.", ENGLISH[0], ENGLISH[2]], np.array([0, 0, 0, 2])
    signs = torch.tensor([1.0, -0.7, 0.2, 0.5], dtype=dtype)
    sequences = ended(tokenizer.encode_target(targets))
    weights = signs[sequences.rows]
    encoded = model.encode(ended(tokenizer.encode_source(GERMAN[:3])))
    memory = encoded.detached()
    Scorer(model, 30)(memory, sequences, source, weights=Scores(weights, -weights, weights.new_zeros(len(weights), 0)))
    torch.autograd.backward(encoded.parts, [part.grad for part in memory.parts])

    sum(
        sign * library.log_prob(GERMAN[row], text) for sign, row, text in zip(signs, source, targets, strict=True)
    ).backward()
    own = dict(model.library.named_parameters())
    for key, parameter in library.model.named_parameters():
        parameter.requires_grad_(own[key].requires_grad)
    assert_same_gradient(take_gradient(model.library).float(), take_gradient(library.model), 1e-3)


@every_family
def test_the_samplers_scores_are_the_scorers_and_pad_is_never_drawn(name, family):
    translator = payoff.load(family(name), langs="de-en")
    ensemble = ensemble_of(translator, GERMAN[:3])
    found = by_sampling(ensemble, [np.random.default_rng(row) for row in range(3)], 6, 1, 0)
    tokens, source = flattened(found)
    scores = translator.rule.of_sequences(ensemble.token_scores(tokens, source), tokens)
    assert [one.score for own in found for one in own] == pytest.approx(scores, abs=2e-3)
    assert FIRST_ORDINARY + translator.tokenizer.library.pad_token_id not in tokens.values


@pytest.mark.parametrize("name", ["nllb", "mbart", "madlad", "umt5"])
def test_attention_covers_the_sources_own_tokens(name, family):
    for (translation,) in payoff.load(family(name), langs="de-en").search(
        ["Der Hund.", GERMAN[1]], beam=2, details=True
    ):
        (detail,) = translation.sentences
        assert detail.attention.shape == (len(detail.tokens), len(detail.source_tokens))
        assert detail.attention.sum(1) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", ["marian", "madlad", "umt5"])
def test_a_copy_has_weights_of_its_own(name, family):
    model = payoff.load(family(name), langs="de-en").models[0]
    start, tree = copy.deepcopy(model), Tree.build(ended([[9, 12]]), np.zeros(1, int), 1, "cpu")
    with torch.no_grad():
        before = start.output.projection().logits(start.decode(start.encode(ended([[14]])), tree))
        for tensor in model.state_dict().values():
            tensor.zero_()
        assert torch.equal(start.output.projection().logits(start.decode(start.encode(ended([[14]])), tree)), before)


def test_text_longer_than_the_table_of_positions_is_scored(family):
    assert np.isfinite(payoff.load(family("marian")).score(["Hund " * 300], ["dog " * 300])).all()


def test_a_pretrained_model_translates_in_float32_unless_asked(family):
    loaded = (payoff.load(family("marian"), device="cpu", precision=own) for own in ("auto", "int16"))
    assert [translator.models[0].precision for translator in loaded] == ["float32", "int16"]
