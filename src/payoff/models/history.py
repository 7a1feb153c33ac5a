"""What a model was trained on, and what it descends from. It lies in the model's folder, and holds no text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from payoff.data.seen import SeenPairs
from payoff.models.tensor_files import TensorFile, require_format, write_tensors

FORMAT_VERSION = 1
HISTORY = "history.safetensors"


@dataclass(frozen=True)
class History:
    lineage: tuple[str, ...] = ()
    """The runs that made the model, oldest first, after any model of unknown making that they started from."""
    from_scratch: bool = True
    """Whether the first of them started from fresh weights, so that the record is whole."""
    inherited: SeenPairs = SeenPairs()
    """The pairs of the runs before the last."""
    own: SeenPairs = SeenPairs()

    @classmethod
    def unknown(cls, weights_digest: str) -> "History":
        """That of a pretrained model, or of one that was stored without its history."""
        return cls((weights_digest,), from_scratch=False)

    @classmethod
    def of_mean(cls, histories: Sequence["History"]) -> "History":
        lineage = tuple(dict.fromkeys(run for history in histories for run in history.lineage))
        seen = SeenPairs.union(history.seen.keys for history in histories)
        return cls(lineage, all(history.from_scratch for history in histories), seen)

    @cached_property
    def seen(self) -> SeenPairs:
        return SeenPairs.union([self.inherited.keys, self.own.keys])

    def continued(self, run: str, pairs: SeenPairs) -> "History":
        return History((*self.lineage, run), self.from_scratch, self.seen, pairs)

    def save(self, folder: Path) -> None:
        tensors = {name: torch.from_numpy(getattr(self, name).keys.view(np.int64)) for name in ("inherited", "own")}
        header = {"format_version": FORMAT_VERSION, "lineage": self.lineage, "from_scratch": self.from_scratch}
        write_tensors(folder / HISTORY, tensors, header)

    @classmethod
    def load(cls, folder: Path) -> "History | None":
        if not (folder / HISTORY).exists():
            return None
        file = TensorFile(folder / HISTORY)
        require_format(file.path, file.header.get("format_version"), FORMAT_VERSION)
        seen = {name: SeenPairs(tensor.numpy().view(np.uint64).copy()) for name, tensor in file.tensors()}
        return cls(tuple(file.header["lineage"]), file.header["from_scratch"], **seen)
