"""Joins a configuration's corpora and tokenizer, for `train` and for `prepare`."""

from payoff.config import Config
from payoff.data import PreparedData, TokenizerRecipe, prepare_data
from payoff.data.cache import digest
from payoff.languages import Langs
from payoff.text import Tokenizer, learn_tokenizer, load_tokenizer


def prepare(config: Config, tokenizer: Tokenizer | None = None) -> PreparedData[Tokenizer]:
    """`config` is complete. Without a tokenizer, one is learnt that doesn't depend on the run's seed."""
    langs, size = Langs.parse(config.langs or ""), config.vocab_size or 0
    chosen = tokenizer or TokenizerRecipe(
        key=digest(config.tokenizer.cache_key(), size),
        learn=lambda pairs: learn_tokenizer(config.tokenizer, langs, size, pairs),
        load=load_tokenizer,
    )
    return prepare_data([item.corpus for item in config.train], config.valid, langs, config.data, chosen)
