"""Lossless subwords: SentencePiece BPE with no normalisation, and bytes for rare characters."""

import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import sentencepiece

from payoff.languages import Langs
from payoff.symbols import BOS, EOS, FIRST_ORDINARY, PAD, UNK
from payoff.text.base import Codec, Pairs, Rows, Tokenizer, files_of_sides, require_vocab_size, sides_of_files
from payoff.text.cores import cores_for
from payoff.text.counting import add_words, by_frequency, commonest, require_text, sample_pairs
from payoff.text.lines import one_line
from payoff.text.settings import TokenizerSettings

SPACE_MARK = "\u2581"
FIRST_LEARNT = FIRST_ORDINARY + 256
SAMPLE_CHARACTERS = 80_000_000
DISTINCT_CHARACTERS = 5_000_000
LONGEST_LEARNT_WORD = 500
LINES_PER_THREAD = 200

# SentencePiece would read a literal U+2581 as a space. A line feed, which no line holds and no model
# learns, stands in for it, and its byte is then exchanged for those of U+2581.
_STAND_IN = FIRST_ORDINARY + ord("\n")
_SPACE_MARK_BYTES = [FIRST_ORDINARY + byte for byte in SPACE_MARK.encode()]


class SentencePieceCodec(Codec):
    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.pieces = self._processor.id_to_piece(list(range(len(self._processor))))
        self._bytes = [
            *[b""] * FIRST_ORDINARY,
            *(bytes([byte]) for byte in range(256)),
            *(piece.replace(SPACE_MARK, " ").encode() for piece in self.pieces[FIRST_LEARNT:]),
        ]

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        texts = [line.replace("\n", " ").replace(SPACE_MARK, "\n") for line in lines]
        threads = cores_for(len(texts), LINES_PER_THREAD)
        encode = self._processor.encode
        rows = encode(texts, num_threads=threads) if threads > 1 else map(encode, texts)
        return [_restore_marks(row) if "\n" in text else row for text, row in zip(texts, rows, strict=True)]

    def decode(self, rows: Rows) -> list[str]:
        spell = self._bytes.__getitem__
        return [one_line(b"".join(map(spell, row)).decode(errors="ignore")) for row in rows]

    def segment(self, lines: Sequence[str]) -> list[str]:
        return [" ".join(map(self.pieces.__getitem__, row)) for row in self.encode(lines)]

    def counts_as_word(self, piece: str) -> bool:
        return piece.startswith(SPACE_MARK)


class SentencePieceTokenizer(Tokenizer):
    name = "sentencepiece"
    source: SentencePieceCodec
    target: SentencePieceCodec

    @classmethod
    def learn(cls, settings: TokenizerSettings, langs: Langs, vocab_size: int, pairs: Pairs, seed: int) -> Self:
        source_cap, target_cap = settings.caps(vocab_size)
        reason = f"SentencePiece takes {FIRST_LEARNT} entries for bytes and special symbols"
        require_vocab_size(min(source_cap, target_cap), FIRST_LEARNT + 4, reason)
        sample = sample_pairs(pairs(), SAMPLE_CHARACTERS, seed)
        if settings.joint:
            shared = _learn_codec((line for pair in sample for line in pair), vocab_size)
            return cls(shared, shared, joint=True)
        source = _learn_codec((line for line, _ in sample), source_cap)
        return cls(source, _learn_codec((line for _, line in sample), target_cap), joint=False)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        source, target = sides_of_files("spm", files, SentencePieceCodec)
        return cls(source, target, joint=source is target)

    def files(self) -> dict[str, bytes]:
        return files_of_sides("spm", self.source, self.target, lambda codec: codec.model)


def _restore_marks(row: list[int]) -> list[int]:
    return [part for token in row for part in (_SPACE_MARK_BYTES if token == _STAND_IN else [token])]


def _learn_codec(lines: Iterable[str], vocab_size: int) -> SentencePieceCodec:
    counts: Counter[str] = Counter()
    add_words(counts, (one_line(line.replace(SPACE_MARK, " ")) for line in lines))
    require_text(counts)
    words = _within_alphabet(counts, (vocab_size - FIRST_LEARNT) * 3 // 4)
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{word}\t{count}" for word, count in words.items()),
        input_format="tsv",
        model_writer=model,
        model_type="bpe",
        vocab_size=vocab_size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        bos_id=BOS,
        pad_id=PAD,
        eos_id=EOS,
        unk_id=UNK,
        num_threads=1,  # It is recorded in the model, which must not depend on the machine.
        minloglevel=2,
    )
    return SentencePieceCodec(model.getvalue())


def _within_alphabet(counts: Mapping[str, int], alphabet_size: int) -> dict[str, int]:
    """Cuts the rarest characters out of the words, since SentencePiece fails if its alphabet doesn't fit."""
    words = commonest(counts, max(DISTINCT_CHARACTERS, max(map(len, counts))))
    characters: Counter[str] = Counter()
    for word, count in words.items():
        for character in word:
            characters[character] += count
    gaps = dict.fromkeys(map(ord, by_frequency(characters)[alphabet_size:]), " ")
    parts: Counter[str] = Counter()
    for word, count in words.items():
        for part in word.translate(gaps).split(" "):
            for start in range(0, len(part), LONGEST_LEARNT_WORD):
                parts[part[start : start + LONGEST_LEARNT_WORD]] += count
    return parts
