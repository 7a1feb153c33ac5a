"""What every tokenizer offers, and how it is written to a model folder."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from payoff.accents import composed
from payoff.atomic import replacing
from payoff.errors import PayoffError
from payoff.languages import Langs
from payoff.ragged import Array, Ragged, offsets_of
from payoff.symbols import FIRST_ORDINARY
from payoff.text.settings import TokenizerSettings

MANIFEST = "tokenization.json"
FORMAT_VERSION = 1
SPECIAL_PIECES = ("<s>", "<pad>", "</s>", "<unk>")

Pairs = Callable[[], Iterable[tuple[str, str]]]
Rows = Sequence[Sequence[int]]


class Codec(ABC):
    """Turns one language's text into ids and back."""

    pieces: Sequence[str]
    """The name of each id."""

    @abstractmethod
    def encode(self, lines: Sequence[str]) -> list[list[int]]: ...

    @abstractmethod
    def decode(self, rows: Rows) -> list[str]: ...

    @abstractmethod
    def segment(self, lines: Sequence[str]) -> list[str]: ...

    @abstractmethod
    def counts_as_word(self, piece: str) -> bool:
        """True for exactly one piece of each word."""

    @property
    def ordinary(self) -> Array:
        """[V]: the ids that stand for text."""
        return np.arange(len(self.pieces)) >= FIRST_ORDINARY

    def unwritable(self, characters: Sequence[str]) -> list[str]:
        """Those that a vocabulary which was made for other text has no token for."""
        return []

    @cached_property
    def _word_marks(self) -> Array:
        return np.array([self.counts_as_word(piece) for piece in self.pieces])

    def word_counts(self, rows: Rows | Ragged) -> Array:
        ids = rows if isinstance(rows, Ragged) else Ragged.of(rows)
        return np.diff(offsets_of(self._word_marks[ids.values])[ids.offsets])


class Tokenizer(ABC):
    """A codec for each side. Special ids are those of `payoff.symbols`, and encoding adds none."""

    name: ClassVar[str]

    def __init__(self, source: Codec, target: Codec, joint: bool) -> None:
        self.source, self.target, self.joint = source, target, joint

    @classmethod
    @abstractmethod
    def learn(cls, settings: TokenizerSettings, langs: Langs, vocab_size: int, pairs: Pairs, seed: int) -> Self: ...

    @classmethod
    @abstractmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self: ...

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """All that `from_files` needs, by file name."""

    @property
    def source_size(self) -> int:
        return len(self.source.pieces)

    @property
    def target_size(self) -> int:
        return len(self.target.pieces)

    def encode_source(self, lines: Sequence[str]) -> list[list[int]]:
        return self.source.encode(list(map(composed, lines)))

    def encode_target(self, lines: Sequence[str]) -> list[list[int]]:
        return self.target.encode(lines)

    def decode(self, rows: Rows) -> list[str]:
        """One line of text for each row of target ids. Special ids leave no trace."""
        return self.target.decode(rows)

    def source_pieces(self, ids: Iterable[int]) -> list[str]:
        return [self.source.pieces[token] for token in ids]

    def target_pieces(self, ids: Iterable[int]) -> list[str]:
        return [self.target.pieces[token] for token in ids]

    def segment_source(self, lines: Sequence[str]) -> list[str]:
        """Each line as space-separated pieces."""
        return self.source.segment(list(map(composed, lines)))

    def segment_target(self, lines: Sequence[str]) -> list[str]:
        return self.target.segment(lines)

    def word_counts_source(self, rows: Rows | Ragged) -> Array:
        """The length of each row in words, before they were split into subwords."""
        return self.source.word_counts(rows)

    def word_counts_target(self, rows: Rows | Ragged) -> Array:
        return self.target.word_counts(rows)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two tokenizers exactly when their saved files are."""
        return checksum(self._manifest(self.files()))

    def save(self, folder: Path | str) -> None:
        files = self.files()
        # The manifest comes last, so that it never names a file that isn't there yet.
        for name, content in {**files, MANIFEST: self._manifest(files)}.items():
            with replacing(Path(folder, name)) as partial:
                partial.write_bytes(content)

    def _manifest(self, files: Mapping[str, bytes]) -> bytes:
        checksums = {name: checksum(content) for name, content in files.items()}
        return json_bytes({"format_version": FORMAT_VERSION, "name": self.name, "files": checksums})


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, ensure_ascii=False, indent=1, sort_keys=True) + "\n").encode()


def files_of_sides[Part](suffix: str, source: Part, target: Part, dump: Callable[[Part], bytes]) -> dict[str, bytes]:
    """One file for a part that both sides share, otherwise one for each."""
    if source is target:
        return {f"joint.{suffix}": dump(source)}
    return {f"source.{suffix}": dump(source), f"target.{suffix}": dump(target)}


def sides_of_files[Part](suffix: str, files: Mapping[str, bytes], parse: Callable[[bytes], Part]) -> tuple[Part, Part]:
    """The inverse of `files_of_sides`."""
    if f"joint.{suffix}" in files:
        shared = parse(files[f"joint.{suffix}"])
        return shared, shared
    return parse(files[f"source.{suffix}"]), parse(files[f"target.{suffix}"])


def require_vocab_size(size: int, least: int, reason: str) -> None:
    if size < least:
        raise PayoffError(f"A vocabulary size of {size} is too small: {reason}. Use at least {least}.")
