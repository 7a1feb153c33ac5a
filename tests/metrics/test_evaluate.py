import json
import random

import pytest
import typer
from sacrebleu import BLEU, CHRF
from sacrebleu.significance import PairedTest
from typer.testing import CliRunner

from payoff import metrics
from payoff.cli.evaluate import evaluate as command
from payoff.errors import PayoffError
from payoff.metrics import evaluate

RNG = random.Random(0)
REFERENCES = [" ".join(RNG.choices("abcdefgh", k=RNG.randint(5, 12))) for _ in range(60)]
SYSTEMS = {
    name: [" ".join(word if RNG.random() > noise else "x" for word in text.split()) for text in REFERENCES]
    for name, noise in [("base", 0.3), ("close", 0.29), ("better", 0.1)]
}


def run(*arguments, stdin=None):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)


@pytest.fixture
def files(write):
    for name, lines in (SYSTEMS | {"ref": REFERENCES}).items():
        write(name, "\n".join(lines) + "\n")


@pytest.mark.parametrize("draws_at_once", [2**20, 500])
def test_the_bootstrap_equals_sacrebleus(draws_at_once, monkeypatch):
    monkeypatch.delenv("SACREBLEU_SEED", raising=False)
    monkeypatch.setattr(metrics.bootstrap, "_DRAWS_AT_ONCE", draws_at_once)
    oracles = {"bleu": BLEU(references=[REFERENCES]), "chrf": CHRF(references=[REFERENCES])}
    _, table = PairedTest(list(SYSTEMS.items()), oracles, None, test_type="bs", n_samples=200)()
    expected = [each for row in zip(table["BLEU"], table["chrF2"], strict=True) for each in row]
    for ours, theirs in zip(evaluate(SYSTEMS, [REFERENCES], list(oracles), resamples=200), expected, strict=True):
        low, high = ours.confidence_interval
        assert (ours.score, (high - low) / 2) == pytest.approx((theirs.score, theirs.ci), abs=1e-4)
        assert ours.p_value == theirs.p_value


def test_a_system_does_not_differ_from_itself():
    results = evaluate(
        {"a": SYSTEMS["base"], "b": SYSTEMS["base"]},
        REFERENCES,
        [name for name in metrics.METRICS if name != "similarity"],
        resamples=50,
    )
    assert [result.p_value for result in results] == [None] * 8 + [1] * 8


def test_a_blank_among_several_references_is_absent():
    [result] = evaluate({"a": ["a b c d", "e"]}, [["a b c d", "e f g h"], ["a b", ""]], "bleu", resamples=0)
    assert result.score == pytest.approx(
        BLEU().corpus_score(["a b c d", "e"], [["a b c d", "e f g h"], ["a b", None]]).score
    )
    assert result.signature.startswith("nrefs:var|case:mixed")


@pytest.mark.parametrize(
    ("systems", "references", "message"),
    [
        ({"a": ["x", "y"]}, [["x"], ["y"]], "one list for each reference set"),
        ({"a": ["x", "y"], "b": ["x"]}, ["x", "y"], "'b' has 1 segments, but 'a' has 2"),
        ({"a": ["x"]}, "x", "list of strings"),
        ({"a": "x"}, ["x"], "list of strings"),
        (["x"], ["x"], "dictionary"),
        ({"a": []}, [], "nothing to evaluate"),
        ({"a": ["x"]}, None, "needs references"),
    ],
)
def test_wrong_shapes_are_refused(systems, references, message):
    with pytest.raises(PayoffError, match=message):
        evaluate(systems, references)


def test_json(files):
    rows = json.loads(
        run("base", "better", "--reference", "ref", "--metric", "bleu", "--metric", "ter", "--json").stdout
    )
    assert [(row["system"], row["metric"], "p_value" in row) for row in rows] == [
        ("base", "bleu", False),
        ("base", "ter", False),
        ("better", "bleu", True),
        ("better", "ter", True),
    ]
    assert rows[0]["score"] == pytest.approx(BLEU().corpus_score(SYSTEMS["base"], [REFERENCES]).score)
    assert rows[0]["signature"].startswith("nrefs:1|bs:1000|seed:12345|case:mixed|eff:no|tok:13a")


def test_the_table_marks_significance(files):
    header, base, again, better, *notes = run("base", "base", "better", "-r", "ref", "-m", "ter").stdout.splitlines()
    assert "lower is better" in header
    assert "p=" not in base
    assert again.startswith("base (2)") and again.endswith("p=1.000")
    assert better.endswith("p=0.001*")
    assert "tok:tercom" in notes[-1]


def test_standard_input(files):
    assert "100.00" in run("-r", "ref", stdin="\n".join(REFERENCES)).stdout


def test_a_reward_without_references(files, write):
    write("copy_rate.py", "def rate(hypotheses, sources): return [a == b for a, b in zip(hypotheses, sources)]")
    assert json.loads(run("ref", "--source", "ref", "-m", "copy_rate.py:rate", "--json").stdout)[0]["score"] == 1
    with pytest.raises(PayoffError, match="needs the source"):
        run("ref", "-m", "copy_rate.py:rate")


def test_unequal_line_counts(files, write):
    with pytest.raises(PayoffError, match="short has 1 lines, but ref has 60"):
        run("base", write("short", "a\n"), "-r", "ref")


def test_chinese_needs_its_language(write):
    write("zh", "猫坐在垫子上。\n")
    assert "--langs" in run("zh", "-r", "zh").stderr
    told = run("zh", "-r", "zh", "--langs", "en-zh")
    assert "tok:zh" in told.stdout and not told.stderr


def test_accents_that_cannot_match_are_pointed_out(write):
    write("composed", "caf\u00e9\n")
    write("decomposed", "cafe\u0301\n")
    assert "decomposed has decomposed accents" in run("decomposed", "-r", "composed").stderr
    assert not run("decomposed", "-r", "decomposed").stderr
