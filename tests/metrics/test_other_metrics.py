import math
import random
from itertools import zip_longest
from types import SimpleNamespace

import pytest
from nltk import edit_distance
from nltk.translate.meteor_score import meteor_score
from nltk.translate.nist_score import corpus_nist

from payoff.errors import PayoffError
from payoff.metrics import Segments, create_metric


def hamming_distance(left, right):
    return sum(a != b for a, b in zip_longest(left, right))


@pytest.mark.parametrize(("name", "distance"), [("hamming", hamming_distance), ("edit", edit_distance)])
def test_word_distances(awkward, name, distance):
    def reward(left, right):
        return 1 - distance(left, right) / max(len(left), len(right), 1)

    pairs = zip(awkward.hypotheses, awkward.references, strict=True)
    expected = [max(reward(text.split(), each.split()) for each in texts) for text, texts in pairs]
    assert create_metric(f"{name}(tokenize=none)").rewards(awkward) == pytest.approx(expected)


def test_a_corpus_distance_pools_the_words():
    assert create_metric("edit").score(Segments(["a b c", "x"], [["a b c"], ["y"]])) == 75


def test_nist_with_one_reference_equals_nltk():
    rng = random.Random(0)
    hypotheses, references = ([rng.choices("abcde", k=rng.randint(6, n)) for _ in range(40)] for n in (12, 16))
    segments = Segments([" ".join(words) for words in hypotheses], [[" ".join(words)] for words in references])
    expected = corpus_nist([[words] for words in references], hypotheses)
    assert create_metric("nist").score(segments) == pytest.approx(expected)


def test_nist_pools_several_references():
    # Of 7 reference words, a is 3, and b and c are 1 each. Both "a b" and "a c" follow one a in 3.
    unigrams = (2 * math.log2(7 / 3) + 2 * math.log2(7)) / 4
    bigrams = 2 * math.log2(3) / 3
    segments = Segments(["a b a c"], [["a b d", "a c e a"]])
    assert create_metric("nist").score(segments) == pytest.approx(unigrams + bigrams)


def test_nist_halves_at_two_thirds_of_the_mean_reference_length():
    assert create_metric("nist").score(Segments(["a c"], [["a b", "c d e f"]])) == pytest.approx(math.log2(6) / 2)


def test_nist_lowercases_only_a_to_z():
    def score(spec, hypothesis):
        return create_metric(spec).score(Segments([hypothesis], [["a я"]]))

    assert score("nist", "A я") == 1
    assert score("nist", "a Я") == score("nist(lowercase=false)", "A я") == 0.5


def test_the_nist_reward_minds_word_order():
    exact, shuffled, single = create_metric("nist").rewards(
        Segments(["a b c d", "d c b a", "a"], [["a b c d"]] * 2 + [["a"]])
    )
    assert exact == single == 1
    assert 0 < shuffled < 0.6


def test_meteor_equals_nltk_without_synonyms(awkward):
    nothing = SimpleNamespace(synsets=lambda word: [])
    pairs = zip(awkward.hypotheses, awkward.references, strict=True)
    expected = [meteor_score([each.split() for each in texts], text.split(), wordnet=nothing) for text, texts in pairs]
    assert create_metric("meteor(tokenize=none)").rewards(awkward) == pytest.approx(expected)


def test_meteor_stems_in_the_target_language():
    segments = Segments(["kleine Häuser"], [["kleines Haus"]])
    german, czech = create_metric("meteor", "de"), create_metric("meteor", "cs")
    assert german.score(segments) == pytest.approx(100 * (1 - 0.5 / 2**3))
    assert czech.score(segments) == 0
    assert "variant:nltk|stem:snowball-de|syn:none" in german.signature


def test_meteor_without_wordnet_says_how_to_get_it(monkeypatch):
    def absent(word):
        raise LookupError

    monkeypatch.setattr("payoff.metrics.meteor.wordnet", SimpleNamespace(synsets=absent))
    with pytest.raises(PayoffError, match="nltk.downloader wordnet"):
        create_metric("meteor(synonyms=true)")
