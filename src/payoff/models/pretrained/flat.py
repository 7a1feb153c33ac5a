"""The layers of the T5 and BART families, run on flat rows. The weights stay in the library's own modules.

Nothing here is a closure, so that a deep copy of a model refers to its own weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from payoff.models.blocks import AttentionBlock, LayerBlocks, Transform, TransformerBody
from payoff.models.pretrained.settings import T5_TYPES
from payoff.ops.dropout import dropout
from payoff.ops.layout import Links


@dataclass
class _Attention(AttentionBlock):
    """Projections are looked up by name at each call, since an adapter may take their place."""

    module: Any
    names: tuple[str, str, str, str]
    heads: int
    norm: Transform
    scaled: bool = True

    def __post_init__(self) -> None:
        self.out = partial(self._project, 3)

    def _project(self, which: int, rows: Tensor) -> Tensor:
        return getattr(self.module, self.names[which])(rows)

    def queries(self, rows: Tensor) -> Tensor:
        queries = self._project(0, rows).unflatten(1, (self.heads, -1))
        return queries if self.scaled else queries * queries.shape[2] ** 0.5

    def memorise(self, rows: Tensor) -> Tensor:
        return torch.stack([self._project(1, rows), self._project(2, rows)], 1).unflatten(2, (self.heads, -1))


class _Layer(LayerBlocks):
    def __init__(self, body: "_Body", norm: Transform, network: Transform) -> None:
        self.body, self.norm, self.network = body, norm, network

    def transform(self, rows: Tensor) -> Tensor:
        return self.network(rows)

    def drop(self, rows: Tensor) -> Tensor:
        return self.body.drop(rows)


class _Body(TransformerBody):
    def __init__(self, library: Any, rate: float) -> None:
        self.library, self.rate = library, rate
        self.stacks = library.get_encoder(), library.get_decoder()

    @property
    def device(self) -> torch.device:
        return self.stacks[1].embed_tokens.weight.device

    def drop(self, rows: Tensor) -> Tensor:
        return dropout(rows, self.rate * self.library.training)


class T5Body(_Body):
    def __init__(self, library: Any, rate: float) -> None:
        super().__init__(library, rate)
        self.encoder, self.decoder = ([self._layer(*block.layer) for block in stack.block] for stack in self.stacks)
        config = library.config
        self.scale = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1

    def _layer(self, own: Any, *others: Any) -> _Layer:
        *source, last = others
        layer = _Layer(self, last.layer_norm, last.DenseReluDense)
        names, heads = ("q", "k", "v", "o"), self.library.config.num_heads
        layer.attention = _Attention(own.SelfAttention, names, heads, own.layer_norm, scaled=False)
        if source:
            layer.source_attention = _Attention(
                source[0].EncDecAttention, names, heads, source[0].layer_norm, scaled=False
            )
        return layer

    def embed(self, tokens: Tensor, positions: Tensor | int, longest: int, decoder: bool) -> Tensor:
        return self.drop(self.stacks[decoder].embed_tokens(tokens))

    def finish(self, rows: Tensor, decoder: bool) -> Tensor:
        rows = self.drop(self.stacks[decoder].final_layer_norm(rows))
        return rows * self.scale if decoder else rows

    def with_distances(self, links: Links, positions: Tensor, decoder: bool) -> Links:
        attention, length = self.stacks[decoder].block[0].layer[0].SelfAttention, links.table.shape[1]
        # The bias depends on the distance alone, so one column and one row of its matrix hold all of it.
        behind, ahead = attention.compute_bias(length, 1)[0, :, 1:, 0], attention.compute_bias(1, length)[0, :, 0]
        windows = torch.cat([behind.flip(1), ahead], 1).unfold(1, length, 1).transpose(0, 1)
        return replace(links, bias=windows.index_select(0, length - 1 - positions))


def _bart_network(layer: Any, rows: Tensor) -> Tensor:
    return layer.fc2(dropout(layer.activation_fn(layer.fc1(rows)), layer.activation_dropout * layer.training))


class BartBody(_Body):
    """Also Marian, mBART, M2M100 and NLLB, which differ only in their positions and in where they normalise."""

    def __init__(self, library: Any, rate: float) -> None:
        super().__init__(library, rate)
        self.encoder, self.decoder = ([self._layer(stack, own) for own in stack.layers] for stack in self.stacks)

    def _layer(self, stack: Any, own: Any) -> _Layer:
        layer = _Layer(self, own.final_layer_norm, partial(_bart_network, own))
        layer.norm_first = hasattr(stack, "layer_norm")
        names, heads = ("q_proj", "k_proj", "v_proj", "out_proj"), own.self_attn.num_heads
        layer.attention = _Attention(own.self_attn, names, heads, own.self_attn_layer_norm)
        if hasattr(own, "encoder_attn"):
            layer.source_attention = _Attention(own.encoder_attn, names, heads, own.encoder_attn_layer_norm)
        return layer

    def embed(self, tokens: Tensor, positions: Tensor | int, longest: int, decoder: bool) -> Tensor:
        stack = self.stacks[decoder]
        places = stack.embed_positions
        table = places.weights if hasattr(places, "weights") else places.weight
        # Text beyond the table's end shares its last position, where the library would fail.
        rows = (torch.as_tensor(positions, device=table.device) + getattr(places, "offset", 0)).clamp(
            max=len(table) - 1
        )
        embedded = stack.embed_tokens(tokens) * getattr(stack, "embed_scale", 1) + table.index_select(0, rows.view(-1))
        return self.drop(stack.layernorm_embedding(embedded) if hasattr(stack, "layernorm_embedding") else embedded)

    def finish(self, rows: Tensor, decoder: bool) -> Tensor:
        stack = self.stacks[decoder]
        return stack.layer_norm(rows) if hasattr(stack, "layer_norm") else rows


FLAT_BODIES: dict[str, Callable[[Any, float], TransformerBody]] = {
    **dict.fromkeys(T5_TYPES, T5Body),
    **dict.fromkeys(("marian", "m2m_100", "mbart", "bart", "pegasus"), BartBody),
}
