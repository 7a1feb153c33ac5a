"""Choosing a device, and setting the process up to be fast on it."""

import ctypes
import functools
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from llvmlite.binding import get_host_cpu_features

from payoff.errors import PayoffError, unknown

PRECISIONS = ("auto", "float32", "bfloat16", "int16")
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _MADV_HUGEPAGE = -1, -4, 14
_HUGE_PAGE_BYTES = 2**30


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.empty(0, device=name.lower()).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise PayoffError(f"Can't use the device '{name}' ({reason}). Try --device cpu.") from error
    return device


def pick_precision(name: str, device: torch.device) -> str:
    if (name := name.lower()) not in PRECISIONS:
        raise unknown("precision", name, PRECISIONS)
    if name == "int16" and device.type != "cpu":
        raise PayoffError(f"The precision int16 is for a CPU, and the device is {device}. Leave it at auto.")
    if name != "auto":
        return name
    if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8:
        return "bfloat16"
    # With AVX-512 but no VNNI, float32 products are as fast as integer ones.
    gains = ("avx512vnni" if "avx512f" in cpu_features() else "avx2") in cpu_features()
    return "int16" if device.type == "cpu" and gains else "float32"


@functools.cache
def cpu_features() -> set[str]:
    """The instruction sets that this CPU has, by LLVM's names."""
    return {name for name, present in get_host_cpu_features().items() if present}


@functools.cache
def keep_freed_memory() -> None:
    """By default glibc hands large blocks back to the kernel, which zeroes them again for every batch."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    # The heap's next stretch gets huge pages, which cost nothing until they are used.
    libc.valloc.restype, size = ctypes.c_void_p, ctypes.c_size_t(_HUGE_PAGE_BYTES)
    if (block := ctypes.c_void_p(libc.valloc(size))).value:
        libc.madvise(block, size, _MADV_HUGEPAGE)
        libc.free(block)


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
