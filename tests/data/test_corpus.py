import json
import random
from pathlib import Path

import pytest
from data.corpus_writers import DE_EN, PAIRS, WRITERS, prefix, read, table, tsv, write

from payoff.data import DataSettings, Pair, corpus_files, open_corpus
from payoff.errors import PayoffError
from payoff.languages import Langs


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_same_pairs_twice(tmp_path, form):
    corpus = open_corpus(WRITERS[form](tmp_path, PAIRS), DE_EN, DataSettings())
    assert corpus.has_targets
    assert list(corpus) == list(corpus) == [Pair(*pair) for pair in PAIRS]


def test_aligned_files_keep_blank_pairs(tmp_path):
    pairs = [("a", ""), ("", ""), ("c", "d")]
    assert read(prefix(tmp_path, pairs)) == pairs


def test_unequal_line_counts_are_refused_on_opening(tmp_path):
    write(tmp_path / "c.de", "a\nb\nc\n")
    write(tmp_path / "c.en", "a\nb\n")
    with pytest.raises(PayoffError, match=r"c\.de has 3 lines but .*c\.en has 2"):
        open_corpus(str(tmp_path / "c"), DE_EN, DataSettings())
    write(tmp_path / "c.de", "a\nb\n \n\n")
    assert read(tmp_path / "c") == [("a", "a"), ("b", "b")]


@pytest.mark.parametrize(
    ("file", "name", "text"),
    [
        ("c.de", "c", "a, b\nc, d\n"),
        ("c.tsv", "c.tsv", "de\na, b\nc, d\n"),
        ("c.csv", "c.csv", 'id,German\n1,"a, b"\n2,"c, d"\n'),
        ("c.json", "c.json", '{"de": "a, b"}\n{"de": "c, d"}'),
    ],
)
def test_sources_alone(tmp_path, file, name, text):
    write(tmp_path / file, text)
    assert read(tmp_path / name) == [("a, b", None), ("c, d", None)]


@pytest.mark.parametrize(
    "header",
    [
        ("English", "German"),
        ("eng", "deu"),
        ("en_US", "de-AT"),
        ("text_en", "text_de"),
        ("Target (en)", "Source (de)"),
        ("English (United States)", "German (Germany)"),
        ("translation", "source text"),
    ],
)
def test_columns_are_found_by_language_or_role(tmp_path, header):
    assert read(table(tmp_path / "c.csv", [header, ("dog", "Hund")])) == [("Hund", "dog")]


def test_regions_tell_varieties_apart(tmp_path):
    name = tsv(tmp_path / "c.tsv", [("pt-PT", "pt-BR"), ("comboio", "trem")])
    assert read(name, Langs("pt_BR", "pt_PT")) == [("trem", "comboio")]


def test_columns_that_the_user_names(tmp_path):
    name = table(tmp_path / "c.csv", [("Nr", "Alt", "Neu"), ("1", "a, b", "c, d")], delimiter=";")
    assert read(name, source_column="neu", target_column="ALT") == [("c, d", "a, b")]
    name = tsv(tmp_path / "c.tsv", [("Hi.", "Hallo!", "CC-BY"), ("Run!", "Lauf!", "CC-BY")])
    assert read(name, source_column=2) == [("Hallo!", "Hi."), ("Lauf!", "Run!")]


def test_other_columns_come_along(tmp_path):
    def columns(name):
        return [pair.columns for pair in open_corpus(name, DE_EN, DataSettings())]

    assert columns(tsv(tmp_path / "c.tsv", [("de", "Must Have", "en"), ("a", "x", "b")])) == [{"must_have": "x"}]
    assert columns(tsv(tmp_path / "c.tsv", [("a", "b", "x", "")])) == [{"column3": "x"}]
    record = {"translation": {"de": "a", "en": "b"}, "terms": ["x", 1]}
    assert columns(write(tmp_path / "c.jsonl", json.dumps(record))) == [{"terms": ["x", 1]}]


def test_quotes_in_a_tsv_are_text(tmp_path):
    pairs = [('"Halt!"', '"Stop!"'), ('"Eins', "One"), ("Zwei", 'Two"')]
    assert read(tsv(tmp_path / "c.tsv", pairs)) == pairs
    pairs = [('"a ""b"""', "c")]
    assert read(tsv(tmp_path / "c.tsv", pairs), quoted=False) == pairs


def test_json_far_larger_than_its_buffer(tmp_path):
    pairs = [(f"ä{n}" * 300, str(n)) for n in range(2000)]
    text = json.dumps([{"de": de, "en": en} for de, en in pairs], indent=0, ensure_ascii=False)
    assert read(write(tmp_path / "c.json", text)) == pairs
    with pytest.raises(PayoffError, match="line 7998"):
        read(write(tmp_path / "c.json", text[:-20]))


def unit(text):
    return f'<tmx><tu><tuv lang="de"><seg>{text}</seg></tuv><tuv lang="en"><seg>b</seg></tuv></tu></tmx>'


LAUGHS = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
FAULTS = [
    ("c.csv", "fr,it\na,b\n", "no column for de. Its columns are: fr, it"),
    ("c.csv", "de,fr\na,b\n", "no column for en"),
    ("c.csv", "de,en-US,en-GB\na,b,c\n", "several columns for en"),
    ("c.csv", "de,en\na,b\nja, gut,yes\n", "line 3: the row has 3 cells"),
    ("c.csv", 'de,en\na,b\n"c,d\ne,f\n', "line 3: a quote"),
    ("c.csv", 'de,en\n"' + "a\n" * 600_000, "line 2.*1,000,000"),
    ("c.csv", "ja, gut;yes\nnein, nie;no\n", "data.separator"),
    ("c.csv", "k_1,Ein Hund\nk_2,Eine Katze\n", "which columns .* hold de and en.*data.source_column"),
    ("c.csv", "Hund,dog\nDeutsch,English\nKatze,cat\n", "line 2: can't tell whether this is the header.*data.header=2"),
    ("c.csv", "en,de-CH,de-AT\na,b,c\n", "several columns for de"),
    ("c.csv", "one; two\nthree\nfour\n", "not pairs"),
    ("c.csv", "", "is empty"),
    ("c.json", '{"a": "b"}', "which columns.*Its columns are: 1 .a."),
    ("c.json", '[{"de": "a", "en": "b"}', "never closed"),
    ("c.json", '{"de": ["a"], "en": "b"}', "record 1: 'de' is not text"),
    ("c.json", '{"de": "\\ud83d", "en": "b"}', "surrogate"),
    ("c.json", '{"de":' + "[" * 100_000, "line 1.*not JSON"),
    ("c.jsonl", '{"de": "' + "a" * 3_000_000 + '"}', "1,000,000"),
    ("c.parquet", "text", "as Parquet"),
    ("c.tmx", unit("a").replace('"en"', '"fr"'), "no translated unit .* de, fr"),
    ("c.tmx", unit("a & b"), "line 1.*not well-formed"),
    ("c.tmx", unit("<hi>" * 300 + "</hi>" * 300), "nested more than 256"),
    ("c.tmx", unit("a" * 1_000_001), "1,000,000 characters"),
    ("c.tmx", unit("a" * 6_000_000), "5,000,000 bytes"),
    ("c.tmx", f"<!DOCTYPE tmx [{LAUGHS}]>" + unit("&e12;"), "entit"),
    ("c.tmx", '<!DOCTYPE tmx [<!ENTITY e SYSTEM "other.txt">]>' + unit("&e;"), "entit"),
    ("c.xlsx", "", "as a workbook"),
    ("c.zip", "text", "not a zip file"),
    ("c.xml", "<seg>a</seg>", "not a WMT test set"),
    ("c.docx", "", "format of"),
    ("c.de", "a", r"by its prefix: .*c$"),
]


@pytest.mark.parametrize(("name", "text", "cause"), FAULTS, ids=[cause for *_, cause in FAULTS])
def test_faults_name_their_cause(tmp_path, name, text, cause):
    with pytest.raises(PayoffError, match=cause):
        read(write(tmp_path / name, text))


def test_missing_files(tmp_path):
    write(tmp_path / "c.en", "a")
    for name, cause in ("c", "not its source side"), ("x.tsv", "no such file"), ("x/y", "no file .*y.de"):
        with pytest.raises(PayoffError, match=cause):
            read(tmp_path / name)


SPLINTERS = [*b'\0\r\n\t",;<>&[]{}\\\xff\xc3 ']


@pytest.mark.parametrize("form", WRITERS)
def test_damaged_files_give_clean_pairs_or_a_message(tmp_path, form):
    name = WRITERS[form](tmp_path, PAIRS)
    path: Path = corpus_files(name, DE_EN)[0]
    intact, rng = path.read_bytes(), random.Random(form)
    for _ in range(100):
        data = bytearray(intact)
        for _ in range(rng.randint(1, 6)):
            at, other = rng.randint(0, len(data)), rng.randrange(len(intact))
            patch = rng.choice([b"", bytes([rng.choice(SPLINTERS)]), intact[other : other + 30]])
            data[at : at + rng.choice([0, 1, 1, 8, 10_000])] = patch
        path.write_bytes(data)
        try:
            pairs = list(open_corpus(name, DE_EN, DataSettings()))
        except PayoffError:
            continue
        for pair in pairs:
            assert pair.is_empty or Pair.from_line(pair.to_line())[:2] == pair[:2]
