"""What holds for every kind of tokenizer."""

import json
import random
import shutil
import unicodedata

import numpy as np
import pydantic
import pytest

from payoff.errors import PayoffError
from payoff.symbols import BOS, EOS, FIRST_ORDINARY, PAD, UNK
from payoff.text import TokenizerSettings, counting, load_tokenizer

NAMES = ["sentencepiece", "moses", "segmented"]


@pytest.fixture(scope="module", params=[(name, joint) for name in NAMES for joint in (True, False)], ids=str)
def tokenizer(request, learn):
    name, joint = request.param
    return learn(name, joint=joint)


def test_plain_text_round_trips(tokenizer, corpus):
    lines = ["", *(target for _, target in corpus[:400])]
    assert tokenizer.decode(tokenizer.encode_target(lines)) == lines
    assert tokenizer.encode_source([]) == tokenizer.decode([]) == []


def test_special_ids_are_fixed_and_text_never_gives_them(tokenizer, corpus):
    specials = [BOS, PAD, EOS, UNK]
    names = ["<s>", "<pad>", "</s>", "<unk>"]
    assert tokenizer.source_pieces(specials) == tokenizer.target_pieces(specials) == names
    sources, targets = zip(*corpus, strict=True)
    assert min(map(min, tokenizer.encode_source(sources) + tokenizer.encode_target(targets))) >= FIRST_ORDINARY
    assert tokenizer.decode([specials]) == [""]


def test_pieces_name_the_ids(tokenizer, corpus):
    sources = [source for source, _ in corpus]
    named = [" ".join(tokenizer.source_pieces(row)) for row in tokenizer.encode_source(sources)]
    assert named == tokenizer.segment_source(sources)


@pytest.mark.parametrize("name", NAMES)
def test_decomposed_sources_are_learnt_and_read_as_composed_ones(name, learn):
    whole, apart = ("Die Ärztin grüßt die Ärztin.", unicodedata.normalize("NFD", "Die Ärztin grüßt die Ärztin."))
    first, second = (learn(name, pairs=[(source, "Hello.")]) for source in (whole, apart))
    assert first.fingerprint == second.fingerprint
    assert first.encode_source([apart]) == first.encode_source([whole])
    assert first.segment_source([apart]) == first.segment_source([whole])


def test_any_ids_decode_to_one_clean_line(tokenizer):
    rows = np.random.default_rng(0).integers(tokenizer.target_size, size=(500, 12))
    for line in tokenizer.decode(list(rows)):
        assert len(line.splitlines()) <= 1 and line == line.strip(" ") and "  " not in line
        assert "\ufffd" not in line and min(line, default=" ") >= " "


@pytest.mark.parametrize("name", ["sentencepiece", "moses"])
def test_subword_marks_do_not_leak(name, learn, corpus):
    tokenizer = learn(name, pairs=corpus[:400])
    text = " ".join(tokenizer.decode([[token] for token in range(tokenizer.target_size)]))
    assert not any(mark in text for mark in ["@@", "\u2581", "<0x", "<unk>", "<s>", "</s>", "<pad>", "</w>"])


def test_words_are_counted_before_subword_splitting(tokenizer):
    rows = tokenizer.encode_target(["the man reads", "", "the teacherwoman", ""])
    assert tokenizer.word_counts_target(rows).tolist() == [3, 0, 2, 0]
    assert tokenizer.word_counts_source([]).tolist() == []


def test_a_saved_tokenizer_loads_from_anywhere(tokenizer, corpus, tmp_path):
    (tmp_path / "here").mkdir()
    tokenizer.save(tmp_path / "here")
    loaded = load_tokenizer(shutil.move(tmp_path / "here", tmp_path / "there"))
    assert (loaded.fingerprint, loaded.joint) == (tokenizer.fingerprint, tokenizer.joint)
    sources, targets = zip(*corpus, strict=True)
    assert loaded.encode_source(sources) == tokenizer.encode_source(sources)
    assert loaded.decode(loaded.encode_target(targets)) == tokenizer.decode(tokenizer.encode_target(targets))


def test_a_truncated_or_missing_file_is_named(tokenizer, tmp_path):
    tokenizer.save(tmp_path)
    for path in list(tmp_path.iterdir()):
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2])
        with pytest.raises(PayoffError, match=f"{path.name} is damaged"):
            load_tokenizer(tmp_path)
        path.unlink()
        with pytest.raises(PayoffError, match=f"Can't read .*{path.name}"):
            load_tokenizer(tmp_path)
        path.write_bytes(content)


def test_a_newer_format_is_refused(learn, tmp_path):
    learn("segmented").save(tmp_path)
    (tmp_path / "tokenization.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(PayoffError, match="format version 99"):
        load_tokenizer(tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_the_tokenizer_depends_only_on_the_text(name, learn, corpus):
    shuffled = random.Random(0).sample(corpus, len(corpus))
    assert learn(name).fingerprint == learn(name, pairs=shuffled).fingerprint
    assert learn(name).fingerprint != learn(name, pairs=corpus[:100]).fingerprint


@pytest.mark.parametrize("name", NAMES)
def test_the_vocabulary_size_is_an_upper_bound(name, learn):
    assert learn(name, 270).source_size <= 270
    assert learn(name, 90_000, pairs=[("ja", "yes")]).source_size < 300
    capped = learn(name, 10_000, joint=False, target_vocab_size=264)
    assert capped.target_size <= 264 and capped.source_size == learn(name, 10_000, joint=False).source_size
    with pytest.raises(PayoffError, match="size of 4 is too small"):
        learn(name, 4)


@pytest.mark.parametrize("name", NAMES)
def test_a_corpus_without_text_is_refused(name, learn):
    with pytest.raises(PayoffError, match="no text"):
        learn(name, pairs=[("", "")])


@pytest.mark.parametrize("settings", [{"merges": 10}, {"codes": "codes.txt"}, {"source_vocab_size": 500}])
def test_settings_without_effect_are_refused(settings):
    with pytest.raises(pydantic.ValidationError):
        TokenizerSettings(**settings)


def test_sentencepiece_is_lossless(learn, corpus):
    draw = random.Random(0)
    parts = ["<s>", "</s>", "<unk>", "@@", "<0x41>", "<0x0A>", "the", *"\u2581\u2585⁇，。ﬁ①漢😀\u00a0\u0301\ufffd"]
    words = ["".join(draw.choices(parts, k=draw.randint(1, 4))) for _ in range(300)]
    lines = [" ".join(draw.choices(words, k=draw.randint(1, 5))) for _ in range(1000)]
    for pairs in corpus, list(zip(lines, lines, strict=True)):
        tokenizer = learn("sentencepiece", pairs=pairs)
        rows = tokenizer.encode_target(lines)
        assert tokenizer.decode(rows) == lines
        assert min(map(min, rows)) >= FIRST_ORDINARY
        assert rows == [tokenizer.encode_target([line])[0] for line in lines]


def test_sentencepiece_fits_an_alphabet_larger_than_its_vocabulary(learn):
    line = "".join(map(chr, range(0x4E00, 0x4E00 + 3000)))
    tokenizer = learn("sentencepiece", 400, pairs=[(line, line)])
    assert tokenizer.target_size <= 400 and tokenizer.decode(tokenizer.encode_target([line])) == [line]


def test_segmented_text_keeps_its_marks(learn):
    for line in ["a dog@@ house <unk>", "\u2581a \u2581dog house \u2581<unk>"]:
        tokenizer = learn("segmented", pairs=[(line, line)])
        rows = tokenizer.encode_target([line, "cat"])
        assert tokenizer.decode(rows) == [line, ""] and rows[1] == [UNK]
        assert tokenizer.word_counts_target(rows[:1]) == [3]


def test_a_large_corpus_is_sampled_evenly():
    pairs = [(f"{number:05}", "abcde") for number in range(50_000)]
    sample = counting.sample_pairs(pairs, 20_000, seed=1)
    assert 1500 < len(sample) <= 2000
    assert np.mean([int(source) for source, _ in sample]) == pytest.approx(25_000, rel=0.05)
    assert sample == counting.sample_pairs(pairs, 20_000, seed=1) != counting.sample_pairs(pairs, 20_000, seed=2)


def test_counting_forgets_only_rare_words(monkeypatch, learn):
    monkeypatch.setattr(counting, "MAX_DISTINCT_WORDS", 100)
    monkeypatch.setattr(counting, "BATCH_PAIRS", 50)
    tokenizer = learn("segmented", 5000, pairs=[(f"common {number}", "x") for number in range(1000)])
    assert tokenizer.source_size < 110 and tokenizer.encode_source(["common"]) == [[FIRST_ORDINARY]]
