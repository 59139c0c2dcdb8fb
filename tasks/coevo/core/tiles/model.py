"""The numba types of tiles, and how primitives on them are registered."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Tile = NDArray[Any]
Rows = NDArray[Any]
Pointer = NDArray[Any]


def _cpu_tile() -> tuple[int, int]:
    """Lanes and depth such that a dense layer's 4 x depth sums stay in this CPU's registers."""
    # The features that numba compiles for, because those are what tell cached kernels apart.
    features = numba.config.CPU_FEATURES
    if features is None:
        features = get_host_cpu_features()
    if "+avx512f" in features:
        return 16, 5
    return (8, 3) if "+avx2" in features else (4, 3)


LANES, DEPTH = _cpu_tile()


class TileType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int, height: int, depth: int) -> None:
        self.dtype, self.lanes, self.height, self.depth = dtype, lanes, height, depth
        super().__init__(f"Tile({dtype}, {lanes}, {height}, {depth})")

    def of(self, dtype: Any) -> TileType:
        return TileType(dtype, self.lanes, self.height, self.depth)

    @property
    def vector(self) -> Any:
        return vector_type(self.dtype, self.lanes)


class RowsType(types.Type):  # type: ignore[misc]
    """A pointer to consecutive tiles of height 1."""

    def __init__(self, dtype: Any, lanes: int, depth: int) -> None:
        self.dtype, self.lanes, self.depth = dtype, lanes, depth
        super().__init__(f"Rows({dtype}, {lanes}, {depth})")

    def tile(self, height: int = 1) -> TileType:
        return TileType(self.dtype, self.lanes, height, self.depth)


def vector_type(dtype: Any, lanes: int) -> Any:
    scalar = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}.get(dtype, ir.IntType(32))
    return ir.VectorType(scalar, lanes) if lanes > 1 else scalar


@register_model(TileType)
class _TileModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, tile: TileType) -> None:
        super().__init__(manager, tile, ir.ArrayType(tile.vector, tile.height * tile.depth))


@register_model(RowsType)
class _RowsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, rows: RowsType) -> None:
        super().__init__(manager, rows, vector_type(rows.dtype, rows.lanes).as_pointer())


def define(
    function: Any, typer: Callable[..., Any], emit: Callable[..., Any], *patterns: Sequence[Any]
) -> None:
    """Compile calls to `function`: `typer` gives the result's type, and `emit` the LLVM code."""
    type_callable(function)(lambda context: typer)
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(emit)


def pack(builder: Any, vectors: Sequence[Any]) -> Any:
    tile = ir.ArrayType(vectors[0].type, len(vectors))(ir.Undefined)
    for place, vector in enumerate(vectors):
        tile = builder.insert_value(tile, vector, place)
    return tile


def spread(context: Any, builder: Any, value: Any, source: Any, target: TileType) -> list[Any]:
    """The vectors of a tile or scalar, broadcast to the shape of `target`."""
    if isinstance(source, TileType):
        return [
            builder.extract_value(value, row % source.height * source.depth + column % source.depth)
            for row in range(target.height)
            for column in range(target.depth)
        ]
    vector = context.cast(builder, value, source, target.dtype)
    if target.lanes > 1:
        first = builder.insert_element(target.vector(ir.Undefined), vector, ir.IntType(32)(0))
        vector = builder.shuffle_vector(first, first, vector_type(types.int32, target.lanes)(None))
    return [vector] * (target.height * target.depth)
