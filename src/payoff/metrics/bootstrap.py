"""Bootstrap resampling of a test set (Koehn 2004), with the same draws and test as sacreBLEU."""

import numpy as np

from payoff.ragged import Array

_DRAWS_AT_ONCE = 2**20


def resampled_sums(statistics: list[Array], resamples: int, seed: int) -> list[Array]:
    """Each [N, k] table to [resamples, k] sums. All tables get the same draws, which pairs the systems."""
    size = len(statistics[0])
    generator = np.random.default_rng(seed)
    together = np.concatenate(statistics, axis=1, dtype=float)
    step = max(_DRAWS_AT_ONCE // size, 1)
    blocks = []
    for start in range(0, resamples, step):
        draws = generator.integers(size, size=(min(step, resamples - start), size))
        blocks.append(np.array([np.bincount(row, minlength=size) for row in draws], float) @ together)
    return np.split(np.concatenate(blocks), np.cumsum([table.shape[1] for table in statistics])[:-1], axis=1)


def confidence_interval(scores: Array) -> tuple[float, float]:
    """The middle 95% of resampled scores."""
    ordered, tail = np.sort(scores), len(scores) // 40
    return float(ordered[tail]), float(ordered[-1 - tail])


def p_value(resampled_differences: Array, difference: float) -> float:
    """How often the centred gap between two systems reaches the observed one."""
    gaps = np.abs(resampled_differences)
    # Ties count, unlike in sacreBLEU, which finds a system significantly different from itself.
    reached = np.count_nonzero(gaps - gaps.mean() >= abs(difference) - 1e-9)
    return float((reached + 1) / (len(gaps) + 1))
