"""Tercom's greedy search for shifts, compiled. Its limits and tie-breaks are sacreBLEU's, so counts agree."""

import math

import numpy as np

from payoff.jit import compiled
from payoff.ragged import Array

_LONGEST_PHRASE = 10
_FARTHEST_SHIFT = 50
_MOST_TRIALS = 1000
_BAND = 25
_UNREACHABLE = 2**30


@compiled()
def _edit_distance(words: Array, reference: Array, table: Array) -> int:
    """Fills a band around the diagonal of `table`, which is the same band for every order of the words."""
    slope = len(reference) / len(words)
    band = math.ceil(slope / 2 + _BAND) if slope / 2 > _BAND else _BAND
    for j in range(len(reference) + 1):
        table[0, j] = j
    for i in range(1, len(words) + 1):
        diagonal = math.floor(i * slope)
        end = len(reference) + 1 if i == len(words) else min(len(reference) + 1, diagonal + band)
        for j in range(max(0, diagonal - band), end):
            cost = table[i - 1, j] + 1
            if j:
                cost = min(cost, table[i, j - 1] + 1)
                cost = min(cost, table[i - 1, j - 1] + (words[i - 1] != reference[j - 1]))
            table[i, j] = cost
    return table[len(words), len(reference)]


@compiled()
def _align(words: Array, reference: Array, table: Array, after: Array, right: Array, found: Array) -> None:
    """Traces `table` back. `after[j]` is the number of words that align with the first j of the reference.

    `right` marks the words that match, and `found` the reference's words that do.
    """
    i, j = len(words), len(reference)
    while i or j:
        same = i > 0 and j > 0 and words[i - 1] == reference[j - 1]
        if i and j and table[i, j] == table[i - 1, j - 1] + (not same):
            after[j], right[i - 1], found[j - 1] = i, same, same
            i, j = i - 1, j - 1
        elif i and table[i, j] == table[i - 1, j] + 1:
            right[i - 1] = False
            i -= 1
        else:
            after[j], found[j - 1] = i, False
            j -= 1


@compiled()
def _shift(words: Array, start: int, length: int, target: int, shifted: Array) -> None:
    """Writes the words to `shifted`, with a phrase moved to before the word at `target`."""
    landing = target - length if target > start + length else min(target, len(words) - length)
    for place in range(len(words)):
        if landing <= place < landing + length:
            shifted[place] = words[start + place - landing]
        else:
            among_rest = place if place < landing else place - length
            shifted[place] = words[among_rest if among_rest < start else among_rest + length]


@compiled()
def _search(
    words: Array, reference: Array, table: Array, shifted: Array, after: Array, right: Array, found: Array
) -> int:
    shifts = trials = 0
    while True:
        distance = _edit_distance(words, reference, table)
        _align(words, reference, table, after, right, found)
        # The greatest gain wins, then the longest phrase, the earliest one, and the earliest target.
        best = (0, 0, 0, 0)
        for start in range(len(words)):
            for match in range(max(0, start - _FARTHEST_SHIFT), min(len(reference), start + _FARTHEST_SHIFT + 1)):
                all_right = all_found = True
                for length in range(1, min(_LONGEST_PHRASE, len(words) - start, len(reference) - match) + 1):
                    if words[start + length - 1] != reference[match + length - 1]:
                        break
                    all_right &= right[start + length - 1]
                    all_found &= found[match + length - 1]
                    if all_right or all_found or start < after[match + 1] <= start + length:
                        continue
                    for j in range(match, match + length + 1):
                        if j == match or after[j] != after[j - 1]:
                            _shift(words, start, length, after[j], shifted)
                            trial = (distance - _edit_distance(shifted, reference, table), length, -start, -after[j])
                            if trial > best:
                                best = trial
                            trials += 1
                    if trials >= _MOST_TRIALS:
                        return shifts + distance
        if best[0] <= 0:
            return shifts + distance
        _shift(words, -best[2], best[1], -best[3], shifted)
        words, shifted = shifted, words
        shifts += 1


def count_edits(words: Array, reference: Array) -> int:
    """The shifts, insertions, deletions and substitutions that turn the words into the reference."""
    if not len(words) or not len(reference):
        return len(words) + len(reference)
    # Allocating here, not in compiled code, shortens the compilation.
    table = np.full((len(words) + 1, len(reference) + 1), _UNREACHABLE, np.int32)
    after = np.zeros(len(reference) + 1, np.int64)
    right, found = np.zeros(len(words), bool), np.zeros(len(reference), bool)
    return _search(words.copy(), reference, table, np.empty_like(words), after, right, found)
