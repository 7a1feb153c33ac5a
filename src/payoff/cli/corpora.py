"""`--corpus`, for the commands that read a test set."""

from pathlib import Path

from payoff.data import Corpus, DataSettings, corpus_files, open_corpus
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.yaml_text import parse_override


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
