"""From the name of a corpus to its pairs."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from payoff.data.aligned import find_side, open_aligned
from payoff.data.lines import format_suffix
from payoff.data.localisation import open_tmx, open_xliff
from payoff.data.pair import Pair, Reader
from payoff.data.public import public_files
from payoff.data.records import open_json, open_parquet
from payoff.data.settings import DataSettings
from payoff.data.table import open_table
from payoff.errors import PayoffError
from payoff.languages import Langs

FORMATS: dict[str, Callable[[Path, Langs, DataSettings], Reader]] = {
    ".tsv": open_table,
    ".txt": open_table,
    ".csv": open_table,
    ".json": open_json,
    ".jsonl": open_json,
    ".ndjson": open_json,
    ".parquet": open_parquet,
    ".tmx": open_tmx,
    ".xlf": open_xliff,
    ".xliff": open_xliff,
}


@dataclass(frozen=True)
class Corpus:
    """Every pair of a corpus, empty ones too. Each iteration reads the files again."""

    name: str
    reader: Reader

    def __iter__(self) -> Iterator[Pair]:
        return self.reader.read()

    @property
    def has_targets(self) -> bool:
        return self.reader.has_targets

    @cached_property
    def fingerprint(self) -> str:
        """Of the pairs, whatever their file's place and format. It takes a pass over them."""
        return fingerprint_of(self)


def fingerprint_of(pairs: Iterable[Pair]) -> str:
    content = hashlib.sha256()
    for pair in pairs:
        content.update(pair.to_line())
    return content.hexdigest()


def open_corpus(name: str, langs: Langs, settings: DataSettings) -> Corpus:
    """`name` is a prefix, a file or a public name."""
    files = corpus_files(name, langs)
    if files == [Path(name).expanduser()]:
        return Corpus(name, FORMATS[format_suffix(name)](files[0], langs, settings))
    return Corpus(name, open_aligned(files, settings.encoding))


def corpus_files(name: str, langs: Langs) -> list[Path]:
    """The files behind a name, without reading them. A user's own files go before a public name."""
    try:
        path = Path(name).expanduser()
        is_file = path.is_file()
        if is_file and format_suffix(name) in FORMATS and not _prefix_of(name, langs):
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
