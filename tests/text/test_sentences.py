import random

import pytest

from payoff.text import join_sentences, split_sentences, split_to_fit


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("de", ["Am 3. Oktober kam Dr. Weiß z. B. als 12. Gast.", "Das war 1990.", "Wer weiß es?"]),
        ("en-GB", ["Ms. Lee paid $3.50 at 9 a.m. Friday.", "She was 30.", "Nobody minded!"]),
        ("en", ["1. Open the door.", '"Well ..." she said.']),
        ("zh_CN", ["今天下雨。", "你带伞了吗？"]),
        ("ja", ["雨です。", "傘はありますか？"]),
        ("xx", ["One thing.", "Another thing."]),
        ("de", ["Ein Satz ohne Ende"]),
        ("de", []),
    ],
)
def test_paragraphs_split_and_rejoin(language, sentences):
    paragraph = ("" if language[:2] in ("zh", "ja") else " ").join(sentences)
    assert split_sentences(f" {paragraph} ", language) == sentences
    assert join_sentences(sentences, language) == paragraph


def test_nothing_is_lost(punctuated_lines):
    for line in punctuated_lines:
        for parts in split_sentences(line, "de"), split_to_fit(line, len, 4):
            assert all(parts) and "".join("".join(parts).split()) == "".join(line.split())


def test_a_line_of_a_megabyte_is_split():
    assert split_sentences("Der Hund läuft weg. " * 50_000, "de") == ["Der Hund läuft weg."] * 50_000


@pytest.mark.parametrize("language", ["de", "en"])
@pytest.mark.parametrize("corpus_name", ["multi30k/test2016", "wmt-news/newstest2017"])
def test_real_sentences_are_rarely_split_and_mostly_found(corpus_name, language, real_lines):
    lines = real_lines(f"{corpus_name}.{language}")
    assert sum(len(split_sentences(line, language)) > 1 for line in lines) < 0.006 * len(lines)
    ended = [line for line in lines if line.endswith(".")]
    paragraphs = [ended[start : start + 4] for start in range(0, len(ended), 4)]
    found = sum(len(set(part) & set(split_sentences(" ".join(part), language))) for part in paragraphs)
    assert found > 0.9 * len(ended)


def count_words(text):
    return len(text.split())


def test_cuts_prefer_punctuation_then_spaces_then_characters():
    assert split_to_fit("a b c; d e, f g h i", count_words, 6) == ["a b c;", "d e, f g h i"]
    assert split_to_fit("a b c, d e f g h", count_words, 5) == ["a b c,", "d e f g h"]
    assert split_to_fit("abc defgh", len, 5) == ["abc", "defgh"]
    assert split_to_fit("abcdef", len, 3) == ["abc", "def"]
    assert split_to_fit("short, enough", count_words, 2) == ["short, enough"]
    assert split_to_fit("漢字", lambda text: len(text.encode()), 2) == ["漢", "字"]


@pytest.mark.parametrize("words", [2000, 100_000])
def test_an_endless_sentence_is_measured_only_a_few_times_over(words):
    sentence = " ".join(random.Random(0).choices(["and", "then", "more,", "of", "it"], k=words))
    measured = []
    parts = split_to_fit(sentence, lambda text: measured.append(len(text)) or count_words(text), 50)
    assert " ".join(parts) == sentence and max(map(count_words, parts)) <= 50
    assert sum(measured) < 8 * len(sentence) and len(parts) < words / 20
