"""What every objective is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from payoff.data.batching import Batch
from payoff.models.base import Memory, Model
from payoff.objectives.rewarding import Rewarder
from payoff.objectives.tally import Tally
from payoff.ops.output import Scores
from payoff.ragged import Array, Ragged
from payoff.search.forced import Scorer
from payoff.search.rules import LOG_PROB, Rule
from payoff.settings import Settings


class ObjectiveSettings(Settings):
    name: str

    def suit_pretrained(self) -> None:
        """Changes the defaults that don't suit a Hugging Face model."""

    def resolve(self, reward: Any) -> Any:
        """Fills in the settings that depend on the user's reward, if any. Returns the reward to use."""
        return "bleu" if reward is None else reward


@dataclass
class Task:
    """What an objective works with. The trainer keeps `step` and `progress` up to date."""

    model: Model
    reward: Rewarder
    tally: Tally
    target_counts: Array
    ordinary: Array
    """[V]: the target ids that stand for text."""
    mean_target_length: float
    chunk_tokens: int
    step: int = 0
    progress: float | None = None
    """The share of the budget that is spent; None without a budget."""

    def stage(self, stages: int, stage_steps: int) -> int:
        """The current one, from 0, of stages that share the budget, or else last `stage_steps` each."""
        stage = self.step // stage_steps if self.progress is None else int(self.progress * stages)
        return min(stage, stages - 1)


@dataclass(kw_only=True)
class Candidates:
    """C sequences of T tokens in all. An objective's subclass adds what its loss needs."""

    tokens: Ragged
    source: Array
    """[C]: the batch's row that each translates."""
    labels: Array | None = None
    """[T]: tokens to score in place of the ones that the decoder reads."""
    scores: Scores | None = None
    """The scores without dropout, where the search has already found them."""


class Loss(NamedTuple):
    """Totals and counts add up over an update, and are divided once."""

    total: Tensor
    size: float


class Objective[S: ObjectiveSettings, C: Candidates](nn.Module, ABC):
    """An objective's own parameters and buffers are trained and checkpointed with the model's."""

    settings_class: ClassVar[type[ObjectiveSettings]]
    defaults: ClassVar[dict[str, Any]] = {}
    """The `learning_rate` and `batch_sentences` that suit it, where the user sets none."""
    searches: ClassVar[bool] = True
    """It draws candidates from the model, which must therefore be trained already."""
    rule: ClassVar[Rule] = LOG_PROB
    beams: ClassVar[tuple[int, ...]] = (5,)
    """The beam sizes among which validation chooses the model's own."""

    width = 1
    """The most candidates a source."""
    linear = False
    """The loss's gradient with respect to the scores doesn't depend on them."""
    needs_references = True
    dropout = False
    priors: Tensor | None = None
    temperature = 1.0

    def __init__(self, settings: S, task: Task) -> None:
        super().__init__()
        self.settings, self.task = settings, task

    def begin(self, batches: Iterable[Batch]) -> None:  # noqa: B027 (most need no start)
        """Called once, before the first update, with as much training data as it cares to read."""

    @abstractmethod
    def propose(self, batch: Batch, memory: Memory) -> C:
        """Runs without gradients or dropout."""

    @abstractmethod
    def loss(self, candidates: C, scores: Scores) -> Loss:
        """`scores` has one entry for each of the candidates' tokens."""

    @property
    def scorer(self) -> Scorer:
        return Scorer(self.task.model, self.task.chunk_tokens, self.priors, self.temperature)

    def tensor(self, values: Array) -> Tensor:
        """Numbers on the model's device: floats in its precision, the rest as they are."""
        like = self.task.model.output.weight
        return torch.as_tensor(values, device=like.device, dtype=like.dtype if values.dtype.kind == "f" else None)

    def sums(self, values: Tensor, groups: Array, count: int) -> Tensor:
        """Adds up the values of each of `count` groups."""
        return values.new_zeros(count).index_add(0, self.tensor(groups), values)

    def log_sum_exps(self, values: Tensor, groups: Array, count: int) -> Tensor:
        index = self.tensor(groups)
        tops = values.new_full((count,), -torch.inf).scatter_reduce(0, index, values.detach(), "amax")
        return tops + self.sums((values - tops[index]).exp(), groups, count).log()
