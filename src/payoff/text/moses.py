"""The pipeline of Pal (2017), section 5.1.2: Moses normalisation, tokenisation and truecasing, then BPE."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple, Self

from payoff.languages import Langs
from payoff.symbols import FIRST_ORDINARY, UNK
from payoff.text.base import Codec, Pairs, Rows, Tokenizer, files_of_sides, json_bytes, sides_of_files
from payoff.text.bpe import CONTINUES, Codes
from payoff.text.bpe_learning import learn_codes
from payoff.text.counting import add_words, in_batches, require_text
from payoff.text.lines import one_line
from payoff.text.memo import Memo
from payoff.text.moses_words import rules_for, tokenize_lines
from payoff.text.settings import TokenizerSettings
from payoff.text.truecasing import detruecase, first_words, learn_usual_forms, truecase, truecased_counts
from payoff.text.vocabulary import Vocabulary, learn_vocabularies, require_room


class WordSteps(NamedTuple):
    """What is done to one language before BPE, and undone after it."""

    language: str
    normalize: bool
    usual_forms: dict[str, str] | None  # None without truecasing

    def apply(self, lines: Sequence[str]) -> list[str]:
        tokenized = tokenize_lines(lines, self.language, self.normalize)
        return [truecase(line, self.usual_forms) for line in tokenized] if self.usual_forms else tokenized

    def undo(self, line: str) -> str:
        return rules_for(self.language).detokenize(line if self.usual_forms is None else detruecase(line))

    @classmethod
    def parse(cls, content: bytes) -> Self:
        return cls(**json.loads(content))

    def dump(self) -> bytes:
        return json_bytes(self._asdict())


class MosesCodec(Codec):
    def __init__(self, steps: WordSteps, codes: Codes, vocabulary: Vocabulary) -> None:
        self.steps, self.codes, self.vocabulary, self.pieces = steps, codes, vocabulary, vocabulary.pieces
        self._word_ids: Memo[str, list[int]] = Memo(self._encode_word)
        self._word_pieces: Memo[str, str] = Memo(self._segment_word)
        # Moses makes each "@" a token of its own, so a final "@@" can only be the mark.
        self._spellings = [" " if token == UNK else "" for token in range(FIRST_ORDINARY)] + [
            piece.removesuffix(CONTINUES) if piece.endswith(CONTINUES) else piece + " "
            for piece in self.pieces[FIRST_ORDINARY:]
        ]

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        ids = self._word_ids.__getitem__
        return [list(chain.from_iterable(map(ids, line.split()))) for line in self.steps.apply(lines)]

    def decode(self, rows: Rows) -> list[str]:
        spell = self._spellings.__getitem__
        return [self.steps.undo(one_line("".join(map(spell, row)))) for row in rows]

    def segment(self, lines: Sequence[str]) -> list[str]:
        return [" ".join(map(self._word_pieces.__getitem__, line.split())) for line in self.steps.apply(lines)]

    def counts_as_word(self, piece: str) -> bool:
        return not piece.endswith(CONTINUES)

    def _segment_word(self, word: str) -> str:
        return " ".join(self.codes.segment(word))

    def _encode_word(self, word: str) -> list[int]:
        """A piece that the vocabulary lacks is taken apart again, down to characters if need be."""
        ids, pending = [], self.codes.segment(word)[::-1]
        while pending:
            piece = pending.pop()
            if piece in self.vocabulary.ids or len(parts := self.codes.unmerge(piece)) == 1:
                ids.append(self.vocabulary.ids.get(piece, UNK))
            else:
                pending += reversed(parts)
        return ids


class MosesTokenizer(Tokenizer):
    name = "moses"
    source: MosesCodec
    target: MosesCodec

    def __init__(self, steps: Sequence[WordSteps], codes: Sequence[Codes], vocabularies: Sequence[Vocabulary]) -> None:
        source, target = map(MosesCodec, steps, codes, vocabularies)
        super().__init__(source, target, joint=source.vocabulary is target.vocabulary)

    @classmethod
    def learn(cls, settings: TokenizerSettings, langs: Langs, vocab_size: int, pairs: Pairs, seed: int) -> Self:
        require_room(settings, vocab_size)
        # Read first, so that a faulty file is reported before the corpus is worked through.
        given = [Codes.parse(content, path, settings.merges) for path, content in settings.read_codes()]
        steps, words = _learn_steps(settings, langs, pairs)
        codes = [given[0], given[-1]] if given else _learn_merges(settings, vocab_size, *words)
        pieces, alphabets = list(map(_count_pieces, words, codes)), list(map(_alphabet, words))
        return cls(steps, codes, learn_vocabularies(settings, vocab_size, pieces, alphabets))

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return cls(
            sides_of_files("moses.json", files, WordSteps.parse),
            sides_of_files("codes", files, Codes.parse),
            sides_of_files("vocab.json", files, Vocabulary.parse),
        )

    def files(self) -> dict[str, bytes]:
        source, target = self.source, self.target
        return {
            **files_of_sides("moses.json", source.steps, target.steps, WordSteps.dump),
            **files_of_sides("codes", source.codes, target.codes, Codes.dump),
            **files_of_sides("vocab.json", source.vocabulary, target.vocabulary, Vocabulary.dump),
        }


def _learn_steps(settings: TokenizerSettings, langs: Langs, pairs: Pairs) -> tuple[list[WordSteps], list[Counter[str]]]:
    """Each side's steps, and the counts of the words that they give."""
    words: list[Counter[str]] = [Counter(), Counter()]
    firsts: list[Counter[str]] = [Counter(), Counter()]
    for batch in in_batches(pairs()):
        for side, language in enumerate(langs):
            lines = tokenize_lines(batch[side], language, settings.normalize)
            add_words(words[side], lines)
            if settings.truecase:
                add_words(firsts[side], [" ".join(first_words(lines))])
    steps = []
    for side, language in enumerate(langs):
        require_text(words[side])
        usual_forms = learn_usual_forms(words[side], firsts[side]) if settings.truecase else None
        if usual_forms:
            words[side] = truecased_counts(words[side], firsts[side], usual_forms)
        steps.append(WordSteps(language, settings.normalize, usual_forms))
    return steps, words


def _learn_merges(
    settings: TokenizerSettings, vocab_size: int, source: Counter[str], target: Counter[str]
) -> list[Codes]:
    def learn(words: Counter[str], cap: int) -> Codes:
        # A merge adds one piece at most.
        room = max(0, cap - FIRST_ORDINARY - len(_alphabet(words)))
        return learn_codes(words, room if settings.merges is None else settings.merges)

    source_cap, target_cap = settings.caps(vocab_size)
    if settings.joint or settings.joint_bpe:
        return [learn(source + target, min(source_cap, target_cap))] * 2
    return [learn(source, source_cap), learn(target, target_cap)]


def _count_pieces(words: Counter[str], codes: Codes) -> Counter[str]:
    counts: Counter[str] = Counter()
    for word, count in words.items():
        for piece in codes.segment(word):
            counts[piece] += count
    return counts


def _alphabet(words: Counter[str]) -> set[str]:
    """The pieces of one character, with which any new word can be spelt."""
    inner = set("".join(word for word in words if len(word) > 1))
    return {character + CONTINUES for character in inner} | set("".join(words))
