import subprocess
import sys

import numpy as np
import pytest

from payoff.errors import PayoffError
from payoff.metrics import METRICS, Segments, create_metric

WITH_REFERENCES = [name for name in METRICS if name != "similarity"]


@pytest.fixture(params=[*WITH_REFERENCES, "0.7*chrf + 0.3*ter"])
def metric(request):
    return create_metric(request.param)


def test_rewards_lie_in_the_unit_interval_whatever_the_batch(metric, awkward):
    rewards = metric.rewards(awkward)
    assert ((rewards >= 0) & (rewards <= 1)).all()
    some = Segments(awkward.hypotheses[::-7], awkward.references[::-7])
    assert metric.rewards(some) == pytest.approx(rewards[::-7])


def test_better_translations_earn_more(metric):
    reference = "the cat sat on the mat"
    segments = Segments([reference, "the cat sat on a rug", "the dog", ""], [[reference]] * 4)
    rewards = metric.rewards(segments)
    assert (np.diff(rewards) < 0).all()
    scores = metric.aggregate(metric.statistics(segments))
    assert (scores[0] > scores[1]) == metric.higher_is_better


def test_pairwise_equals_one_pair_at_a_time(metric):
    candidates = ["a a b a a b", "", "a b. c", "b a a a", "a b. c", "猫"]
    expected = [[metric.rewards(Segments([left], [[right]]))[0] for right in candidates] for left in candidates]
    assert metric.pairwise(candidates, "source") == pytest.approx(np.array(expected))


def test_nothing_to_score(metric):
    assert metric.rewards(Segments([], [])).shape == (0,)
    assert metric.rewards(Segments([""], [[""]])).shape == (1,)
    assert metric.pairwise([""], "").shape == (1, 1)


def test_missing_references_are_named(metric):
    with pytest.raises(PayoffError, match="needs references"):
        metric.rewards(Segments(["a"]))


@pytest.mark.parametrize(
    "arguments",
    [
        ("ab", [["a"], ["b"]]),
        (["a", "b"], ["a", "b"]),
        (["a", "b"], [["a", "b"]]),
        (["a"], [[]]),
        (["a"], [[["a"]]]),
        (["a"], None, ["x", "y"]),
        (["a"], None, None, {"terms": []}),
    ],
)
def test_wrong_shapes_are_refused(arguments):
    with pytest.raises(PayoffError):
        Segments(*arguments)


@pytest.mark.parametrize(
    ("spec", "weights"),
    [
        ("0.7*chrf + 0.3*bleu", {"chrf": 0.7, "bleu": 0.3}),
        ("chrF+++ter", {"chrf++": 1, "ter": 1}),
        (
            ".5 * chrf++(beta=1)+-1e+0*bleu(tokenize=none, lowercase=true)",
            {"chrf++(beta=1)": 0.5, "bleu(tokenize='none',lowercase=True)": -1},
        ),
        ("2*edit", {"edit": 2}),
    ],
)
def test_a_mix_is_the_weighted_sum_of_rewards(spec, weights):
    segments = Segments(["The cat sat.", "a dog"], [["the cat sat down."], ["the dog"]])
    expected = sum(weight * create_metric(part).rewards(segments) for part, weight in weights.items())
    assert create_metric(spec).rewards(segments) == pytest.approx(expected)
    assert create_metric(weights).score(segments) == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("blue", "Did you mean 'bleu'"),
        ("bleu(tokenise=none)", "Did you mean 'tokenize'"),
        ("bleu(tokenize=mosses)", "Did you mean 'moses'"),
        ("bleu(lowercase=maybe)", "lowercase=maybe"),
        ("chrf(char_order=0)", "char_order=0"),
        ("bleu(none)", "Can't read the options"),
        ("bleu(", "Can't read the metric"),
        ("bleu +", "Can't read the metric"),
        ("bleu + + chrf", "Can't read the metric"),
        ("bleu*0.5", "Can't read the metric"),
        ("", "Can't read the metric"),
        pytest.param("1" * 9000 + "(", "Can't read the metric", id="many digits"),
        pytest.param("bleu(a=" + " " * 9000 + "=)", "Can't read the options", id="many spaces"),
        pytest.param("bleu+" * 3000 + "bleu", "the limit is 10,000", id="too long"),
        ("terms.py", "terms.py:function"),
        ({"bleu": "much"}, "must be a number"),
        ({"bleu": 0}, "other than 0"),
        (3, "neither"),
    ],
)
def test_mistakes_in_a_spec(spec, message):
    with pytest.raises(PayoffError, match=message):
        create_metric(spec)


def test_a_built_in_metric_is_taken_as_it_is():
    metric = create_metric("chrf")
    assert create_metric(metric) is metric


def test_fingerprints_follow_settings_and_not_versions():
    fingerprints = [create_metric(spec).fingerprint for spec in [*WITH_REFERENCES, "chrf(beta=1)", "2*chrf", "3*chrf"]]
    assert len(set(fingerprints)) == len(fingerprints)
    assert not any("version" in fingerprint for fingerprint in fingerprints)


def test_metrics_import_no_heavy_library():
    code = "import sys, payoff.metrics as m; m.create_metric('bleu'); print({'torch', 'nltk'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
