"""METEOR (Banerjee and Lavie 2005) as NLTK computes it, which is not Meteor 1.5."""

from functools import lru_cache
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np

from payoff.errors import PayoffError, missing_extra
from payoff.metrics.base import SentenceMetric
from payoff.metrics.segments import Segments, distinct_references
from payoff.metrics.words import WordSplitter, short_code
from payoff.ragged import Array

try:
    from nltk.corpus import wordnet
    from nltk.stem import PorterStemmer, SnowballStemmer
    from nltk.translate.meteor_score import meteor_score
except ImportError as error:
    raise missing_extra("METEOR", "nltk") from error

_SNOWBALL_LANGUAGES = {
    "ar": "arabic",
    "da": "danish",
    "de": "german",
    "es": "spanish",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "it": "italian",
    "nb": "norwegian",
    "nl": "dutch",
    "no": "norwegian",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
}
_CACHED_STEMS = 2**17


class Meteor(SentenceMetric):
    name = "meteor"
    range = (0.0, 100.0)

    def __init__(self, language: str | None = None, tokenize: str | None = None, synonyms: bool = False) -> None:
        self._split = WordSplitter(language, tokenize, lowercase=True)
        code = short_code(language)
        if code == "en":
            stem, stemmer_name = PorterStemmer().stem, "porter"
        elif code in _SNOWBALL_LANGUAGES:
            stem, stemmer_name = SnowballStemmer(_SNOWBALL_LANGUAGES[code]).stem, f"snowball-{code}"
        else:
            stem, stemmer_name = str, "none"
        self._stemmer = SimpleNamespace(stem=lru_cache(_CACHED_STEMS)(stem))
        self._wordnet = wordnet if synonyms else SimpleNamespace(synsets=lambda word: [])
        self._stages = f"stem:{stemmer_name}|syn:{'wordnet' if synonyms else 'none'}"
        try:
            self._wordnet.synsets("word")
        except LookupError as error:
            raise PayoffError(
                "METEOR's synonyms need WordNet. Get it with: python -m nltk.downloader wordnet"
            ) from error

    @property
    def signature(self) -> str:
        return f"{self._split.signature}|variant:nltk|{self._stages}|version:{version('nltk')}"

    def sentence_scores(self, segments: Segments) -> Array:
        sets, chosen = distinct_references(self.references(segments))
        prepared = [[self._split(text) for text in texts] for texts in sets]
        return 100 * np.array(
            [
                meteor_score(prepared[index], self._split(text), stemmer=self._stemmer, wordnet=self._wordnet)
                for text, index in zip(segments.hypotheses, chosen, strict=True)
            ]
        )
