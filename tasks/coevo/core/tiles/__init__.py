"""Explicit vectors for kernels, on the CPU and on CUDA.

A tile is a small grid of vectors that lives in registers: `height` x `depth` vectors of `lanes` numbers.
Operators and the functions here act on all of them, and broadcast scalars and axes of length 1. On CUDA a
vector has one lane. In plain Python, where numba's CUDA simulator runs, a tile is a NumPy array.
"""

from coevo.core.tiles.arithmetic import (
    as_bits,
    as_float,
    clip,
    dot,
    floor,
    fma,
    maximum,
    minimum,
    sqrt,
    to_float,
    to_integer,
    where_less,
    widen,
)
from coevo.core.tiles.memory import (
    address,
    aligned_zeros,
    claim,
    gather_pair,
    integer,
    put,
    rows,
    shifted,
    take,
    take_aligned,
)
from coevo.core.tiles.model import DEPTH, LANES, Pointer, Rows, Tile

__all__ = [
    "DEPTH", "LANES", "Pointer", "Rows", "Tile", "address", "aligned_zeros", "as_bits", "as_float", "claim",
    "clip", "dot", "floor", "fma", "gather_pair", "integer", "maximum", "minimum", "put", "rows", "shifted",
    "sqrt", "take", "take_aligned", "to_float", "to_integer", "where_less", "widen",
]  # fmt: skip
