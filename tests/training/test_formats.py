"""The same pairs train the same weights, byte for byte, whatever file they come in."""

import csv
import gzip
import io
import json
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.parquet
import pytest
from tiny import SMALL_MODELS

import payoff
from payoff.data.demo import generate

PAIRS = [*generate(60, seed=3), ('"Ja", sagt er; Tom & Eva < 3 Äpfel', '"Yes," he says; Tom & Eva < 3 apples')]


def lines(rows, end="\n"):
    return "".join(row + end for row in rows)


def spreadsheet(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def parquet():
    sink = io.BytesIO()
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist([{"translation": {"de": de, "en": en}} for de, en in PAIRS]), sink
    )
    return sink.getvalue()


def units(template):
    return lines(template.format(de=escape(de), en=escape(en), id=row) for row, (de, en) in enumerate(PAIRS))


def sides(name, write):
    return {name.format(language): write([pair[side] for pair in PAIRS]) for side, language in enumerate(("de", "en"))}


def sgml(texts):
    return (
        '<srcset>\n<doc sysid="ref">\n'
        + lines(f'<seg id="{n}">{text}</seg>' for n, text in enumerate(texts))
        + "</doc>\n</srcset>\n"
    )


TMX_UNIT = '<tu><tuv xml:lang="EN-US"><seg>{en}</seg></tuv><tuv xml:lang="de-DE"><seg><hi>{de}</hi></seg></tuv></tu>'
XLIFF_UNIT = '<trans-unit id="{id}"><source>{de}</source><target><mrk mtype="term">{en}</mrk></target></trans-unit>'
LANGUAGES = 'source-language="de" target-language="en"'
FORMS = {
    "compressed": sides("c.{}.gz", lambda texts: gzip.compress(lines(texts).encode())),
    "notepad": sides("c.{}", lambda texts: "\ufeff" + lines(["", *texts], " \r\n")),
    "sgml": sides("c.{}.sgm", sgml),
    "tsv": {"c.tsv": lines(map("\t".join, PAIRS))},
    "tsv with a header": {"c.tsv": lines(["English\tGerman", *(f"{en}\t{de}" for de, en in PAIRS)], "\r\n")},
    "spreadsheet tsv": {"c.tsv": spreadsheet([("de", "en"), *PAIRS], delimiter="\t")},
    "csv": {"c.csv": spreadsheet([("de", "en"), *PAIRS])},
    "spreadsheet csv": {
        "c.csv": "\ufeff" + spreadsheet([("My corpus", ""), ("", ""), ("DE", "EN"), *PAIRS, ("", "")], delimiter=";")
    },
    "jsonl": {"c.jsonl": lines(json.dumps({"translation": {"de": de, "en": en}}) for de, en in PAIRS)},
    "json": {"c.json": json.dumps([{"en": en, "de": de} for de, en in PAIRS], indent=2)},
    "parquet": {"c.parquet": parquet()},
    "tmx": {"c.tmx": f'<tmx version="1.4"><header/><body>{units(TMX_UNIT)}</body></tmx>'},
    "xliff": {"c.xlf": f'<xliff version="1.2"><file {LANGUAGES}><body>{units(XLIFF_UNIT)}</body></file></xliff>'},
}


def weights_from(files, folder):
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    corpus = folder / (name if len(files) == 1 else "c")
    payoff.train(langs="de-en", train=corpus, model=SMALL_MODELS["cgru"], steps=1, device="cpu", out=folder / "run")
    return {file.name: file.read_bytes() for file in (folder / "run/model").iterdir()}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return weights_from(sides("c.{}", lines), tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_trains_the_same_model(form, expected, tmp_path):
    assert weights_from(FORMS[form], tmp_path) == expected


@pytest.mark.parametrize("objective", ["ce", "raml"])
def test_the_thesis_recipe_trains_and_translates_raw_text(quick, tmp_path, objective):
    small = {"embedding_size": 8, "state_size": 8}
    run = payoff.train("thesis", **quick, model=small, objective=objective, steps=1, out=tmp_path / "first")
    assert run.metrics[0]["source_sentences"] == 80
    tuned = payoff.train(
        "thesis", **quick, model=run.path, objective="mrt", batch_sentences=1, steps=1, out=tmp_path / "mrt"
    )
    (text,) = tuned.load().translate(["Der Mann liest „das Buch“."])
    assert text and "@@" not in text
