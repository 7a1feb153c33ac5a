"""A library model as payoff sees it: with payoff's token ids, and with its prefix and tags out of sight."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from payoff.huggingface import import_transformers
from payoff.models.base import Body, Memory, Model, StepState, Vocabulary
from payoff.models.output import OutputLayer
from payoff.models.pretrained.flat import FLAT_BODIES
from payoff.models.pretrained.padded import PaddedBody
from payoff.models.pretrained.settings import Architecture, PretrainedSettings
from payoff.models.tree import Tree
from payoff.ops.output import BANNED, Projection, Scores
from payoff.ops.products import Linear
from payoff.ragged import Ragged
from payoff.symbols import EOS, FIRST_ORDINARY, to_library_ids

DROPOUT_KEYS = ("dropout", "dropout_rate")


class Pretrained(Model):
    settings: PretrainedSettings

    def __init__(self, settings: PretrainedSettings, vocabulary: Vocabulary) -> None:
        super().__init__(settings, vocabulary)
        architecture = settings.library
        self.frame, self.end = architecture.frame, architecture.end
        self.library = _empty_model(architecture, settings.dropout)
        self.output = _Output(self.library, architecture)
        self.body = body_of(self.library, architecture, settings.dropout)

    def encode(self, sources: Ragged) -> Memory:
        rows = Ragged(to_library_ids(sources.values, self.end), sources.offsets).tolist()
        return self.body.encode(Ragged.of([self.frame.around(row[:-1]) or [self.end] for row in rows]))

    def decode(self, memory: Memory, tree: Tree) -> Tensor:
        whole, nodes = self._prompted(tree)
        return self.body.decode(memory, whole)[nodes]

    def align(self, memory: Memory, tree: Tree) -> Tensor:
        whole, nodes = self._prompted(tree)
        weights = self.body.align(memory, whole)[nodes]
        # All of the frame's weight goes to the source's last token, which stands for it.
        before, after = len(self.frame.before_source), len(self.frame.after_source)
        last = (memory.rows.lengths - before - after).clamp(min=0)[tree.tensor(tree.source), None]
        places = torch.arange(weights.shape[1], device=self.device) - before
        places = torch.where(places < 0, last, places.minimum(last))
        return weights.new_zeros(len(weights), max(memory.rows.width - before - after, 0) + 1).scatter_add_(
            1, places, weights
        )

    def _prompted(self, tree: Tree) -> tuple[Tree, Tensor | slice]:
        """The tree in the library's ids, under the prompt, and where the old nodes are in it."""
        *earlier, last = self.frame.prompt
        tree = replace(tree, token=np.where(tree.depth == 0, last, to_library_ids(tree.token, self.end)))
        if not earlier:
            return tree, slice(None)
        whole, nodes = tree.under(np.array(earlier))
        return whole, tree.tensor(nodes)

    def start(self, memory: Memory, width: int) -> StepState:
        return _State(self.body.start(memory, width), self.frame.prompt, self.end)


def body_of(library: Any, architecture: Architecture, dropout: float) -> Body:
    if architecture.driver == "flat":
        return FLAT_BODIES[library.config.model_type](library, dropout)
    return PaddedBody(library, architecture.head, cached=architecture.driver == "cached")


def _empty_model(architecture: Architecture, dropout: float) -> Any:
    transformers = import_transformers()
    from transformers.initialization import no_init_weights

    values = architecture.config | {key: dropout for key in DROPOUT_KEYS if key in architecture.config}
    with no_init_weights():
        library = transformers.AutoModelForSeq2SeqLM.from_config(
            transformers.AutoConfig.for_model(**values),
            attn_implementation="eager",
            dtype=torch.float32,
            trust_remote_code=False,
        )
    # The library decides what to tie by looking at a checkpoint, which is not at hand here.
    for name, parameter in list(library.named_parameters(remove_duplicate=False)):
        owner, _, attribute = name.rpartition(".")
        first = architecture.ties.get(name)
        own = (
            library.get_parameter(first)
            if first
            else nn.Parameter(torch.empty_like(parameter), parameter.requires_grad)
        )
        setattr(library.get_submodule(owner), attribute, own)
    for module in library.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear
    return library


class _State(StepState):
    def __init__(self, inner: StepState, prompt: list[int], end: int) -> None:
        super().__init__(inner.rows)
        self.inner, self.prompt, self.end = inner, prompt, end

    def step(self, tokens: Tensor) -> Tensor:
        if not self.prompt:
            return self.inner.step(to_library_ids(tokens, self.end))
        prompt, self.prompt = self.prompt, []
        return [self.inner.step(torch.full_like(tokens, token)) for token in prompt][-1]

    def reorder(self, parents: Tensor) -> None:
        self.inner.reorder(parents)
        self.rows = self.inner.rows


@dataclass(frozen=True)
class _Renumbered(Projection):
    """Takes and gives payoff's ids, while the weight keeps the library's order."""

    end: int = 0

    @torch.no_grad()
    def logits(self, hidden: Tensor) -> Tensor:
        logits = hidden.new_empty(len(hidden), FIRST_ORDINARY + len(self.weight))
        self._logits(hidden, out=logits[:, FIRST_ORDINARY:])
        logits[:, :FIRST_ORDINARY] = BANNED
        logits[:, EOS] = logits[:, FIRST_ORDINARY + self.end]
        logits[:, FIRST_ORDINARY + self.end] = BANNED
        return logits

    def score(
        self, hidden: Tensor, nodes: Tensor, tokens: Tensor, priors: Tensor, weights: Scores | None = None
    ) -> tuple[Scores, Tensor | None]:
        priors = priors[:, -len(self.weight) :].contiguous()
        return super().score(hidden, nodes, to_library_ids(tokens, self.end), priors, weights)


class _Output(OutputLayer):
    def __init__(self, library: Any, architecture: Architecture) -> None:
        head = library.get_submodule(architecture.head)
        # Marian's pad is also its start token, which was never trained to be unlikely.
        pad = [] if architecture.pad in (None, architecture.end) else [architecture.pad]
        super().__init__(head.weight, bias=False, banned=pad)
        self.end, self.cap = architecture.end, logit_cap(library)
        self._library_bias: Callable[[], Tensor | None] = _Bias(library, head)

    def projection(self, temperature: float = 1.0) -> Projection:
        return _Renumbered(self.weight, self._library_bias(), self.banned, temperature, self.cap, self.end)


@dataclass
class _Bias:
    """Found anew each time, since moving a model to a device replaces its buffers."""

    library: Any
    head: Any

    def __call__(self) -> Tensor | None:
        fixed = getattr(self.library, "final_logits_bias", None)
        return self.head.bias if fixed is None else fixed[0]


def logit_cap(library: Any) -> float | None:
    return getattr(library.config.get_text_config(decoder=True), "final_logit_softcapping", None)
