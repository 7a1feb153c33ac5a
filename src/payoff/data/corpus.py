"""From the name of a corpus to its pairs."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from payoff.accents import composed, is_decomposed
from payoff.data.aligned import find_side, open_aligned, side_pattern
from payoff.data.alignment import in_step
from payoff.data.identification import require_languages
from payoff.data.pair import Account, Pair, Reader
from payoff.data.public import public_files
from payoff.data.records import open_json, open_parquet
from payoff.data.settings import DataSettings
from payoff.data.streams import format_suffix, zip_members
from payoff.data.table import open_table
from payoff.data.tmx import open_tmx
from payoff.data.wmt import is_wmt_xml, open_wmt
from payoff.data.workbook import open_workbook
from payoff.data.xliff import open_xliff
from payoff.errors import PayoffError
from payoff.languages import Langs

_FIRST_PAIRS = 200


def _open_archive(path: Path, langs: Langs, settings: DataSettings) -> Reader:
    """One file for each language, as OPUS packs a corpus, or one file of any other format."""
    members = [own for own in zip_members(path) if own.stem.upper() not in ("README", "LICENSE")]
    sources, targets = ([own for own in members if side_pattern(".*", code).fullmatch(own.name)] for code in langs)
    if len(sources) == len(targets) == 1:
        return open_aligned([*sources, *targets], settings.encoding)
    readable = [own for own in members if format_suffix(own) in FORMATS.keys() - {".zip"}]
    if len(readable) == 1 and not sources and not targets:
        return FORMATS[format_suffix(readable[0])](readable[0], langs, settings)
    listed = ", ".join(own.name for own in members[:20]) or "nothing"
    raise PayoffError(f"{path} must hold one corpus in {langs}, and it holds: {listed}. Unpack it, and name one.")


FORMATS: dict[str, Callable[[Path, Langs, DataSettings], Reader]] = {
    **dict.fromkeys((".tsv", ".txt", ".csv"), open_table),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), open_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), open_json),
    ".parquet": open_parquet,
    ".tmx": open_tmx,
    **dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mqxliff"), open_xliff),
    ".xml": open_wmt,
    ".zip": _open_archive,
}


@dataclass
class Corpus:
    """Every pair of a corpus, empty ones too. Each iteration reads the files again."""

    name: str
    reader: Reader
    langs: Langs
    settings: DataSettings
    _is_verified: bool = False

    def __iter__(self) -> Iterator[Pair]:
        return self.reader.read(Account())

    @property
    def has_targets(self) -> bool:
        return self.reader.has_targets

    def verified(self, account: Account) -> Iterator[Pair]:
        """The pairs, for training or measuring: the first whole pass refuses sides that don't belong together."""
        pairs = self.reader.read(account)
        if not self._is_verified:
            self.require_languages()
            if self.has_targets and self.settings.check_alignment:
                pairs = in_step(self.name, pairs, self.reader.unit)
        yield from pairs
        self._is_verified = True

    def require_languages(self) -> None:
        if self.settings.check_languages:
            first = list(islice((pair for pair in self if pair.source), _FIRST_PAIRS))
            targets = [pair.target for pair in first if pair.target]
            require_languages(self.name, [pair.source for pair in first], targets, self.langs)


def fingerprint_of(pairs: Iterable[Pair]) -> str:
    content = hashlib.sha256()
    for pair in pairs:
        content.update(pair.to_line())
    return content.hexdigest()


def open_corpus(name: str, langs: Langs, settings: DataSettings) -> Corpus:
    """`name` is a prefix, a file or a public name."""
    files = corpus_files(name, langs)
    if files == [Path(name).expanduser()]:
        reader = FORMATS[format_suffix(name)](files[0], langs, settings)
    else:
        reader = open_aligned(files, settings.encoding)
    return Corpus(name, _with_composed_targets(reader), langs, settings)


def _with_composed_targets(reader: Reader) -> Reader:
    """Targets that are decomposed throughout would match neither other corpora nor what a model writes."""
    if not is_decomposed([pair.target or "" for pair in islice(reader.read(Account()), _FIRST_PAIRS)]):
        return reader

    def read(account: Account) -> Iterator[Pair]:
        return (pair._replace(target=composed(pair.target or "")) for pair in reader.read(account))

    return reader._replace(read=read).noting("the targets' decomposed accents as composed ones")


def corpus_files(name: str, langs: Langs) -> list[Path]:
    """The files behind a name, without reading them. A user's own files go before a public name."""
    try:
        path = Path(name).expanduser()
        is_file = path.is_file()
        if is_file and format_suffix(name) in FORMATS and (not _prefix_of(name, langs) or is_wmt_xml(path)):
            return [path]
        source, target = (find_side(str(path), language) for language in langs)
    except (OSError, RuntimeError) as error:
        raise PayoffError(f"Can't read {name}: {getattr(error, 'strerror', error)}.") from error
    if source:
        return [source, target] if target else [source]
    if target:
        raise PayoffError(f"Found {target}, but not its source side {name}.{langs.source}.")
    if is_file and (prefix := _prefix_of(name, langs)):
        raise PayoffError(f"{name} is one side of a corpus. Name the corpus by its prefix: {prefix}")
    if is_file:
        raise PayoffError(
            f"Can't tell the format of {name} by its ending. Use one of {', '.join(FORMATS)}, or the "
            f"prefix of two files that end in .{langs.source} and .{langs.target}."
        )
    if files := public_files(name, langs):
        return files
    if format_suffix(name) in FORMATS:
        raise PayoffError(f"Can't read {name}: there is no such file.")
    raise PayoffError(
        f"Can't find the corpus '{name}': there is no file {name}.{langs.source}, and it is not a public "
        "name such as multi30k:train or wmt17."
        + (f" It is a folder: name a corpus in it, such as {path / 'train'}." if path.is_dir() else "")
    )


def _prefix_of(name: str, langs: Langs) -> str | None:
    """`train` for `train.de.gz`, if that file is one side of a corpus."""
    for language in langs:
        prefix = name.rpartition(f".{language}")[0].removesuffix("-src").removesuffix("-ref")
        if prefix and find_side(str(Path(prefix).expanduser()), language) == Path(name).expanduser():
            return prefix
    return None
