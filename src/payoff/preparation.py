"""Joins a configuration's corpora and tokenizer, for `train` and for `prepare`."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from payoff.config import Config
from payoff.data import PreparedData, TokenizerRecipe, prepare_data
from payoff.data.cache import digest
from payoff.data.prepare import Exclusions
from payoff.languages import Langs
from payoff.models.origins import history_of
from payoff.models.storage import Blueprint
from payoff.text import Tokenizer, learn_tokenizer, load_tokenizer

log = logging.getLogger(__name__)

_SCANNED_TOKENS, _SCANNED_PAIRS, _SHOWN_CHARACTERS = 20_000_000, 20_000, 40


def prepare(
    config: Config, tokenizer: Tokenizer | None = None, exclusions: Exclusions = Exclusions()
) -> PreparedData[Tokenizer]:
    """`config` is complete. Without a tokenizer, one is learnt that doesn't depend on the run's seed."""
    langs, size = Langs.parse(config.langs or ""), config.vocab_size or 0
    chosen = tokenizer or TokenizerRecipe(
        key=digest(config.tokenizer.cache_key(), size),
        learn=lambda pairs: learn_tokenizer(config.tokenizer, langs, size, pairs),
        load=load_tokenizer,
    )
    return prepare_data([item.corpus for item in config.train], config.valid, langs, config.data, chosen, exclusions)


def prepare_ahead(
    config: Config, inherited: Blueprint | None, test_sources: Sequence[str] = ()
) -> PreparedData[Tokenizer]:
    """What a run that has yet to begin will find in the cache. `inherited` is the model that it starts from."""
    if inherited is None:
        return prepare(config, None, Exclusions(test_sources=test_sources))
    return prepare(config, inherited.tokenizer, Exclusions(history_of(config.model.name).seen, test_sources))


def warn_of_unwritable_text(prepared: PreparedData[Tokenizer]) -> None:
    """A pretrained vocabulary may lack characters of the references, and no training adds them."""
    codec = prepared.tokenizer.target
    pairs = [pair for corpus in prepared.valid for pair in corpus]
    for store in prepared.stores:
        if store.target is not None and store.target_counts[~codec.ordinary].any():
            places = np.flatnonzero(~codec.ordinary[store.target.values[:_SCANNED_TOKENS]])
            rows = np.unique(np.searchsorted(store.target.offsets, places, "right") - 1)
            pairs += store.pairs(rows[:_SCANNED_PAIRS])
    counts = Counter("".join(pair.target or "" for pair in pairs))
    if missing := codec.unwritable([character for character, _ in counts.most_common() if not character.isspace()]):
        shown = " ".join(own if own.isprintable() else f"U+{ord(own):04X}" for own in missing[:_SHOWN_CHARACTERS])
        log.warning(
            "The model's vocabulary can't write %d of the references' characters, so its translations will lack "
            "them. The commonest first: %s",
            len(missing),
            shown,
        )
