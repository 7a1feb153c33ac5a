"""Learns the merges that subword-nmt would, with a heap in place of its search through all pairs."""

import heapq
import sys
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import pairwise

from payoff.text.bpe import LONGEST_WORD, Codes, Merge, initial_symbols, merged
from payoff.text.counting import commonest

DISTINCT_CHARACTERS = 6_000_000
LEAST_COUNT = 2


def learn_codes(word_counts: Mapping[str, int], most_merges: int) -> Codes:
    short = {word: count for word, count in word_counts.items() if len(word) <= LONGEST_WORD}
    pairs = _PairStatistics(commonest(short, DISTINCT_CHARACTERS))
    merges: list[Merge] = []
    while len(merges) < most_merges and (merge := pairs.pop_commonest()):
        pairs.apply(merge)
        merges.append(merge)
    return Codes(merges)


class _PairStatistics:
    """Counts of adjacent symbols. Heap entries and word lists may be out of date, and are checked on use."""

    def __init__(self, word_counts: Mapping[str, int]) -> None:
        self._words = [list(map(sys.intern, initial_symbols(word))) for word in word_counts]
        self._weights = list(word_counts.values())
        self._counts: defaultdict[Merge, int] = defaultdict(int)
        self._words_with: defaultdict[Merge, list[int]] = defaultdict(list)
        self._heap: list[tuple[int, bytes, bytes, Merge]] = []
        self._tie_key = cache(_descending)
        for index, symbols in enumerate(self._words):
            for pair in pairwise(symbols):
                self._counts[pair] += self._weights[index]
                self._words_with[pair].append(index)
        for pair in self._counts:
            self._push(pair)

    def pop_commonest(self) -> Merge | None:
        while self._heap:
            negated_count, _, _, pair = heapq.heappop(self._heap)
            if self._counts.get(pair) == -negated_count:
                return pair
            self._push(pair)
        return None

    def apply(self, merge: Merge) -> None:
        joined, counts = "".join(merge), self._counts
        risen = set()
        for index in self._words_with.pop(merge):
            before = self._words[index]
            after = merged(before, merge, joined)
            if len(after) == len(before):
                continue
            self._words[index], weight = after, self._weights[index]
            for pair in pairwise(before):
                counts[pair] -= weight
            for pair in pairwise(after):
                counts[pair] += weight
                if joined in pair:
                    self._words_with[pair].append(index)
                    risen.add(pair)
        for pair in risen:
            self._push(pair)

    def _push(self, pair: Merge) -> None:
        if (count := self._counts[pair]) >= LEAST_COUNT:
            heapq.heappush(self._heap, (-count, self._tie_key(pair[0]), self._tie_key(pair[1]), pair))


def _descending(symbol: str) -> bytes:
    """Sorts in reverse alphabetical order, which is how subword-nmt breaks ties."""
    return bytes(255 - byte for byte in symbol.encode() + b"\0")
