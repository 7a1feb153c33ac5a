"""A pretrained model's own tokenizer, from the transformers library, with payoff's ids."""

import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from payoff.errors import PayoffError
from payoff.huggingface import import_transformers, quietly
from payoff.languages import Langs
from payoff.ragged import Array, Ragged
from payoff.symbols import FIRST_ORDINARY
from payoff.text.base import SPECIAL_PIECES, Codec, Pairs, Rows, Tokenizer, json_bytes
from payoff.text.lines import one_line
from payoff.text.settings import TokenizerSettings

_NUMBERING = "numbering.json"
_TAG = re.compile(r">>[\w-]+<<|<2[\w-]+>|<extra_id_\d+>")


class LibraryCodec(Codec):
    """Its ids are the library's, moved up past payoff's special ones; see `payoff.symbols`."""

    def __init__(self, library: Any, size: int, target: bool) -> None:
        self.library, self.keyword = library, "text_target" if target else "text"
        separate = getattr(library, "separate_vocabs", False)
        vocabulary = library.target_encoder if separate and target else library.get_vocab()
        vocabulary = vocabulary | getattr(library, "lang_token_to_id", {})
        names = {number: piece for piece, number in vocabulary.items()}
        self.pieces = [*SPECIAL_PIECES, *(names.get(number, f"<unused_row_{number}>") for number in range(size))]
        self.unknown = vocabulary.get(library.unk_token)
        added = {token.content for token in library.added_tokens_decoder.values() if token.special}
        special = {*library.all_special_tokens, *added, *getattr(library, "lang_token_to_id", ())}
        self._controls = {
            number: piece
            for number, piece in names.items()
            if piece in special or piece[0] in "<>" and _TAG.fullmatch(piece)
        }
        self._controls.pop(self.unknown, None)
        self._vocabulary = vocabulary
        self._writable = np.zeros(len(self.pieces), bool)
        self._writable[
            [FIRST_ORDINARY + n for n in names.keys() - self._controls.keys() - {self.unknown} if n < size]
        ] = True

    @property
    def ordinary(self) -> Array:
        return self._writable

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        if not lines:
            return []
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        rows = self.library(**{self.keyword: list(lines)}, **options).input_ids
        return [[FIRST_ORDINARY + token for token in self._as_text(row)] for row in rows]

    def _as_text(self, row: list[int]) -> list[int]:
        """A tag or `</s>` in a user's text is spelt out, so that it can't act as one."""
        if self._controls.keys().isdisjoint(row):
            return row
        spelt = (
            [self._vocabulary.get(c, self.unknown) for c in self._controls[t]] if t in self._controls else [t]
            for t in row
        )
        return [token for part in spelt for token in part if token is not None]

    def decode(self, rows: Rows) -> list[str]:
        ids = Ragged.of(rows)
        kept = [(row[self._writable[row]] - FIRST_ORDINARY).tolist() for row in ids]
        texts = iter(self.library.batch_decode([row for row in kept if row]) if any(kept) else ())
        return [one_line(next(texts)) if row else "" for row in kept]

    def segment(self, lines: Sequence[str]) -> list[str]:
        return [" ".join(map(self.pieces.__getitem__, row)) for row in self.encode(lines)]

    def counts_as_word(self, piece: str) -> bool:
        return piece.startswith(("\u2581", "\u0120", " ")) or piece.endswith("</w>")

    def unwritable(self, characters: Sequence[str]) -> list[str]:
        unknown = None if self.unknown is None else FIRST_ORDINARY + self.unknown
        return [own for own, row in zip(characters, self.encode(characters), strict=True) if unknown in row]


class LibraryTokenizer(Tokenizer):
    name = "huggingface"

    def __init__(self, library: Any, files: Mapping[str, bytes], folder: tempfile.TemporaryDirectory[str]) -> None:
        source_size, target_size = json.loads(files[_NUMBERING])["sizes"]
        joint = not getattr(library, "separate_vocabs", False)
        super().__init__(LibraryCodec(library, source_size, False), LibraryCodec(library, target_size, True), joint)
        # Some tokenizers read their files again when they are saved.
        self.library, self._files, self._folder = library, dict(files), folder

    @classmethod
    def of(cls, library: Any, sizes: tuple[int, int]) -> Self:
        """`sizes` are those of the model's embeddings, which may have rows to spare."""
        folder = tempfile.TemporaryDirectory()
        with quietly("Can't store the model's tokenizer"):
            library.save_pretrained(folder.name)
        files = {path.name: path.read_bytes() for path in sorted(Path(folder.name).iterdir()) if path.is_file()}
        tokenizer = cls(library, files | {_NUMBERING: json_bytes({"sizes": sizes})}, folder)
        if tokenizer.decode(tokenizer.encode_target(["a"])) != ["a"]:
            raise PayoffError(f"The model's {type(library).__name__} can't encode text in its target language.")
        return tokenizer

    @classmethod
    def learn(cls, settings: TokenizerSettings, langs: Langs, vocab_size: int, pairs: Pairs, seed: int) -> Self:
        raise PayoffError("A huggingface tokenizer comes with its model. Name that model with --model.")

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        folder = tempfile.TemporaryDirectory()
        write_files(files, Path(folder.name))
        with quietly("Can't load the model's tokenizer"):
            library = import_transformers().AutoTokenizer.from_pretrained(folder.name, trust_remote_code=False)
        return cls(library, files, folder)

    def files(self) -> dict[str, bytes]:
        return self._files

    @cached_property
    def library_files(self) -> dict[str, bytes]:
        return {name: content for name, content in self._files.items() if name != _NUMBERING}


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / Path(name).name).write_bytes(content)
