"""A tokenised corpus on disk: token ids for the model, and the text itself for rewards."""

import hashlib
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from payoff.data.pair import Pair
from payoff.ragged import Array, Ragged, offsets_of

_BLOCK_PAIRS = 50_000


def _id_type(vocabulary_size: int) -> type:
    return np.uint16 if vocabulary_size <= 1 << 16 else np.int32


def _mapped(path: Path, dtype: type) -> Array:
    # A plain view: slicing np.memmap itself is several times slower.
    return np.asarray(np.memmap(path, dtype, mode="r"))


class TokenStore:
    """Row r of `source` and of `target` is pair r, without EOS. Both are memory-mapped."""

    def __init__(self, folder: Path, source_size: int, target_size: int) -> None:
        def side(name: str, size: int) -> Ragged:
            values = _mapped(folder / f"{name}.values", _id_type(size))
            return Ragged(values, _mapped(folder / f"{name}.offsets", np.int64))

        self.source = side("source", source_size)
        self.target = side("target", target_size) if (folder / "target.values").exists() else None
        self.target_counts: Array = np.fromfile(folder / "target.counts", np.int64)
        # Read, not mapped: the text is the largest part, and mapped pages would count as our memory.
        # It stays open, so that clearing the cache doesn't take it from a run.
        self._text = (folder / "text.values").open("rb")
        weakref.finalize(self, self._text.close)
        self._text_offsets = _mapped(folder / "text.offsets", np.int64)

    def __len__(self) -> int:
        return len(self.source)

    def pairs(self, indices: Sequence[int] | Array) -> list[Pair]:
        rows = np.asarray(indices, np.int64)
        pairs = []
        for start, end in zip(self._text_offsets[rows], self._text_offsets[rows + 1], strict=True):
            self._text.seek(start)
            pairs.append(Pair.from_line(self._text.read(end - start)))
        return pairs

    def blocks(self) -> Iterator[list[Pair]]:
        """All the pairs, a part at a time."""
        for start in range(0, len(self), _BLOCK_PAIRS):
            yield self.pairs(range(start, min(start + _BLOCK_PAIRS, len(self))))


class StoreWriter:
    """Appends blocks of pairs to the files that `TokenStore` reads."""

    def __init__(self, folder: Path, source_size: int, target_size: int) -> None:
        folder.mkdir()
        self._folder = folder
        self._source_type, self._target_type = _id_type(source_size), _id_type(target_size)
        self._target_counts = np.zeros(target_size, np.int64)
        self._ends: dict[str, int] = {}
        self._content = hashlib.sha256()

    def append(self, pairs: Iterable[Pair], source: Ragged, target: Ragged | None) -> None:
        lines = [pair.to_line() for pair in pairs]
        text = b"".join(lines)
        self._content.update(text)
        self._append("text", text, offsets_of(np.fromiter(map(len, lines), np.int64)))
        self._append("source", source.values.astype(self._source_type).tobytes(), source.offsets)
        if target is not None:
            self._append("target", target.values.astype(self._target_type).tobytes(), target.offsets)
            self._target_counts += np.bincount(target.values, minlength=len(self._target_counts))

    def finish(self) -> str:
        """Returns the fingerprint of the pairs."""
        (self._folder / "target.counts").write_bytes(self._target_counts.tobytes())
        return self._content.hexdigest()

    def _append(self, name: str, values: bytes, offsets: Array) -> None:
        if name in self._ends:
            offsets = offsets[1:] + self._ends[name]
        if len(offsets):
            self._ends[name] = int(offsets[-1])
        for suffix, data in ("values", values), ("offsets", offsets.tobytes()):
            with (self._folder / f"{name}.{suffix}").open("ab") as file:
                file.write(data)
