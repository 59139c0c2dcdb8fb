"""Moving tiles to and from memory. Nothing here checks an index, or keeps an array alive."""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import DTypeLike, NDArray

from coevo.core.tiles.model import Pointer, Rows, RowsType, Tile, TileType, define, pack, spread, vector_type

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def rows(array: NDArray[Any], lanes: int, depth: int) -> Rows:
    """A contiguous array as tiles of a constant shape, to be read and written by index."""
    return array.reshape(-1, depth * lanes)


def take(source: Rows, start: int, count: int) -> Tile:
    """A constant number of rows as one tile."""
    return source[start : start + count].copy()


def take_aligned(source: Rows, start: int, count: int) -> Tile:
    """`take` for rows of one number, four to a load: `start` and `count` are multiples of 4."""
    return take(source, start, count)


def put(target: Rows, start: int, tile: Tile) -> None:
    """Store each row of a tile."""
    target[start : start + len(tile)] = tile


def address(array: NDArray[Any]) -> Pointer:
    """A pointer into a contiguous array. Unlike the array, it costs nothing to pass on."""
    return array.reshape(-1)


def shifted(pointer: Pointer, count: int) -> Pointer:
    """A pointer, or rows, `count` places further on."""
    return pointer[count:]


def integer(words: Pointer, index: int) -> int:
    """The int32 that is kept among float32 words."""
    return int(words[index : index + 1].view(np.int32)[0])


def gather_pair(words: Pointer, index: Tile) -> tuple[Tile, Tile]:
    """Each lane's word and the next one."""
    return words[index], words[index + 1]


def claim(counter: NDArray[np.int64]) -> int:
    """Take a number from a counter that threads share."""
    counter[0] += 1
    return int(counter[0] - 1)


def _constant(*values: Any) -> bool:
    return all(isinstance(value, types.IntegerLiteral) for value in values)


def _data(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, values[0]).data


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(
        _data(context, builder, signature, values), context.get_value_type(signature.return_type)
    )


def _shifted(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    count = context.cast(builder, values[1], signature.args[1], types.int64)
    depth = getattr(signature.args[0], "depth", 1)
    return builder.gep(values[0], [builder.mul(count, _INT64(depth))], inbounds=True)


def _places(context: Any, builder: Any, signature: Any, values: Any, count: int) -> list[Any]:
    first = _shifted(context, builder, signature, values)
    return [builder.gep(first, [_INT64(place)], inbounds=True) for place in range(count)]


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    tile = signature.return_type
    places = _places(context, builder, signature, values, tile.height * tile.depth)
    return pack(builder, [builder.load(place, align=tile.dtype.bitwidth // 8) for place in places])


def _load_aligned(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    quad = vector_type(types.float32, 4).as_pointer()
    places = _places(context, builder, signature, values, signature.return_type.height)[::4]
    quads = [builder.load(builder.bitcast(place, quad), align=16) for place in places]
    return pack(builder, [builder.extract_element(each, _INT32(lane)) for each in quads for lane in range(4)])


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    tile = signature.args[0].tile(getattr(signature.args[2], "height", 1))
    vectors = spread(context, builder, values[2], signature.args[2], tile)
    for vector, place in zip(
        vectors, _places(context, builder, signature, values, len(vectors)), strict=True
    ):
        builder.store(vector, place, align=tile.dtype.bitwidth // 8)
    return context.get_dummy_value()


def _integer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    place = builder.bitcast(_shifted(context, builder, signature, values), _INT32.as_pointer())
    return builder.sext(builder.load(place), _INT64)


def _gather_pair(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    tile = signature.args[1]
    halves: tuple[list[Any], list[Any]] = ([], [])
    for indices in spread(context, builder, values[1], tile, tile):
        for half, vector in zip(halves, _gather_vector(builder, values[0], indices, tile.lanes), strict=True):
            half.append(vector)
    return context.make_tuple(builder, signature.return_type, [pack(builder, half) for half in halves])


def _gather_vector(builder: Any, words: Any, indices: Any, lanes: int) -> list[Any]:
    if lanes == 1:
        first = builder.gep(words, [builder.zext(indices, _INT64)])
        return [builder.load(first), builder.load(builder.gep(first, [_INT64(1)]))]
    # One 64-bit load for each lane beats two hardware gathers. The indices pass through memory, by atomic
    # loads, because the compiler's own way of taking lanes apart occupies the arithmetic units.
    with builder.goto_entry_block():
        spill = builder.alloca(indices.type)
    builder.store(indices, spill)
    pairs = vector_type(types.float64, lanes)(ir.Undefined)
    for lane in range(lanes):
        place = builder.gep(builder.bitcast(spill, _INT32.as_pointer()), [_INT64(lane)])
        index = builder.zext(builder.load_atomic(place, "monotonic", 4), _INT64)
        pair = builder.bitcast(builder.gep(words, [index]), ir.DoubleType().as_pointer())
        pairs = builder.insert_element(pairs, builder.load(pair, align=4), _INT32(lane))
    mixed = builder.bitcast(pairs, vector_type(types.float32, 2 * lanes))
    picks = [vector_type(types.int32, lanes)(list(range(half, 2 * lanes, 2))) for half in (0, 1)]
    return [builder.shuffle_vector(mixed, mixed, pick) for pick in picks]


def _claim(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.atomic_rmw("add", _data(context, builder, signature, values), _INT64(1), "monotonic")


def _rows_type(array: Any, lanes: Any, depth: Any) -> RowsType | None:
    return (
        RowsType(array.dtype, lanes.literal_value, depth.literal_value) if _constant(lanes, depth) else None
    )


def _taken_type(source: Any, start: Any, count: Any) -> TileType | None:
    return source.tile(count.literal_value) if _constant(count) else None


def _stored_type(target: Any, start: Any, tile: Any) -> Any:
    return types.none if isinstance(target, RowsType) else None


define(rows, _rows_type, _address)
define(address, lambda array: types.CPointer(array.dtype), _address)
define(shifted, lambda pointer, count: pointer, _shifted)
define(take, _taken_type, _load)
define(take_aligned, _taken_type, _load_aligned)
define(put, _stored_type, _store)
define(
    operator.getitem,
    lambda source, index: source.tile() if isinstance(source, RowsType) else None,
    _load,
    (RowsType, types.Integer),
)
define(operator.setitem, _stored_type, _store, (RowsType, types.Integer, types.Any))
define(integer, lambda words, index: types.int64, _integer)
define(gather_pair, lambda words, index: types.UniTuple(index.of(types.float32), 2), _gather_pair)
define(claim, lambda counter: types.int64, _claim)
