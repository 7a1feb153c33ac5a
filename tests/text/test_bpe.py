"""subword-nmt is the oracle."""

import io
import random
from collections import Counter

import pytest
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from payoff.errors import PayoffError
from payoff.text import TokenizerSettings
from payoff.text.bpe import Codes
from payoff.text.bpe_learning import learn_codes


def oracle_codes(lines, merges):
    codes = io.StringIO()
    learn_bpe(io.StringIO("\n".join(lines)), codes, merges)
    return codes.getvalue()


def random_words(seed):
    draw = random.Random(seed)
    return ["".join(draw.choices("aabcé", k=draw.randint(1, 9))) for _ in range(400)]


@pytest.mark.parametrize("seed", range(5))
def test_learning_and_segmenting_equal_subword_nmt(seed):
    codes = learn_codes(Counter(random_words(seed)), 80)
    assert codes.dump().decode() == oracle_codes(random_words(seed), 80)
    oracle = BPE(io.StringIO(codes.dump().decode()))
    for word in random_words(seed + 1):
        assert " ".join(codes.segment(word)) == oracle.segment(word)


def test_codes_without_a_version_are_the_old_format():
    text = "a b\nab </w>\nc </w>\na a\nb c</w>\naa ab</w>\na b\n"
    codes, oracle = Codes.parse(text.encode()), BPE(io.StringIO(text))
    for word in random_words(0):
        assert " ".join(codes.segment(word)) == oracle.segment(word)
    assert codes.unmerge("ab") == ["a@@", "b"] and codes.unmerge("c") == ["c"]
    assert Codes.parse(codes.dump()).segment("aaab") == codes.segment("aaab")


def test_an_endless_word_is_segmented_whole():
    word = "".join(random_words(0)) * 5
    assert "".join(learn_codes(Counter(random_words(0)), 80).segment(word)).replace("@@", "") == word


def test_codes_saved_on_windows_give_the_same_tokenizer(learn, tmp_path):
    clean = "#version: 0.2\nt h\nth e</w>\n\u2028 \x85\ne r\n"
    (tmp_path / "clean").write_bytes(clean.encode())
    (tmp_path / "windows").write_bytes(clean.replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    tokenizer = learn("moses", codes=tmp_path / "windows")
    assert tokenizer.fingerprint == learn("moses", codes=tmp_path / "clean").fingerprint
    assert tokenizer.files()["joint.codes"] == clean.encode()
    assert learn("moses", codes=tmp_path / "clean", merges=1).segment_target(["the"]) == ["th@@ e"]


def test_each_side_can_have_its_codes(learn, tmp_path):
    (tmp_path / "de").write_text("#version: 0.2\na b\n")
    (tmp_path / "en").write_text("#version: 0.2\nb c</w>\n")
    tokenizer = learn("moses", codes=[tmp_path / "de", tmp_path / "en"])
    assert tokenizer.segment_source(["abc"]) + tokenizer.segment_target(["abc"]) == ["ab@@ c", "a@@ bc"]


def test_the_cache_key_follows_the_content_of_the_codes(tmp_path):
    keys = []
    for name, content in [("one", "a b\n"), ("two", "a b\n"), ("two", "a c\n")]:
        (tmp_path / name).write_text(content)
        keys.append(TokenizerSettings(name="moses", codes=tmp_path / name).cache_key())
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Can't read the BPE codes"),
        (b"\n", "is empty"),
        (b"#version: 0.2\n\na b 17\n", "line 3"),
        (b"#version: 0.3\na b\n", "version 0.3"),
        ("a b\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_faulty_codes_are_explained(content, message, learn, tmp_path):
    if content is not None:
        (tmp_path / "codes").write_bytes(content)
    with pytest.raises(PayoffError, match=message):
        learn("moses", codes=tmp_path / "codes")


def test_real_text_is_segmented_as_by_subword_nmt(learn, real_lines):
    pairs = list(zip(real_lines("multi30k/train.de.gz"), real_lines("multi30k/train.en.gz"), strict=True))
    tokenizer = learn("moses", 10_000, pairs=pairs, merges=8000)
    codes = tokenizer.files()["joint.codes"].decode()
    oracle, training_text = BPE(io.StringIO(codes)), []
    for side, (codec, language) in enumerate([(tokenizer.source, "de"), (tokenizer.target, "en")]):
        lines = [pair[side] for pair in pairs] + real_lines(f"wmt-news/newstest2017.{language}")
        words = codec.steps.apply(lines)
        assert codec.segment(lines) == [oracle.process_line(line) for line in words]
        training_text += words[: len(pairs)]
    assert codes.startswith(oracle_codes(training_text, 100))
