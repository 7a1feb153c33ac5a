"""Scoring given sequences as prefix trees, a chunk at a time, with or without a backward pass."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from payoff.models.base import Memory, Model
from payoff.models.tree import Tree, prefix_order
from payoff.ops.output import Scores
from payoff.ragged import Array, Ragged, runs_within


@dataclass(frozen=True)
class Scorer:
    model: Model
    chunk_tokens: int
    priors: Tensor | None = None
    """[M, V] distributions under which to take the mean logit."""
    temperature: float = 1.0

    def __call__(
        self,
        memory: Memory,
        sequences: Ragged,
        source: Array,
        labels: Array | None = None,
        weights: Scores | None = None,
    ) -> Scores:
        """Scores each token, or `labels` [T] in the tokens' places, given the tokens before it.

        `weights` is a loss's gradient with respect to the result. It is back-propagated as far as the
        memory, and sequences that carry no weight may be skipped, their scores left at 0.
        """
        model, device = self.model, self.model.device
        labels = sequences.values if labels is None else labels
        scores = Scores.zeros(len(labels), 0 if self.priors is None else len(self.priors), model.output.weight)
        order = prefix_order(sequences, source)
        # Under dropout the chunks must be those of the pass that found the weights, to get its masks.
        if weights is not None and not model.training:
            weighted = torch.column_stack(weights).ne(0).any(1).cpu().numpy()
            order = order[np.logical_or.reduceat(weighted, sequences.offsets[:-1])[order]]
        for chunk in runs_within(order, sequences.lengths[order], self.chunk_tokens):
            tree = Tree.build(sequences.take(chunk), source[chunk], memory.rows.count, device)
            places = sequences.locate(chunk)
            index = tree.tensor(places)
            with torch.set_grad_enabled(weights is not None):
                found = model.output.score(
                    model.states_of(memory, tree),
                    tree.tensor(tree.node_of_token),
                    tree.tensor(labels[places]),
                    self.priors,
                    self.temperature,
                    None if weights is None else weights.at(index),
                )
            for whole, part in zip(scores, found, strict=True):
                whole[index] = part
        return scores
