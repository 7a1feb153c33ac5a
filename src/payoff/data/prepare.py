"""From the names of corpora to token stores, through the cache."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, compress
from pathlib import Path

import numpy as np

from payoff.blocks import in_blocks
from payoff.data.cache import cached_folder, digest, file_version
from payoff.data.cleaning import LIMITS, TextFilter, encode_within_limits
from payoff.data.corpus import Corpus, corpus_files, fingerprint_of, open_corpus
from payoff.data.holdout import hold_out
from payoff.data.pair import Account, Pair, listed_reasons
from payoff.data.seen import SeenPairs, keys_of
from payoff.data.settings import DataSettings
from payoff.data.store import StoreWriter, TokenStore
from payoff.data.tokenizing import Encoder, TokenizerRecipe
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.progress import activity
from payoff.ragged import Array

log = logging.getLogger(__name__)

HELD_OUT = "held-out pairs"
# Raise it with any change to what is read, dropped or stored, so that old cache entries aren't reused.
_CACHE_VERSION = 3
_BLOCK_PAIRS, _BLOCK_CHARACTERS = 50_000, 8_000_000  # Enough for the tokenizer to use all cores.
_SHOWN_CHARACTERS = 100


@dataclass(frozen=True)
class CorpusReport:
    kept: int
    dropped: dict[str, int]
    notes: list[str]
    fingerprint: str

    def __str__(self) -> str:
        return f"{self.kept:,} pairs kept" + (f"; dropped: {listed_reasons(self.dropped)}" if self.dropped else "")


@dataclass(frozen=True)
class PreparedData[AnyEncoder: Encoder]:
    """`fingerprint` covers the cleaned text, the limits and the tokenizer, but no path or file format."""

    tokenizer: AnyEncoder
    stores: list[TokenStore]
    valid: list[list[Pair]]
    seen: SeenPairs
    """The training pairs, with those that only their length kept out."""
    fingerprint: str
    langs: Langs
    train_names: list[str]
    valid_names: list[str]
    reports: list[CorpusReport]
    valid_reports: list[CorpusReport]

    @property
    def has_own_valid(self) -> bool:
        """Whether the user named validation corpora. If not, pairs are held out."""
        return self.valid_names != [HELD_OUT]

    def summary(self) -> list[str]:
        lines = []
        for name, store, report in zip(self.train_names, self.stores, self.reports, strict=True):
            first = store.pairs([0])[0]
            lines += [f"Training data {name}: {report}", *(f"  read {note}" for note in report.notes)]
            for language, text in zip(self.langs, (first.source, first.target), strict=True):
                lines.append(f"  first {language}: {_shown(text)}")
        for number, (name, report) in enumerate(zip(self.valid_names, self.valid_reports, strict=True), 1):
            shown = "(held out)" if name == HELD_OUT else name if number == 1 else f"{name} (logged as valid{number})"
            lines += [f"Validation data {shown}: {report}", *(f"  read {note}" for note in report.notes)]
        return lines


@dataclass(frozen=True)
class Exclusions:
    """What must be kept out of a run's data, so that its figures are honest."""

    trained_on: SeenPairs = SeenPairs()
    """By the starting model, so not for validation."""
    test_sources: Sequence[str] = ()
    """For neither training nor holding out."""


def prepare_data[AnyEncoder: Encoder](
    train: list[str],
    valid: list[str],
    langs: Langs,
    settings: DataSettings,
    tokenizer: AnyEncoder | TokenizerRecipe[AnyEncoder],
    exclusions: Exclusions = Exclusions(),
) -> PreparedData[AnyEncoder]:
    """Cleans and tokenises the corpora, or opens what an earlier run made of the same files."""
    if not train:
        raise PayoffError("There is no training data. Name a corpus with --train.")
    versions = [
        [[file_version(path) for path in corpus_files(name, langs)] for name in names] for names in (train, valid)
    ]
    tokenizer_key = tokenizer.key if isinstance(tokenizer, TokenizerRecipe) else tokenizer.fingerprint
    excluded = sorted(exclusions.test_sources), None if valid else exclusions.trained_on.fingerprint
    key = digest(_CACHE_VERSION, versions, langs, settings.model_dump(), tokenizer_key, excluded)

    def build(folder: Path) -> None:
        corpora, valid_corpora = ([open_corpus(name, langs, settings) for name in names] for names in (train, valid))
        _build(folder, corpora, valid_corpora, settings, tokenizer, exclusions)

    with activity(f"Preparing {', '.join(train)}"):
        folder = cached_folder(key, f"{langs}: {', '.join([*train, *valid])}", build)

    # A first run reads its own cache entry too, so that it can't differ from later ones.
    ready = tokenizer.load(folder / "tokenizer") if isinstance(tokenizer, TokenizerRecipe) else tokenizer
    stored = json.loads((folder / "reports.json").read_bytes())
    reports, valid_reports = ([CorpusReport(**report) for report in own] for own in stored)
    stores = [TokenStore(folder / f"train{index}", ready.source_size, ready.target_size) for index in range(len(train))]
    fingerprint = digest(
        [report.fingerprint for report in reports],
        [report.fingerprint for report in valid_reports],
        settings.model_dump(include=LIMITS),
        ready.fingerprint,
    )
    names, valid_pairs = valid or [HELD_OUT], []
    for index, name in enumerate(names):
        pairs = _read_pairs(folder / f"valid{index}")
        pairs, valid_reports[index] = _not_trained_on(name, pairs, valid_reports[index], exclusions.trained_on)
        valid_pairs.append(pairs)
    seen = SeenPairs(np.fromfile(folder / "seen", np.uint64))
    return PreparedData(ready, stores, valid_pairs, seen, fingerprint, langs, train, names, reports, valid_reports)


def _not_trained_on(
    name: str, pairs: list[Pair], report: CorpusReport, trained_on: SeenPairs
) -> tuple[list[Pair], CorpusReport]:
    unseen = list(compress(pairs, ~trained_on.has_pairs(pairs)))
    if not unseen:
        raise PayoffError(
            f"The starting model has trained on every pair of the validation corpus {name}, so that corpus can't "
            "measure it. Give --valid pairs that the model has not seen."
        )
    dropped = Counter(report.dropped) + Counter({"that the starting model has trained on": len(pairs) - len(unseen)})
    return unseen, replace(report, kept=len(unseen), dropped=dict(dropped))


def _build(
    folder: Path,
    corpora: list[Corpus],
    valid: list[Corpus],
    settings: DataSettings,
    tokenizer: Encoder | TokenizerRecipe,
    exclusions: Exclusions,
) -> None:
    measured = [measuring_pairs(own, "validation") for own in valid] or [_held_out(corpora, settings, exclusions)]
    text_filter = TextFilter([pairs for pairs, _ in measured], not valid, exclusions.test_sources)
    for corpus in corpora:  # before the tokenizer fails on having no text
        _require_pairs(corpus, text_filter)

    if isinstance(tokenizer, TokenizerRecipe):

        def texts() -> Iterator[tuple[str, str]]:
            for pair in text_filter.apply(_all_pairs(corpora), Counter()):
                yield pair.source, pair.target or ""

        log.info("Learning the vocabulary")
        with activity("Learning the vocabulary"):
            encoder: Encoder = tokenizer.learn(texts)
        (folder / "tokenizer").mkdir()
        encoder.save(folder / "tokenizer")
    else:
        encoder = tokenizer

    keys: list[Array] = []
    reports = [
        _write_store(folder / f"train{index}", corpus, text_filter, encoder, keys)
        for index, corpus in enumerate(corpora)
    ]
    if not measured[0][0]:
        raise PayoffError("No training pair is short enough to hold out. Raise data.max_length.")
    (folder / "seen").write_bytes(SeenPairs.union(keys).keys.tobytes())
    stored = [[asdict(report) for report in reports], [asdict(report) for _, report in measured]]
    (folder / "reports.json").write_text(json.dumps(stored), "utf-8")
    for index, (pairs, _) in enumerate(measured):
        (folder / f"valid{index}").write_bytes(b"".join(pair.to_line() for pair in pairs))


def measuring_pairs(corpus: Corpus, purpose: str) -> tuple[list[Pair], CorpusReport]:
    """The pairs of a validation or test corpus that are not empty."""
    account = Account()
    pairs = list(TextFilter([], False).apply(corpus.verified(account), account.dropped))
    if not pairs:
        raise PayoffError(f"The {purpose} corpus {corpus.name} holds no pair that is not empty.")
    return pairs, CorpusReport(len(pairs), dict(account.dropped), account.notes, fingerprint_of(pairs))


def _held_out(corpora: list[Corpus], settings: DataSettings, exclusions: Exclusions) -> tuple[list[Pair], CorpusReport]:
    candidates = _all_pairs([corpus for corpus in corpora if corpus.has_targets] or corpora)
    if exclusions.test_sources:
        candidates = TextFilter([], False, exclusions.test_sources).apply(candidates, Counter())
    pairs = hold_out(candidates, settings, exclusions.trained_on)
    return pairs, CorpusReport(len(pairs), {}, [], fingerprint_of(pairs))


def _all_pairs(corpora: list[Corpus]) -> Iterator[Pair]:
    return chain.from_iterable(corpus.verified(Account()) for corpus in corpora)


def _require_pairs(corpus: Corpus, text_filter: TextFilter) -> None:
    account = Account()
    if next(text_filter.apply(corpus.reader.read(account), account.dropped), None) is None:
        raise _nothing_left(corpus, account.dropped)


def _write_store(
    folder: Path, corpus: Corpus, text_filter: TextFilter, encoder: Encoder, keys: list[Array]
) -> CorpusReport:
    """It adds the pairs' keys to `keys`."""
    log.info("Tokenising %s", corpus.name)
    writer, account, kept = StoreWriter(folder, encoder.source_size, encoder.target_size), Account(), 0
    usable = text_filter.apply(corpus.verified(account), account.dropped)
    with activity(lambda: f"Tokenising {corpus.name}: {kept:,} pairs so far"):
        for block in in_blocks(usable, _characters, _BLOCK_PAIRS, _BLOCK_CHARACTERS):
            pairs, source, target = encode_within_limits(block, encoder, corpus.settings, account.dropped)
            writer.append(pairs, source, target)
            keys.append(keys_of(block))
            kept += len(pairs)
    if not kept:
        raise _nothing_left(corpus, account.dropped)
    return CorpusReport(kept, dict(account.dropped), account.notes, writer.finish())


def _characters(pair: Pair) -> int:
    return len(pair.source) + len(pair.target or "")


def _read_pairs(path: Path) -> list[Pair]:
    with path.open("rb") as lines:
        return [Pair.from_line(line) for line in lines]


def _nothing_left(corpus: Corpus, dropped: Counter[str]) -> PayoffError:
    cause = CorpusReport(0, dict(dropped), [], "") if dropped else "it is empty"
    return PayoffError(f"No pair of {corpus.name} is left to train on: {cause}.")


def _shown(text: str | None) -> str:
    if text is None:
        return "(none: the corpus has sources only)"
    shown = "".join(character for character in text[:_SHOWN_CHARACTERS] if character.isprintable())
    return shown + "..." * (len(text) > _SHOWN_CHARACTERS)
