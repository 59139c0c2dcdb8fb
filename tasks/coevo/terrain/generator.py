"""Turning a course's parameters and a seed into ground, fast enough to do at every reset."""

import math

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.core.draws import draw, uniform
from coevo.core.jit import inlined, kernel
from coevo.core.tiles import Pointer, address, shifted
from coevo.terrain.course import CELL, RUN_OUT, START

# Where `Course.parameters` puts each value. A range takes two places.
_CELLS, _NOISE, _AMPLITUDE, _WAVELENGTH = range(4)
_GAPS, _STUMPS, _STAIRS, _STAIR_STEPS, _STRUCTURES, _SPACING, PARAMETERS = range(4, 17, 2)
_FLAT_CELLS, _PIT_DEPTH, _TREAD, _SMALLEST = 20, 4, 4, 0.05


def lay_ground(parameters: Doubles, seed: int) -> Floats:
    """The (x, y) points of the ground from a course's parameters, or from a row of them for each cell."""
    table = np.array(parameters, np.float64, order="C", ndmin=2)
    cells = int(table[0, _CELLS])
    assert table.shape in ((1, PARAMETERS), (cells, PARAMETERS))
    ground = np.empty((4 * cells + 64, 2), np.float32)
    return ground[: _lay_ground(table, seed, ground)]


@kernel
def _lay_ground(table: Doubles, seed: int, ground: Floats) -> int:
    return generate(address(table), PARAMETERS * (len(table) > 1), seed, address(ground))


@kernel
def generate(course: Pointer, stride: int, seed: int, ground: Pointer) -> int:
    """Write x and y of each point in turn, and give their number. Each cell's parameters are `stride` on.

    Roughness, hills and obstacles draw apart, so a small change of one parameter changes the ground little.
    """
    rough, hilly, obstacles = draw(seed, 0), draw(seed, 1), draw(seed, 2)
    end, count = course[_CELLS] - 1, _add(ground, 0, 0.0, 0.0)
    x, wander, slope, hill, y = 0.0, 0.0, 0.0, 0.0, 0.0
    cell, built, pause = 0, 0, 0
    # The first obstacle has as long a run-up as the others.
    next_obstacle = max(_FLAT_CELLS - 1, round(START / CELL + course[_SPACING]))
    while x < end:
        cell += 1
        x += 1
        course = shifted(course, stride)
        # BipedalWalker's random walk, which is drawn back to the starting level and pauses after an obstacle.
        if cell > _FLAT_CELLS and cell != pause:
            pull = 0.01 / CELL * min(course[_NOISE], 1.0)
            slope = 0.8 * slope + pull * ((wander < 0) - (wander > 0))
            slope += course[_NOISE] * uniform(rough, cell, -1 / 14, 1 / 14)
            wander += slope
        if cell > _FLAT_CELLS:
            hill = course[_AMPLITUDE] * _hill(hilly, (cell - _FLAT_CELLS) / course[_WAVELENGTH])
        y = wander + hill
        count = _add(ground, count, x, y)
        if cell == next_obstacle:
            own = draw(obstacles, built)
            count, x, y = _obstacle(course, own, ground, count, x, y, end - RUN_OUT / CELL - 1)
            wander = y - hill
            built, pause = built + 1, cell + 1
            next_obstacle += _whole(own, 0, course[_SPACING], course[_SPACING + 1])
    return count


@inlined
def _hill(seed: int, place: float) -> float:
    knot = int(place)
    left = uniform(seed, knot, -1.0, 1.0) if knot else 0.0
    share = place - knot
    return left + (uniform(seed, knot + 1, -1.0, 1.0) - left) * share * share * (3 - 2 * share)


@inlined
def _obstacle(
    course: Pointer, seed: int, ground: Pointer, count: int, x: float, y: float, finish: float
) -> tuple[int, float, float]:
    """Add one of the kinds that the course has, unless it would reach past the finish."""
    kind, best = -1, -1
    for candidate in (_GAPS, _STUMPS, _STAIRS, _STRUCTURES):
        if course[candidate + 1] > 0 and draw(seed, 100 + candidate) > best:
            kind, best = candidate, draw(seed, 100 + candidate)
    size = uniform(seed, 1, course[kind], course[kind + 1]) if kind >= 0 else 0.0
    if size < _SMALLEST:
        return count, x, y
    before = (count, x, y)
    if kind in (_GAPS, _STUMPS):
        width, height = (size, -1.0 * _PIT_DEPTH) if kind == _GAPS else (min(max(size, 1.0), 2.0), size)
        count = _add(ground, _add(ground, count, x, y + height), x + width, y + height)
        x += width
        count = _add(ground, count, x, y)
    elif kind == _STAIRS:
        rise = math.copysign(size, uniform(seed, 2, -1.0, 1.0))
        for _ in range(_whole(seed, 3, course[_STAIR_STEPS], course[_STAIR_STEPS + 1])):
            count = _add(ground, _add(ground, count, x, y + rise), x + _TREAD, y + rise)
            x, y = x + _TREAD, y + rise
    else:
        pieces, base = _whole(seed, 2, 2.0, 4.0), y
        for piece in range(pieces + 1):
            top = base + size * uniform(seed, 10 + piece, 0.0, 1.0) * (piece < pieces)
            if abs(top - y) >= _SMALLEST and uniform(seed, 20 + piece, 0.0, 1.0) < 0.5:
                count = _add(ground, count, x, top)
            x, y = x + uniform(seed, 30 + piece, 2.0, 4.0), top
            count = _add(ground, count, x, y)
    return (count, x, y) if x < finish else before


@inlined
def _whole(seed: int, number: int, low: float, high: float) -> int:
    return int(uniform(seed, number, low, high + 1))


@inlined
def _add(ground: Pointer, count: int, x: float, y: float) -> int:
    ground[2 * count], ground[2 * count + 1] = x * CELL, y * CELL
    return count + 1
