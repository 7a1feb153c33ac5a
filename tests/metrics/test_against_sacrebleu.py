import random
from itertools import zip_longest

import pytest
from sacrebleu import BLEU, CHRF, TER
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacremoses import MosesTokenizer

from payoff.errors import PayoffError
from payoff.metrics import Segments, create_metric, evaluate, ngrams
from payoff.metrics.words import WordSplitter

ADD_ONE = {"smooth_method": "add-k", "smooth_value": 1, "effective_order": True}


def assert_equal_to(metric, segments, corpus_oracle, sentence_oracle, to_reward=lambda score: score / 100):
    pairs = zip(segments.hypotheses, segments.references, strict=True)
    expected = [to_reward(sentence_oracle.sentence_score(*pair).score) for pair in pairs]
    assert metric.rewards(segments) == pytest.approx(expected, abs=1e-12)
    sets = list(zip_longest(*segments.references))
    assert metric.score(segments) == pytest.approx(corpus_oracle.corpus_score(segments.hypotheses, sets).score)
    assert f"nrefs:var|{metric.signature}" == str(corpus_oracle.get_signature())


@pytest.mark.parametrize(
    ("spec", "language", "options"),
    [
        ("bleu", None, {}),
        ("BLEU(lowercase=true)", "de", {"lowercase": True}),
        ("bleu(tokenize=none)", "zh", {"tokenize": "none"}),
        ("bleu(tokenize=intl)", None, {"tokenize": "intl"}),
        ("bleu", "zh-TW", {"tokenize": "zh"}),
        ("bleu", "zho_Hans", {"tokenize": "zh"}),
    ],
)
def test_bleu(awkward, spec, language, options):
    assert_equal_to(create_metric(spec, language), awkward, BLEU(**options), BLEU(**options, **ADD_ONE))


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("chrf", {}),
        ("chrF++", {"word_order": 2}),
        ("chrf(eps_smoothing=true)", {"eps_smoothing": True}),
        ("chrf++(lowercase=true, whitespace=true)", {"word_order": 2, "lowercase": True, "whitespace": True}),
        ("chrf(char_order=3, word_order=1)", {"char_order": 3, "word_order": 1}),
    ],
)
def test_chrf(awkward, spec, options):
    assert_equal_to(create_metric(spec), awkward, CHRF(**options), CHRF(**options))


def test_chrf_beta():
    expected = CHRF(beta=1).sentence_score("a cat", ["the cat sat"]).score
    assert create_metric("chrf(beta=1)").score(Segments(["a cat"], [["the cat sat"]])) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("spec", "language", "options"),
    [
        ("ter", None, {}),
        ("ter(lowercase=false, no_punct=true)", None, {"case_sensitive": True, "no_punct": True}),
        ("ter", "zh", {"normalized": True, "asian_support": True}),
    ],
)
def test_ter(awkward, spec, language, options):
    oracle = TER(**options)
    assert_equal_to(create_metric(spec, language), awkward, oracle, oracle, lambda ter: max(1 - ter / 100, 0))


@pytest.mark.parametrize(
    ("length", "reference_length", "vocabulary", "cases"),
    [(6, 6, 3, 150), (14, 12, 6, 30), (28, 28, 2, 1), (60, 64, 200, 1), (2, 120, 9, 3), (70, 8, 9, 2)],
)
def test_ter_within_and_beyond_the_limits_of_its_search(length, reference_length, vocabulary, cases):
    rng, metric = random.Random(length), create_metric("ter")
    for _ in range(cases):
        texts = [" ".join(str(rng.randrange(vocabulary)) for _ in range(n)) for n in (length, reference_length)]
        expected = TER().sentence_score(texts[0], texts[1:]).score
        assert metric.score(Segments(texts[:1], [texts[1:]])) == pytest.approx(expected)


def test_corpus_bleu_of_one_segment_smooths_as_sacrebleu_does(awkward):
    metric = create_metric("bleu")
    pairs = zip(awkward.hypotheses, awkward.references, strict=True)
    expected = [BLEU().corpus_score([text], [[each] for each in texts]).score for text, texts in pairs]
    assert metric.aggregate(metric.statistics(awkward)) == pytest.approx(expected)


def test_smoothed_bleu_known_values():
    segments = Segments(["a b c d e", "", "q r"], [["a b x d e f"]] * 3)
    assert create_metric("bleu").rewards(segments) == pytest.approx([0.366148, 0, 0], abs=1e-6)


@pytest.mark.parametrize("name", ["bleu", "chrf++"])
def test_chunks_may_cut_through_a_group(awkward, name, monkeypatch):
    whole = create_metric(name).statistics(awkward)
    monkeypatch.setattr(ngrams, "_CHUNK_SEGMENTS", 7)
    assert (create_metric(name).statistics(awkward) == whole).all()


def test_13a_word_by_word_equals_13a():
    rng, split, oracle = random.Random(0), WordSplitter(None, None, False), Tokenizer13a()
    symbols = [*"a1..,,-  \t\n&;/é٣\u00a0\x1f", "&amp;", "<skipped>"]
    for _ in range(5000):
        text = "".join(rng.choices(symbols, k=rng.randint(0, 10)))
        assert split(text) == oracle(text.rstrip()).split()


def test_moses_bleu_is_bleu_on_tokenised_text():
    texts = ["It's the dog's well-known bowl, isn't it?", "It's the cat's well-known bowl, is it not?"]
    hypothesis, reference = (MosesTokenizer("en").tokenize(text, return_str=True) for text in texts)
    expected = BLEU(tokenize="none").corpus_score([hypothesis], [[reference]]).score
    score = create_metric("bleu(tokenize=moses)", "en").score(Segments(texts[:1], [texts[1:]]))
    assert score == pytest.approx(expected)


@pytest.mark.parametrize(
    ("language", "package", "hypothesis", "reference"),
    [
        ("ja", "MeCab", "今朝は駅の近くで温かいお茶を飲みました。", "今朝は駅の前で温かいお茶を買いました。"),
        (
            "ko",
            "mecab_ko",
            "오늘 아침에 역 근처에서 따뜻한 차를 마셨습니다.",
            "오늘 아침에 역 앞에서 따뜻한 차를 샀습니다.",
        ),
    ],
)
def test_japanese_and_korean_are_split_by_mecab(language, package, hypothesis, reference):
    pytest.importorskip(package)
    metric, oracle = create_metric("bleu", language), BLEU(trg_lang=language)
    expected = oracle.corpus_score([hypothesis], [[reference]]).score
    assert metric.score(Segments([hypothesis], [[reference]])) == pytest.approx(expected)
    assert expected > BLEU().corpus_score([hypothesis], [[reference]]).score
    assert evaluate({"untold": [hypothesis]}, [reference])[0].score == pytest.approx(expected)


@pytest.mark.parametrize(("language", "advice"), [("ja", "use Python 3.14"), ("ko", "")])
def test_a_missing_tokenizer_gives_the_install_command(language, advice, monkeypatch):
    monkeypatch.setattr(f"sacrebleu.tokenizers.tokenizer_{language}_mecab.MeCab", None)
    with pytest.raises(PayoffError, match=rf"pip install 'sacrebleu\[{language}\]'.*{advice}"):
        create_metric("bleu", language)
