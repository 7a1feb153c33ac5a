"""Splitting text into the words that metrics count."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from payoff.errors import PayoffError, missing_extra, unknown
from payoff.languages import base_language, is_unspaced, script_of
from payoff.metrics.base import case_label

_SCRIPT_TOKENIZERS = {
    "Hans": "zh",
    "Hant": "zh",
    "Hani": "zh",
    "Jpan": "ja-mecab",
    "Kore": "ko-mecab",
    "Hang": "ko-mecab",
}
_TOKENIZER_PACKAGES = {"ja-mecab": "'sacrebleu[ja]'", "ko-mecab": "'sacrebleu[ko]'"}
_CACHED_WORDS = 2**17
# From the first word of a character's name in Unicode.
_LANGUAGES_BY_LETTER = {
    "CJK": "zh",
    "HIRAGANA": "ja",
    "KATAKANA": "ja",
    "HANGUL": "ko",
    "THAI": "th",
    "LAO": "lo",
    "KHMER": "km",
    "MYANMAR": "my",
    "TIBETAN": "bo",
}


def short_code(language: str | None) -> str:
    """`zh` for `zh-TW` or `zho_Hans`. English is assumed where the language is unknown."""
    return base_language(language or "en")


def default_tokenizer(language: str | None) -> str:
    """sacreBLEU's choice where it has one, and characters for any other language that is written without spaces."""
    if language is None:
        return "13a"
    return _SCRIPT_TOKENIZERS.get(script_of(language) or "", "char" if is_unspaced(language) else "13a")


def language_by_script(texts: Sequence[str]) -> str | None:
    """For want of a language from the user: that of texts which are mostly in a script with a tokenizer of its own."""
    sample = "".join(texts[:100])[:5000]
    letters = Counter(unicodedata.name(own, "?").split()[0] for own in sample if own.isalpha())
    languages: Counter[str] = Counter()
    for script, language in _LANGUAGES_BY_LETTER.items():
        languages[language] += letters[script]
    if 3 * languages.total() <= letters.total():
        return None
    return "ja" if 10 * languages["ja"] > languages.total() else languages.most_common(1)[0][0]


def _word_by_word(tokenize_13a: Callable[[str], str]) -> Callable[[str], str]:
    """13a's rules look past white space only at a line break, so each distinct word is tokenised once."""

    @lru_cache(_CACHED_WORDS)
    def tokenize_word(word: str) -> str:
        return word if word.isalnum() else tokenize_13a(word)

    return lambda text: tokenize_13a(text) if "\n" in text else " ".join(map(tokenize_word, text.split()))


def _load(name: str, language: str) -> tuple[Callable[[str], str], str]:
    """A tokenizer, and its name in signatures."""
    if name == "moses":
        from sacremoses import MosesTokenizer

        return partial(MosesTokenizer(language).tokenize, escape=False, return_str=True), f"moses-{language}"

    from sacrebleu import BLEU

    if name not in BLEU.TOKENIZERS:
        raise unknown("tokenizer", name, [*BLEU.TOKENIZERS, "moses"])
    try:
        tokenizer = BLEU(tokenize=name).tokenizer
    except (RuntimeError, OSError) as error:
        if name in _TOKENIZER_PACKAGES:
            message = missing_extra(f"The tokenizer {name}", _TOKENIZER_PACKAGES[name])
            advice = " (use Python 3.14: its mecab-python3 has no build for 3.15)" if name == "ja-mecab" else ""
            raise PayoffError(f"{message}{advice}") from error
        raise PayoffError(f"Can't load the tokenizer {name}: {error}") from error
    return _word_by_word(tokenizer) if name == "13a" else tokenizer, tokenizer.signature()


class WordSplitter:
    """One of sacreBLEU's tokenizers or Moses's. By default, the one that suits the language."""

    def __init__(self, language: str | None, tokenize: str | None, lowercase: bool) -> None:
        self._tokenize, self.name = _load(tokenize or default_tokenizer(language), short_code(language))
        self._lowercase = lowercase
        self.case = case_label(lowercase)
        self.signature = f"case:{self.case}|tok:{self.name}"

    def __call__(self, text: str) -> list[str]:
        return self._tokenize((text.lower() if self._lowercase else text).rstrip()).split()
