"""A course's driving line as a small square picture, for networks to read."""

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Floats
from coevo.core.jit import kernel
from coevo.terrain.course import RUN_OUT, START

SIDE = 64
STRIPS = 4
METRES_PER_ROW = 0.2
_ROWS, _COLUMNS, _SAMPLES = SIDE // STRIPS, SIDE * STRIPS, 4
_FOLLOWING = 0.15


def sketch(ground: Floats) -> NDArray[np.uint8]:
    """The ground from start to finish, in four strips like lines of text. Solid pixels are bright.

    The view follows the ground's height smoothly, as a camera would, so that small obstacles stay visible.
    """
    picture = np.empty((SIDE, SIDE), np.uint8)
    _sketch(np.require(ground, np.float32, ["C", "W"]), picture)
    return picture


@kernel
def _sketch(ground: Floats, picture: NDArray[np.uint8]) -> None:
    left = ground[0, 0] + START
    stride = (ground[-1, 0] - RUN_OUT - left) / (_COLUMNS * _SAMPLES)
    point, level, solid = 0, 0.0, np.empty(_ROWS, np.float32)
    for column in range(_COLUMNS):
        solid[:] = 0
        for sample in range(column * _SAMPLES, (column + 1) * _SAMPLES):
            x = left + (sample + 0.5) * stride
            while ground[point + 1, 0] < x:
                point += 1
            share = (x - ground[point, 0]) / (ground[point + 1, 0] - ground[point, 0])
            height = ground[point, 1] + share * (ground[point + 1, 1] - ground[point, 1])
            level += (height - level) * (_FOLLOWING / _SAMPLES if sample else 1.0)
            surface = np.float32((height - level) / METRES_PER_ROW - _ROWS / 2 + 1)
            for row in range(_ROWS):
                solid[row] += min(max(surface + np.float32(row), np.float32(0)), np.float32(1))
        for row in range(_ROWS):
            picture[column // SIDE * _ROWS + row, column % SIDE] = solid[row] * (255 / _SAMPLES) + 0.5
