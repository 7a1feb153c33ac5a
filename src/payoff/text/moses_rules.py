"""sacremoses's rules with the same results, applied once to each distinct word instead of to each line.

Importing this module imports sacremoses, which takes a while.
"""

import re

from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer

from payoff.text.memo import Memo

# No normalisation rule applies to a line without one of these.
_NORMALIZABLE = re.compile(r"[^\w .,?!-]|  ")
# The only characters whose treatment depends on the neighbouring words.
_CONTEXTUAL = re.compile(r"[.,']")
_BETWEEN_LETTERS = re.compile(r"(?<=[a-zß-öø-ÿ]) (?=[A-Za-z])")
_GLUE = "\0"


class _Tokenizer(MosesTokenizer):
    """The original builds these sets of all Unicode letters on every call."""

    def __init__(self, language: str) -> None:
        super().__init__(language)
        self._lower, self._alphabetic = frozenset(self.IsLower), frozenset(self.IsAlpha)

    def islower(self, text: str) -> bool:
        return self._lower.issuperset(text)

    def isanyalpha(self, text: str) -> bool:
        return not self._alphabetic.isdisjoint(text)


class MosesRules:
    def __init__(self, language: str) -> None:
        rules = MosesPunctNormalizer(language).substitutions
        # Unbounded, the rule that moves full stops out of a quotation is quadratic on a line of dots.
        self._normalizations = [
            (re.compile(pattern.replace(r"(\.+)", r"(\.{1,50})")).sub, replacement) for pattern, replacement in rules
        ]
        self._tokenizer = _Tokenizer(language)
        # sacremoses's Czech rules look at the wrong tokens, and one of them raises an exception.
        self._detokenizer = MosesDetokenizer("" if language == "cs" else language)
        self._alone: Memo[str, str] = Memo(self._tokenize_alone)
        self._in_context: Memo[tuple[str, str, str], str] = Memo(self._tokenize_in_context)
        self._stand_ins: Memo[str, str] = Memo(self._stand_in)

    def normalize(self, line: str) -> str:
        if _NORMALIZABLE.search(line):
            for substitute, replacement in self._normalizations:
                line = substitute(replacement, line)
        return line.strip()

    def tokenize(self, line: str) -> str:
        """Space-separated tokens, with Moses's escapes such as `&apos;`."""
        # Control characters can vanish with their word, and two apostrophes compete for the space between.
        if "' '" in line or not line.isprintable():
            return self._tokenize_whole(line)
        words = line.split()
        tokens = list(map(self._alone.__getitem__, words))
        for index, token in enumerate(tokens):
            if not token:
                after = self._stand_ins[words[index + 1][0]] if index + 1 < len(words) else ""
                tokens[index] = self._in_context["A " if index else "", words[index], after]
        return " ".join(tokens)

    def detokenize(self, line: str) -> str:
        # The space between two plain words always stays, so a run of them can pass as one token.
        glued = _BETWEEN_LETTERS.sub(_GLUE, line)
        return self._detokenizer.detokenize([glued]).replace(_GLUE, " ")

    def _tokenize_whole(self, text: str) -> str:
        return " ".join(self._tokenizer.tokenize(text))

    def _tokenize_alone(self, word: str) -> str:
        """Empty if the word needs its context."""
        if word.isalpha() and self._tokenizer.PAD_NOT_ISALNUM[0].search(word) is None and "DOT" not in word:
            return word
        return "" if _CONTEXTUAL.search(word) else self._tokenize_whole(word)

    def _tokenize_in_context(self, context: tuple[str, str, str]) -> str:
        before, _, after = context
        return self._tokenize_whole("".join(context)).removeprefix(before).removesuffix(after)

    def _stand_in(self, initial: str) -> str:
        """A one-letter word that has the same effect as any word that starts with `initial`."""
        return " a" if self._tokenizer.islower(initial) else " 0" if "0" <= initial <= "9" else " A"
