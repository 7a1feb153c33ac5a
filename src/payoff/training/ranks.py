"""The processes that torchrun starts for one run. A process on its own is the case of one rank.

Every rank holds the whole model and plans the same batches, of which it takes every n-th pair. The gradient engine
makes several backward passes an update, and writes the output layer's gradient itself, so it adds up the one flat
gradient directly, where DistributedDataParallel would hook into each pass.
"""

import atexit
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

from payoff.devices import pick_device
from payoff.errors import PayoffError
from payoff.logs import LOGGER

# A rank that dies is noticed at once. This only has to outlast preparing the largest corpus.
_TIMEOUT = timedelta(hours=24)
_PEER_HAS_GONE = re.compile("closed by peer|reset by peer|broken pipe", re.IGNORECASE)


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Only the first rank writes."""
        return self.rank == 0

    def device(self, name: str) -> torch.device:
        device = pick_device(name)
        if self.count > 1 and device.type == "cuda":
            device = pick_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
            torch.cuda.set_device(device)
        return device

    def gather[Item](self, value: Item) -> list[Item]:
        """Every rank's value, in order. It also waits for them all."""
        values: list[Any] = [value] * self.count
        self._together(distributed.all_gather_object, values, value)
        return values

    def by_leader[Result](self, function: Callable[[], Result]) -> Result:
        result: Any = self.gather(function() if self.leads else None)[0]
        return result

    def shared_out[Item, Result](
        self, function: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """`function(items)`, each rank computing its part."""
        parts = self.gather(function(items[self.rank :: self.count]))
        return [parts[place % self.count][place // self.count] for place in range(len(items))]

    def add_up(self, tensor: Tensor) -> None:
        self._together(distributed.all_reduce, tensor)

    def follow_leader(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            self._together(distributed.broadcast, tensor, 0)

    def _together(self, collective: Callable[..., Any], *arguments: Any) -> None:
        if self.count > 1:
            with _explaining_failures(self.rank):
                collective(*arguments)


@contextmanager
def _explaining_failures(rank: object) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = " ".join(str(error).split()).rstrip(".")
        if _PEER_HAS_GONE.search(cause):
            cause = "another rank has stopped: see that one's message"
        raise PayoffError(
            f"Rank {rank} can't reach the others: {cause}. The same command continues from the last checkpoint."
        ) from error


@contextmanager
def joined_ranks() -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", 1)) < 2 or "RANK" not in os.environ:
        yield Ranks()
        return
    if not distributed.is_initialized():
        backends = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
        with _explaining_failures(os.environ["RANK"]):
            distributed.init_process_group(backends, timeout=_TIMEOUT)
        atexit.register(_leave)
    ranks, level = Ranks(distributed.get_rank(), distributed.get_world_size()), LOGGER.level
    if not ranks.leads:
        LOGGER.setLevel(logging.ERROR)
    try:
        yield ranks
    except BaseException:
        _leave()  # Or a program that catches the error would leave the others waiting.
        raise
    finally:
        LOGGER.setLevel(level)


def _leave() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()
