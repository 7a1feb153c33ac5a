import math
from collections import Counter

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from payoff.errors import PayoffError
from payoff.objectives.edits import PROPOSALS, Replacements, edit_table, replacement_rate
from payoff.objectives.payoffs import PayoffSettings
from payoff.ragged import Ragged

# V, τ, p, then the mean edits and the chance of none for Hamming and for edit distance, at 20 tokens.
KNOWN = [
    (90_000, 0.70, 0.0018, 0.036, 0.965, 0.074, 0.929),
    (90_000, 0.85, 0.0396, 0.791, 0.446, 1.629, 0.191),
    (90_000, 0.95, 0.1607, 3.214, 0.030, 7.019, 0.001),
    (8_000, 0.70, 0.0051, 0.101, 0.903, 0.208, 0.812),
    (8_000, 0.85, 0.0594, 1.188, 0.294, 2.457, 0.081),
    (8_000, 0.95, 0.1786, 3.573, 0.020, 7.936, 0.000),
]


def draw(proposal, reference, tau, new, count):
    return PROPOSALS[proposal](Ragged.of([reference] * count), [np.random.default_rng(0)] * count, tau, new)


@pytest.mark.parametrize("row", KNOWN)
def test_the_samplers_match_the_known_values(row):
    size, tau, rate, *expected = row
    p, edits = replacement_rate(tau, size), edit_table(20, tau, size).sum(1)
    assert p == pytest.approx(rate, abs=5e-5)
    assert [20 * p, (1 - p) ** 20, edits @ np.arange(21), edits[0]] == pytest.approx(expected, abs=6e-4)

    reference, count = list(range(4, 24)), 2000
    for proposal, (mean, none) in (("hamming", expected[:2]), ("edit", expected[2:])):
        drawn = draw(proposal, reference, tau, Replacements.uniform(np.arange(size + 4) >= 4), count)
        distances = np.array([Levenshtein.distance(own, reference) for own in drawn.tokens.tolist()])
        assert np.mean(distances == drawn.edits) > 0.98
        assert distances.mean() == pytest.approx(mean, abs=4 * math.sqrt(mean / count))
        assert np.mean(distances == 0) == pytest.approx(none, abs=0.04)


def test_one_edit_is_any_of_the_seventy_equally():
    drawn = draw("edit", [0, 1, 2], 0.9, Replacements.uniform(np.arange(10) >= 0), 20_000)
    seen = Counter(tuple(row) for row, edits in zip(drawn.tokens.tolist(), drawn.edits, strict=True) if edits == 1)
    assert len(seen) == 67  # Doubling a token is reached in two ways.
    shares = np.bincount([len(row) for row in seen.elements()])[2:] / seen.total()
    assert shares == pytest.approx(np.array([3, 27, 40]) / 70, abs=0.02)


@pytest.mark.parametrize("proposal", PROPOSALS)
def test_special_tokens_are_neither_edited_nor_written(proposal):
    drawn = draw(proposal, [3, 5, 6, 3, 7], 1.5, Replacements.uniform(np.arange(9) >= 4), 300)
    assert drawn.edits.mean() > 1
    assert all([token for token in row if token < 4] == [3, 3] for row in drawn.tokens.tolist())


@pytest.mark.parametrize("proposal", PROPOSALS)
@pytest.mark.parametrize(("reference", "tau"), [([5, 6, 7], 0), ([], 1)])
def test_nothing_changes_at_zero_temperature_or_length(proposal, reference, tau):
    assert (
        draw(proposal, reference, tau, Replacements.uniform(np.arange(9) >= 4), 20).tokens.tolist() == [reference] * 20
    )


def test_an_ngram_is_one_run_of_up_to_four():
    reference = np.arange(4, 14)
    runs = [
        np.flatnonzero(row != reference)
        for row in draw("ngram", reference, 1, Replacements.uniform(np.arange(50) >= 4), 500).tokens
    ]
    assert {len(run) for run in runs} == {1, 2, 3, 4}
    assert all(run[-1] - run[0] + 1 == len(run) for run in runs)
    assert set(np.concatenate(runs)) == set(range(10))


def test_unigram_replacements_follow_the_other_tokens_counts():
    new = Replacements.unigram(np.array([9, 10, 50, 30, 0]), np.arange(5) >= 1)
    tokens = new.draw_other_than(np.full(4000, 2), np.linspace(0, 1, 4000, endpoint=False))
    assert np.bincount(tokens, minlength=5) / 4000 == pytest.approx([0, 0.25, 0, 0.75, 0], abs=1e-3)


@pytest.mark.parametrize("weighting", ["prior", "thesis"])
def test_importance_weights(weighting):
    settings = PayoffSettings(tau=0.9, samples=3, weighting=weighting)
    settings.resolve("bleu")
    rewards = np.array([0.1, 0.5, 1.0, 0.3, 0.3, 0.2])
    references = Ragged.of([[4, 5, 6, 7], [8, 9]])
    drawn = settings.draw(
        references, [np.random.default_rng(1)] * 2, Replacements.uniform(np.arange(12) >= 4), lambda *_: rewards
    )
    masses = np.exp((rewards * [4, 4, 4, 2, 2, 2] if weighting == "prior" else rewards + drawn.edits) / 0.9)
    assert drawn.edits.std() > 0
    assert drawn.weights == pytest.approx(masses / np.repeat([masses[:3].sum(), masses[3:].sum()], 3))


def test_one_weighted_sample_is_refused():
    with pytest.raises(PayoffError, match="one sample the reward has no effect"):
        PayoffSettings(samples=1).resolve("chrf")
