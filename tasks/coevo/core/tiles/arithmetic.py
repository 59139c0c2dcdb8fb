"""Arithmetic on tiles. Each function's body is its meaning; the code generator for it follows.

A product is added only through `fma`. Left apart, CUDA would fuse the two, and round unlike the CPU.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from coevo.core.jit import inlined
from coevo.core.tiles.model import Tile, TileType, define, pack, spread, vector_type

Operand = Tile | float


def fma(a: Operand, b: Operand, c: Operand) -> Tile:
    """a * b + c, rounded once."""
    return np.asarray(np.float32(a).astype(np.float64) * np.float32(b) + np.float32(c), np.float32)


def where_less(a: Operand, b: Operand, then: Operand, otherwise: Operand) -> Tile:
    return np.where(np.less(a, b), np.float32(then), np.float32(otherwise))


def minimum(a: Operand, b: Operand) -> Tile:
    """The lesser, or `b` where `a` is NaN."""
    return where_less(a, b, a, b)


def maximum(a: Operand, b: Operand) -> Tile:
    """The greater, or `b` where `a` is NaN."""
    return where_less(b, a, a, b)


@inlined
def clip(a: Tile, low: float, high: float) -> Tile:
    """Never NaN, so that the result is safe to index with."""
    return minimum(maximum(a, low), high)


def floor(a: Tile) -> Tile:
    return np.asarray(np.floor(a))


def sqrt(a: Tile) -> Tile:
    return np.asarray(np.sqrt(a))


def as_bits(a: Tile) -> Tile:
    return a.view(np.uint32)


def as_float(bits: Tile) -> Tile:
    return bits.view(np.float32)


def to_integer(a: Tile) -> Tile:
    """Values in [0, 2^31), rounded down."""
    return a.astype(np.uint32)


def to_float(a: Tile) -> Tile:
    """Integers in [0, 2^31)."""
    return a.astype(np.float32)


def widen(a: Tile) -> Tile:
    return a.astype(np.float64)


def dot(weights: Tile, inputs: Tile, count: int) -> Tile:
    """Row `count` of `weights`, plus its earlier rows times those of `inputs`, in order."""
    total: Tile = weights[count]
    for row in range(count):
        total = fma(weights[row], inputs[row], total)
    return total


def _common(*operands: Any) -> TileType | None:
    tiles = [operand for operand in operands if isinstance(operand, TileType)]
    if not tiles:
        return None
    height, depth = max(tile.height for tile in tiles), max(tile.depth for tile in tiles)
    return TileType(tiles[0].dtype, tiles[0].lanes, height, depth)


def _elementwise(function: Any, arity: int, emit: Callable[..., Any], dtype: Any = None) -> None:
    """`emit(builder, *vectors)` makes one vector of the result, whose type is `dtype` or the operands'."""

    def result(*operands: Any) -> TileType | None:
        tile = _common(*operands)
        return tile and tile.of(dtype or tile.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = _common(*signature.args)
        assert shape
        operands = [
            spread(context, builder, *each, shape) for each in zip(values, signature.args, strict=True)
        ]
        return pack(builder, [emit(builder, *vectors) for vectors in zip(*operands, strict=True)])

    typers: list[Callable[..., Any]] = [
        lambda a: result(a),
        lambda a, b: result(a, b),
        lambda a, b, c: result(a, b, c),
        lambda a, b, c, d: result(a, b, c, d),
    ]
    binary = [(TileType, TileType), (TileType, types.Number), (types.Number, TileType)]
    define(function, typers[arity - 1], generate, *(binary if arity == 2 else []))


def _lanes(vector: Any) -> int:
    return int(getattr(vector.type, "count", 1))


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    lanes = _lanes(vectors[0])
    suffix = f"v{lanes}f32" if lanes > 1 else "f32"
    signature = cgutils.ir.FunctionType(vectors[0].type, [vector.type for vector in vectors])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), vectors
    )


def _fma(builder: Any, *vectors: Any) -> Any:
    # fmuladd spares a CPU without fused instructions a library call for each lane.
    return _call(builder, "fmuladd" if _lanes(vectors[0]) > 1 else "fma", *vectors)


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    # Each target has one instruction for this, which it finds in a different spelling.
    return _where_less(builder, a, b, a, b) if _lanes(a) > 1 else _call(builder, "minnum", a, b)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return _where_less(builder, b, a, a, b) if _lanes(a) > 1 else _call(builder, "maxnum", a, b)


def _instruction(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        whole = a.type == vector_type(types.uint32, _lanes(a))
        return getattr(builder, name if whole else f"f{name}")(a, b)

    return emit


def _conversion(function: Any, instruction: str, dtype: Any) -> None:
    _elementwise(
        function, 1, lambda builder, a: getattr(builder, instruction)(a, vector_type(dtype, _lanes(a))), dtype
    )


def _dot_type(weights: Any, inputs: Any, count: Any) -> TileType | None:
    return (
        TileType(inputs.dtype, inputs.lanes, 1, inputs.depth)
        if isinstance(count, types.IntegerLiteral)
        else None
    )


def _dot(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    count, depth = signature.args[2].literal_value, signature.return_type.depth
    totals = [builder.extract_value(values[0], count)] * depth
    for row in range(count):
        weight = builder.extract_value(values[0], row)
        inputs = [builder.extract_value(values[1], row * depth + column) for column in range(depth)]
        totals = [_fma(builder, weight, each, total) for each, total in zip(inputs, totals, strict=True)]
    return pack(builder, totals)


for _operator, _name in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.truediv: "div",
    operator.xor: "xor",
    operator.and_: "and_",
    operator.lshift: "shl",
    operator.rshift: "lshr",
}.items():
    _elementwise(_operator, 2, _instruction(_name))
_elementwise(fma, 3, _fma)
_elementwise(where_less, 4, _where_less)
_elementwise(minimum, 2, _minimum)
_elementwise(maximum, 2, _maximum)
_elementwise(floor, 1, lambda builder, a: _call(builder, "floor", a))
_elementwise(sqrt, 1, lambda builder, a: _call(builder, "sqrt", a))
_conversion(as_bits, "bitcast", types.uint32)
_conversion(as_float, "bitcast", types.float32)
_conversion(to_integer, "fptosi", types.uint32)
_conversion(to_float, "sitofp", types.float32)
_conversion(widen, "fpext", types.float64)
define(dot, _dot_type, _dot)
