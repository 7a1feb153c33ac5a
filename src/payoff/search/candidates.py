"""Ranked candidates for one batch of sentences: from a beam or from samples, and optionally by consensus."""

from collections.abc import Sequence

import numpy as np

from payoff.metrics import Metric
from payoff.ragged import Ragged
from payoff.search.beam import BeamSearch, Hypothesis
from payoff.search.ensemble import Ensemble
from payoff.search.loop import decode, host
from payoff.search.sampling import Sampler
from payoff.symbols import EOS


def by_beam(ensemble: Ensemble, size: int, length_penalty: float) -> list[list[Hypothesis]]:
    search = BeamSearch(ensemble.length_limits, size, ensemble.rule)
    decode(ensemble.decoder(size), search)
    return search.results(length_penalty)


def by_sampling(
    ensemble: Ensemble, generators: Sequence[np.random.Generator], count: int, temperature: float, length_penalty: float
) -> list[list[Hypothesis]]:
    """In the order drawn, so that the first is a fair sample."""
    limits = ensemble.length_limits
    sampler = Sampler(generators, limits, count, temperature, allow_empty=False)
    decode(ensemble.decoder(count), sampler)
    samples, rule = sampler.results(), ensemble.rule
    if rule.normalised:
        token_scores = host(samples.log_probs)
    else:
        token_scores = ensemble.token_scores(samples.tokens, np.arange(len(samples.tokens)) // count)
    scores = rule.for_ranking(rule.of_sequences(token_scores, samples.tokens), samples.tokens.lengths, length_penalty)
    found = [
        Hypothesis(tokens, float(score), tokens[-1] != EOS)
        for tokens, score in zip(samples.tokens.tolist(), scores, strict=True)
    ]
    return [found[start : start + count] for start in range(0, len(found), count)]


def consensus(texts: list[str], source: str, metric: Metric) -> list[tuple[int, float]]:
    """Minimum Bayes risk: each distinct candidate with its mean reward against all of them, best first."""
    utility = metric.pairwise(texts, source).mean(1)
    first_places = {text: place for place, text in reversed(list(enumerate(texts)))}
    return sorted(((place, float(utility[place])) for place in first_places.values()), key=lambda p: (-p[1], p[0]))


def flattened(found: list[list[Hypothesis]]) -> tuple[Ragged, np.ndarray]:
    """All the hypotheses' tokens, and the source of each."""
    source = np.repeat(np.arange(len(found)), [len(own) for own in found])
    return Ragged.of([hypothesis.tokens for own in found for hypothesis in own]), source
