"""How the scores of tokens add up to the score of a sequence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from payoff.ragged import Array, Ragged


@dataclass(frozen=True)
class Rule:
    name: str
    normalised: bool
    """Tokens score their log-probability, not their raw logit."""
    cumulative: bool
    """A sequence scores the sum over its tokens, not its last token alone."""

    def of_tokens(self, logit: Any, log_z: Any) -> Any:
        return logit - log_z if self.normalised else logit

    def extend(self, prefix: Array, token: Array) -> Array:
        return prefix + token if self.cumulative else token

    def of_sequences(self, token_scores: Array, sequences: Ragged) -> Array:
        """[T] to one score for each of the non-empty sequences."""
        if self.cumulative:
            return np.add.reduceat(token_scores.astype(np.float64), sequences.offsets[:-1])
        return token_scores[sequences.offsets[1:] - 1]

    def for_ranking(self, score: Any, length: Any, length_penalty: float) -> Any:
        """Raw scores are trained to be compared as they are, so only log-probabilities are divided."""
        return score / length**length_penalty if self.normalised else score


LOG_PROB = Rule("log_prob", normalised=True, cumulative=True)
LOGIT_SUM = Rule("logit_sum", normalised=False, cumulative=True)
LAST_LOGIT = Rule("last_logit", normalised=False, cumulative=False)
RULES = {rule.name: rule for rule in (LOG_PROB, LOGIT_SUM, LAST_LOGIT)}
