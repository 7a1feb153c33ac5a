"""Moses's truecasing of tokenised lines: the first word of a sentence takes its usual case."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from payoff.text.counting import by_frequency

# A sentence starts a line or follows an end mark, and may open with quotes and brackets.
_FIRST_WORD = re.compile(r"((?:^| [.:?!] )(?:(?:[.:?!(]|&quot;|&apos;|&#91;|&#93;) )*)([^ ]+)")


def first_words(lines: Iterable[str]) -> list[str]:
    return [word for line in lines for _, word in _FIRST_WORD.findall(line)]


def learn_usual_forms(counts: Mapping[str, int], first_counts: Mapping[str, int]) -> dict[str, str]:
    """By lower-case word, its commonest form other than at the start of a sentence."""
    inner = {word: count - first_counts.get(word, 0) for word, count in counts.items()}
    cased = {word: count for word, count in inner.items() if count > 0 and word.lower() != word.upper()}
    return {word.lower(): word for word in reversed(by_frequency(cased))}


def truecased_counts(
    counts: Counter[str], first_counts: Mapping[str, int], usual_forms: Mapping[str, str]
) -> Counter[str]:
    """The word counts of the truecased corpus, which saves reading it again."""
    result = counts.copy()
    for word, count in first_counts.items():
        result[word] -= count
        result[usual_forms.get(word.lower(), word)] += count
    return +result


def truecase(line: str, usual_forms: Mapping[str, str]) -> str:
    return _change_first_words(line, lambda word: usual_forms.get(word.lower(), word))


def detruecase(line: str) -> str:
    return _change_first_words(line, lambda word: word[0].upper() + word[1:])


def _change_first_words(line: str, change: Callable[[str], str]) -> str:
    return _FIRST_WORD.sub(lambda match: match[1] + change(match[2]), line)
