"""Batches of vectors, to and from the tile-major layout in which CPU kernels load them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Floats
from coevo.core.tiles import DEPTH, LANES, aligned_zeros
from coevo.dynamics.simulator import Simulator

TILE = DEPTH * LANES


def tiled(batch: NDArray[Any]) -> Floats:
    """(count, width) as (tiles, width, TILE). The last tile is filled with zeros."""
    count, width = batch.shape
    whole, rest = divmod(count, TILE)
    tiles = aligned_zeros((whole + bool(rest), width, TILE))
    tiles[:whole] = batch[: whole * TILE].reshape(whole, TILE, width).transpose(0, 2, 1)
    tiles[whole:, :, :rest] = batch[whole * TILE :].T
    return tiles


def untiled(tiles: NDArray[Any], count: int) -> NDArray[Any]:
    """The inverse of `tiled`."""
    return np.ascontiguousarray(tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:count])


def episode_rows(simulator: Simulator) -> Floats:
    """Memory for the rows of one tile of episodes."""
    return aligned_zeros((simulator.rows, TILE))
