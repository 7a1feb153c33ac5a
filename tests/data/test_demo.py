import re
from collections import defaultdict

import pytest

from payoff.data.demo import Grammar, generate, write_demo_corpus


@pytest.fixture(scope="module")
def pairs():
    return generate(20000, seed=1)


def test_the_seed_decides_the_corpus(pairs):
    assert generate(50, seed=1) == pairs[:50] != generate(50, seed=2)


def test_sentences_are_short_and_words_few(pairs):
    assert all(5 <= len(german.split()) <= 14 for german, _ in pairs)
    for side in zip(*pairs, strict=True):
        assert 120 <= len(set(re.findall(r"\w+", " ".join(side).lower()))) <= 250
        assert all(re.fullmatch(r"[A-Z][^\W_]*(,? [^\W_]+)+\.", line) for line in side)


@pytest.mark.parametrize(
    ("german", "english"),
    [
        (r"hilft dem Kind\.", r"helps the (child|kid)\b"),
        (r"^Der Mann ruft .* an\.", r"^The man (calls|phones) "),
        (r"^Gestern hat (der|die|das) .* gekauft\.", r"^Yesterday the .*bought |^The .*bought .* yesterday"),
        (r"dass .* aufmacht\.", r"that .* opens "),
        (r"dass .* angerufen hat\.", r"that .* (called|phoned) "),
        (r"^Weil .*, kauft er ", r"^(Because|Since) .*, he buys "),
        (r" einen alten Ball", r"an old ball"),
    ],
)
def test_constructions_are_translated(pairs, german, english):
    found = [target for source, target in pairs if re.search(german, source)]
    assert found and all(re.search(english, target) for target in found)


def test_articles_and_adjectives_agree(pairs):
    text = " ".join(german for german, _ in pairs).lower()
    assert set(re.findall(r"\b(\w+ jung\w*) mann\b", text)) == {
        *("der junge", "den jungen", "dem jungen"),
        *("ein junger", "einen jungen", "einem jungen"),
        *("mein junger", "meinen jungen", "meinem jungen"),
    }


def test_a_sentence_can_have_several_translations():
    grammar, translations = Grammar(0), defaultdict(set)
    for _ in range(30000):
        german, english = grammar.sentence()
        translations[german].add(english)
    assert any(len(wordings) > 1 for wordings in translations.values())


def test_the_parts_share_no_source(tmp_path):
    write_demo_corpus(tmp_path / "corpus")
    sources = set()
    for part, size in [("train", 6000), ("valid", 200), ("test", 300)]:
        german, english = (
            (tmp_path / "corpus" / f"{part}.{language}").read_text("utf-8").splitlines() for language in ("de", "en")
        )
        assert len(german) == len(english) == size
        sources.update(german)
    assert len(sources) == 6500
