"""Compiling functions with numba, and the time that it takes."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

import numba
from numba.core import event


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, with the result kept on disk if there is anywhere to write it."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:
            return numba.njit(**options)(function)

    return decorate


class Stopwatch(ExitStack):
    """Times a block, without what it spends on compiling kernels or loading them."""

    def __enter__(self) -> Self:
        self._started, self._compiling = time.perf_counter(), event.TimingListener()
        self.enter_context(event.install_listener("numba:compiler_lock", self._compiling))
        return self

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started - (self._compiling.duration if self._compiling.done else 0)
