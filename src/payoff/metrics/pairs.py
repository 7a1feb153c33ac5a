"""Pairing hypotheses with their references, so that no text is prepared twice."""

from itertools import chain

import numpy as np

from payoff.metrics.segments import distinct_references
from payoff.ragged import Array, Ragged


class Pairs:
    """Every (hypothesis, reference) pair of a batch, as indices into its distinct texts."""

    def __init__(self, hypotheses: list[str], references: list[list[str]]) -> None:
        reference_sets, chosen = distinct_references(references)
        self.texts = list(dict.fromkeys(chain(hypotheses, *reference_sets)))
        number = {text: index for index, text in enumerate(self.texts)}
        self.hypotheses = np.array([number[text] for text in hypotheses], np.int64)
        """[N] texts."""
        self.reference_sets = Ragged.of([[number[text] for text in texts] for texts in reference_sets])
        """The texts of each distinct set of references."""
        self.chosen = np.array(chosen, np.int64)
        """[N]: the set of each hypothesis."""
        self.references = self.reference_sets.take(self.chosen)
        """A row of texts for each hypothesis. Its values, end to end, are the pairs."""
        self.left = self.hypotheses[self.references.rows]
        """The hypothesis's text in each pair."""
        self.right = self.references.values
        """The reference's text in each pair."""

    def best(self, *costs: Array) -> Array:
        """[N]: each hypothesis's pair of least cost. Later costs break ties, and then the order does."""
        return np.lexsort([*reversed(costs), self.references.rows])[self.references.offsets[:-1]]
