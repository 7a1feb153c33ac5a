import pytest
import typer
from data.corpus_writers import PAIRS, WRITERS, prefix, write
from typer.testing import CliRunner

from payoff.cli.prepare import prepare
from payoff.errors import PayoffError
from payoff.text import load_tokenizer


def run(corpus, out, *more):
    app = typer.Typer()
    app.command()(prepare)
    arguments = ["--langs", "de-en", "--train", corpus, "--out", str(out), *more]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "prepared.json"]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_the_moses_pipeline_writes_text_tokenizer_and_reasons(tmp_path):
    pairs = [("der Hund, ja.", "the dog, yes."), ("der Hund", ""), ("ja", "yes yes yes yes")]
    valid = prefix(tmp_path, [("der Hund.", "the dog.")], "valid")
    options = ["--valid", valid, "--tokenizer", "moses", "--set", "data.max_ratio=3"]
    summary = run(prefix(tmp_path, pairs), tmp_path / "out", *options)
    assert "1 pairs kept; dropped: 1 empty, 1 over the length ratio" in summary
    for name, text in ("train.de", "der Hund , ja .\n"), ("valid.en", "the dog .\n"):
        assert (tmp_path / "out" / name).read_text("utf-8").replace("@@ ", "") == text
    tokenizer = load_tokenizer(tmp_path / "out/tokenizer")
    assert (tmp_path / "out/train.en").read_text("utf-8") == tokenizer.segment_target([pairs[0][1]])[0] + "\n"


def test_formats_give_identical_text_and_tokenizers(tmp_path):
    outputs = []
    for form in "prefix", "csv from a spreadsheet", "tmx":
        (tmp_path / form).mkdir()
        run(WRITERS[form](tmp_path / form, PAIRS), tmp_path / form / "out")
        outputs.append(contents(tmp_path / form / "out"))
    assert outputs[0] == outputs[1] == outputs[2]


def test_a_second_run_replaces_only_its_own_files(tmp_path):
    corpus, out = prefix(tmp_path, PAIRS), tmp_path / "out"
    run(corpus, out, "--train", corpus, "--tokenizer", "segmented")
    assert (out / "train2.de").exists()
    write(out / "notes.txt", "mine")
    run(corpus, out, "--tokenizer", "segmented")
    assert (out / "notes.txt").exists() and not (out / "train2.de").exists()


def test_inputs_and_foreign_folders_are_never_written_to(tmp_path):
    corpus, out = prefix(tmp_path, PAIRS, "train"), tmp_path / "out"
    run(corpus, out, "--tokenizer", "segmented")
    (tmp_path / "mine").mkdir()
    write(tmp_path / "mine/train.de", "mine")
    before = contents(tmp_path)
    for source, folder, cause in [
        (corpus, tmp_path, "holds the input"),
        (str(out / "train"), out, "holds the input"),
        (corpus, tmp_path / "mine", "not made by"),
        (corpus, tmp_path / "mine/train.de", "not made by"),
    ]:
        with pytest.raises(PayoffError, match=cause):
            run(source, folder)
    assert contents(tmp_path) == before
