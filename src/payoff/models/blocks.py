"""How any Transformer runs on flat rows and prefix trees. Subclasses bring the weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from payoff.models.base import Body, Memory, StepState
from payoff.models.tree import Tree
from payoff.ops.attention import attend, attention_weights
from payoff.ops.layout import Grouping, Links
from payoff.ragged import Ragged

Transform = Callable[[Tensor], Tensor]


class AttentionBlock(ABC):
    norm: Transform
    out: Transform

    @abstractmethod
    def queries(self, rows: Tensor) -> Tensor:
        """[Q, width] to [Q, heads, size]."""

    @abstractmethod
    def memorise(self, rows: Tensor) -> Tensor:
        """[K, width] to keys and values [K, 2, heads, size]."""

    def read(self, rows: Tensor, memory: Tensor, links: Links) -> Tensor:
        return self.out(attend(self.queries(rows), memory, links).flatten(1))


class LayerBlocks(ABC):
    """Each block adds its output to its input [R, width]. An encoder's layer has no `source_attention`."""

    attention: AttentionBlock
    source_attention: AttentionBlock
    norm: Transform
    norm_first = True

    @abstractmethod
    def transform(self, rows: Tensor) -> Tensor:
        """The feed-forward network."""

    @abstractmethod
    def drop(self, rows: Tensor) -> Tensor: ...

    def attend_to_self(self, rows: Tensor, links: Links, cache: Transform | None = None) -> Tensor:
        entering = self.enter(self.attention.norm, rows)
        memory = self.attention.memorise(entering)
        update = self.attention.read(entering, cache(memory) if cache else memory, links)
        return self._leave(self.attention.norm, rows, update)

    def read_source(self, rows: Tensor, memory: Tensor, links: Links) -> Tensor:
        block = self.source_attention
        return self.feed_forward(self._leave(block.norm, rows, block.read(self.enter(block.norm, rows), memory, links)))

    def feed_forward(self, rows: Tensor) -> Tensor:
        return self._leave(self.norm, rows, self.transform(self.enter(self.norm, rows)))

    def enter(self, norm: Transform, rows: Tensor) -> Tensor:
        return norm(rows) if self.norm_first else rows

    def _leave(self, norm: Transform, rows: Tensor, update: Tensor) -> Tensor:
        rows = rows + self.drop(update)
        return rows if self.norm_first else norm(rows)


class TransformerBody(Body):
    """Its memory holds each decoder layer's keys and values of the source tokens."""

    encoder: Sequence[LayerBlocks]
    decoder: Sequence[LayerBlocks]

    @abstractmethod
    def embed(self, tokens: Tensor, positions: Tensor | int, longest: int, decoder: bool) -> Tensor:
        """No position is beyond `longest`."""

    @abstractmethod
    def finish(self, rows: Tensor, decoder: bool) -> Tensor:
        """What follows the last layer."""

    def with_distances(self, links: Links, positions: Tensor, decoder: bool) -> Links:
        """Adds the bias of relative positions, if the model has one. Column j of the links is position j."""
        return links

    def encode(self, sources: Ragged) -> Memory:
        tokens, grouping = self._flatten(sources)
        links = self.with_distances(Links.within_source(grouping, grouping), grouping.positions, decoder=False)
        rows = self.embed(tokens, grouping.positions, grouping.width, decoder=False)
        for layer in self.encoder:
            rows = layer.feed_forward(layer.attend_to_self(rows, links))
        rows = self.finish(rows, decoder=False)
        return Memory(grouping, tuple(layer.source_attention.memorise(rows) for layer in self.decoder))

    def decode(self, memory: Memory, tree: Tree) -> Tensor:
        rows, links = self._up_to_last_source_attention(memory, tree)
        return self.finish(self.decoder[-1].read_source(rows, memory.parts[-1], links), decoder=True)

    def align(self, memory: Memory, tree: Tree) -> Tensor:
        rows, links = self._up_to_last_source_attention(memory, tree)
        layer = self.decoder[-1]
        queries = layer.source_attention.queries(layer.enter(layer.source_attention.norm, rows))
        return attention_weights(queries, memory.parts[-1], links).mean(1)

    def _up_to_last_source_attention(self, memory: Memory, tree: Tree) -> tuple[Tensor, Links]:
        tokens, positions = tree.tensor(tree.token), tree.tensor(tree.depth)
        to_prefix = self.with_distances(tree.links, positions, decoder=True)
        to_source = Links.within_source(tree.rows, memory.rows)
        rows = self.embed(tokens, positions, tree.ancestors.shape[1], decoder=True)
        for layer, source in zip(self.decoder, memory.parts[:-1], strict=False):
            rows = layer.read_source(layer.attend_to_self(rows, to_prefix), source, to_source)
        return self.decoder[-1].attend_to_self(rows, to_prefix), to_source

    def start(self, memory: Memory, width: int) -> StepState:
        return _State(self, memory, self._roots(memory, width))


class _Cache:
    """One layer's keys and values of every node so far. Nodes are appended and never moved."""

    def __init__(self, like: Tensor, capacity: int) -> None:
        self.rows, self.filled = like.new_empty(capacity, *like.shape[1:]), 0

    def __call__(self, new: Tensor) -> Tensor:
        start, self.filled = self.filled, self.filled + len(new)
        if self.filled > len(self.rows):
            old, self.rows = self.rows, new.new_empty(2 * self.filled, *new.shape[1:])
            self.rows[:start] = old[:start]
        self.rows[start : self.filled] = new
        return self.rows


class _State(StepState):
    def __init__(self, model: TransformerBody, memory: Memory, rows: Grouping) -> None:
        super().__init__(rows)
        self.model, self.memory = model, memory
        self.caches = [_Cache(part, len(part) * min(rows.width, 8)) for part in memory.parts]
        self.ancestors = rows.source.new_empty(rows.count, 0)

    def step(self, tokens: Tensor) -> Tensor:
        model, depth, first = self.model, self.ancestors.shape[1], self.caches[0].filled
        nodes = torch.arange(first, first + len(tokens), device=tokens.device)
        self.ancestors = torch.cat([self.ancestors, nodes[:, None]], dim=1)
        to_prefix = Links(self.ancestors, torch.full_like(nodes, depth + 1), self.rows, None)
        to_source = Links.within_source(self.rows, self.memory.rows)
        to_prefix = model.with_distances(to_prefix, to_prefix.counts - 1, decoder=True)
        rows = model.embed(tokens, depth, depth, decoder=True)
        for layer, cache, source in zip(model.decoder, self.caches, self.memory.parts, strict=True):
            rows = layer.read_source(layer.attend_to_self(rows, to_prefix, cache), source, to_source)
        return model.finish(rows, decoder=True)

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        self.ancestors = self.ancestors.index_select(0, parents)
