"""Any other sequence-to-sequence model, through its own forward pass on padded rows."""

import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor

from payoff.errors import PayoffError
from payoff.models.base import Body, Memory, StepState
from payoff.models.tree import Tree
from payoff.ops.layout import Grouping
from payoff.ragged import Array, Ragged


class PaddedBody(Body):
    """Its memory is the encoder's padded output. A source is encoded once, but the library copies it for each row."""

    def __init__(self, library: Any, head: str, cached: bool) -> None:
        self.library, self.head, self.cached = library, library.get_submodule(head), cached
        self.cache_keyword = "cache" if "cache" in inspect.signature(library.forward).parameters else "past_key_values"

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def encode(self, sources: Ragged) -> Memory:
        tokens, rows = self._flatten(sources)
        self.require_positions(rows.width)
        mask = _mask(rows)
        padded = rows.pad(tokens).masked_fill(mask == 0, getattr(self.library.config, "pad_token_id", None) or 0)
        encoded = self.library.get_encoder()(input_ids=padded, attention_mask=mask, return_dict=True)
        self.encoding_class = type(encoded)
        return Memory(rows, (encoded.last_hidden_state,))

    def require_positions(self, length: int) -> None:
        limit = getattr(self.library.config, "max_position_embeddings", None)
        if limit and length > limit:
            raise PayoffError(
                f"This {self.library.config.model_type} model has {limit} positions, and a sentence or its translation "
                "needs more. Use shorter sentences, or in training a lower data.max_length."
            )

    def run(self, memory: Memory, source: Tensor, tokens: Tensor, **options: Any) -> tuple[Tensor, Any]:
        """The head's input [R, L, E], and the library's output. The head itself gets no rows: the loss fuses it."""
        taken = []

        def take(_head: Any, inputs: tuple[Tensor, ...]) -> tuple[Tensor]:
            # ProphetNet has a stream for each token ahead, of which the first is the next token's.
            taken.append(inputs[0] if inputs[0].ndim == 3 else inputs[0][:, 0])
            return (inputs[0][..., :0, :],)

        with self.head.register_forward_pre_hook(take):
            output = self.library(
                encoder_outputs=self.encoding_class(last_hidden_state=memory.parts[0].index_select(0, source)),
                attention_mask=_mask(memory.rows).index_select(0, source),
                decoder_input_ids=tokens,
                **{"use_cache": False, "return_dict": True} | options,
            )
        return taken[0], output

    def _paths(self, memory: Memory, tree: Tree, **options: Any) -> tuple[Tensor, Any, tuple[Tensor, Tensor]]:
        """Runs the path to each leaf. The last result is every node's row and column."""
        leaves = np.setdiff1d(np.arange(len(tree)), tree.parent[tree.depth > 0])
        paths: Array = tree.ancestors[leaves]
        self.require_positions(paths.shape[1])
        row = np.empty(len(tree), int)
        row[paths] = np.arange(len(leaves))[:, None]
        states, output = self.run(memory, tree.tensor(tree.source[leaves]), tree.tensor(tree.token[paths]), **options)
        return states, output, (tree.tensor(row), tree.tensor(tree.depth))

    def decode(self, memory: Memory, tree: Tree) -> Tensor:
        states, _, nodes = self._paths(memory, tree)
        return states[nodes]

    def align(self, memory: Memory, tree: Tree) -> Tensor:
        _, output, nodes = self._paths(memory, tree, output_attentions=True)
        return output.cross_attentions[-1].mean(1)[nodes]

    def start(self, memory: Memory, width: int) -> StepState:
        return _State(self, memory, self._roots(memory, width))


def _mask(rows: Grouping) -> Tensor:
    return rows.pad(torch.ones_like(rows.source))


class _State(StepState):
    def __init__(self, body: PaddedBody, memory: Memory, rows: Grouping) -> None:
        super().__init__(rows)
        self.body, self.memory = body, memory
        self.prefixes = rows.source.new_empty(rows.count, 0)
        self.cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        self.prefixes = torch.cat([self.prefixes, tokens[:, None]], dim=1)
        self.body.require_positions(self.prefixes.shape[1])
        if not self.body.cached:
            return self.body.run(self.memory, self.rows.source, self.prefixes)[0][:, -1]
        options = {"use_cache": True, self.body.cache_keyword: self.cache}
        states, output = self.body.run(self.memory, self.rows.source, tokens[:, None], **options)
        self.cache = output.past_key_values
        return states[:, -1]

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        self.prefixes = self.prefixes.index_select(0, parents)
        if self.cache is not None:
            self.cache.reorder_cache(parents)
