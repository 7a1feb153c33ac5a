"""Choosing a device, and setting the process up to be fast on it."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from payoff.errors import PayoffError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.empty(0, device=name.lower()).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise PayoffError(f"Can't use the device '{name}' ({reason}). Try --device cpu.") from error
    return device


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    if precision == "auto":
        return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return precision == "bfloat16"


def keep_freed_memory() -> None:
    """By default glibc hands large blocks back to the kernel, which zeroes them again for every batch."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@contextmanager
def without_denormals() -> Iterator[None]:
    """Arithmetic on denormals is many times slower, and optimiser states decay into them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def explaining_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise PayoffError(f"Out of memory. {advice}") from error
        raise
