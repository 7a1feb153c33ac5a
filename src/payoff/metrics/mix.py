"""A weighted sum of rewards."""

import numpy as np

from payoff.metrics.base import Metric, SentenceMetric
from payoff.metrics.segments import Segments
from payoff.ragged import Array


class Mix(SentenceMetric):
    """It sums rewards, not scores, so that parts of any scale and direction combine."""

    def __init__(self, parts: list[tuple[float, Metric]]) -> None:
        self.parts = parts
        self.name = " + ".join(f"{weight:g}*{part.name}" for weight, part in parts)
        self.needs_references = any(part.needs_references for _, part in parts)
        self.needs_sources = any(part.needs_sources for _, part in parts)
        self.inputs = "".join(part.inputs for _, part in parts)

    @property
    def signature(self) -> str:
        return " + ".join(f"{weight:g}*{part.name}[{part.signature}]" for weight, part in self.parts)

    @property
    def fingerprint(self) -> str:
        return " + ".join(f"{weight}*[{part.fingerprint}]" for weight, part in self.parts)

    def sentence_scores(self, segments: Segments) -> Array:
        return self.rewards_and_parts(segments)[0]

    def rewards_and_parts(self, segments: Segments) -> tuple[Array, dict[str, Array]]:
        """The sum, and each part's own rewards by its name, before they are weighted."""
        rewards = [part.rewards(segments) for _, part in self.parts]
        names = [part.name for _, part in self.parts]
        distinct = [name if names.count(name) == 1 else f"{name} {at}" for at, name in enumerate(names, 1)]
        total = np.sum([weight * own for (weight, _), own in zip(self.parts, rewards, strict=True)], axis=0)
        return total, dict(zip(distinct, rewards, strict=True))

    def pairwise(self, candidates: list[str], source: str) -> Array:
        return np.sum([weight * part.pairwise(candidates, source) for weight, part in self.parts], axis=0)

    def close(self) -> None:
        for _, part in self.parts:
            part.close()


def rewards_and_parts(metric: Metric, segments: Segments) -> tuple[Array, dict[str, Array]]:
    """Any metric's rewards. Only a mix has parts."""
    return metric.rewards_and_parts(segments) if isinstance(metric, Mix) else (metric.rewards(segments), {})
