"""The one decoding loop. A decoder gives logits; a strategy says which rows go on, with which tokens."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from payoff.models.base import Memory, Model
from payoff.ragged import Array
from payoff.search.rules import LOG_PROB, Rule
from payoff.symbols import EOS


class Decoder(Protocol):
    source_count: int
    device: torch.device

    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        """Row i extends the old row `parents[i]` by `tokens[i]`. Returns the logits [R, V]."""


class Strategy(Protocol):
    def choose(self, step: int, logits: Tensor) -> tuple[Array, Array]:
        """The next rows' parents and tokens, sorted by source. None are left when the search is over."""


class ModelDecoder:
    def __init__(
        self, model: Model, memory: Memory, width: int, rule: Rule = LOG_PROB, temperature: float = 1.0
    ) -> None:
        self.source_count, self.device = memory.rows.count, model.device
        self.output, self.rule, self.arithmetic = model.output, rule, model.arithmetic
        self.projection = model.output.projection(temperature)
        with torch.no_grad(), model.arithmetic():
            self.state = model.start(memory, width)

    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        self.state.reorder(parents)
        with self.arithmetic():
            self.hidden = self.state.step(tokens).to(self.output.weight.dtype)
        logits = self.projection.logits(self.hidden)
        return logits if self.rule.normalised else logits.add_(self.output.shift(self.hidden)[:, None])


@torch.no_grad()
def decode(decoder: Decoder, strategy: Strategy) -> None:
    parents, tokens = np.arange(decoder.source_count), np.full(decoder.source_count, EOS)
    step = 0
    while len(parents):
        logits = decoder.advance(*torch.as_tensor(np.stack([parents, tokens]), device=decoder.device))
        parents, tokens = strategy.choose(step, logits)
        step += 1


def host(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy()
