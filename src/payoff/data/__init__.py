"""Corpora: reading, cleaning and storing them. Nothing here imports torch."""

from payoff.data.corpus import Corpus, corpus_files, open_corpus
from payoff.data.lines import read_lines
from payoff.data.pair import Pair
from payoff.data.prepare import PreparedData, prepare_data
from payoff.data.segments import read_segments
from payoff.data.settings import DataSettings
from payoff.data.spaces import clean_space, clean_target
from payoff.data.store import TokenStore
from payoff.data.tokenizing import TokenizerRecipe

__all__ = [
    "Corpus",
    "DataSettings",
    "Pair",
    "PreparedData",
    "TokenStore",
    "TokenizerRecipe",
    "clean_space",
    "clean_target",
    "corpus_files",
    "open_corpus",
    "prepare_data",
    "read_lines",
    "read_segments",
]
