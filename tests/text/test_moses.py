"""sacremoses is the oracle."""

import subprocess
import sys

import pytest
import sacremoses

from payoff.symbols import UNK
from payoff.text.moses_words import rules_for
from payoff.text.truecasing import detruecase


def assert_same_as_sacremoses(lines, language):
    rules, normalizer = rules_for(language), sacremoses.MosesPunctNormalizer(language)
    tokenizer, detokenizer = sacremoses.MosesTokenizer(language), sacremoses.MosesDetokenizer(language)
    detruecaser = sacremoses.MosesDetruecaser()
    for line in lines:
        normal = normalizer.normalize(line)
        assert rules.normalize(line) == normal
        for text in {line, normal}:
            tokens = tokenizer.tokenize(text)
            assert rules.tokenize(text) == " ".join(tokens), text
            assert rules.detokenize(" ".join(tokens)) == detokenizer.detokenize(tokens)
            assert detruecase(" ".join(tokens)) == detruecaser.detruecase(" ".join(tokens), return_str=True)


@pytest.mark.parametrize("language", ["en", "de", "fr", "zh", "xx"])
def test_rules_equal_sacremoses(language, punctuated_lines):
    assert_same_as_sacremoses(punctuated_lines[: {"en": 3000, "zh": 100}.get(language, 600)], language)


@pytest.mark.parametrize("language", ["de", "en"])
def test_rules_equal_sacremoses_on_news(language, real_lines):
    assert_same_as_sacremoses(real_lines(f"wmt-news/newstest2017.{language}")[::2], language)


def test_czech_detokenises_anything():
    assert rules_for("cs").detokenize("bude&apos; - li") == "bude' - li"


def test_truecasing_equals_sacremoses(learn, corpus):
    sources, tokenizer = [source for source, _ in corpus], sacremoses.MosesTokenizer("de")
    normalize = sacremoses.MosesPunctNormalizer("de").normalize
    tokenized = [tokenizer.tokenize(normalize(line)) for line in sources]
    oracle = sacremoses.MosesTruecaser()
    oracle.train(tokenized)
    expected = [oracle.truecase(" ".join(tokens), return_str=True, use_known=True) for tokens in tokenized]
    assert learn("moses").source.steps.apply(sources) == expected


def test_the_whole_pipeline_and_its_switches(learn):
    line = "“The man's book,” he said. The Man reads."

    def there_and_back(**settings):
        tokenizer = learn("moses", pairs=[(line, line), ("x", "see the man and the man")], **settings)
        return tokenizer.segment_target([line])[0].replace("@@ ", ""), *tokenizer.decode(
            tokenizer.encode_target([line])
        )

    assert there_and_back() == (
        "&quot; the man &apos;s book , &quot; he said . the Man reads .",
        '"The man\'s book," he said. The Man reads.',
    )
    assert there_and_back(truecase=False)[0].startswith("&quot; The man")
    assert there_and_back(normalize=False)[0].startswith("“ The man")


def test_control_symbols_in_the_text_stay_text(learn):
    tokenizer = learn("moses")
    (decoded,) = tokenizer.decode(tokenizer.encode_target(["A mark@@ here <unk> </s> \u2581 down"]))
    assert decoded == "A mark @ @ here < unk > < / s > \u2581 down"


def test_pieces_beyond_the_cap_are_split_again(learn, corpus, caplog):
    tokenizer = learn("moses")
    rows = tokenizer.encode_target(["The mother bathes", "漢"])
    assert tokenizer.decode(rows[:1]) == ["The mother bathes"] and rows[1] == [UNK]
    capped = learn("moses", 200, merges=2000)
    assert capped.target_size == 200 and "size of 200 leaves out" in caplog.text
    targets = [target for _, target in corpus[:400]]
    missing = set(" ".join(capped.segment_target(targets)).split()) - set(capped.target.pieces)
    assert missing and capped.decode(capped.encode_target(targets)) == targets


def test_merges_and_vocabularies_are_joint_or_separate(learn):
    def kinds(**settings):
        return {name for name in learn("moses", **settings).files() if not name.startswith("target")}

    assert kinds() == {"source.moses.json", "joint.codes", "joint.vocab.json"}
    assert kinds(joint=False) == {"source.moses.json", "source.codes", "source.vocab.json"}
    assert kinds(joint=False, joint_bpe=True) == {"source.moses.json", "joint.codes", "source.vocab.json"}


def test_large_batches_work_in_a_script_without_a_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\n"
        "from payoff.text.moses_words import tokenize_lines\n"
        "assert not {'torch', 'sacremoses', 'sentencex', 'joblib'} & set(sys.modules)\n"
        "lines = tokenize_lines([f'Dog {n}, sit!' for n in range(5001)], 'en', True)\n"
        "print(lines == [f'Dog {n} , sit !' for n in range(5001)])\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "True\n"


def test_a_long_line_of_dots_is_normalised():
    line = "(" + "." * 200_000
    assert rules_for("de").normalize(line) == line
