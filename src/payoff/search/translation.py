"""What translating returns."""

from dataclasses import dataclass, field

from payoff.ragged import Array


@dataclass
class Detail:
    """One sentence, token by token. Both sides end in the end-of-sentence token."""

    source_tokens: list[str]
    tokens: list[str]
    token_scores: list[float]
    attention: Array
    """[tokens, source tokens]."""


@dataclass
class Translation:
    text: str
    score: float
    """What the candidates were ranked by, summed over the line's sentences."""
    cut: bool = False
    """Whether the length limit ended one of its sentences."""
    sentences: list[Detail] = field(default_factory=list)
    """Filled in where details were asked for."""
