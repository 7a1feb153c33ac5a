"""Matrix products in 16-bit integers, which AVX2 and AVX-512 VNNI multiply at twice the rate of float32.

Along the summed axis, each run of 256 numbers is scaled to a Euclidean length just under 2^15 and rounded.
By Cauchy-Schwarz, the dot product of two runs then fits 32 bits whatever they hold. Its error is about 2e-4 of
a typical result: that of a GPU's TF32, and a tenth of bfloat16's. A run that isn't finite gives NaN.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from payoff.devices import cpu_features
from payoff.ops.native import dot, f32, inline, kernel, parallel_range
from payoff.ragged import Array

_RUN, _PAIRS = 256, 128
_LENGTH = 32750  # Leaves room for rounding.
_TINY = 1e-35  # More than a run's squares can lose by underflow.
_PANEL = 16
# The words in a vector register, and the rows of a tile of the result: _TILE × _PANEL sums stay in registers.
_LANES, _TILE = (16, 16) if "avx512vnni" in cpu_features() else (8, 4)
_TASK_ROWS, _TASK_PANELS = 128, 16  # What one task reads fits the second-level cache.


class Rounded(NamedTuple):
    """A matrix [R, K], with R padded to whole panels. A 32-bit word holds two neighbours along K."""

    words: Array
    """[runs, panels, pairs, 16 rows]; or [runs, panels, 16 rows, pairs], if not `interleaved`."""
    scales: Array
    """[runs, padded R]"""
    shape: tuple[int, int]
    interleaved: bool


def rounded(matrix: Tensor, interleaved: bool = True) -> Rounded:
    """A product's right operand must be `interleaved`. Its left one may stay in the order that it has."""
    rows, depth = matrix.shape
    runs, panels = -(-depth // _RUN), -(-rows // _PANEL)
    # torch starts a tensor on a cache line, so that no vector straddles two.
    words = torch.empty(runs, panels, _PAIRS * _PANEL, dtype=torch.int32).numpy()
    scales = np.empty((runs, panels * _PANEL), f32)
    if matrix.stride(0) < matrix.stride(1):
        _round_columns(matrix.T, words, scales)
        return Rounded(words, scales, (rows, depth), True)
    _round_rows(matrix, interleaved, words, scales)
    return Rounded(words, scales, (rows, depth), interleaved)


def multiply(left: Rounded, right: Rounded, out: Tensor, bias: Tensor | None = None, add: bool = False) -> Tensor:
    """Writes left [M, K] · right [N, K]ᵀ + bias [N] to `out` [M, N], or adds the product to what is there."""
    (rows, depth), columns, step = left.shape, right.shape[0], out.stride(0)
    start = np.zeros(columns, f32) if bias is None else bias
    # The kernel checks no bounds.
    assert right.interleaved and right.shape[1] == depth and start.shape == (columns,)
    assert out.shape == (rows, columns) and out.stride(1) == 1
    flat = out.as_strided([(rows - 1) * step + columns], [1])
    _multiply(
        *left[:2], left.interleaved, *right[:2], start, add, flat, (rows, columns, depth, step, *_task(rows, columns))
    )
    return out


def _task(rows: int, columns: int) -> tuple[int, int]:
    """The rows and panels of a task: halved until the threads get nearly equal shares. No result depends on them."""
    height, width, threads = _TASK_ROWS, _TASK_PANELS, torch.get_num_threads()
    while width > 1 and (rows / min(rows, height)) * (columns / (width * _PANEL)) < 8 * (threads - 1):
        height, width = (height // 2, width) if min(rows, height) > _PANEL * width else (height, width // 2)
    return height, width


@intrinsic
def _nearest(_context: Any, _number: Any) -> Any:
    """The nearest integer, in the low 16 bits. Unlike a conversion, this is defined for NaN."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        shifted = builder.fadd(arguments[0], ir.FloatType()(1.5 * 2**23), flags=("contract",))
        return builder.bitcast(shifted, ir.IntType(32))

    return numba.int32(numba.float32), generate


@inline
def _scale(squares: Any) -> Any:
    return np.sqrt(squares + f32(_TINY)) * f32(1 / _LENGTH)


@kernel
def _round_rows(matrix: Any, interleaved: Any, words: Any, scales: Any) -> None:
    for panel in parallel_range(words.shape[1]):
        spare = np.empty(_PAIRS * _PANEL, np.int32)
        for run in range(len(words)):
            plain = spare if interleaved else words[run, panel]
            halves = plain.view(np.int16)
            for place in range(_PANEL):
                row, filled = np.int64(panel) * _PANEL + place, 0
                target = halves[place * _RUN : (place + 1) * _RUN]
                scales[run, row] = 0
                if row < len(matrix):
                    numbers = matrix[row, run * _RUN : (run + 1) * _RUN]
                    scales[run, row] = _scale(dot(numbers, numbers))
                    factor, filled = f32(1) / scales[run, row], len(numbers)
                    for k in range(filled):
                        target[k] = _nearest(numbers[k] * factor)  # type: ignore[call-arg]
                for k in range(filled, _RUN):
                    target[k] = 0
            if interleaved:
                mixed = words[run, panel]
                for pair in range(_PAIRS):
                    for place in range(_PANEL):
                        mixed[pair * _PANEL + place] = spare[place * _PAIRS + pair]


@kernel
def _round_columns(matrix: Any, words: Any, scales: Any) -> None:
    strips = -(-words.shape[1] // _PANEL)
    for task in parallel_range(len(words) * strips):
        run, first = np.int64(task) // strips, np.int64(task) % strips * _PANEL
        top, bottom = run * _RUN, min((run + 1) * _RUN, len(matrix))
        start, stop = first * _PANEL, (first + _PANEL) * _PANEL
        own = scales[run, start:stop]
        factors, line = np.zeros(len(own), f32), np.zeros(len(own), np.int32)
        for k in range(top, bottom):
            numbers = matrix[k, start:stop]
            for n in range(len(numbers)):
                factors[n] += numbers[n] * numbers[n]
        for n in range(len(own)):
            own[n] = _scale(factors[n])
            factors[n] = f32(1) / own[n]
        for k in range(top, bottom, 2):
            low, high = matrix[k, start:stop], matrix[min(k + 1, bottom - 1), start:stop]
            present = np.int32(k + 1 < bottom)
            for n in range(len(low)):
                upper = _nearest(high[n] * factors[n]) * present  # type: ignore[call-arg]
                line[n] = _nearest(low[n] * factors[n]) & 0xFFFF | upper << 16
            for panel in range(len(own) // _PANEL):
                place = (run * words.shape[1] + first + panel) * _PAIRS + (k - top) // 2
                _copy_line(line, panel * _PANEL, words, place * _PANEL)  # type: ignore[call-arg]


def _reader(context: Any, builder: Any, kind: Any, array: Any, place: Any) -> Any:
    """A function that points to a vector of some lanes, which starts at the sum of `place` and some offsets."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [place])

    def at(lanes: int, *offsets: Any) -> Any:
        pointer = first
        for offset in offsets:
            pointer = builder.gep(pointer, [ir.IntType(64)(offset) if isinstance(offset, int) else offset])
        return builder.bitcast(pointer, ir.VectorType(context.get_data_type(kind.dtype), lanes).as_pointer())

    return at


@intrinsic
def _copy_line(_context: Any, source: Any, _start: Any, target: Any, _place: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        read, write = (
            _reader(context, builder, source, *arguments[:2]),
            _reader(context, builder, target, *arguments[2:]),
        )
        builder.store(builder.load(read(_PANEL), align=4), write(_PANEL), align=4)

    return numba.void(source, numba.int64, target, numba.int64), generate


def _lanes(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(order))(order))


def _pair_products(builder: Any, first: Any, second: Any) -> Any:
    """For each pair of words, low × low + high × high. LLVM makes one `vpmaddwd` of this."""
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * _LANES) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(words, halves), wide) for words in (first, second)))
    return builder.add(*(_lanes(builder, products, list(range(half, 2 * _LANES, 2))) for half in (0, 1)))


def _prefetch(builder: Any, pointer: Any) -> None:
    number, address = ir.IntType(32), ir.IntType(8).as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [address, number, number, number])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(pointer, address), number(0), number(2), number(1)])


def _tile_product(row_step: int, pair_step: int) -> Any:
    """tile = start + left · rightᵀ over one run, for a left operand with these steps between its words."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        operands = zip(signature.args[0], *(cgutils.unpack_tuple(builder, own) for own in arguments[:2]), strict=True)
        left, left_scales, right, right_scales, start, tile = (_reader(context, builder, *own) for own in operands)
        pairs, start_step, tile_step = arguments[2:]
        number, zero = ir.IntType(64), ir.VectorType(ir.IntType(32), _LANES)(None)
        halves = range(0, _PANEL, _LANES)
        sums = [[cgutils.alloca_once_value(builder, zero) for _ in halves] for _ in range(_TILE)]

        def load(pointer: Any) -> Any:
            return builder.load(pointer, align=4)

        for row in range(_TILE):
            _prefetch(builder, start(1, builder.mul(start_step, number(row)), _PANEL - 1))
            _prefetch(builder, tile(1, builder.mul(tile_step, number(row)), _PANEL - 1))
        with cgutils.for_range(builder, pairs) as loop:
            _prefetch(builder, left(1, builder.mul(loop.index, number(_PANEL)), _PAIRS * _PANEL))  # Its next panel.
            columns = [load(right(_LANES, builder.mul(loop.index, number(_PANEL)), half)) for half in halves]
            for row, own in enumerate(sums):
                word = load(left(1, builder.mul(loop.index, number(pair_step)), row * row_step))
                for total, column in zip(own, columns, strict=True):
                    products = _pair_products(builder, _lanes(builder, word, [0] * _LANES), column)
                    builder.store(builder.add(builder.load(total), products), total)
        for row, own in enumerate(sums):
            row_scale = _lanes(builder, load(left_scales(1, row)), [0] * _LANES)
            for total, half in zip(own, halves, strict=True):
                scaled = builder.fmul(builder.sitofp(builder.load(total), row_scale.type), row_scale)
                before = load(start(_LANES, builder.mul(start_step, number(row)), half))
                after = builder.fadd(before, builder.fmul(scaled, load(right_scales(_LANES, half))))
                builder.store(after, tile(_LANES, builder.mul(tile_step, number(row)), half), align=4)

    def typed(_context: Any, arrays: Any, _places: Any, _pairs: Any, _start_step: Any, _tile_step: Any) -> Any:
        return numba.void(arrays, numba.types.UniTuple(numba.int64, 6), *[numba.int64] * 3), generate

    return intrinsic(typed)


_interleaved_tile, _plain_tile = _tile_product(1, _PANEL), _tile_product(_PAIRS, 1)


@inline
def _tile(interleaved: Any, arrays: Any, places: Any, pairs: Any, start_step: Any, tile_step: Any) -> None:
    if interleaved:
        _interleaved_tile(arrays, places, pairs, start_step, tile_step)
    else:
        _plain_tile(arrays, places, pairs, start_step, tile_step)


@kernel
def _multiply(
    left: Any,
    left_scales: Any,
    interleaved: Any,
    right: Any,
    right_scales: Any,
    bias: Any,
    add: Any,
    out: Any,
    sizes: Any,
) -> None:
    rows, columns, depth, step, task_rows, task_panels = sizes
    down, across = -(-rows // task_rows), -(-right.shape[1] // task_panels)
    for task in parallel_range(down * across):
        top, first = np.int64(task) // across * task_rows, np.int64(task) % across * task_panels
        edge = np.zeros(_TILE * _PANEL, f32)
        for run in range(len(left)):
            pairs, fresh = (min(_RUN, depth - run * _RUN) + 1) // 2, run == 0 and not add
            for row in range(top, min(top + task_rows, rows), _TILE):
                for panel in range(first, min(first + task_panels, right.shape[1])):
                    column, inner = panel * _PANEL, row % _PANEL
                    of_row, of_column = run * left_scales.shape[1] + row, run * right_scales.shape[1] + column
                    word = (of_row - inner) * _PAIRS + inner * (1 if interleaved else _PAIRS)
                    operands = left, left_scales, right, right_scales
                    places, corner = (word, of_row, of_column * _PAIRS, of_column), row * step + column
                    height, width = min(_TILE, rows - row), min(_PANEL, columns - column)
                    if height < _TILE or width < _PANEL:
                        for i in range(height):
                            for j in range(width):
                                edge[i * _PANEL + j] = bias[column + j] if fresh else out[corner + i * step + j]
                        _tile(interleaved, (*operands, edge, edge), (*places, 0, 0), pairs, _PANEL, _PANEL)
                        for i in range(height):
                            for j in range(width):
                                out[corner + i * step + j] = edge[i * _PANEL + j]
                    elif fresh:
                        _tile(interleaved, (*operands, bias, out), (*places, column, corner), pairs, 0, step)
                    else:
                        _tile(interleaved, (*operands, out, out), (*places, corner, corner), pairs, step, step)
