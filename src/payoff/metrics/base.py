"""What every metric offers."""

import math
from abc import ABC, abstractmethod

import numpy as np

from payoff.errors import PayoffError
from payoff.metrics.segments import Segments
from payoff.ragged import Array


def ratio(numerator: Array, denominator: Array, otherwise: float = 0.0) -> Array:
    """The quotient, or `otherwise` where the denominator is not positive."""
    defined = denominator > 0
    return np.where(defined, numerator / np.where(defined, denominator, 1), otherwise)


def case_label(lowercase: bool) -> str:
    return "lc" if lowercase else "mixed"


class Metric(ABC):
    """A subclass gives `statistics` and `aggregate`; scores, rewards and significance follow from them."""

    name: str = ""
    higher_is_better: bool = True
    range: tuple[float, float] = (-math.inf, math.inf)
    """The bounds of `score`."""
    needs_references: bool = True
    needs_sources: bool = False
    inputs: str = ""
    """A digest of the values and files that the metric was given, beyond its `fingerprint`. payoff sets it."""

    @abstractmethod
    def statistics(self, segments: Segments) -> Array:
        """[N, k] numbers whose sum over any set of segments determines the score of that set."""

    @abstractmethod
    def aggregate(self, statistics: Array) -> Array:
        """Summed statistics [..., k] to scores [...]."""

    def score(self, segments: Segments) -> float:
        """The corpus score, on the metric's customary scale."""
        return float(self.aggregate(self.statistics(segments).sum(axis=0)))

    def rewards(self, segments: Segments) -> Array:
        """[N] sentence scores. Higher is better, and a bounded metric's lie in [0, 1]."""
        return self.as_rewards(self.aggregate(self.statistics(segments)))

    def score_and_rewards(self, segments: Segments) -> tuple[float, Array]:
        """Both from one pass where the rewards follow from the statistics, since a user's metric may be slow."""
        statistics = self.statistics(segments)
        derived = type(self).rewards is Metric.rewards
        rewards = self.as_rewards(self.aggregate(statistics)) if derived else self.rewards(segments)
        return float(self.aggregate(statistics.sum(axis=0))), rewards

    def as_rewards(self, scores: Array) -> Array:
        low, high = self.range
        if math.isinf(high - low):
            return scores if self.higher_is_better else -scores
        scaled = np.clip((scores - low) / (high - low), 0.0, 1.0)
        return scaled if self.higher_is_better else 1.0 - scaled

    def pairwise(self, candidates: list[str], source: str) -> Array:
        """[K, K]: the reward of candidate i with candidate j as its reference."""
        distinct, places = np.unique(np.array(candidates, dtype=object), return_inverse=True)
        size = len(distinct)
        if not self.takes_references:
            rewards = self.rewards(Segments(distinct.tolist(), sources=[source] * size))
            return np.repeat(rewards[places, None], len(places), axis=1)
        pairs = Segments(
            hypotheses=distinct.tolist() * size,
            references=[[reference] for reference in distinct for _ in range(size)],
            sources=[source] * size**2,
        )
        return self.rewards(pairs).reshape(size, size).T[np.ix_(places, places)]

    @property
    def signature(self) -> str:
        """The settings that a reader needs to reproduce a score."""
        return self.name

    @property
    def fingerprint(self) -> str:
        """Changes when the metric's settings, or the user's code behind it, change."""
        settings = [part for part in self.signature.split("|") if not part.startswith("version:")]
        return "|".join([self.name, *settings])

    @property
    def takes_references(self) -> bool:
        """Whether references can change a reward, which they may even where they are not needed."""
        return self.needs_references

    def close(self) -> None:  # noqa: B027 (most metrics hold nothing)
        """Releases what the metric holds, such as a child process."""

    def check(self, segments: Segments) -> None:
        """Refuses segments that lack something that the metric needs."""
        if self.needs_references:
            self.references(segments)
        if self.needs_sources and segments.sources is None:
            raise PayoffError(f"The metric '{self.name}' needs the source text, and none was given.")

    def references(self, segments: Segments) -> list[list[str]]:
        if segments.references is None:
            raise PayoffError(f"The metric '{self.name}' needs references, and none were given.")
        return segments.references


class SentenceMetric(Metric):
    """A metric whose corpus score is the mean of its sentence scores."""

    @abstractmethod
    def sentence_scores(self, segments: Segments) -> Array:
        """[N] scores within `range`."""

    def statistics(self, segments: Segments) -> Array:
        return np.column_stack([self.sentence_scores(segments), np.ones(len(segments))])

    def aggregate(self, statistics: Array) -> Array:
        return ratio(statistics[..., 0], statistics[..., 1])
