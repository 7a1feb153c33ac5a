import functools
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from payoff.errors import PayoffError
from payoff.metrics import Segments, SentenceMetric, create_metric

SEGMENTS = Segments(["a", "b c"], [["a", "z"], ["b"]], ["x", "y"], {"terms": [1, 2]})
LENGTH = "def reward(hypotheses, scale=1):\n    return [scale * len(text) for text in hypotheses]\n"
SUBCLASS = """
from payoff.metrics import SentenceMetric

class Misses(SentenceMetric):
    name = "misses"
    higher_is_better = False
    range = (0, 10)

    def __init__(self, language, cost=10):
        assert language == "de"
        self.cost = cost

    def sentence_scores(self, segments):
        pairs = zip(segments.hypotheses, segments.references)
        return [self.cost * (text not in texts) for text, texts in pairs]
"""


def test_a_function_gets_the_keywords_that_it_accepts():
    seen = {}

    def some(hypotheses, terms):
        return terms

    def everything(**keywords):
        seen.update(keywords)
        return [-5, 7]

    assert create_metric(some).rewards(SEGMENTS).tolist() == [1, 2]
    assert create_metric(everything).rewards(SEGMENTS).tolist() == [-5, 7]
    assert seen == {"hypotheses": ["a", "b c"], "references": ["a", "b"], "sources": ["x", "y"], "terms": [1, 2]}


@pytest.mark.parametrize(
    ("function", "needs"),
    [
        (lambda hypotheses: 0, (False, False)),
        (lambda hypotheses, references: 0, (True, False)),
        (lambda hypotheses, sources, **others: 0, (False, True)),
        (lambda hypotheses, references=None: 0, (False, False)),
        (lambda **keywords: 0, (True, False)),
    ],
)
def test_needs_follow_the_parameters(function, needs):
    metric = create_metric(function)
    assert (metric.needs_references, metric.needs_sources) == needs


def test_a_function_cannot_spoil_the_batch_or_the_output(capsys):
    def careless(hypotheses):
        print("debugging")
        hypotheses.clear()
        return [0, 0]

    create_metric(careless).rewards(SEGMENTS)
    assert len(SEGMENTS) == 2
    assert capsys.readouterr() == ("", "debugging\n")


@pytest.mark.parametrize(
    ("file", "spec", "expected"),
    [
        ("length.py", "length.py:reward", [1, 3]),
        ("length.py", "length.py:reward(scale=2, timeout=5)", [2, 6]),
        ("length.py", "edit + 0.5*length.py:reward", [1.5, 2]),
        ("c++ (old)/length.py", "c++ (old)/length.py:reward", [1, 3]),
        ("length_as_module.py", "length_as_module:reward", [1, 3]),
    ],
)
def test_loading(write, file, spec, expected):
    write(file, LENGTH)
    assert create_metric(spec).rewards(SEGMENTS).tolist() == expected


def test_a_file_imports_its_neighbours(write):
    write("rewards/length_neighbour.py", LENGTH)
    write("rewards/main.py", "from length_neighbour import reward")
    assert create_metric("rewards/main.py:reward").score(SEGMENTS) == 2


@pytest.mark.parametrize("spec", ["length.py:reward", "bleu + length.py:reward"])
def test_the_fingerprint_follows_the_file(write, spec):
    write("length.py", LENGTH)
    before = create_metric(spec)
    assert create_metric(spec).fingerprint == before.fingerprint
    write("length.py", LENGTH.replace("scale=1", "scale=2"))
    after = create_metric(spec)
    assert after.fingerprint != before.fingerprint
    assert after.score(SEGMENTS) == pytest.approx(before.score(SEGMENTS) + 2)


def test_a_subclass_has_its_own_range_and_direction(write):
    write("misses.py", SUBCLASS)
    metric = create_metric("misses.py:Misses(cost=4)", "de")
    assert metric.rewards(SEGMENTS) == pytest.approx([1, 0.6])
    assert (metric.name, metric.score(SEGMENTS), metric.higher_is_better) == ("misses", 2, False)
    assert metric.pairwise(["a", "b"], "x").ravel() == pytest.approx([1, 0.6, 0.6, 1])
    with pytest.raises(PayoffError, match="'misses' returned nan"):
        create_metric("misses.py:Misses(cost=NaN)", "de").rewards(SEGMENTS)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", r"raised ZeroDivisionError.*bad\.py, line 2"),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("return [0, float('nan')]", "returned nan for the hypothesis 'b c'"),
        ("return [float('inf'), 0]", "returned inf"),
        ("return [1]", "returned 1 values for 2 hypotheses"),
        ("return 0.5", "returned 0.5 for 2 hypotheses"),
        ("pass", "returned None"),
        ("return [[1], [2]]", "for 2 hypotheses"),
        ("return hypotheses", "must return numbers"),
        ("return (", "raised SyntaxError"),
    ],
)
def test_faults_name_the_reward(write, body, message):
    write("bad.py", f"def reward(hypotheses):\n    {body}\n")
    with pytest.raises(PayoffError, match=f"'bad.py:reward' .*{message}"):
        create_metric("bad.py:reward").rewards(SEGMENTS)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timer signals")
def test_a_hang_is_interrupted(write):
    write(
        "slow.py", "import time\ndef reward(hypotheses):\n while True:\n  try: time.sleep(9)\n  except Exception: pass"
    )
    handler = signal.getsignal(signal.SIGALRM)
    with pytest.raises(PayoffError, match="'slow.py:reward' gave no answer in 0.05 seconds"):
        create_metric("slow.py:reward(timeout=0.05)").rewards(SEGMENTS)
    assert signal.getsignal(signal.SIGALRM) == handler


def test_a_reward_runs_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(create_metric(lambda hypotheses: [1, 2]).score, SEGMENTS).result() == 1.5


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("absent.py:reward", "no file"),
        ("absent_module:reward", "No module named 'absent_module'"),
        ("length.py:rewards", "Did you mean 'reward'"),
        ("length.py:reward(scales=2)", "Did you mean 'scale'"),
        ("length.py:reward(timeout=0)", "positive number"),
        (lambda hyps: [], "must take the keyword 'hypotheses'"),
        (lambda hypotheses, domain: [], "takes 'domain'"),
    ],
)
def test_mistakes(write, spec, message):
    write("length.py", LENGTH)
    with pytest.raises(PayoffError, match=message):
        create_metric(spec).rewards(SEGMENTS)


def test_validation_asks_a_slow_subclass_once():
    calls = []

    class Lengths(SentenceMetric):
        needs_references = False

        def sentence_scores(self, segments):
            calls.append(len(segments))
            return np.array([len(text) for text in segments.hypotheses], float)

    score, rewards = create_metric(Lengths()).score_and_rewards(Segments(["a", "abc"], None))
    assert (score, rewards.tolist(), calls) == (2, [1, 3], [2])


def test_consensus_by_a_reward_without_references_scores_each_candidate_once():
    calls = []

    def brief(hypotheses):
        calls.append(hypotheses)
        return [-len(text) for text in hypotheses]

    def alike(hypotheses, references=None):
        return [text == reference for text, reference in zip(hypotheses, references, strict=True)]

    assert create_metric(brief).pairwise(["abc", "a", "abc"], "x").tolist() == [[-3] * 3, [-1] * 3, [-3] * 3]
    assert calls == [["a", "abc"]]
    assert create_metric(alike).pairwise(["a", "b"], "x").tolist() == [[1, 0], [0, 1]]


def avoiding(hypotheses, unwanted="guy"):
    return [unwanted not in text for text in hypotheses]


class Avoiding:
    def __init__(self, unwanted):
        self._unwanted = unwanted

    def __call__(self, hypotheses):
        return avoiding(hypotheses, self._unwanted)


@pytest.mark.parametrize(
    "make",
    [
        lambda word: functools.partial(avoiding, unwanted=word),
        lambda word: functools.partial(avoiding, unwanted={word, "x", "y"}),
        lambda word: lambda hypotheses: avoiding(hypotheses, word),
        lambda word: lambda hypotheses, own=re.compile(word): avoiding(hypotheses, own),  # noqa: B008
        lambda word: {"chrf": 1, Avoiding(word): 1},
        lambda word: Avoiding(word).__call__,
    ],
)
def test_a_reward_is_known_by_the_values_bound_to_it(make):
    first, again, other = (create_metric(make(word)).inputs for word in ("guy", "guy", "bloke"))
    assert first == again != other
    assert create_metric(avoiding).inputs == ""


@pytest.mark.parametrize(
    "spec",
    [
        "terms.py:reward(file=terms.csv)",
        "process:cat terms.py --file=terms.csv",
        functools.partial(avoiding, unwanted="terms.csv"),
    ],
)
def test_a_reward_is_known_by_the_files_that_it_is_given(spec, write):
    write("terms.py", "def reward(hypotheses, file): return [0] * len(hypotheses)")
    versions = []
    for terms in ("a,b", "a,b", "a,c"):
        write("terms.csv", terms)
        versions.append(create_metric(spec).inputs)
    assert versions[0] == versions[1] != versions[2]


def test_a_mix_may_begin_with_a_file(write):
    write("one.py", "def reward(hypotheses): return [1] * len(hypotheses)")
    assert create_metric("one.py:reward + 2*chrf").rewards(Segments(["a"], [["a"]])).tolist() == [3]


def test_a_built_in_reward_is_known_by_the_model_that_it_loads(write, tmp_path, monkeypatch):
    monkeypatch.setattr("sentence_transformers.SentenceTransformer", lambda *_, **__: None)
    (tmp_path / "embedder").mkdir()
    write("embedder/config.json", "{}")
    versions = []
    for weights in ("first", "first", "second"):
        write("embedder/model.safetensors", weights)
        versions.append(create_metric("similarity(model=embedder)").inputs)
    assert versions[0] == versions[1] != versions[2]
