"""Hitmaps on CUDA: a thread for each start."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from coevo.core.arrays import Floats
from coevo.core.jit import cuda_kernel
from coevo.core.tiles import address, rows, shifted
from coevo.dynamics.cuda.turns import gpu_turn
from coevo.dynamics.grid import Grid
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.simulator import row_count
from coevo.dynamics.step import advance, begin, load_state, nearest_node, open_program_of_shape

_THREADS = 128


@gpu_turn()
def count_on_cuda(
    shape: Shape, words: Floats, grid: Grid, launches: Floats, steps: int, dt: float
) -> NDArray[np.int64]:
    """Hits by node of the closed grid. A row of `launches` is an action and then a start."""
    counts = cuda.to_device(np.zeros(math.prod(grid.closed_nodes), np.int64))
    inputs = [cuda.to_device(array) for array in (words, grid.words(), launches)]
    _compile(shape)[-(-len(launches) // _THREADS), _THREADS](*inputs, steps, dt, counts)
    return np.asarray(counts.copy_to_host())


@lru_cache(maxsize=64)
def _compile(shape: Shape) -> Any:
    variable_words, cyclic, bounded, actions = row_count(shape), shape.cyclic, shape.bounded, shape.actions

    def count(
        words: Floats, grid: Floats, launches: Floats, steps: int, dt: float, counts: NDArray[np.int64]
    ) -> None:
        variables = cuda.local.array(variable_words, np.float32)
        node = cuda.local.array(1, np.uint32)
        if cuda.grid(1) >= len(launches):
            return
        program = open_program_of_shape(address(words), cyclic, bounded, actions, 0)
        x, nearest = rows(variables, 1, 1), rows(node, 1, 1)
        launch = rows(launches[cuda.grid(1)], 1, 1)
        for action in range(program.actions):
            x[action] = launch[action]
        load_state(program, x, shifted(launch, program.actions))
        begin(program, x)
        # Most paths settle on the same few nodes, so a stay is added once, when it ends.
        place, stay = 0, 0
        for _ in range(steps):
            advance(program, x, dt)
            nearest[0] = nearest_node(program, x, address(grid))
            if node[0] != place:
                cuda.atomic.add(counts, place, stay)
                place, stay = int(node[0]), 0
            stay += 1
        cuda.atomic.add(counts, place, stay)

    return cuda_kernel(count)
