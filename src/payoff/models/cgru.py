"""The conditional GRU with attention of Nematus (Sennrich et al. 2017; the thesis's section 4.3)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from payoff.models.base import Memory, Model, ModelSettings, OwnModel, StepState, Vocabulary, embeddings
from payoff.models.output import OutputLayer
from payoff.models.recurrence import Cell, Levels, linear, masked, norm
from payoff.models.tree import Tree
from payoff.ops.additive import AdditiveAttention
from payoff.ops.dropout import dropout
from payoff.ops.layout import Grouping
from payoff.ops.loop import looped
from payoff.ragged import Ragged


class CgruSettings(ModelSettings):
    architecture: Literal["cgru"] = "cgru"
    embedding_size: int = Field(500, ge=1)
    """Size of the embeddings, and of the layer before the output."""
    state_size: int = Field(1024, ge=1)
    """Size of each GRU's state; annotations have twice that."""
    encoder_depth: int = Field(1, ge=1)
    """Stacked, residual encoder layers. Each reads in the opposite direction to the one below."""
    decoder_depth: int = Field(1, ge=1)
    """The conditional GRU, plus plain residual GRUs stacked on it."""
    layer_norm: bool = False
    """Normalise the result of each product."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """Dropout on states, annotations and the last layer, with one mask a sentence for all time steps."""
    embedding_dropout: float = Field(0.0, ge=0, lt=1)
    """The same on embeddings. Without it, their products are computed once for each distinct token."""
    tied_embeddings: bool = False
    """One matrix for the output layer and the embeddings."""

    def _model_class(self) -> type[Model]:
        return ConditionalGru


class ConditionalGru(OwnModel):
    """Its memory holds the attention's keys [K, 2 D], its values [K, 3 D + E] and the first state [S, D].

    The context enters the decoder only through products, and W Σ α_i a_i = Σ α_i W a_i. So the values
    are the annotations already multiplied, once a source token, however many candidates read them.
    """

    settings: CgruSettings
    forward_cells: list[Cell]
    backward_cells: list[Cell]
    upper_cells: list[Cell]

    def __init__(self, settings: CgruSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        embedding, size, normed = settings.embedding_size, settings.state_size, settings.layer_norm
        self.source_embedding, self.target_embedding, output = embeddings(
            vocabulary, embedding, settings.tied_embeddings
        )

        def stack(inputs: list[int]) -> nn.ModuleList:
            return nn.ModuleList(Cell(width, size, normed) for width in inputs)

        for direction in ("forward_cells", "backward_cells"):
            self.add_module(direction, stack([embedding] + [size] * (settings.encoder_depth - 1)))
        self.initial, self.initial_norm = linear(2 * size, size), norm(size, normed)
        self.first_cell, self.second_cell = Cell(embedding, size, normed), Cell(2 * size, size, normed)
        self.query, self.query_norm = linear(size, 2 * size), norm(2 * size, normed)
        self.key, self.key_norm = linear(2 * size, 2 * size, bias=False), norm(2 * size, normed)
        self.attention_vector = nn.Parameter(torch.randn(2 * size) * (2 * size) ** -0.5)
        self.add_module("upper_cells", stack([size] * (settings.decoder_depth - 1)))
        self.state_readout = linear(size, embedding)
        self.token_readout = linear(embedding, embedding, bias=False)
        self.context_readout = linear(2 * size, embedding, bias=False)
        self.readout_norm = norm(embedding, normed)
        self.output = OutputLayer(output, bias=True)
        if not normed:
            # Embeddings start small, to suit the output layer. Unless this makes up for it, learning starts slowly.
            for cell in (self.forward_cells[0], self.backward_cells[0], self.first_cell):
                cell.input.weight.detach().mul_(embedding**0.5)

    def masks(self, sources: int, size: int, rate: float | None = None) -> Tensor | None:
        rate = self.settings.dropout if rate is None else rate
        return dropout(self.output.weight.new_ones(sources, size), rate) if self.training and rate else None

    def embed(self, table: nn.Embedding, tokens: Tensor, rows: Grouping) -> tuple[Tensor, Tensor]:
        """Embeddings [U, E] and each token's row among them [N]: products then cost U, not N."""
        masks = self.masks(rows.count, table.embedding_dim, self.settings.embedding_dropout)
        if masks is None and tokens.is_cpu:
            distinct, index = tokens.unique(return_inverse=True)
            return table(distinct), index
        return masked(table(tokens), masks, rows.source), torch.arange(len(tokens), device=tokens.device)

    def encode(self, sources: Ragged) -> Memory:
        tokens, rows = self._flatten(sources)
        embedded, index = self.embed(self.source_embedding, tokens, rows)
        directions = [Levels.along(sources, backwards, self.device) for backwards in (False, True)]
        halves = []
        for first, cells in enumerate((self.forward_cells, self.backward_cells)):
            states = self._scan(cells[0], embedded, index, directions[first])
            for depth, cell in enumerate(cells[1:], start=1):
                inputs = masked(states, self.masks(rows.count, states.shape[1]), rows.source)
                states = states + self._scan(cell, inputs, None, directions[(first + depth) % 2])
            halves.append(states)
        annotations = torch.cat(halves, dim=1)
        annotations = masked(annotations, self.masks(rows.count, annotations.shape[1]), rows.source)
        sums = annotations.new_zeros(rows.count, annotations.shape[1]).index_add(0, rows.source, annotations)
        initial = torch.tanh(self.initial_norm(self.initial(sums / rows.lengths[:, None])))
        values = torch.cat([self.second_cell.input(annotations), self.context_readout(annotations)], dim=1)
        return Memory(rows, (self.key_norm(self.key(annotations)), values, initial))

    def _scan(self, cell: Cell, inputs: Tensor, index: Tensor | None, levels: Levels) -> Tensor:
        """Runs a cell along the sources, whose token i has the input `inputs[index[i]]`."""
        state = inputs.new_zeros(levels.sizes[0], self.settings.state_size)
        advance = cell.transition(self.masks(*state.shape))
        projected = cell.project(inputs).index_select(0, levels.order if index is None else index[levels.order])
        states = []
        for level, parents, source in zip(projected.split(levels.sizes), levels.parents, levels.sources, strict=True):
            state = advance(level, state if len(parents) == len(state) else state.index_select(0, parents), source)
            states.append(state)
        return levels.restore(states)

    def decode(self, memory: Memory, tree: Tree) -> Tensor:
        return self._unroll(memory, tree)[0]

    def align(self, memory: Memory, tree: Tree) -> Tensor:
        return self._unroll(memory, tree)[1]

    def _unroll(self, memory: Memory, tree: Tree) -> tuple[Tensor, Tensor]:
        levels = Levels.of(tree.depth, tree.parent, tree.source, self.device)
        embedded, index = self.embed(self.target_embedding, tree.tensor(tree.token), tree.rows)
        # A root reads the zero vector, which goes after the last embedding.
        index = index.masked_fill(tree.tensor(tree.depth == 0), len(embedded))
        embedded = nn.functional.pad(embedded, (0, 0, 0, 1))
        projected = self.first_cell.project(embedded).index_select(0, index[levels.order])
        width = int(np.bincount(tree.source * len(levels.sizes) + tree.depth).max())
        state = _State(self, memory, self._roots(memory, width))
        steps = []
        for level, parents in zip(projected.split(levels.sizes), levels.parents, strict=True):
            state.reorder(parents)
            steps.append(state.advance(level))
        states, contexts, weights = (levels.restore(list(column)) for column in zip(*steps, strict=True))
        return self.read_out(states, self.token_readout(embedded).index_select(0, index), contexts, tree.rows), weights

    def read_out(self, states: Tensor, from_token: Tensor, from_context: Tensor, rows: Grouping) -> Tensor:
        from_state = self.state_readout(masked(states, self.masks(rows.count, states.shape[1]), rows.source))
        hidden = torch.tanh(self.readout_norm(from_state + from_token + from_context))
        return masked(hidden, self.masks(rows.count, hidden.shape[1]), rows.source)

    def start(self, memory: Memory, width: int) -> StepState:
        return _State(self, memory, self._roots(memory, width))


class _State(StepState):
    """The recurrence, for teacher forcing and for search alike."""

    def __init__(self, model: ConditionalGru, memory: Memory, rows: Grouping) -> None:
        super().__init__(rows)
        keys, values, initial = memory.parts
        self.model, self.started = model, False
        self.states: Sequence[Tensor] = [initial.to(model.output.weight.dtype)] * model.settings.decoder_depth
        self.attention = AdditiveAttention(keys, values, model.attention_vector, memory.rows)
        self.query = looped(model.query)
        self.first, self.second, *self.upper = (
            cell.transition(model.masks(*initial.shape))
            for cell in (model.first_cell, model.second_cell, *model.upper_cells)
        )
        self.upper_inputs = [(looped(cell.input), cell.input_norm) for cell in model.upper_cells]

    def advance(self, from_token: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From GRU 1's input product to the top state [R, D], W_3 c [R, E] and the attention weights."""
        source = self.rows.source
        proposal = self.first(from_token, self.states[0], source)
        mixed, weights = self.attention(self.model.query_norm(self.query(proposal)), self.rows)
        for_cell, for_readout = mixed.split([from_token.shape[1], self.model.settings.embedding_size], dim=1)
        top = self.second(self.model.second_cell.input_norm(for_cell), proposal, source)
        states = [top]
        for advance, (project, normalise), state in zip(self.upper, self.upper_inputs, self.states[1:], strict=True):
            states.append(advance(normalise(project(top)), state, source))
            top = top + states[-1]
        self.states = states
        return top, for_readout, weights

    def step(self, tokens: Tensor) -> Tensor:
        model = self.model
        embedded = model.target_embedding(tokens) * self.started
        self.started = True
        top, from_context, _ = self.advance(model.first_cell.project(embedded))
        return model.read_out(top, model.token_readout(embedded), from_context, self.rows)

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        self.states = [state.index_select(0, parents) for state in self.states]
