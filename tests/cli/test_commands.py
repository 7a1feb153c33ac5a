import gzip
import json
import os
import subprocess
import sys

import pytest

import payoff
from payoff.cli.nbest import format_entry, parse_entry
from payoff.data import read_lines

PAYOFF = [sys.executable, "-m", "payoff"]
TEXT = "Der Mann liest den Brief.\n\nDie Frau kauft heute das Bild.\n"


def test_help_imports_no_torch():
    shown = subprocess.run(
        [sys.executable, "-X", "importtime", *PAYOFF[1:], "train", "--help"], capture_output=True, text=True
    )
    assert "--objective" in shown.stdout
    assert "torch" not in shown.stderr and "numpy" not in shown.stderr


def test_train_takes_a_recipe_flags_and_settings(command, corpus, tmp_path):
    (tmp_path / "recipe.yaml").write_text("langs: de-en\nmodel: cgru-tiny\nobjective: raml\nbatch_tokens: 100\n")
    done = command(
        "train",
        tmp_path / "recipe.yaml",
        "--train",
        corpus / "train",
        "--steps",
        1,
        "--set",
        "objective.tau=0.9",
        "--out",
        tmp_path / "run",
    )
    assert (done.status, json.loads(done.out)["step"]) == (0, 1)
    assert "first de: " in done.err and "edited_share" in done.err and "\x1b" not in done.err
    assert "tau: 0.9" in (tmp_path / "run/config.yaml").read_text()


def test_a_mistake_is_one_message_and_a_failure(command, corpus, tmp_path):
    done = command(
        "train", "--langs", "de-fr", "--train", corpus / "valid", "--steps", 1, "--set", "sed=1", "--out", tmp_path
    )
    assert done == (1, "", "payoff: Unknown setting 'sed'. Did you mean 'seed'?\n")


def test_translate_gives_a_line_for_a_line_however_it_is_saved(command, runs, tmp_path):
    expected = "".join(f"{line}\n" for line in payoff.load(runs["cgru"]).translate(TEXT.splitlines()))
    assert command("translate", runs["cgru"], stdin=TEXT).out == expected
    (tmp_path / "in.de").write_bytes(b"\xef\xbb\xbf" + TEXT.rstrip().replace("\n", " \r\n").encode())
    assert command("translate", runs["cgru"], "-i", tmp_path / "in.de", "-o", tmp_path / "out.gz").status == 0
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()).decode() == expected
    assert command("translate", runs["cgru"], stdin="") == (0, "", "")
    assert "translates de-en" in command("translate", runs["cgru"], "--langs", "en-de").err


def test_a_corpus_can_be_translated_and_evaluated_by_name(command, runs, corpus, tmp_path):
    rows = zip(read_lines(corpus / "valid.en"), read_lines(corpus / "valid.de"), strict=True)
    (tmp_path / "test.tsv").write_text("".join(f"{en}\t{de}\n" for en, de in rows), "utf-8")
    table = "--corpus", tmp_path / "test.tsv", "--set", "data.source_column=2"
    output = command("translate", runs["cgru"], *table).out
    assert output == command("translate", runs["cgru"], "-i", corpus / "valid.de").out
    (tmp_path / "out").write_text(output, "utf-8")
    expected = command("evaluate", tmp_path / "out", "--reference", corpus / "valid.en")
    assert command("evaluate", tmp_path / "out", *table, "--langs", "de-en").out == expected.out
    assert "--langs" in command("evaluate", tmp_path / "out", *table).err


def test_an_n_best_list_can_be_rescored(command, runs, tmp_path):
    listed = command("translate", runs["cgru"], "--n-best", 2, "--length-penalty", 0, stdin=TEXT).out
    entries = [line.split(" ||| ") for line in listed.splitlines()]
    assert [number for number, _, _ in entries] == ["0", "0", "1", "2", "2"]
    (tmp_path / "source").write_text(TEXT)
    rescored = command("score", runs["cgru"], "--n-best", "-", "--source", tmp_path / "source", stdin=listed).out
    for entry, line in zip(entries, rescored.splitlines(), strict=True):
        *start, score = line.split(" ||| ")
        assert start == entry[:2]
        assert not entry[1] or float(score) == pytest.approx(float(entry[2]), abs=1e-3)
    refused = command("score", runs["cgru"], "--n-best", "-", "--source", tmp_path / "source", stdin="3 ||| a ||| 0\n")
    assert "line 1: the id is 3, but there are 3 sources" in refused.err


def test_bars_in_a_translation_stay_text():
    entry = format_entry(0, "a ||| b", -1)
    assert entry.count("|||") == 2 and parse_entry(entry, "list", 1, 1) == (0, "a ||| b")


def test_json_lines_and_heat_maps(command, runs, tmp_path):
    done = command(
        "translate", *runs.values(), "--json", "--n-best", 2, "--heat-maps", tmp_path, stdin=TEXT + "$\\frac{$\n"
    )
    first, blank, *_ = map(json.loads, done.out.splitlines())
    (sentence,) = first["sentences"]
    assert len(sentence["attention"]) == len(sentence["token_scores"]) == len(sentence["tokens"])
    assert (len(first["alternatives"]), blank["id"], blank["text"]) == (1, 1, "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1-1.png", "3-1.png", "4-1.png"]


def test_score_prints_a_line_for_each_pair(command, runs, corpus):
    expected = payoff.load(runs["cgru"]).score(read_lines(corpus / "valid.de"), read_lines(corpus / "valid.en"))
    printed = command("score", runs["cgru"], "--corpus", corpus / "valid", "--batch-size", 3).out
    assert list(map(float, printed.split())) == pytest.approx(expected, abs=1e-3)


def test_a_failed_translation_leaves_no_file_and_no_input_is_overwritten(command, runs, tmp_path):
    source, out = tmp_path / "in.de", tmp_path / "out.en"
    source.write_bytes(TEXT.encode() + b"Gr\xfc\xdfe\n")
    out.write_text("earlier")
    assert "line 4" in command("translate", runs["cgru"], "-i", source, "-o", out).err
    assert out.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2
    for target in (source, runs["cgru"] / "model/config.json"):
        assert "would be overwritten" in command("translate", runs["cgru"], "-i", source, "-o", target).err


def test_a_pipe_is_answered_line_by_line_in_any_locale_and_may_close_early(runs):
    environment = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*PAYOFF, "translate", runs["cgru"], "--json"], env=environment, bufsize=0, **pipes
    ) as process:
        for _ in range(2):
            process.stdin.write("Die Ärztin liest.\n".encode())
            assert "▁Ärztin" in json.loads(process.stdout.readline())["sentences"][0]["source_tokens"]
        process.stdout.close()
        process.stdin.write(b"Der Mann liest.\n")
        assert (process.wait(60), process.stderr.read()) == (1, b"")


@pytest.mark.parametrize("reward", ["hamming", "edit", "bleu"])
def test_augment(command, reward):
    lines = ["a b c d e f", "", "g h a b"] * 50
    arguments = "augment", "--reward", reward, "--tau", 0.85, "--samples", 2
    done = command(*arguments, stdin="\r\n".join(lines))
    assert done == command(*arguments, stdin="\n".join(lines))
    rows = list(map(json.loads, done.out.splitlines()))
    assert [row["line"] for row in rows] == [number for number in range(1, 151) for _ in range(2)]
    assert all(a["weight"] + b["weight"] == pytest.approx(1) for a, b in zip(rows[::2], rows[1::2], strict=True))
    assert {word for row in rows for word in row["target"].split()} == set("abcdefgh")
    assert 50 < sum(row["target"] != lines[row["line"] - 1] for row in rows) < 200
    assert ({row["weight"] for row in rows} == {0.5}) == (reward != "bleu")
