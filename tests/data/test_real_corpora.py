import gzip
import json
import re
from xml.etree import ElementTree

import pytest
from data.corpus_writers import DE_EN, read

from payoff import PayoffError
from payoff.data import DataSettings, Pair, open_corpus, read_segments
from payoff.data.alignment import in_step
from payoff.data.pair import Account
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
    assert [(en, tidy(de)) for en, de in pairs] == [tuple(map(tidy, line.split("\t"))) for line in lines(path)]
    assert read(path) == [(tidy(de), en) for en, de in pairs]


def test_tmx(real_data):
    path = real_data / "formats/tico19.en-zh.tmx.gz"
    units = ElementTree.fromstring(gzip.decompress(path.read_bytes())).iter("tu")
    pairs = read(path, Langs("en", "zh"))
    assert len(pairs) == 3071
    assert pairs == [tuple(tidy(segment.text) for segment in unit.iter("seg")) for unit in units]


@pytest.mark.parametrize(("number", "count"), [(191, 15), (192, 10)])
def test_xliff(real_data, number, count):
    path = real_data / f"formats/sap-{number}.en-ja.xlf"

    def segments(tag):
        for unit in ElementTree.parse(path).iterfind(".//{*}trans-unit"):
            marks = unit.findall(f"{{*}}{tag}/{{*}}mrk[@mtype='seg']")
            if unit.get("translate") != "no" and "".join(unit.find("{*}target").itertext()):
                yield from (
                    tidy("".join(own.itertext())) for own in marks or unit.findall(f"{{*}}{tag.removeprefix('seg-')}")
                )

    pairs = read(path, Langs("en", "ja"))
    assert len(pairs) == count
    assert pairs == list(zip(segments("seg-source"), segments("target"), strict=True))


def test_a_memory_keeps_the_placeholders_of_its_table(real_data):
    software, langs = real_data / "software", Langs("en", "de")
    assert read(software / "train.tmx.gz", langs) == read(software / "train.csv", langs)


@pytest.mark.parametrize("name", ["multi30k/train", "europarl/train", "wmt-mixed/train", "markup/train"])
def test_sound_corpora_pass_the_checks_and_a_lost_line_does_not(real_data, name):
    pairs = list(open_corpus(str(real_data / name), DE_EN, DataSettings()).verified(Account()))
    targets = [pair.target for pair in pairs]
    shifted = map(Pair, (pair.source for pair in pairs), [*targets[:700], *targets[701:], ""], strict=True)
    with pytest.raises(PayoffError, match=r"about line (69[6-9]|70\d):"):
        list(in_step(name, shifted, "line"))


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
