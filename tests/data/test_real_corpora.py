import gzip
import json
import re
from xml.etree import ElementTree

import pytest
from data.corpus_writers import read

from payoff.data import read_segments
from payoff.languages import Langs


def tidy(text):
    return re.sub(r"\s+", " ", text).strip()


def lines(path):
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return data.decode().removesuffix("\n").split("\n")


def test_tatoeba(real_data):
    path = real_data / "tatoeba/all.en-de.tsv.gz"
    pairs = read(path, Langs("en", "de"))
    assert len(pairs) == 169_197
    assert pairs == [tuple(map(tidy, line.split("\t"))) for line in lines(path)]


def test_tmx(real_data):
    path = real_data / "formats/tico19.en-zh.tmx.gz"
    units = ElementTree.fromstring(gzip.decompress(path.read_bytes())).iter("tu")
    pairs = read(path, Langs("en", "zh"))
    assert len(pairs) == 3071
    assert pairs == [tuple(tidy(segment.text) for segment in unit.iter("seg")) for unit in units]


@pytest.mark.parametrize(("number", "count"), [(191, 13), (192, 10)])
def test_xliff(real_data, number, count):
    path = real_data / f"formats/sap-{number}.en-ja.xlf"

    def bare(markup):
        return tidy(re.sub(r"<(bpt|ept|ph)\b[^>]*[^/]>.*?</\1>|<[^>]*>", "", markup))

    units = re.findall(r"<trans-unit id.*?</trans-unit>", path.read_text("utf-8"), re.DOTALL)
    sides = [[re.search(f"<{tag}>(.*?)</{tag}>|$", unit, re.DOTALL) for tag in ("source", "target")] for unit in units]
    pairs = read(path, Langs("en", "ja"))
    assert len(pairs) == count
    assert pairs == [(bare(source[1] or ""), bare(target[1] or "")) for source, target in sides]


def test_json(real_data):
    path = real_data / "formats/iwslt17-valid.de-en.json"
    records = [record["translation"] for record in json.loads(path.read_bytes())]
    assert len(records) == 888
    assert read(path) == [(tidy(record["de"]), tidy(record["en"])) for record in records]
    path = real_data / "formats/wmt16.en-ro.jsonl"
    records = [json.loads(line)["translation"] for line in lines(path)]
    assert len(records) == 16
    assert read(path, Langs("ro", "en")) == [(tidy(record["ro"]), tidy(record["en"])) for record in records]


@pytest.mark.parametrize("year", [2015, 2017])
def test_sgml_equals_the_plain_files(real_data, year):
    news = real_data / "wmt-news"
    assert read(news / f"sgm/newstest{year}-deen") == read(news / f"newstest{year}")


def test_systems_sgml(real_data):
    assert {len(read_segments(path)) for path in (real_data / "wmt17-systems").glob("*.sgm")} == {3004}
    assert {len(read_segments(path)) for path in (real_data / "wmt15-nist").glob("*.sgm")} == {100}


@pytest.mark.parametrize("name", ["dev2010", "dev2012", "tst2010", "tst2011", "tst2012"])
def test_iwslt_xml(real_data, name):
    trees = [ElementTree.parse(real_data / f"iwslt-raw/{name}.{language}.xml") for language in ("de", "en")]
    sides = [[tidy(segment.text) for segment in tree.iter("seg")] for tree in trees]
    assert read(real_data / "iwslt-raw" / name) == list(zip(*sides, strict=True))


def test_next_line_characters_split_nothing(real_data):
    assert len(read(real_data / "wmt-news/newstest2009")) == 2525
