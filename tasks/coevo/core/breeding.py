"""Fresh and mutated policies, from noise that every device computes alike."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Floats, Ints
from coevo.core.errors import check_count
from coevo.core.jit import kernel
from coevo.core.policy import Population, parameter_count, parameter_scales
from coevo.core.seeds import generator
from coevo.core.tiles import DEPTH, LANES, fma, rows
from coevo.core.vecmath import normal

MAX_WEIGHTS = 2**28  # In one population. The noise counts them in 32 bits.

Keys = NDArray[np.uint32]

_TILE = LANES * DEPTH
_OFFSETS = np.arange(_TILE, dtype=np.uint32)


def check_size(layers: Sequence[int], size: int) -> None:
    """Refuse a population with more than `MAX_WEIGHTS` weights."""
    check_count("the size of a population of such policies", size, 1, MAX_WEIGHTS // parameter_count(layers))


def random_population(layers: Sequence[int], size: int, seed: int) -> Population:
    """Freshly initialised policies: weights N(0, 1 / fan-in) and biases N(0, 0.3^2)."""
    check_size(layers, size)
    scales, everyone = parameter_scales(layers), np.arange(size, dtype=np.int32)
    weights = np.zeros((size, len(scales)), np.float32)
    mutate(
        weights,
        everyone,
        everyone,
        scales,
        generator(seed, "policies").integers(2**32, size=2, dtype=np.uint32),
    )
    return Population(tuple(layers), weights)


def mutate(weights: Floats, parents: Ints, children: Ints, scales: Floats, key: Keys) -> None:
    """Overwrite each child's row with its parent's, plus normal noise of the given scales."""
    _mutate(weights, parents, children, scales, key, _OFFSETS, np.zeros((2, _TILE), np.float32))


@kernel
def _mutate(
    weights: Floats, parents: Ints, children: Ints, scales: Floats, key: Keys, offsets: Keys, rest: Floats
) -> None:
    count = len(scales)
    whole = count - count % _TILE
    rest[0, : count - whole] = scales[whole:]
    counters = rows(offsets, LANES, DEPTH)[0]
    for place in range(len(children)):
        parent, child = weights[parents[place]], weights[children[place]]
        sizes, source, target = (
            rows(scales, LANES, DEPTH),
            rows(parent, LANES, DEPTH),
            rows(child, LANES, DEPTH),
        )
        for tile in range(whole // _TILE):
            noise = normal(counters + (place * count + tile * _TILE), key[0], key[1])
            target[tile] = fma(noise, sizes[tile], source[tile])
        # The last, partial tile goes through a buffer, so as not to touch the next row.
        for column in range(whole, count):
            rest[1, column - whole] = parent[column]
        buffer = rows(rest, LANES, DEPTH)
        buffer[1] = fma(normal(counters + (place * count + whole), key[0], key[1]), buffer[0], buffer[1])
        for column in range(whole, count):
            child[column] = rest[1, column - whole]
