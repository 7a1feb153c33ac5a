import json
import random
import unicodedata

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


@pytest.mark.parametrize(
    ("language", "text", "tokenizer"),
    [
        ("zh", "猫坐在垫子上。", "zh"),
        ("th", "แมวนอนอยู่บนเสื่อ", "char"),
        ("km", "ឆ្មាដេកលើកន្ទេល", "char"),
        ("mya_Mymr", "ကြောင်ဖျာပေါ်မှာအိပ်နေတယ်", "char"),
        ("lo", "ແມວນອນຢູ່ເທິງສາດ", "char"),
    ],
)
def test_a_language_without_spaces_gets_its_tokenizer_told_or_not(language, text, tokenizer):
    for told in (language, None):
        systems = {"same": [text], "near": [text[:-2]]}
        exact, _, near, ter = evaluate(systems, [text], ["bleu", "ter"], language=told)
        assert (exact.score, exact.signature.split("tok:")[1].split("|")[0]) == (pytest.approx(100), tokenizer)
        assert 50 < near.score < 100 and 0 < ter.score < 50


def test_tokenised_output_is_pointed_out(write, command):
    write("composed", "caf\u00e9.\n")
    write("tokenised", "caf\u00e9 .\n")
    assert "tokenised looks tokenised" in command("evaluate", "tokenised", "-r", "composed").err
    assert not command("evaluate", "composed", "-r", "composed").err
    assert not command("evaluate", "tokenised", "-r", "tokenised", "-m", "bleu(tokenize=none)").err


def test_accents_match_however_the_files_spell_them():
    composed, decomposed = (unicodedata.normalize(form, "Él bebió más café aquí.") for form in ("NFC", "NFD"))
    for output, reference in ((composed, decomposed), (decomposed, composed)):
        assert evaluate({"system": [output]}, [reference])[0].score == pytest.approx(100)


def test_a_handful_of_sentences_is_never_significant():
    references = [f"the {animal} sat on the mat" for animal in ("cat", "dog", "rat")]
    _, better = evaluate({"poor": ["a mat"] * 3, "perfect": references}, references)
    assert better.p_value == 1 / 8


def score_of(command, *arguments):
    done = command("evaluate", *arguments, "--json")
    return json.loads(done.out)[0]["score"], done.err


def test_a_named_encoding_garbles_no_other_file(tmp_path, command):
    for encoding in ("cp1252", "utf-8"):
        (tmp_path / encoding).write_text("Fünf Bären mögen süße Äpfel.\n", encoding)
    assert score_of(command, tmp_path / "cp1252", "-r", tmp_path / "utf-8", "--encoding", "cp1252")[0] == pytest.approx(
        100
    )


def test_a_metric_gets_the_corpuss_columns_even_without_targets(write, command):
    write("room.py", "def fits(hypotheses, room): return [len(h) <= int(r) for h, r in zip(hypotheses, room)]")
    write("out", "Ja\nAbbrechen\n")
    for table in ("en,de,Room\nYes,Ja,4\nStop,Halt,5\n", "en,Room\nYes,4\nStop,5\n"):
        write("ui.csv", table)
        assert score_of(command, "out", "--corpus", "ui.csv", "--langs", "en-de", "-m", "room.py:fits")[0] == 0.5


def test_lines_without_a_reference_are_left_out_and_counted(write, command):
    write("out", "Der Hund bellt sehr laut.\nIrgendein anderer Satz hier.\n")
    write("test.tsv", "en\tde\nThe dog barks.\tDer Hund bellt sehr laut.\nAnother.\t\n")
    first = '<src lang="en"><seg id="1">a</seg></src><ref lang="de"><seg id="1">Der Hund bellt sehr laut.</seg></ref>'
    write("test.xml", f'<dataset><doc>{first}</doc><doc><src lang="en"><seg id="1">b</seg></src></doc></dataset>')
    for references in (("--corpus", "test.tsv", "--langs", "en-de"), ("-r", "test.xml")):
        score, said = score_of(command, "out", *references)
        assert score == pytest.approx(100) and "1 of 2 lines have no reference" in said
