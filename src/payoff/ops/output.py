"""The output layer fused with the loss: the nodes × vocabulary matrix is held one chunk at a time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from payoff.ops.native import add_scaled, dot, is_native, kernel, parallel_range, softmax_in_place
from payoff.ops.products import product, through

BANNED = -1e9
"""The logit of a token that may not be written. It is finite so that 0 × logit is 0."""

_CPU_CHUNK_LOGITS = 3_000_000  # Fits a last-level cache.
_GPU_CHUNK_LOGITS = 250_000_000
_CHUNK_ROWS = 256  # A chunk has a multiple of this. With fewer, reading the weights costs more than the product.


class Scores(NamedTuple):
    """For each of T (node, token) pairs: the token's logit [T], the node's log-sum-exp [T], and the
    node's mean logit under each of M fixed distributions [T, M]. Gradients take the same form."""

    logit: Tensor
    log_z: Tensor
    mean_logit: Tensor

    @property
    def log_prob(self) -> Tensor:
        return self.logit - self.log_z

    def at(self, index: Tensor) -> "Scores":
        return Scores(*(part[index] for part in self))

    @classmethod
    def zeros(cls, count: int, priors: int, like: Tensor) -> "Scores":
        return cls(like.new_zeros(count), like.new_zeros(count), like.new_zeros(count, priors))

    @classmethod
    def join(cls, parts: "list[Scores]") -> "Scores":
        return cls(*(torch.cat(column) for column in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Projection:
    """logits = (hidden · weight [V, E] + bias [V]) / temperature, with the `banned` ids masked."""

    weight: Tensor
    bias: Tensor | None
    banned: Tensor
    temperature: float = 1.0
    cap: float | None = None
    """Before the temperature, logits are squashed to cap · tanh(logits / cap)."""

    @torch.no_grad()
    def logits(self, hidden: Tensor) -> Tensor:
        """[N, E] to [N, V]."""
        return self._logits(hidden)

    def _logits(self, hidden: Tensor, out: Tensor | None = None) -> Tensor:
        if self.temperature != 1:
            hidden = hidden / self.temperature
        logits = through(hidden, self.weight.T, None if self.bias is None else self.bias / self.temperature, out)
        if self.cap:
            logits.mul_(self.temperature / self.cap).tanh_().mul_(self.cap / self.temperature)
        return logits.index_fill_(1, self.banned, BANNED)

    @torch.no_grad()
    def score(
        self, hidden: Tensor, nodes: Tensor, tokens: Tensor, priors: Tensor, weights: Scores | None = None
    ) -> tuple[Scores, Tensor | None]:
        """Scores the pairs (nodes [T], tokens [T]) from hidden [N, E], with priors [M, V].

        `weights` is the loss's gradient with respect to the scores. Given that, the same pass adds to
        the `.grad` of the weight and the bias, and returns the gradient of `hidden` too.
        """
        budget = _CPU_CHUNK_LOGITS if hidden.is_cpu else _GPU_CHUNK_LOGITS
        size = max(1, budget // len(self.weight) // _CHUNK_ROWS) * _CHUNK_ROWS
        by_node = Scores.zeros(len(hidden), len(priors), hidden)
        node_weights = Scores.zeros(len(hidden), len(priors), hidden)
        grad_hidden = None
        if weights is not None:
            weights = Scores(*(part / self.temperature for part in weights))
            node_weights.log_z.index_add_(0, nodes, weights.log_z)
            node_weights.mean_logit.index_add_(0, nodes, weights.mean_logit)
            grad_hidden = hidden.new_empty(hidden.shape)
        logit = hidden.new_zeros(len(nodes))
        for start in range(0, len(hidden), size):
            rows = slice(start, start + size)
            logits = self._logits(hidden[rows])
            slope = 1 - (logits * self.temperature / self.cap).square() if self.cap else None
            # Masking the other chunks' pairs keeps the shapes fixed, so a GPU need not be waited for.
            inside = (nodes >= start) & (nodes < start + size)
            cells = ((nodes - start) * logits.shape[1] + tokens) * inside
            logit += logits.view(-1)[cells] * inside
            (_reduce_native if is_native(logits) else _reduce)(
                logits,
                priors,
                node_weights.log_z[rows],
                node_weights.mean_logit[rows],
                by_node.log_z[rows],
                by_node.mean_logit[rows],
            )
            if weights is not None and grad_hidden is not None:
                logits.view(-1).index_add_(0, cells, weights.logit * inside)
                if slope is not None:
                    logits.mul_(slope)
                logits.index_fill_(1, self.banned, 0)
                through(logits, self.weight, out=grad_hidden[rows])
                if self.weight.requires_grad:
                    product(logits.T, hidden[rows], add_to=_gradient(self.weight))
                if self.bias is not None and self.bias.requires_grad:
                    _gradient(self.bias).addmv_(logits.T, logits.new_ones(len(logits)))
        return Scores(logit, by_node.log_z[nodes], by_node.mean_logit[nodes]), grad_hidden


def _gradient(parameter: Tensor) -> Tensor:
    if parameter.grad is None:
        parameter.grad = torch.zeros_like(parameter)
    return parameter.grad


def _reduce(
    logits: Tensor, priors: Tensor, z_weights: Tensor, mean_weights: Tensor, log_z: Tensor, means: Tensor
) -> None:
    """Fills `log_z` and `means`, then overwrites the logits with the gradient of their weighted sum."""
    torch.logsumexp(logits, 1, out=log_z)
    torch.mm(logits, priors.T, out=means)
    logits.sub_(log_z[:, None]).exp_().mul_(z_weights[:, None]).addmm_(mean_weights, priors)


@kernel
def _reduce_native(logits: Any, priors: Any, z_weights: Any, mean_weights: Any, log_z: Any, means: Any) -> None:
    for i in parallel_range(len(logits)):
        for m in range(len(priors)):
            means[i, m] = dot(logits[i], priors[m])
        log_z[i] = softmax_in_place(logits[i], z_weights[i])
        for m in range(len(priors)):
            add_scaled(logits[i], mean_weights[i, m], priors[m])
