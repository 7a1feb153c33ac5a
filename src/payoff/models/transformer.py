"""A pre-norm Transformer (Vaswani et al. 2017) that maps weight for weight onto M2M100."""

import functools
import math
from collections.abc import Callable
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from payoff.models.base import Memory, Model, ModelSettings, StepState, Vocabulary, embeddings
from payoff.models.output import OutputLayer
from payoff.models.tree import Tree
from payoff.ops.attention import attend, attention_weights
from payoff.ops.dropout import dropout
from payoff.ops.layout import Grouping, Links
from payoff.ragged import Ragged
from payoff.symbols import PAD


class TransformerSettings(ModelSettings):
    architecture: Literal["transformer"] = "transformer"
    encoder_layers: int = Field(6, ge=1)
    """Layers in the encoder."""
    decoder_layers: int = Field(6, ge=1)
    """Layers in the decoder."""
    width: int = Field(512, ge=4, multiple_of=2)
    """Size of the embeddings and of every layer's output."""
    feed_forward: int = Field(2048, ge=1)
    """Size of the feed-forward blocks' inner layer."""
    heads: int = Field(8, ge=1)
    """Attention heads; they must divide the width."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout on the embeddings and on each block's output."""
    activation_dropout: float = Field(0.0, ge=0, lt=1)
    """Dropout inside the feed-forward blocks."""
    tied_embeddings: bool = True
    """One matrix for the output layer and the embeddings."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads don't divide the width {self.width}")
        return self

    def _model_class(self) -> type[Model]:
        return Transformer


@functools.cache
def _sinusoids(length: int, width: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """[length, width]. As in M2M100, sines fill the first half and counting starts after PAD."""
    with torch.inference_mode(False):
        frequencies = torch.exp(torch.arange(width // 2) * -(math.log(10_000) / (width // 2 - 1)))
        angles = (torch.arange(length) + PAD + 1)[:, None] * frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=1).to(device, dtype)


def _linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class Attention(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.heads = settings.heads
        self.norm = nn.LayerNorm(settings.width)
        self.query = _linear(settings.width, settings.width, gain=0.5**0.5)
        self.key_value = _linear(settings.width, 2 * settings.width)
        self.out = _linear(settings.width, settings.width)

    def queries(self, rows: Tensor) -> Tensor:
        return self.query(rows).unflatten(1, (self.heads, -1))

    def memorise(self, rows: Tensor) -> Tensor:
        """[K, width] to keys and values [K, 2, heads, size]."""
        return self.key_value(rows).unflatten(1, (2, self.heads, -1))

    def forward(self, rows: Tensor, memory: Tensor, links: Links) -> Tensor:
        return self.out(attend(self.queries(rows), memory, links).flatten(1))


class Layer(nn.Module):
    """The blocks that encoder and decoder layers share. Each adds its output to its input [R, width]."""

    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.settings = settings
        self.attention = Attention(settings)
        self.norm = nn.LayerNorm(settings.width)
        self.expand = _linear(settings.width, settings.feed_forward)
        self.contract = _linear(settings.feed_forward, settings.width)

    def attend_to_self(self, rows: Tensor, links: Links, cache: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        normed = self.attention.norm(rows)
        memory = self.attention.memorise(normed)
        return self._add(rows, self.attention(normed, cache(memory) if cache else memory, links))

    def feed_forward(self, rows: Tensor) -> Tensor:
        inner = self.expand(self.norm(rows)).relu_()
        return self._add(rows, self.contract(dropout(inner, self.settings.activation_dropout * self.training)))

    def _add(self, rows: Tensor, update: Tensor) -> Tensor:
        return rows + dropout(update, self.settings.dropout * self.training)


class DecoderLayer(Layer):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__(settings)
        self.source_attention = Attention(settings)

    def read_source(self, rows: Tensor, memory: Tensor, links: Links) -> Tensor:
        update = self.source_attention(self.source_attention.norm(rows), memory, links)
        return self.feed_forward(self._add(rows, update))


class Transformer(Model):
    """Its memory holds each decoder layer's keys and values of the source tokens."""

    settings: TransformerSettings
    encoder: list[Layer]
    decoder: list[DecoderLayer]

    def __init__(self, settings: TransformerSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.source_embedding, self.target_embedding, output = embeddings(
            vocabulary, settings.width, settings.tied_embeddings
        )
        self.add_module("encoder", nn.ModuleList(Layer(settings) for _ in range(settings.encoder_layers)))
        self.encoder_norm = nn.LayerNorm(settings.width)
        self.add_module("decoder", nn.ModuleList(DecoderLayer(settings) for _ in range(settings.decoder_layers)))
        self.decoder_norm = nn.LayerNorm(settings.width)
        self.output = OutputLayer(output, bias=False)

    def embed(self, table: nn.Embedding, tokens: Tensor, positions: Tensor | int, longest: int) -> Tensor:
        width = self.settings.width
        sinusoids = _sinusoids(1 << longest.bit_length(), width, self.device, table.weight.dtype)
        rows = torch.add(sinusoids[positions], table(tokens), alpha=math.sqrt(width))
        return dropout(rows, self.settings.dropout * self.training)

    def encode(self, sources: Ragged) -> Memory:
        tokens, grouping = self._flatten(sources)
        links = Links.within_source(grouping, grouping)
        rows = self.embed(self.source_embedding, tokens, grouping.positions, grouping.width)
        for layer in self.encoder:
            rows = layer.feed_forward(layer.attend_to_self(rows, links))
        rows = self.encoder_norm(rows)
        return Memory(grouping, tuple(layer.source_attention.memorise(rows) for layer in self.decoder))

    def decode(self, memory: Memory, tree: Tree) -> Tensor:
        rows, links = self._up_to_last_source_attention(memory, tree)
        return self.decoder_norm(self.decoder[-1].read_source(rows, memory.parts[-1], links))

    def align(self, memory: Memory, tree: Tree) -> Tensor:
        rows, links = self._up_to_last_source_attention(memory, tree)
        attention = self.decoder[-1].source_attention
        return attention_weights(attention.queries(attention.norm(rows)), memory.parts[-1], links).mean(1)

    def _up_to_last_source_attention(self, memory: Memory, tree: Tree) -> tuple[Tensor, Links]:
        links = Links.within_source(tree.rows, memory.rows)
        tokens, positions = tree.tensor(tree.token), tree.tensor(tree.depth)
        rows = self.embed(self.target_embedding, tokens, positions, tree.ancestors.shape[1])
        for layer, source in zip(self.decoder, memory.parts[:-1], strict=False):
            rows = layer.read_source(layer.attend_to_self(rows, tree.links), source, links)
        return self.decoder[-1].attend_to_self(rows, tree.links), links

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
    def __init__(self, model: Transformer, memory: Memory, rows: Grouping) -> None:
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
        rows = model.embed(model.target_embedding, tokens, depth, depth)
        for layer, cache, source in zip(model.decoder, self.caches, self.memory.parts, strict=True):
            rows = layer.read_source(layer.attend_to_self(rows, to_prefix, cache), source, to_source)
        return model.decoder_norm(rows)

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        self.ancestors = self.ancestors.index_select(0, parents)
