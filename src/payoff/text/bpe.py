"""Byte pair encoding (Sennrich et al., 2016), with the codes files and the results of subword-nmt."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Self

from payoff.errors import PayoffError

CONTINUES = "@@"
WORD_END = "</w>"
LONGEST_WORD = 1000  # Merging takes quadratic time, so a longer word is segmented in blocks.

Merge = tuple[str, str]


def initial_symbols(word: str) -> list[str]:
    return [*word[:-1], word[-1] + WORD_END]


def merged(symbols: list[str], merge: Merge, joined: str) -> list[str]:
    """Replaces each occurrence of the pair by `joined`, from left to right."""
    left, right = merge
    result: list[str] = []
    for symbol in symbols:
        if symbol == right and result and result[-1] == left:
            result[-1] = joined
        else:
            result.append(symbol)
    return result


class Codes:
    """Merges in order of priority. In version 0.1 the end of a word is a symbol of its own."""

    def __init__(self, merges: Sequence[Merge], version: str = "0.2") -> None:
        self.merges, self.version = merges, version
        self._ranks = {merge: rank for rank, merge in reversed(list(enumerate(merges)))}

    @classmethod
    def parse(cls, content: bytes, origin: str = "The codes file", limit: int | None = None) -> Self:
        try:
            rows = [row.strip("\r\t ") for row in content.decode("utf-8-sig").split("\n")]
        except UnicodeDecodeError as error:
            raise PayoffError(f"{origin} is not UTF-8 text, as BPE codes must be.") from error
        numbered = [(number, row) for number, row in enumerate(rows, 1) if row]
        if not numbered:
            raise PayoffError(f"{origin} is empty: it holds no BPE codes.")
        version = "0.1"
        if numbered[0][1].startswith("#version:"):
            version = numbered.pop(0)[1].removeprefix("#version:").strip()
        if version not in ("0.1", "0.2"):
            raise PayoffError(f"{origin} has BPE codes of version {version}. Only 0.1 and 0.2 can be read.")
        merges = []
        for number, row in numbered[:limit]:
            if row.count(" ") != 1:
                raise PayoffError(
                    f"{origin}, line {number}: a line of subword-nmt codes is two symbols with a space "
                    f"between them, but this is {row[:60]!r}."
                )
            left, right = row.split(" ")
            merges.append((left, right))
        return cls(merges, version)

    def dump(self) -> bytes:
        return "".join([f"#version: {self.version}\n", *(f"{a} {b}\n" for a, b in self.merges)]).encode()

    def segment(self, word: str) -> list[str]:
        """The pieces of a word, all but the last ending in `@@`."""
        symbols = initial_symbols(word) if self.version == "0.2" else [*word, WORD_END]
        blocks = (symbols[start : start + LONGEST_WORD] for start in range(0, len(symbols), LONGEST_WORD))
        return _as_pieces([symbol for block in blocks for symbol in self._merge_all(block)], final=True)

    def unmerge(self, piece: str) -> list[str]:
        """The two pieces that this one was merged from, or its characters if no merge made it."""
        final = not piece.endswith(CONTINUES)
        text = piece.removesuffix(CONTINUES)
        parts = self._origins.get(text + WORD_END) if final else None
        if not parts or parts[1] == WORD_END:
            parts = self._origins.get(text) if self.version == "0.1" or not final else None
        return _as_pieces(list(parts or text), final)

    def _merge_all(self, symbols: list[str]) -> list[str]:
        ranks = self._ranks
        while candidates := [ranks[pair] for pair in pairwise(symbols) if pair in ranks]:
            left, right = merge = self.merges[min(candidates)]
            symbols = merged(symbols, merge, left + right)
        return symbols

    @cached_property
    def _origins(self) -> dict[str, Merge]:
        return {left + right: (left, right) for left, right in reversed(self.merges)}


def _as_pieces(symbols: list[str], final: bool) -> list[str]:
    if not final:
        return [symbol + CONTINUES for symbol in symbols]
    *inner, last = symbols[:-1] if symbols[-1] == WORD_END else symbols
    return [*(symbol + CONTINUES for symbol in inner), last.removesuffix(WORD_END)]
