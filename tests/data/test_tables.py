"""Tables whose layout has to be found, and corpora whose sides don't belong together."""

import json
import random

import pytest
from data.corpus_writers import DE_EN, accounted, archive, prefix, read, table, tsv, workbook, write

from payoff import PayoffError
from payoff.data import DataSettings, open_corpus
from payoff.data.demo import generate
from payoff.languages import Langs

ROWS = [
    ("Der Zug fährt heute später ab, weil es schneit.", "The train leaves later today, because it is snowing."),
    ("Bitte schließen Sie das Fenster, bevor Sie gehen.", "Please close the window, before you leave."),
    ("Wir wissen nicht, wo der Schlüssel liegt.", "We do not know, sadly, where the key is."),
    ("Sie kauft Brot, und er kocht die Suppe.", "She buys bread, and he cooks the soup."),
]
FRENCH = [
    "Le train partira plus tard aujourd'hui parce qu'il neige.",
    "Veuillez fermer la fenêtre avant de partir.",
    "Nous ne savons pas où se trouve la clé.",
    "Elle achète du pain et il prépare la soupe.",
]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (None, "msg_{n}|{de}|{en}"),
        (None, "{n}|{en}|{de}|CC-BY"),
        (None, "manual.docx|{de}|{en}"),
        (None, "{fr}|{en}|{de}"),
        (None, "20260102~09000{n}|JS|0|EN-GB|{en}|DE-AT|{de}"),
        ("%20260102~090000|%User ID|%TU=4|%EN-GB|%Wordfast TM|%DE-AT|%---", "2026~{n}|JS|0|EN-GB|{en}|DE-AT|{de}"),
        ("Nr|Alt|Neu", "{n}|{de}|{en}"),
        ("String ID|Alt|Neu", "msg_{n}|{de}|{en}"),
        ("Tiedosto|Lähde|Kohde", "ohje.docx|{en}|{de}"),
        ("Quelltext|Zieltext", "{en}|{de}"),
        ("srcLang|trgLang|source|target", "en|de|{en}|{de}"),
    ],
)
def test_the_sides_are_found_by_what_the_columns_hold(tmp_path, header, row):
    lines = [row.format(n=n, de=de, en=en, fr=FRENCH[n]) for n, (de, en) in enumerate(ROWS)]
    assert read(tsv(tmp_path / "c.tsv", [line.split("|") for line in filter(None, [header, *lines])])) == ROWS


def test_swapped_columns_are_named(tmp_path):
    _, account = accounted(tsv(tmp_path / "c.tsv", [row[::-1] for row in ROWS]))
    assert account.notes == ["de from column 2, en from column 1, as their text shows them to be swapped"]


def test_two_columns_in_one_language_are_not_chosen_between(tmp_path):
    name = tsv(tmp_path / "c.tsv", [(f"Note that {en}", de, en) for de, en in ROWS])
    with pytest.raises(PayoffError, match="which columns .* hold de and en"):
        read(name)


def test_rows_that_name_their_languages_are_read_by_them(tmp_path):
    rows = [("ｄｅ", "en", *ROWS[0]), ("en-US", "de", *ROWS[1][::-1]), ("en", "fr", ROWS[2][1], FRENCH[2])]
    labels = "source_lang", "target_lang", "source", "target"
    records = "\n".join(json.dumps(dict(zip(labels, row, strict=True))) for row in rows)
    for name in (table(tmp_path / "c.csv", [labels, *rows]), write(tmp_path / "c.jsonl", records)):
        pairs, account = accounted(name)
        assert (pairs, account.dropped) == (ROWS[:2], {"not in both de and en": 1})


@pytest.mark.parametrize("heading", ["locale", "Target language"])
def test_one_column_of_languages_picks_the_rows(tmp_path, heading):
    rows = [row for (de, en), fr in zip(ROWS, FRENCH, strict=True) for row in ((en, fr, "fr"), (en, de, "de-DE"))]
    name = table(tmp_path / "c.csv", [("source", "translation", heading), *rows])
    assert read(name) == ROWS
    assert read(name, Langs("en", "de")) == [row[::-1] for row in ROWS]


def test_a_heading_of_another_script_or_region_is_not_taken(tmp_path):
    name = table(tmp_path / "c.csv", [("en", "Chinese (Traditional)", "zh-CN", "Portuguese (Portugal)"), "abcd"])
    assert [read(name, Langs("en", code))[0][1] for code in ("zh_TW", "zh-Hans", "zh", "pt")] == list("bccd")
    with pytest.raises(PayoffError, match="no column for pt_BR"):
        read(name, Langs("en", "pt_BR"))


def test_no_row_of_text_is_taken_for_a_title(tmp_path):
    rows = [*ROWS[:2], ("Deutsch", "English"), *ROWS[2:]]
    assert read(tsv(tmp_path / "c.tsv", rows)) == rows
    waiting = [("Noch nicht übersetzt.", ""), ("Ohne Punkt", "")]
    assert read(tsv(tmp_path / "c.tsv", [*waiting, *ROWS])) == [*waiting, *ROWS]
    assert read(tsv(tmp_path / "c.tsv", [waiting[0][:1], *ROWS])) == [waiting[0], *ROWS]
    keyed = [("save", "Speichern", "Save"), *((f"msg_{n}", *row) for n, row in enumerate(ROWS))]
    assert read(tsv(tmp_path / "c.tsv", keyed)) == [("Speichern", "Save"), *ROWS]
    words = [("Katze", ""), ("Hund", "dog"), ("Maus", "mouse")]
    assert read(tsv(tmp_path / "c.tsv", words)) == words


def test_every_row_is_a_pair_or_is_counted(tmp_path):
    rows = [("Travel phrases", ""), (), ("de", "en"), ROWS[0], ("", ""), ("de", "en"), ROWS[1]]
    pairs, account = accounted(tsv(tmp_path / "c.tsv", rows))
    assert (pairs, account.dropped) == (ROWS[:2], {"above the table": 1, "empty": 2, "repeating the header": 1})


def test_the_header_can_be_named(tmp_path):
    rows = [("Hund", "dog"), ("Deutsch", "English"), ("Katze", "cat")]
    assert read(tsv(tmp_path / "c.tsv", rows), header=2) == rows[2:]
    assert read(tsv(tmp_path / "c.tsv", rows), header=0) == rows


@pytest.mark.parametrize("mark", [",", ";"])
def test_a_text_file_of_sentences_is_read_in_whole_lines(tmp_path, mark):
    lines = ["Original", "", *(de.replace(",", mark) for de, _ in ROWS)]
    assert read(write(tmp_path / "c.txt", "\n".join(lines))) == [(line, None) for line in lines]


@pytest.mark.parametrize("separator", [",", ";", " ||| "])
def test_a_text_file_of_pairs_is_a_table(tmp_path, separator):
    rows = [tuple(text.replace(",", "") for text in row) for row in ROWS]
    assert read(write(tmp_path / "c.txt", "\n".join(map(separator.join, rows)))) == rows


def test_sentences_in_a_csv_are_not_cut_at_their_commas(tmp_path):
    with pytest.raises(PayoffError, match="en side .* is in German"):
        read(write(tmp_path / "c.csv", "\n".join(de for de, _ in ROWS)))


def test_a_line_break_in_a_cell_shows_a_tsv_to_be_a_spreadsheets(tmp_path):
    rows = [(de.replace(" ", "\n", 1), en) for de, en in ROWS]
    assert read(table(tmp_path / "c.tsv", rows, delimiter="\t")) == ROWS


def test_only_targets_keep_their_typographic_spaces(tmp_path):
    pair = ("Prix\u00a0: 5\u202f€", "Preis:\u00a05\u202f€")
    for name in (prefix(tmp_path, [pair]), tsv(tmp_path / "c.tsv", [DE_EN, pair])):
        assert read(name) == [("Prix : 5 €", pair[1])]


def test_a_workbook_with_several_sheets_needs_one_named(tmp_path):
    name = workbook(tmp_path / "c.xlsx", Old=[DE_EN, ROWS[0]], New=[(*DE_EN, "Limit"), (*ROWS[1], 40)])
    with pytest.raises(PayoffError, match="several sheets: Old, New.*data.sheet"):
        read(name)
    assert read(name, sheet=1) == ROWS[:1]
    assert list(open_corpus(name, DE_EN, DataSettings(sheet="new"))) == [(*ROWS[1], {"limit": "40"})]


def test_an_archive_of_several_corpora_is_not_chosen_from(tmp_path):
    name = archive(tmp_path / "c.zip", dict.fromkeys(["a.de", "a.en", "b.de", "b.en"], "x"))
    with pytest.raises(PayoffError, match="must hold one corpus in de-en, and it holds: a.de"):
        read(name)


def test_sides_in_the_wrong_language_are_refused(tmp_path):
    with pytest.raises(PayoffError, match="sides of .* are swapped.*check_languages"):
        accounted(prefix(tmp_path, [row[::-1] for row in ROWS]))
    name = prefix(tmp_path, [(fr, en) for fr, (_, en) in zip(FRENCH, ROWS, strict=True)])
    with pytest.raises(PayoffError, match="de side of .* is in French, not German"):
        accounted(name)
    assert len(accounted(name, check_languages=False)[0]) == 4
    with pytest.raises(PayoffError, match="de side of .* is in English"):
        accounted(write(tmp_path / "sources.txt", "\n".join(en for _, en in ROWS)))


def test_a_language_that_the_identifier_cannot_judge_passes(tmp_path):
    for langs in (Langs("hi_Latn", "en"), Langs("gsw", "en"), Langs("src", "tgt")):
        assert accounted(tsv(tmp_path / "c.tsv", ROWS), langs)[0] == ROWS


@pytest.mark.parametrize(("lost", "side", "match"), [(1, 1, r"target n - 1"), (3, 0, r"target n \+ 3")])
def test_sides_that_drift_apart_are_refused_with_the_line(tmp_path, lost, side, match):
    sides = [list(own) for own in zip(*generate(300, seed=5), strict=True)]
    sides[side] = sides[side][:120] + sides[side][120 + lost :] + sides[side][:lost]
    name = prefix(tmp_path, list(zip(*sides, strict=True)))
    with pytest.raises(PayoffError, match=rf"drift apart at about line 1(1[6-9]|2\d):.*{match}"):
        accounted(name)
    assert len(accounted(name, check_alignment=False)[0]) == 300


def test_lengths_that_say_nothing_raise_no_alarm(tmp_path):
    draw = random.Random(0).randint
    for size in (12, 30, 100, 3000):
        assert (
            len(accounted(prefix(tmp_path, [("1" * draw(1, 90), "2" * draw(1, 90)) for _ in range(size)]))[0]) == size
        )
