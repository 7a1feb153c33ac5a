"""A compact record of pairs, for asking later whether a model has trained on one."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from payoff.accents import composed
from payoff.blocks import in_blocks
from payoff.data.pair import Pair
from payoff.ragged import Array

_TARGET_BITS = 24
_BLOCK_PAIRS, _BLOCK_CHARACTERS = 20_000, 4_000_000


def _hashes(texts: list[str]) -> Array:
    """40 bits for each cleaned text, whatever its case and spacing. Stored models depend on this never changing."""
    whole = b"\n".join([composed(text).lower().encode() for text in texts])
    lines = whole.translate(None, b" ").replace("\u00a0".encode(), b"").split(b"\n")[: len(texts)]
    checksums, lengths = (np.fromiter(map(of, lines), np.uint64, len(lines)) for of in (zlib.crc32, len))
    return lengths % 256 << 32 | checksums


def keys_of(pairs: Sequence[Pair]) -> Array:
    """[pairs] uint64: the source's hash, then some bits of the target's, which are 0 if there is none."""
    sources, targets = _hashes([pair.source for pair in pairs]), _hashes([pair.target or "" for pair in pairs])
    return sources << _TARGET_BITS | targets % (1 << _TARGET_BITS)


@dataclass(frozen=True)
class SeenPairs:
    """Eight bytes a pair, and none of its text. A pair that is not in it is rarely taken for one that is."""

    keys: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    """Sorted and distinct."""

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "SeenPairs":
        return cls.union([keys_of(pairs)])

    @classmethod
    def union(cls, keys: Iterable[Array]) -> "SeenPairs":
        ordered = np.sort(np.concatenate([cls().keys, *keys]))
        return cls(ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]])

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.keys.tobytes()).hexdigest()

    def has_sources(self, pairs: Sequence[Pair]) -> Array:
        """[pairs]: whether it holds the source, with any translation."""
        first = _hashes([pair.source for pair in pairs]) << _TARGET_BITS
        return self._has_between(first, first | (1 << _TARGET_BITS) - 1)

    def has_pairs(self, pairs: Sequence[Pair]) -> Array:
        """[pairs]: whether it holds the source with this translation. A missing translation matches any."""
        keys = keys_of(pairs)
        alone = keys >> _TARGET_BITS << _TARGET_BITS
        lacks_target = np.array([pair.target is None for pair in pairs], bool)
        return self._has_between(keys, keys) | self._has_between(alone, alone) | lacks_target & self.has_sources(pairs)

    def marking_sources(self, pairs: Iterable[Pair]) -> Iterator[tuple[Pair, bool]]:
        """`has_sources` for a stream."""
        if not len(self):
            yield from ((pair, False) for pair in pairs)
            return
        for block in in_blocks(pairs, lambda pair: len(pair.source), _BLOCK_PAIRS, _BLOCK_CHARACTERS):
            yield from zip(block, self.has_sources(block).tolist(), strict=True)

    def _has_between(self, lowest: Array, highest: Array) -> Array:
        return np.searchsorted(self.keys, highest, "right") > np.searchsorted(self.keys, lowest)
