"""What the compiled CPU kernels share: the decorator, and functions that LLVM can vectorise."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.extending import intrinsic
from torch import Tensor

from payoff.jit import compiled

# NaN and infinity keep their meaning, so that a diverged update is still seen.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
f32 = np.float32
parallel_range: Any = numba.prange
inline = compiled(fastmath=_FAST_MATH, error_model="numpy", forceinline=True)


def is_native(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


@functools.lru_cache(maxsize=1)
def _use_threads(count: int) -> None:
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    torch.set_num_threads(count)  # Starting numba's pool resets the OpenMP count that torch shares.


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compiles a function of arrays, to be called with tensors and run on torch's number of threads."""
    native = compiled(parallel=True, fastmath=_FAST_MATH, error_model="numpy")(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> None:
        _use_threads(torch.get_num_threads())
        native(*[a.contiguous().numpy(force=True) if isinstance(a, Tensor) else a for a in arguments])

    return call


@intrinsic
def _power_of_two(_context: Any, _exponent: Any) -> Any:
    """2^n for a whole float32 n, written straight into the exponent's bits."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        # Adding 2^23 leaves the integer in the low bits; unlike a conversion, it is defined for NaN.
        biased = builder.bitcast(builder.fadd(arguments[0], ir.FloatType()(2**23 + 127)), word)
        return builder.bitcast(builder.shl(biased, word(23)), ir.FloatType())

    return numba.float32(numba.float32), generate


@intrinsic
def larger(_context: Any, _a: Any, _b: Any) -> Any:
    """The larger of two float32 numbers, in a form that vectorises as a reduction."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        is_larger = builder.fcmp_ordered(">", *arguments, flags=("fast",))
        return builder.select(is_larger, *arguments, flags=("fast",))

    return numba.float32(numba.float32, numba.float32), generate


@inline
def exp(x: Any) -> Any:
    """exp to about 1e-6 of its value. It is 0 below e^-40, so that no denormal arises, and stops at e^40."""
    x = f32(40) if x > f32(40) else x
    whole = np.rint(x * f32(1.4426950408889634))
    r = x - whole * f32(0.6931471805599453)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    return f32(0) if x < f32(-40) else series * _power_of_two(whole)  # type: ignore[call-arg]


@inline
def sigmoid(x: Any) -> Any:
    return f32(1) / (f32(1) + exp(-x))


@inline
def tanh(x: Any) -> Any:
    return f32(1) - f32(2) / (f32(1) + exp(x + x))


@inline
def maximum(row: Any) -> Any:
    top = row[0]
    for j in range(len(row)):
        top = larger(row[j], top)  # type: ignore[call-arg]
    return top


@inline
def dot(a: Any, b: Any) -> Any:
    total = f32(0)
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@inline
def add_scaled(target: Any, scale: Any, row: Any) -> None:
    for j in range(len(target)):
        target[j] += scale * row[j]


@inline
def exponentiate(row: Any, top: Any, scale: Any, out: Any) -> Any:
    """Writes exp((row - top) * scale) to `out`, and returns its sum."""
    total = f32(0)
    for j in range(len(row)):
        out[j] = exp((row[j] - top) * scale)
        total += out[j]
    return total


@inline
def softmax_in_place(row: Any, factor: Any) -> Any:
    """Turns a row into `factor` times its softmax, and returns its log-sum-exp."""
    top = maximum(row)
    total = f32(0)
    for j in range(len(row)):
        row[j] = exp(row[j] - top)
        total += row[j]
    factor /= total
    for j in range(len(row)):
        row[j] *= factor
    return top + np.log(total)
