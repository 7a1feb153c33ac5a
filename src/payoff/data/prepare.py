"""From the names of corpora to token stores, through the cache."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from payoff.blocks import in_blocks
from payoff.data.cache import cached_folder, digest, file_version
from payoff.data.cleaning import LIMITS, TextFilter, encode_within_limits
from payoff.data.corpus import Corpus, corpus_files, fingerprint_of, open_corpus
from payoff.data.holdout import hold_out
from payoff.data.pair import Pair
from payoff.data.settings import DataSettings
from payoff.data.store import StoreWriter, TokenStore
from payoff.data.tokenizing import Encoder, TokenizerRecipe
from payoff.errors import PayoffError
from payoff.languages import Langs

log = logging.getLogger(__name__)

# Raise it with any change to what is read, dropped or stored, so that old cache entries aren't reused.
_CACHE_VERSION = 2
_BLOCK_PAIRS, _BLOCK_CHARACTERS = 50_000, 8_000_000  # Enough for the tokenizer to use all cores.
_SHOWN_CHARACTERS = 100


@dataclass(frozen=True)
class CorpusReport:
    kept: int
    dropped: dict[str, int]
    fingerprint: str

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(self.dropped.items()))
        return f"{self.kept:,} pairs kept" + (f"; dropped: {reasons}" if reasons else "")


@dataclass(frozen=True)
class PreparedData[AnyEncoder: Encoder]:
    """`fingerprint` covers the cleaned text, the limits and the tokenizer, but no path or file format."""

    tokenizer: AnyEncoder
    stores: list[TokenStore]
    valid: list[list[Pair]]
    fingerprint: str
    langs: Langs
    train_names: list[str]
    valid_names: list[str]
    reports: list[CorpusReport]

    def summary(self) -> list[str]:
        lines = []
        for name, store, report in zip(self.train_names, self.stores, self.reports, strict=True):
            first = store.pairs([0])[0]
            lines.append(f"Training data {name}: {report}")
            for language, text in zip(self.langs, (first.source, first.target), strict=True):
                lines.append(f"  first {language}: {_shown(text)}")
        for name, pairs in zip(self.valid_names or ["(held out)"], self.valid, strict=True):
            lines.append(f"Validation data {name}: {len(pairs):,} pairs")
        return lines


def prepare_data[AnyEncoder: Encoder](
    train: list[str],
    valid: list[str],
    langs: Langs,
    settings: DataSettings,
    tokenizer: AnyEncoder | TokenizerRecipe[AnyEncoder],
) -> PreparedData[AnyEncoder]:
    """Cleans and tokenises the corpora, or opens what an earlier run made of the same files."""
    if not train:
        raise PayoffError("There is no training data. Name a corpus with --train.")
    versions = [
        [[file_version(path) for path in corpus_files(name, langs)] for name in names] for names in (train, valid)
    ]
    tokenizer_key = tokenizer.key if isinstance(tokenizer, TokenizerRecipe) else tokenizer.fingerprint
    key = digest(_CACHE_VERSION, versions, langs, settings.model_dump(), tokenizer_key)
    folder = cached_folder(key, lambda folder: _build(folder, train, valid, langs, settings, tokenizer))

    # A first run reads its own cache entry too, so that it can't differ from later ones.
    ready = tokenizer.load(folder / "tokenizer") if isinstance(tokenizer, TokenizerRecipe) else tokenizer
    reports = [CorpusReport(**report) for report in json.loads((folder / "reports.json").read_bytes())]
    valid_pairs = [_read_pairs(folder / f"valid{index}") for index in range(len(valid) or 1)]
    stores = [TokenStore(folder / f"train{index}", ready.source_size, ready.target_size) for index in range(len(train))]
    fingerprint = digest(
        [report.fingerprint for report in reports],
        [fingerprint_of(pairs) for pairs in valid_pairs],
        settings.model_dump(include=LIMITS),
        ready.fingerprint,
    )
    return PreparedData(ready, stores, valid_pairs, fingerprint, langs, train, valid, reports)


def _build(
    folder: Path,
    train: list[str],
    valid: list[str],
    langs: Langs,
    settings: DataSettings,
    tokenizer: Encoder | TokenizerRecipe,
) -> None:
    corpora = [open_corpus(name, langs, settings) for name in train]
    valid_pairs = [_validation_pairs(open_corpus(name, langs, settings)) for name in valid]
    if not valid:
        candidates = [corpus for corpus in corpora if corpus.has_targets] or corpora
        valid_pairs = [hold_out(chain.from_iterable(candidates), settings)]
    text_filter = TextFilter(valid_pairs, held_out=not valid)
    for corpus in corpora:  # before the tokenizer fails on having no text
        dropped: Counter[str] = Counter()
        if next(text_filter.apply(corpus, dropped), None) is None:
            raise _nothing_left(corpus, dropped)

    if isinstance(tokenizer, TokenizerRecipe):

        def texts() -> Iterator[tuple[str, str]]:
            for pair in text_filter.apply(chain.from_iterable(corpora), Counter()):
                yield pair.source, pair.target or ""

        log.info("Learning the vocabulary")
        encoder: Encoder = tokenizer.learn(texts)
        (folder / "tokenizer").mkdir()
        encoder.save(folder / "tokenizer")
    else:
        encoder = tokenizer

    reports = [
        _write_store(folder / f"train{index}", corpus, text_filter, encoder, settings)
        for index, corpus in enumerate(corpora)
    ]
    if not valid_pairs[0]:
        raise PayoffError("No training pair is short enough to hold out. Raise data.max_length.")
    (folder / "reports.json").write_text(json.dumps([asdict(report) for report in reports]), "utf-8")
    for index, pairs in enumerate(valid_pairs):
        (folder / f"valid{index}").write_bytes(b"".join(pair.to_line() for pair in pairs))


def _validation_pairs(corpus: Corpus) -> list[Pair]:
    pairs = [pair for pair in corpus if not pair.is_empty]
    if not pairs:
        raise PayoffError(f"The validation corpus {corpus.name} holds no pair that is not empty.")
    return pairs


def _write_store(
    folder: Path, corpus: Corpus, text_filter: TextFilter, encoder: Encoder, settings: DataSettings
) -> CorpusReport:
    log.info("Tokenising %s", corpus.name)
    writer = StoreWriter(folder, encoder.source_size, encoder.target_size)
    dropped: Counter[str] = Counter()
    kept = 0
    for block in in_blocks(text_filter.apply(corpus, dropped), _characters, _BLOCK_PAIRS, _BLOCK_CHARACTERS):
        pairs, source, target = encode_within_limits(block, encoder, settings, dropped)
        writer.append(pairs, source, target)
        kept += len(pairs)
    if not kept:
        raise _nothing_left(corpus, dropped)
    return CorpusReport(kept, dict(dropped), writer.finish())


def _characters(pair: Pair) -> int:
    return len(pair.source) + len(pair.target or "")


def _read_pairs(path: Path) -> list[Pair]:
    with path.open("rb") as lines:
        return [Pair.from_line(line) for line in lines]


def _nothing_left(corpus: Corpus, dropped: Counter[str]) -> PayoffError:
    cause = CorpusReport(0, dict(dropped), "") if dropped else "it is empty"
    return PayoffError(f"No pair of {corpus.name} is left to train on: {cause}.")


def _shown(text: str | None) -> str:
    if text is None:
        return "(none: the corpus has sources only)"
    shown = "".join(character for character in text[:_SHOWN_CHARACTERS] if character.isprintable())
    return shown + "..." * (len(text) > _SHOWN_CHARACTERS)
