"""The special token ids of every vocabulary, in M2M100's order so that models export as they are.

A pretrained model's ids are moved up past them. Its end-of-sentence token alone becomes payoff's; the other
special ids then stand for nothing, and its own unknown token is an ordinary one, which it may write.
"""

from typing import Any

BOS, PAD, EOS, UNK = range(4)
FIRST_ORDINARY = 4


def to_library_ids(tokens: Any, end: int) -> Any:
    """An array or a tensor of signed ids, in the numbering of a model whose end-of-sentence token is `end`."""
    return (tokens - FIRST_ORDINARY) * (tokens >= FIRST_ORDINARY) + end * (tokens < FIRST_ORDINARY)
