"""What the data pipeline needs of a tokenizer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

PairsFactory = Callable[[], Iterable[tuple[str, str]]]


class Encoder(Protocol):
    @property
    def source_size(self) -> int: ...
    @property
    def target_size(self) -> int: ...
    @property
    def fingerprint(self) -> str: ...
    def encode_source(self, lines: list[str], /) -> list[list[int]]: ...
    def encode_target(self, lines: list[str], /) -> list[list[int]]: ...
    def word_counts_source(self, rows: list[list[int]], /) -> Any: ...
    def word_counts_target(self, rows: list[list[int]], /) -> Any: ...
    def segment_source(self, lines: list[str], /) -> list[str]: ...
    def segment_target(self, lines: list[str], /) -> list[str]: ...
    def save(self, folder: Path, /) -> None: ...


AnyEncoder = TypeVar("AnyEncoder", bound=Encoder)


@dataclass(frozen=True)
class TokenizerRecipe(Generic[AnyEncoder]):
    """A tokenizer yet to be learnt. `key` must change with anything, but the text, that changes it."""

    key: str
    learn: Callable[[PairsFactory], AnyEncoder]
    load: Callable[[Path], AnyEncoder]
