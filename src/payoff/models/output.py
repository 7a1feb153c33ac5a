"""The layer that turns decoder states into scores of tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from payoff.ops.output import Projection, Scores
from payoff.symbols import BOS, PAD


class OutputLayer(nn.Module):
    """logits = weight · state + bias + shift(state).

    The shift is one number for all of a state's logits, so no probability depends on it. It is zero
    until an objective on raw logits fits it, to make logits comparable between prefixes.
    """

    banned: Tensor
    shift_weight: Tensor
    shift_bias: Tensor

    def __init__(self, weight: nn.Parameter, bias: bool, banned: Sequence[int] = (BOS, PAD)) -> None:
        super().__init__()
        self.weight = weight
        self.bias = nn.Parameter(torch.zeros(len(weight))) if bias else None
        self.register_buffer("banned", torch.tensor(banned, dtype=torch.int64), persistent=False)
        self.register_buffer("shift_weight", torch.zeros(weight.shape[1]))
        self.register_buffer("shift_bias", torch.zeros(()))

    @property
    def state_size(self) -> int:
        return self.weight.shape[1]

    def projection(self, temperature: float = 1.0) -> Projection:
        return Projection(self.weight, self.bias, self.banned, temperature)

    def shift(self, states: Tensor) -> Tensor:
        """[N, E] to [N]."""
        return states @ self.shift_weight + self.shift_bias

    def score(
        self,
        states: Tensor,
        nodes: Tensor,
        tokens: Tensor,
        priors: Tensor | None = None,
        temperature: float = 1.0,
        weights: Scores | None = None,
    ) -> Scores:
        """Scores (node, token) pairs. Given the loss's gradient `weights`, back-propagates it too."""
        if priors is None:
            priors = states.new_zeros(0, len(self.weight))
        scores, grad = self.projection(temperature).score(states, nodes, tokens, priors, weights)
        if weights is not None and grad is not None:
            total = weights.logit + weights.log_z + weights.mean_logit.sum(1)
            states.backward(grad.addr_(grad.new_zeros(len(grad)).index_add_(0, nodes, total), self.shift_weight))
        shift = self.shift(states.detach())[nodes]
        return Scores(scores.logit + shift, scores.log_z + shift, scores.mean_logit + shift[:, None])
