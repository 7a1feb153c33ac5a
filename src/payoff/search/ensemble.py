"""One or more models behind one interface. Probabilities are averaged, and so are raw logits."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from payoff.models.base import Model
from payoff.models.tree import Tree
from payoff.ragged import Array, Ragged
from payoff.search.forced import Scorer
from payoff.search.loop import Decoder, ModelDecoder, host
from payoff.search.rules import Rule

_CHUNK_TOKENS = 4096


def _mean(scores: list[Tensor], rule: Rule) -> Tensor:
    stacked = torch.stack(scores)
    return stacked.logsumexp(0) - math.log(len(scores)) if rule.normalised else stacked.mean(0)


class _JointDecoder:
    def __init__(self, members: list[ModelDecoder], rule: Rule) -> None:
        self.members, self.rule = members, rule
        self.source_count, self.device = members[0].source_count, members[0].device

    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        logits = [member.advance(parents, tokens) for member in self.members]
        return _mean([own.log_softmax(1) if self.rule.normalised else own for own in logits], self.rule)


class Ensemble:
    """The models' encodings of one batch of sources, each of which ends in EOS."""

    @torch.no_grad()
    def __init__(self, models: Sequence[Model], sources: Ragged, rule: Rule) -> None:
        self.members = [(model, model.memory_of(sources)) for model in models]
        self.sources, self.rule = sources, rule

    @property
    def length_limits(self) -> Array:
        return self.members[0][0].length_limits(self.sources.lengths)

    def decoder(self, width: int) -> Decoder:
        decoders = [ModelDecoder(model, memory, width, self.rule) for model, memory in self.members]
        return decoders[0] if len(decoders) == 1 else _JointDecoder(decoders, self.rule)

    def token_scores(self, sequences: Ragged, source: Array) -> Array:
        """[T]: what each token of the sequences scores under the rule."""
        scores = [Scorer(model, _CHUNK_TOKENS)(memory, sequences, source) for model, memory in self.members]
        return host(_mean([self.rule.of_tokens(own.logit, own.log_z) for own in scores], self.rule))

    @torch.no_grad()
    def attention(self, sequences: Ragged, source: Array) -> Array:
        """[T, longest source]: the members' mean attention as each token is written."""
        tree = Tree.build(sequences, source, len(self.sources), self.members[0][0].device)
        weights = [host(model.attention_of(memory, tree)) for model, memory in self.members]
        return np.mean(weights, axis=0)[tree.node_of_token]
