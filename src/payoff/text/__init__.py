"""Text to ids and back, and paragraphs to sentences and back."""

from payoff.text.base import Tokenizer
from payoff.text.registry import learn_tokenizer, load_tokenizer
from payoff.text.sentences import join_sentences, split_sentences, split_to_fit
from payoff.text.settings import TokenizerSettings

__all__ = [
    "Tokenizer",
    "TokenizerSettings",
    "join_sentences",
    "learn_tokenizer",
    "load_tokenizer",
    "split_sentences",
    "split_to_fit",
]
