"""`--corpus`, for the commands that read a test set."""

import logging
from collections.abc import Iterator
from pathlib import Path

from payoff.data import Corpus, DataSettings, Pair, corpus_files, open_corpus
from payoff.data.pair import Account, listed_reasons
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.yaml_text import parse_override

log = logging.getLogger(__name__)


def open_test_corpus(
    name: str, langs: Langs, encoding: str | None, overrides: list[str] | None, needs_targets: bool = True
) -> tuple[Corpus, list[Path]]:
    """The corpus, and the files that it is read from."""
    values = {"encoding": encoding} if encoding else {}
    for override in overrides or []:
        values |= {key.removeprefix("data."): value for key, value in parse_override(override).items()}
    corpus = open_corpus(name, langs, DataSettings.parse(values, "data"))
    if needs_targets and not corpus.has_targets:
        raise PayoffError(f"{name} has no {langs.target} side.")
    return corpus, list(corpus_files(name, langs))


def reported_pairs(corpus: Corpus, in_step: bool = False) -> Iterator[Pair]:
    """After the last pair, the log says how they were read and what gave none. `in_step` refuses shifted sides."""
    account = Account()
    if in_step:
        yield from corpus.verified(account)
    else:
        corpus.require_languages()
        yield from corpus.reader.read(account)
    if account.notes:
        log.info("%s: read %s.", corpus.name, "; ".join(account.notes))
    if account.dropped:
        log.warning("%s: skipped %s.", corpus.name, listed_reasons(account.dropped))
