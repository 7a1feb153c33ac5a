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

    @property
    def signature(self) -> str:
        return " + ".join(f"{weight:g}*{part.name}[{part.signature}]" for weight, part in self.parts)

    @property
    def fingerprint(self) -> str:
        return " + ".join(f"{weight}*[{part.fingerprint}]" for weight, part in self.parts)

    def sentence_scores(self, segments: Segments) -> Array:
        return np.sum([weight * part.rewards(segments) for weight, part in self.parts], axis=0)

    def pairwise(self, candidates: list[str], source: str) -> Array:
        return np.sum([weight * part.pairwise(candidates, source) for weight, part in self.parts], axis=0)

    def close(self) -> None:
        for _, part in self.parts:
            part.close()
