"""RAML's exponentiated payoff distribution, as weighted targets. Training and `augment` share it."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from payoff.errors import PayoffError
from payoff.objectives.edits import PROPOSALS, Replacements
from payoff.ragged import Array, Ragged
from payoff.settings import Settings

_SAMPLED_EXACTLY = ("hamming", "edit")


class Targets(NamedTuple):
    """K rows a reference, without EOS. A reference's weights add up to 1."""

    tokens: Ragged
    source: Array
    weights: Array
    edits: Array


class PayoffSettings(Settings):
    tau: float = Field(0.85, ge=0, le=10)
    """The thesis's τ. 0 leaves the references as they are."""
    samples: int | None = Field(None, ge=1, le=1000)
    """Targets drawn for each reference: by default 1, or 2 where the reward weighs them."""
    proposal: Literal["hamming", "edit", "ngram"] | None = None
    """How targets are drawn. By default by the reward itself if it is `hamming` or `edit`, else `hamming`."""
    weighting: Literal["prior", "thesis"] = "prior"
    """For a reward other than the proposal: `prior` is exp(n r / τ), `thesis` is exp((r + e) / τ)."""
    replacements: Literal["uniform", "unigram"] = "uniform"
    """Draw new tokens evenly, or as often as they occur in the targets."""

    def resolve(self, reward: Any) -> Any:
        if reward is None:
            reward = {None: "hamming", "ngram": "bleu"}.get(self.proposal, self.proposal)
        name = reward.strip().lower() if isinstance(reward, str) else getattr(reward, "name", None)
        self.proposal = self.proposal or ("edit" if name == "edit" else "hamming")
        self._exact = name == self.proposal and name in _SAMPLED_EXACTLY
        self.samples = self.samples or (1 if self._exact else 2)
        if self.samples == 1 and not self._exact:
            raise PayoffError(
                "With one sample the reward has no effect on RAML: it only weighs a reference's samples "
                "against each other. Draw at least 2, or use the reward hamming or edit."
            )
        return reward

    _exact: bool = False

    @property
    def exact(self) -> bool:
        """The proposal is the payoff distribution itself, so no reward need be computed."""
        return self._exact

    def distribution(self, counts: Array, ordinary: Array) -> Replacements:
        if self.replacements == "unigram":
            return Replacements.unigram(counts, ordinary)
        return Replacements.uniform(ordinary)

    def draw(
        self,
        references: Ragged,
        generators: Sequence[np.random.Generator],
        new: Replacements,
        reward: Callable[[Ragged, Array], Array],
    ) -> Targets:
        assert self.samples and self.proposal
        source = np.repeat(np.arange(len(references)), self.samples)
        tokens, edits = PROPOSALS[self.proposal](
            references.take(source), [generators[s] for s in source.tolist()], self.tau, new
        )
        payoffs: Array = np.zeros(len(source))
        if self.tau and not self.exact:
            rewards = reward(tokens, source)
            payoffs = (
                rewards + edits if self.weighting == "thesis" else rewards * references.lengths[source]
            ) / self.tau
        payoffs = payoffs.reshape(-1, self.samples)
        weights = np.exp(payoffs - payoffs.max(1, keepdims=True))
        return Targets(tokens, source, (weights / weights.sum(1, keepdims=True)).ravel(), edits)
