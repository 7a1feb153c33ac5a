"""A run's figures can be trusted: unseen validation data, losses in plain sight, and time that goes to training."""

import json
import logging
import shutil
import time

import numba
import pytest
from tiny import SMALL_MODELS, pairs_of, table

import payoff
from payoff import PayoffError
from payoff.data import read_lines
from payoff.data.demo import generate
from payoff.metrics import Segments, create_metric
from payoff.training import trainer, validation
from payoff.training.guard import GuardSettings, collapse

FRESH = {"langs": "de-en", "model": SMALL_MODELS["cgru"], "batch_sentences": 20, "device": "cpu"}


@pytest.fixture
def validated(monkeypatch):
    """The sources of each validation."""
    sets, measure = [], validation.Validator._measure

    def noting(self, trained, decoding, pairs):
        sets.append([pair.source for pair in pairs])
        return measure(self, trained, decoding, pairs)

    monkeypatch.setattr(validation.Validator, "_measure", noting)
    return sets


def test_held_out_pairs_are_new_to_every_ancestor(tmp_path, validated):
    pairs = generate(500, seed=9)
    first = payoff.train(**FRESH, train=table(tmp_path / "a.tsv", pairs[:200]), steps=1, out=tmp_path / "first")
    first_held_out = set(validated[-1])
    second = payoff.train(
        model=first.path, train=table(tmp_path / "b.tsv", pairs[200:400]), steps=1, out=tmp_path / "b"
    )
    untrained = first_held_out | set(validated[-1]) | {source for source, _ in pairs[400:]}
    moved = shutil.move(second.path / "model", tmp_path / "moved")
    settings = {"model": moved, "train": table(tmp_path / "all.tsv", pairs), "out": tmp_path / "third"}
    payoff.train(**settings, steps=1)
    held_out = validated[-1]
    assert len(held_out) == 25 and set(held_out) <= untrained
    shutil.rmtree(moved)
    payoff.train(**settings, steps=2)
    assert validated[-1] == held_out


def test_a_corpus_that_the_start_knows_whole_is_validated_as_the_start_was(runs, corpus, tmp_path, validated):
    settings = {"train": corpus / "train", "steps": 1}
    for _ in range(2):
        assert payoff.train(**settings, model=runs["cgru"], out=tmp_path / "run").corpora == [str(corpus / "valid")]
    assert validated[0] == list(read_lines(corpus / "valid.de"))
    with pytest.raises(PayoffError, match="trained on 600 of these 600 pairs.*--valid"):
        payoff.train(**settings, model=runs["cgru"] / "model", out=tmp_path / "other")


def test_given_validation_pairs_that_the_start_trained_on_are_left_out(runs, corpus, tmp_path, validated, caplog):
    caplog.set_level(logging.INFO, "payoff")
    old, new = pairs_of(corpus / "train")[:5], pairs_of(corpus / "valid")[:3]
    settings = {"train": corpus / "test", "model": runs["cgru"], "steps": 1}
    payoff.train(**settings, valid=table(tmp_path / "mixed.tsv", old + new), out=tmp_path / "run")
    assert validated[0] == [source for source, _ in new]
    assert "3 pairs kept; dropped: 5 that the starting model has trained on" in caplog.text
    with pytest.raises(PayoffError, match="trained on every pair of the validation corpus"):
        payoff.train(**settings, valid=table(tmp_path / "old.tsv", old), out=tmp_path / "refused")


def test_only_models_with_a_common_ancestor_are_averaged(quick, runs, tmp_path):
    for seed in (1, 2):
        payoff.train(**quick, model=runs["cgru"], steps=1, seed=seed, out=tmp_path / f"child{seed}")
    payoff.average([tmp_path / "child1", tmp_path / "child2"], tmp_path / "mean")
    assert len(payoff.average([tmp_path / "mean", runs["cgru"]], tmp_path / "again")) == 2
    payoff.train(**quick | FRESH, steps=1, seed=2, out=tmp_path / "stranger")
    with pytest.raises(PayoffError, match="share no ancestor"):
        payoff.average([tmp_path / "mean", tmp_path / "stranger"], tmp_path / "refused")


def test_a_watched_corpus_that_falls_is_named_in_the_log_the_json_and_the_report(
    runs, corpus, tmp_path, command, run_reports, monkeypatch
):
    monkeypatch.setattr("payoff.study.curves.write_run_report", run_reports)
    shouted = [(de, en.upper()) for de, en in generate(200, seed=11)]
    data = "--train", table(tmp_path / "new.tsv", shouted[20:]), "--valid", table(tmp_path / "v.tsv", shouted[:20])
    options = "--select-by", "perplexity", "--steps", 20, "--set", "training={learning_rate: 0.02, valid_steps: 20}"
    done = command(
        "train", *data, "--valid", corpus / "valid", "--model", runs["cgru"], *options, "--out", tmp_path / "r"
    )
    result = json.loads(done.out)
    assert result["corpora"]["valid2"] == str(corpus / "valid") and not result["kept_start"]
    assert f"bleu on {corpus / 'valid'}" in result["worse"]
    fall = f"bleu fell from {result['start']['valid2_bleu']:.4g} to {result['valid2_bleu']:.4g} (worse)"
    headline = (tmp_path / "r/report.html").read_text("utf-8").split('class="verdict"')[1].split("</div>")[0]
    for text in (done.err, headline):
        assert f"On {corpus / 'valid'}, " in text and fall in text


def test_a_run_that_keeps_its_start_says_so(quick, runs, tmp_path, caplog):
    training = {"learning_rate": 0.5, "valid_steps": 2}
    run = payoff.train(**quick, model=runs["cgru"], steps=2, training=training, out=tmp_path)
    assert run.as_dict()["kept_start"] and "None of the 2 updates beat the start" in run.verdict[0]
    assert run.verdict[0] in caplog.text


def test_each_part_of_a_mixed_reward_is_logged(quick, runs, corpus, tmp_path):
    run = payoff.train(**quick, model=runs["cgru"], objective="rloo", reward="2*chrf + ter", steps=1, out=tmp_path)
    start, update, _ = run.metrics
    assert update["reward"] == pytest.approx(2 * update["reward[chrf]"] + update["reward[ter]"])
    sources, references = zip(*pairs_of(corpus / "valid"), strict=True)
    segments = Segments(payoff.load(runs["cgru"]).translate(sources), [[text] for text in references])
    assert start["valid_reward[chrf]"] == pytest.approx(create_metric("chrf").rewards(segments).mean())
    assert [change.figure for change in run.changes][-2:] == ["the part chrf", "the part ter"]


def test_a_gamed_reward_stops_the_run_until_the_limits_are_lifted(quick, runs, tmp_path):
    def shorter(hypotheses):
        return [-len(text) / 100 for text in hypotheses]

    settings = quick | {"model": runs["transformer"], "objective": "grpo", "reward": shorter, "out": tmp_path}
    settings |= {"steps": 26, "training": {"learning_rate": 0.03, "valid_steps": 25}}
    for _ in range(2):
        with pytest.raises(PayoffError, match="step 25.*collapsed: .*same translation.*guard.distinct.*of step 0"):
            payoff.train(**settings)
    sources = ["Der Mann liest den Brief."]
    assert payoff.load(tmp_path).translate(sources) == payoff.load(runs["transformer"]).translate(sources)
    run = payoff.train(**settings, guard={"distinct": None, "quality": None})
    assert run.steps == 26 and not run.kept_start and "bleu on" in run.as_dict()["worse"][0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"length_ratio": 2.0}, "too long"),
        ({"length_ratio": 0.4}, "too short"),
        ({"distinct": 0.01}, "same translation"),
        ({"copies": 0.9}, "copies the source"),
        ({"bleu": 9.0, "reward": 0.9}, "much worse"),
        ({"length_ratio": 0.8, "bleu": 25.0}, "None"),
        ({"length_ratio": 0.4, "reward": 0.9, "bleu": 6.0, "distinct": 0.45}, "None"),
        ({"length_ratio": 0.4, "reward": 0.9, "bleu": 0.0, "precision": 0.2}, "much worse"),
    ],
)
def test_a_collapse_is_told_from_brevity_that_the_reward_asks_for(change, cause):
    start = {"length_ratio": 1.0, "distinct": 1.0, "copies": 0.0, "bleu": 30.0, "precision": 0.6, "reward": 0.1}
    before, after = ({f"valid_{name}": value for name, value in own.items()} for own in (start, start | change))
    assert cause in str(collapse(before, after, GuardSettings()))


@pytest.fixture
def clock(monkeypatch):
    """Time passes only as the test says."""
    now = [0.0]
    monkeypatch.setattr("payoff.jit.time", type("Clock", (), {"perf_counter": staticmethod(lambda: now[0])}))
    monkeypatch.setattr("numba.core.event.timer", lambda: now[0])

    def spend(seconds):
        now[0] += seconds

    return spend


def slowed(monkeypatch, owner, name, delay):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: (delay(*arguments), original(*arguments))[1])


def test_compiling_is_no_part_of_the_budget(quick, tmp_path, monkeypatch, clock):
    def compile_and_work(*_):
        with numba.core.compiler_lock.global_compiler_lock:
            clock(100)
        clock(2)

    slowed(monkeypatch, trainer, "accumulate_gradient", compile_and_work)
    assert payoff.train(**quick | FRESH, minutes=0.1, out=tmp_path).steps == 3


@pytest.mark.parametrize(("seconds_a_pair", "sizes"), [(0.001, [100] * 5), (0.1, [50] * 3)])
def test_validation_takes_a_small_share_of_a_budget_in_minutes(
    tmp_path, monkeypatch, clock, validated, seconds_a_pair, sizes
):
    slowed(monkeypatch, trainer, "accumulate_gradient", lambda *_: clock(6))
    slowed(monkeypatch, validation.Validator, "_measure", lambda *own: clock(seconds_a_pair * len(own[-1])))
    run = payoff.train(**FRESH, train=table(tmp_path / "a.tsv", generate(2000, 2)), minutes=1, out=tmp_path / "run")
    assert [len(own) for own in validated][-len(sizes) :] == sizes
    assert sum("valid_score" in line for line in run.metrics) == len(sizes)


def test_a_few_steps_validate_on_few_pairs_unless_the_number_is_set(tmp_path, validated):
    settings = FRESH | {"train": table(tmp_path / "a.tsv", generate(2000, 2)), "steps": 1}
    payoff.train(**settings, out=tmp_path / "fitted")
    payoff.train(**settings, data={"holdout": 80}, out=tmp_path / "set")
    assert [len(own) for own in validated] == [50, 80]


def test_slow_work_is_never_silent_for_long(quick, tmp_path, monkeypatch, caplog):
    def until_logged(words):
        deadline = time.monotonic() + 30
        while words not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.005)

    caplog.set_level(logging.INFO, "payoff")
    monkeypatch.setattr("payoff.progress.LONGEST_SILENCE", 0.02)
    slowed(monkeypatch, trainer, "accumulate_gradient", lambda *_: until_logged("Making the first update"))
    slowed(monkeypatch, validation.Translator, "search", lambda *_: until_logged("Validating on"))
    payoff.train(**quick | FRESH, steps=1, out=tmp_path)
    assert "Making the first update" in caplog.text and "Validating on 20 pairs: 0 sentences so far" in caplog.text
