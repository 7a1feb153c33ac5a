"""What every model offers to search and to the objectives."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from payoff.models.cooccurrence import blend_into, cooccurrence_vectors
from payoff.models.output import OutputLayer
from payoff.models.tree import Tree, grouping
from payoff.ops.layout import Grouping
from payoff.ops.products import integer_products
from payoff.ragged import Array, Ragged
from payoff.settings import Settings

_LOGITS_A_STEP = {"cpu": 2**26, "other": 2**29}  # 256 MB and 2 GB


class Vocabulary(NamedTuple):
    source_size: int
    target_size: int
    joint: bool


class Memory(NamedTuple):
    """The encoded sources. `rows` groups the source tokens; what `parts` holds is the model's affair."""

    rows: Grouping
    parts: tuple[Tensor, ...]

    def detached(self) -> "Memory":
        """A copy at which gradients stop and gather, so that many chunks can share one encoding."""
        return Memory(self.rows, tuple(part.detach().requires_grad_() for part in self.parts))


@dataclass
class StepState(ABC):
    """A decoder between steps. It starts with one row a source, and its rows stay sorted by source."""

    rows: Grouping

    @abstractmethod
    def step(self, tokens: Tensor) -> Tensor:
        """Each row reads its token [R] (EOS at first). Returns the output layer's input [R, E]."""

    def reorder(self, parents: Tensor) -> None:
        """Row i goes on from the old row `parents[i]`. Rows may be dropped or repeated."""
        self.rows = Grouping(self.rows.source.index_select(0, parents), self.rows.count, self.rows.width)


class ModelSettings(Settings):
    architecture: str

    @property
    def tokens_a_subword(self) -> int:
        """The factor for limits of length, which are meant in subwords."""
        return 1

    def for_users(self) -> dict[str, Any]:
        """The settings that a run's configuration shows."""
        return self.model_dump()

    @classmethod
    def tuning_defaults(cls, adapted: bool) -> dict[str, Any]:
        """The `training` settings that these weights need, with or without LoRA, whatever the objective."""
        return {}

    def build(self, vocabulary: Vocabulary) -> "Model":
        return self._model_class()(self, vocabulary)

    @abstractmethod
    def _model_class(self) -> type["Model"]: ...


class Body(ABC):
    """All of a model below its output layer."""

    @property
    @abstractmethod
    def device(self) -> torch.device: ...

    @abstractmethod
    def encode(self, sources: Ragged) -> Memory:
        """Encodes S sources, each ending in EOS."""

    @abstractmethod
    def decode(self, memory: Memory, tree: Tree) -> Tensor:
        """The output layer's input [N, E] at every node."""

    @abstractmethod
    def align(self, memory: Memory, tree: Tree) -> Tensor:
        """Every node's attention over its source: [N, longest source]."""

    @abstractmethod
    def start(self, memory: Memory, width: int) -> StepState:
        """The state for a search that keeps at most `width` rows a source."""

    def _flatten(self, sources: Ragged) -> tuple[Tensor, Grouping]:
        return torch.as_tensor(sources.values, device=self.device), grouping(sources.rows, len(sources), self.device)

    def _roots(self, memory: Memory, width: int) -> Grouping:
        return Grouping(torch.arange(memory.rows.count, device=self.device), memory.rows.count, width)


class Model(nn.Module, Body):
    output: OutputLayer
    precision = "float32"
    """That of the products. `bfloat16` is for the body's alone. Weights and scores stay in float32."""

    def __init__(self, settings: ModelSettings, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.settings, self.vocabulary = settings, vocabulary

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def arithmetic(self) -> AbstractContextManager[Any]:
        """Search and the objectives call the body within this."""
        return torch.autocast(self.device.type, torch.bfloat16) if self.precision == "bfloat16" else nullcontext()

    def products(self) -> AbstractContextManager[None]:
        """Surrounds a stretch of work, forwards and backwards, in which the weights don't change."""
        return integer_products(self.precision == "int16")

    def memory_of(self, sources: Ragged) -> Memory:
        with self.arithmetic():
            return self.encode(sources)

    def states_of(self, memory: Memory, tree: Tree) -> Tensor:
        with self.arithmetic():
            return self.decode(memory, tree).to(self.output.weight.dtype)

    def attention_of(self, memory: Memory, tree: Tree) -> Tensor:
        with self.arithmetic():
            return self.align(memory, tree).to(self.output.weight.dtype)

    @property
    def most_decoder_rows(self) -> int:
        """As many as keep one decoding step's logits within bounds, however large the vocabulary."""
        return _LOGITS_A_STEP["cpu" if self.device.type == "cpu" else "other"] // self.vocabulary.target_size

    def length_limits(self, source_lengths: Array) -> Array:
        """The most tokens, EOS included, in the translation of a source of each length."""
        scale = self.settings.tokens_a_subword
        # In bytes, a translation into another script may also take three for each of the source's.
        return (3 if scale == 1 else 6) * source_lengths + 10 * scale

    @contextmanager
    def without_dropout(self) -> Iterator[None]:
        training = self.training
        try:
            self.eval()
            yield
        finally:
            self.train(training)


class OwnModel(Model):
    """One of payoff's architectures, which can be trained from scratch."""

    source_embedding: nn.Embedding
    target_embedding: nn.Embedding

    def start_from_pairs(self, blocks: Iterable[tuple[Ragged, Ragged]]) -> None:
        """Gives fresh weights what counting the tokens of the training pairs can tell."""
        source, target = cooccurrence_vectors(
            blocks, self.vocabulary[:2], self.vocabulary.joint, self.output.state_size
        )
        tables = {
            self.source_embedding.weight: source,
            self.target_embedding.weight: target,
            self.output.weight: target,
        }
        for table, vectors in tables.items():
            blend_into(table, vectors)


def embeddings(vocabulary: Vocabulary, size: int, tied: bool) -> tuple[nn.Embedding, nn.Embedding, nn.Parameter]:
    """The source and target embeddings and the output weight, drawn from N(0, 1 / size).

    Tying makes the output weight the target embedding, and over a joint vocabulary the source's too.
    """

    def table(rows: int) -> nn.Embedding:
        return nn.Embedding.from_pretrained(torch.randn(rows, size) * size**-0.5, freeze=False)

    target = table(vocabulary.target_size)
    source = target if tied and vocabulary.joint else table(vocabulary.source_size)
    output = (target if tied else table(vocabulary.target_size)).weight
    assert isinstance(output, nn.Parameter)
    return source, target, output
