"""A pre-norm Transformer (Vaswani et al. 2017) that maps weight for weight onto M2M100."""

import functools
import math
from collections.abc import Iterable
from typing import Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from payoff.models.base import Model, ModelSettings, OwnModel, Vocabulary, embeddings
from payoff.models.blocks import AttentionBlock, LayerBlocks, TransformerBody
from payoff.models.output import OutputLayer
from payoff.ops.dropout import dropout
from payoff.ops.products import Linear
from payoff.ragged import Ragged
from payoff.symbols import PAD

_COPYING = 0.9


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
def sinusoids(length: int, width: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """[length, width]. As in M2M100, sines fill the first half and counting starts after PAD."""
    with torch.inference_mode(False):
        frequencies = torch.exp(torch.arange(width // 2) * -(math.log(10_000) / (width // 2 - 1)))
        angles = (torch.arange(length) + PAD + 1)[:, None] * frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=1).to(device, dtype)


def _linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class Attention(nn.Module, AttentionBlock):
    out: nn.Linear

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
        return self.key_value(rows).unflatten(1, (2, self.heads, -1))

    @torch.no_grad()
    def start_as_copy(self) -> None:
        """Makes the output projection nearly undo that of the values, and keeps its size."""
        out, values = self.out.weight, self.key_value.weight.chunk(2)[1]
        out.mul_(math.sqrt(1 - _COPYING**2)).add_(values.T * (_COPYING * out.norm() / values.norm()))


class Layer(nn.Module, LayerBlocks):
    def __init__(self, settings: TransformerSettings, decoder: bool) -> None:
        super().__init__()
        self.settings = settings
        self.attention = Attention(settings)
        self.norm = nn.LayerNorm(settings.width)
        self.expand = _linear(settings.width, settings.feed_forward)
        self.contract = _linear(settings.feed_forward, settings.width)
        if decoder:
            self.source_attention = Attention(settings)

    def transform(self, rows: Tensor) -> Tensor:
        return self.contract(dropout(self.expand(rows).relu_(), self.settings.activation_dropout * self.training))

    def drop(self, rows: Tensor) -> Tensor:
        return dropout(rows, self.settings.dropout * self.training)


class Transformer(OwnModel, TransformerBody):
    settings: TransformerSettings
    encoder: list[Layer]
    decoder: list[Layer]

    def __init__(self, settings: TransformerSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        self.source_embedding, self.target_embedding, output = embeddings(
            vocabulary, settings.width, settings.tied_embeddings
        )
        self.add_module("encoder", nn.ModuleList(Layer(settings, False) for _ in range(settings.encoder_layers)))
        self.encoder_norm = nn.LayerNorm(settings.width)
        self.add_module("decoder", nn.ModuleList(Layer(settings, True) for _ in range(settings.decoder_layers)))
        self.decoder_norm = nn.LayerNorm(settings.width)
        self.output = OutputLayer(output, bias=False)

    def start_from_pairs(self, blocks: Iterable[tuple[Ragged, Ragged]]) -> None:
        # With a word's embedding near its translation's, copying what is attended to is already a lexicon.
        super().start_from_pairs(blocks)
        for layer in self.decoder:
            assert isinstance(layer.source_attention, Attention)
            layer.source_attention.start_as_copy()

    def embed(self, tokens: Tensor, positions: Tensor | int, longest: int, decoder: bool) -> Tensor:
        width, table = self.settings.width, self.target_embedding if decoder else self.source_embedding
        waves = sinusoids(1 << longest.bit_length(), width, self.device, table.weight.dtype)
        rows = torch.add(waves[positions], table(tokens), alpha=math.sqrt(width))
        return dropout(rows, self.settings.dropout * self.training)

    def finish(self, rows: Tensor, decoder: bool) -> Tensor:
        return (self.decoder_norm if decoder else self.encoder_norm)(rows)
