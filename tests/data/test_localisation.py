"""TMX, XLIFF and WMT's XML, as their specifications and their tools write them."""

import pytest
from data.corpus_writers import accounted, read, write

from payoff import PayoffError
from payoff.data.segments import read_references, read_segments
from payoff.languages import Langs

EN_DE = Langs("en", "de")


def memory(path, *units, encoding="utf-8"):
    versions = ("".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in own.items()) for own in units)
    body = "".join(f"<tu>{own}</tu>\n" for own in versions)
    return write(path, f'<?xml version="1.0" encoding="{encoding}"?><tmx><body>{body}</body></tmx>', encoding)


def job(path, units, header=""):
    spaces = 'xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:sdl="urn:sdl" xmlns:mq="MQXliff"'
    file = f'<file source-language="en-GB" target-language="de-DE"><header>{header}</header><body>{units}</body></file>'
    return write(path, f"<xliff {spaces}>{file}</xliff>")


def marked(*texts):
    return " ".join(f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in texts)


def test_each_marked_segment_is_a_pair_matched_by_its_id(tmp_path):
    sources = marked((4, "Sit."), (5, "Stay."), (6, "Fetch."))
    targets = marked((6, "Hol."), (4, "Sitz."), (5, ""))
    unit = f"<source>Sit. Stay. Fetch.</source><seg-source>{sources}</seg-source><target><g>{targets}</g></target>"
    whole = f"<source>Up. Down.</source><seg-source>{marked((1, 'Up.'), (2, 'Down.'))}</seg-source>"
    units = f"<trans-unit>{unit}</trans-unit><trans-unit>{whole}<target>Auf und ab.</target></trans-unit>"
    pairs, account = accounted(job(tmp_path / "a.xlf", units), EN_DE)
    assert pairs == [("Sit.", "Sitz."), ("Fetch.", "Hol."), ("Up. Down.", "Auf und ab.")]
    assert account.dropped == {"not translated": 1}


@pytest.mark.parametrize(
    ("unit", "target", "reason"),
    [
        ("", "", None),
        ('approved="no"', 'state="translated" state-qualifier="fuzzy-match"', None),
        ('approved="yes"', 'state="needs-review-translation"', None),
        ('mq:status="ManuallyConfirmed"', "", None),
        ("", 'state="new"', "state new"),
        ("", 'state="needs-l10n"', "state needs-l10n"),
        ("", 'state-qualifier="mt-suggestion"', "state mt-suggestion"),
        ('mq:status="PreTranslated"', "", "state PreTranslated"),
        ('translate="no"', "", 'translate="no"'),
    ],
)
def test_a_target_that_is_not_yet_a_translation_is_counted(tmp_path, unit, target, reason):
    units = "<trans-unit><source>Yes</source><target>Ja</target></trans-unit>"
    units += f"<trans-unit {unit}><source>No</source><target {target}>Nein</target></trans-unit>"
    name = job(tmp_path / "a.mqxliff", units)
    pairs, account = accounted(name, EN_DE)
    assert pairs == [("Yes", "Ja"), ("No", "Nein")][: 1 if reason else 2]
    assert [reason in own for own in account.dropped] == ([True] if reason else [])
    assert len(read(name, EN_DE, unfinished=True)) == (1 if "translate=" in unit else 2)


def test_a_trados_job_with_drafts_tracked_changes_and_its_document_inside(tmp_path):
    sources = marked(("1_x0020_a", "Sit."), (2, "Stay."), (3, "Fetch."))
    changed = '<mrk mtype="x-sdl-deleted">Platz</mrk><mrk mtype="x-sdl-added">Sitz</mrk>.'
    targets = marked(("1_x0020_a", changed), (2, "Geh."), (3, "Fetch."))
    levels = '<sdl:seg id="1 a" conf="Translated"/><sdl:seg id="2" conf="Draft"/><sdl:seg id="3" origin="source"/>'
    unit = f"<source/><seg-source>{sources}</seg-source><target>{targets}</target><sdl:seg-defs>{levels}</sdl:seg-defs>"
    header = f'<reference><internal-file form="base64">{"QUJD" * 3_000_000}</internal-file></reference>'
    pairs, account = accounted(job(tmp_path / "a.sdlxliff", f"<trans-unit>{unit}</trans-unit>", header), EN_DE)
    assert pairs == [("Sit.", "Sitz.")]
    assert sorted(reason.split(" (")[0] for reason in account.dropped) == [
        "in the state Draft",
        "in the state Not Translated",
    ]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ('Up<ph id="1">&lt;br/></ph>down', "Up<br/>down"),
        ('Up<x id="1" ctype="lb"/>down', "Up down"),
        ('Up<x id="1" equiv-text="&#10;"/>down', "Up down"),
        ('Up<x id="71"/>down', "Up<x1/>down"),
        ('Hi <x id="1" equiv-text="${user}"/>', "Hi ${user}"),
        ('<g id="40">A <g id="41">b</g></g> <x id="42"/>', "<g1>A <g2>b</g2></g1> <x3/>"),
        ('<bx id="7" rid="r"/>A<ex id="8" rid="r"/>', "<g1>A</g1>"),
        ('<bpt id="1">&lt;a title="<sub>Tip</sub>"></bpt>A<ept id="1">&lt;/a></ept>', '<a title="Tip">A</a>'),
        ('<bpt id="3">{}</bpt>A<ept id="3">{}</ept> <ph id="4">{}</ph>', "<g1>A</g1> {}"),
        ('<ph id="1">&lt;mq:rxt displaytext="x" val="&amp;lt;hr&amp;gt;" /></ph>A', "<hr>A"),
        ('A <mrk mtype="term">b<!-- note -->c</mrk>', "A bc"),
    ],
)
def test_inline_codes_stay(tmp_path, markup, text):
    name = job(tmp_path / "a.xlf", f"<trans-unit><source>{markup}</source><target>{markup}</target></trans-unit>")
    assert read(name, EN_DE) == [(text, text)]


def test_a_code_has_one_number_on_both_sides(tmp_path):
    en = '<bpt i="1" x="8"/>Red<ept i="1"/> <hi>car</hi> <ph x="9"/>'
    de = '<ph x="9"/> <bpt i="5" x="8"/>rotes<ept i="5"/> Auto'
    assert read(memory(tmp_path / "a.tmx", {"en": en, "de": de}), EN_DE) == [
        ("<g1>Red</g1> car <x2/>", "<x2/> <g1>rotes</g1> Auto")
    ]


def test_xliff_2_has_its_own_states_and_codes(tmp_path):
    data = '<originalData><data id="a">[b]</data><data id="z">[/b]</data><data id="n">%d</data></originalData>'
    coded = (
        '<pc id="1" dataRefStart="a" dataRefEnd="z">{}</pc> <ph id="2" dataRef="n"/> <sc id="3"/>x<ec startRef="3"/>'
    )
    segments = "<segment state='initial'><source>Old</source><target>Old</target></segment><ignorable/>"
    segments += f"<segment><source>{coded.format('Page')}</source><target>{coded.format('Seite')}</target></segment>"
    name = write(
        tmp_path / "a.xlf", f'<xliff srcLang="en" trgLang="de"><file><unit>{data}{segments}</unit></file></xliff>'
    )
    pairs, account = accounted(name, EN_DE)
    assert pairs == [("[b]Page[/b] %d <g1>x</g1>", "[b]Seite[/b] %d <g1>x</g1>")]
    assert account.dropped.total() == 1


@pytest.mark.parametrize(
    ("asked", "offered", "used"),
    [
        ("zh-Hans", ["zh-TW", "zh-CN", "zh-SG"], ["zh-CN", "zh-SG"]),
        ("zh_CN", ["zh-HK", "zh-CN", "zh-SG"], ["zh-CN"]),
        ("zh_TW", ["zh", "zh-Hant"], ["zh-Hant"]),
        ("zh", ["zh-TW", "zh-CN"], ["zh-CN"]),
        ("zh", ["zh-TW"], ["zh-TW"]),
        ("fr_CA", ["fr", "fr-FR", "FR-ca"], ["FR-ca"]),
        ("fr_CA", ["fr-FR", "fr"], ["fr"]),
        ("fr", ["fr-FR", "fr-CA"], ["fr-FR", "fr-CA"]),
        ("sr_Latn", ["sr-Cyrl-RS", "sr-Latn-RS"], ["sr-Latn-RS"]),
        ("es_419", ["es-ES", "es-419"], ["es-419"]),
        ("no", ["nn-NO", "nb-NO"], ["nb-NO"]),
    ],
)
def test_no_other_script_or_region_is_read_than_the_one_asked_for(tmp_path, asked, offered, used):
    name = memory(tmp_path / "a.tmx", *({"en-US": "x", tag: tag} for tag in offered))
    pairs, account = accounted(name, Langs("en", asked))
    assert [target for _, target in pairs] == used
    assert account.notes == [f"the language tags en-US and {tag}" for tag in used]
    assert account.dropped.total() == len(offered) - len(used)


def test_another_region_is_refused_unless_it_is_named(tmp_path):
    name, langs = memory(tmp_path / "a.tmx", {"en": "Tea", "pt-PT": "Chá"}), Langs("en", "pt_BR")
    with pytest.raises(PayoffError, match="no translated unit in en and pt_BR. Its languages are: en, pt-PT"):
        read(name, langs)
    assert read(name, langs, target_column="pt-PT") == [("Tea", "Chá")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252"])
def test_characters_that_xml_bars_cost_no_unit(tmp_path, encoding, monkeypatch):
    monkeypatch.setattr("payoff.data.xml_units._CHUNK_BYTES", 90)
    units = [
        {"en": f"{'x' * n}e&#x1E;mail&#11;now &#xD83D;&#xDE00;&#228;", "de": "Tür\x1fgriff\x02da"} for n in range(50)
    ]
    pairs = read(memory(tmp_path / "a.tmx", *units, encoding=encoding), EN_DE)
    assert pairs == [(f"{'x' * n}e-mail now 😀ä", "Türgriff da") for n in range(50)]


def test_a_wmt_test_set_gives_each_of_its_texts(tmp_path):
    def text(role, attributes, *segments):
        body = "".join(f'<seg id="{number}">{own}</seg>' for number, own in segments)
        return f"<{role} {attributes}><p>{body}</p></{role}>"

    first = text("src", 'lang="en"', (1, "One"), (2, "Two")) + text(
        "ref", 'lang="de" translator="A"', (1, "Eins"), (2, "Zwei")
    )
    first += text("ref", 'lang="de" translator="B"', (2, "Zwo")) + text(
        "hyp", 'lang="de" system="s"', (1, "1"), (2, "2")
    )
    suite = text("src", 'lang="en"', (1, "Three"))
    name = write(tmp_path / "a.en-de.xml", f"<dataset><doc>{first}</doc><doc>{suite}</doc></dataset>")
    assert read(name, EN_DE) == [("One", "Eins"), ("Two", "Zwei"), ("Three", "")]
    assert read_segments(name) == ["One", "Two", "Three"]
    assert read_segments(name, role="hyp") == ["1", "2", ""]
    assert read_references(name, "utf-8") == [["Eins", "Zwei", ""], ["", "Zwo", ""]]
