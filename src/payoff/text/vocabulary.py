"""A list of pieces with their ids, for the tokenizers that don't bring their own."""

import json
import logging
from collections import Counter
from collections.abc import Sequence, Set
from typing import Self

from payoff.symbols import FIRST_ORDINARY
from payoff.text.base import SPECIAL_PIECES, json_bytes, require_vocab_size
from payoff.text.counting import by_frequency
from payoff.text.settings import TokenizerSettings


class Vocabulary:
    def __init__(self, ordinary: Sequence[str]) -> None:
        self.pieces = [*SPECIAL_PIECES, *ordinary]
        # Special symbols have no entry, so `<unk>` in a text is a piece like any other.
        self.ids = {piece: token for token, piece in enumerate(ordinary, FIRST_ORDINARY)}

    @classmethod
    def parse(cls, content: bytes) -> Self:
        return cls(json.loads(content))

    def dump(self) -> bytes:
        return json_bytes(self.pieces[FIRST_ORDINARY:])


def require_room(settings: TokenizerSettings, vocab_size: int) -> None:
    reason = f"special symbols take {FIRST_ORDINARY} entries"
    require_vocab_size(min(settings.caps(vocab_size)), FIRST_ORDINARY + 1, reason)


def learn_vocabularies(
    settings: TokenizerSettings,
    vocab_size: int,
    counts: Sequence[Counter[str]],
    alphabets: Sequence[Set[str]] = (frozenset(), frozenset()),
) -> tuple[Vocabulary, Vocabulary]:
    """The commonest pieces of each side, or of both together."""
    if settings.joint:
        shared = _capped(counts[0] + counts[1], alphabets[0] | alphabets[1], vocab_size)
        return shared, shared
    source, target = map(_capped, counts, alphabets, settings.caps(vocab_size))
    return source, target


def _capped(counts: Counter[str], alphabet: Set[str], cap: int) -> Vocabulary:
    """The alphabet has first claim on most of the room, since it can spell the pieces that are left out."""
    room = cap - FIRST_ORDINARY
    ranked = by_frequency({**dict.fromkeys(alphabet, 0), **counts})
    reserved = [piece for piece in ranked if piece in alphabet][: room * 3 // 4]
    kept = set(list(dict.fromkeys(reserved + ranked))[:room])
    if left_out := counts.keys() - kept:
        share = sum(counts[piece] for piece in left_out) / counts.total()
        message = "A vocabulary size of %d leaves out %d pieces, %.2f%% of the training text."
        logging.getLogger(__name__).warning(message, cap, len(left_out), 100 * share)
    return Vocabulary([piece for piece in ranked if piece in kept])
