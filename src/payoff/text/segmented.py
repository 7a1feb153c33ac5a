"""Text that another tool has segmented: a token is whatever lies between spaces, in and out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

from payoff.languages import Langs
from payoff.symbols import FIRST_ORDINARY, UNK
from payoff.text.base import Codec, Pairs, Rows, Tokenizer, files_of_sides, sides_of_files
from payoff.text.bpe import CONTINUES
from payoff.text.counting import add_words, in_batches, require_text
from payoff.text.lines import one_line
from payoff.text.sentence_piece import SPACE_MARK
from payoff.text.settings import TokenizerSettings
from payoff.text.vocabulary import Vocabulary, learn_vocabularies, require_room


class SegmentedCodec(Codec):
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.pieces = vocabulary, vocabulary.pieces
        # SentencePiece marks the start of a word, and BPE every piece but the last.
        self._marks_starts = sum(piece.startswith(SPACE_MARK) for piece in self.pieces) > len(self.pieces) / 10

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        find = self.vocabulary.ids.get
        return [[find(piece, UNK) for piece in line.split(" ") if piece] for line in self.segment(lines)]

    def decode(self, rows: Rows) -> list[str]:
        return [" ".join([self.pieces[token] for token in row if token >= FIRST_ORDINARY]) for row in rows]

    def segment(self, lines: Sequence[str]) -> list[str]:
        return list(map(one_line, lines))

    def counts_as_word(self, piece: str) -> bool:
        return piece.startswith(SPACE_MARK) if self._marks_starts else not piece.endswith(CONTINUES)


class SegmentedTokenizer(Tokenizer):
    name = "segmented"
    source: SegmentedCodec
    target: SegmentedCodec

    def __init__(self, source: Vocabulary, target: Vocabulary) -> None:
        super().__init__(SegmentedCodec(source), SegmentedCodec(target), joint=source is target)

    @classmethod
    def learn(cls, settings: TokenizerSettings, langs: Langs, vocab_size: int, pairs: Pairs, seed: int) -> Self:
        require_room(settings, vocab_size)
        sides: tuple[Counter[str], Counter[str]] = Counter(), Counter()
        for batch in in_batches(pairs()):
            for counts, lines in zip(sides, batch, strict=True):
                add_words(counts, map(one_line, lines))
        for counts in sides:
            require_text(counts)
        return cls(*learn_vocabularies(settings, vocab_size, sides))

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        return cls(*sides_of_files("vocab.json", files, Vocabulary.parse))

    def files(self) -> dict[str, bytes]:
        return files_of_sides("vocab.json", self.source.vocabulary, self.target.vocabulary, Vocabulary.dump)
