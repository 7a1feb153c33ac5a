"""The verdict on simulated scores, whose true differences are known."""

import numpy as np
import pytest
from scipy import stats

from payoff.metrics.bootstrap import resampled_sums
from payoff.study.significance import Runs, compare_runs, corrected

SENTENCES = 100
# The standard deviations that each part gives a run's mean: seeds, an arm's way with a sentence, and a run's luck.
NOISES = {"seeds": (1, 0, 0.1), "sentences": (0, 1, 0.1), "luck": (0, 0, 1), "all": (0.6, 0.4, 0.7)}


def simulated(generator, effects, seeds, noise, paired=False):
    of_seeds, of_sentences, luck = noise
    shape = (len(effects), seeds, SENTENCES)
    scores = (
        np.reshape(effects, (-1, 1, 1))
        + 20 * generator.normal(size=SENTENCES)
        + of_seeds * generator.normal(size=(*shape[:2], 1))
        + SENTENCES**0.5 * of_sentences * generator.normal(size=(shape[0], 1, SENTENCES))
        + SENTENCES**0.5 * luck * generator.normal(size=shape)
        + paired * 5 * generator.normal(size=(seeds, 1))
    )
    resampled = resampled_sums(list(scores.transpose(0, 2, 1)), 100, 1)
    return [Runs(own.mean(1), sums.T / SENTENCES) for own, sums in zip(scores, resampled, strict=True)]


def claims(effects, seeds, noise, paired=False, studies=400):
    """[studies, arms after the first]: whether each is said to differ, and whether its interval holds the truth."""
    generator, said, held = np.random.default_rng(1), [], []
    for _ in range(studies):
        baseline, *arms = simulated(generator, effects, seeds, noise, paired)
        differences = [compare_runs(arm, baseline, paired) for arm in arms]
        said.append([p < 0.05 for p in corrected([one.p_value for one in differences])])
        held.append(
            [one.interval[0] < true < one.interval[1] for one, true in zip(differences, effects[1:], strict=True)]
        )
    return np.array(said), np.array(held)


@pytest.mark.parametrize(("seeds", "arms", "paired"), [(2, 2, False), (3, 3, False), (3, 2, True)])
@pytest.mark.parametrize("noise", NOISES)
def test_with_no_true_difference_one_is_claimed_at_most_about_5_percent_of_the_time(noise, seeds, arms, paired):
    said, held = claims([0] * arms, seeds, NOISES[noise], paired)
    # 400 studies measure 5% to within 2.2 points.
    assert said.any(1).mean() <= 0.075 and held.mean() >= 0.925


@pytest.mark.parametrize("paired", [False, True])
def test_a_planted_difference_is_found_in_its_arm_alone(paired):
    said, _ = claims([0, 0, 9 if paired else 6, 0], 3, NOISES["all"], paired, studies=100)
    assert said[:, 1].mean() >= 0.8 and said[:, [0, 2]].mean() <= 0.05


@pytest.mark.parametrize("paired", [False, True])
def test_without_sentence_noise_it_is_the_t_test(paired):
    first, second = np.array([30.1, 31.0, 30.4, 30.9]), np.array([29.0, 30.4, 29.1, 30.7])
    found = compare_runs(*(Runs(own, np.tile(own[:, None], 10)) for own in (first, second)), paired)
    expected = stats.ttest_rel(first, second) if paired else stats.ttest_ind(first, second, equal_var=False)
    assert found.p_value == pytest.approx(expected.pvalue, rel=0.1)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()), abs=0.03)


def test_one_seed_gives_no_claim_and_equal_runs_no_difference():
    (one,), (several,) = (simulated(np.random.default_rng(0), [0], seeds, NOISES["all"]) for seeds in (1, 3))
    assert compare_runs(one, several, False)[1:] == (None, None)
    assert compare_runs(several, several, True).p_value == 1


def test_holms_correction():
    assert corrected([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    assert corrected([]) == []
