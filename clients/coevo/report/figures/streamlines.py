"""Evenly spread lines along a flow. All are traced at once, where matplotlib would take a point at a time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Colormap
from numpy.typing import NDArray

from coevo.core.arrays import Doubles

# A line ends where it would enter a cell that another has crossed.
CELLS = 34
_STEP = 0.8 / CELLS
_STEPS = 160
_SHORTEST = 9
_ARROW = np.array([0.036, -0.026 + 0.022j, -0.026 - 0.022j])

Points = NDArray[np.complex128]


def draw_streamlines(axes: Axes, velocities: Doubles, speed: Doubles, colours: Colormap) -> None:
    """Both arrays hold a grid over the square from -1 to 1, by y and then x. Lines end at a velocity of 0."""
    lines = streamlines(velocities[..., 0] + 1j * velocities[..., 1])
    if not lines:
        return
    segments = np.concatenate([np.stack([line[:-1], line[1:]], axis=1) for line in lines])
    middles, onward = np.transpose([line[len(line) // 2 :][:2] for line in lines])
    arrows = middles[:, None] + _unit(onward - middles)[:, None] * _ARROW
    line_shades, arrow_shades = (
        colours(_at(speed, each) / speed.max()) for each in (segments[:, 0], middles)
    )
    axes.add_collection(LineCollection(list(_xy(segments)), colors=line_shades, linewidths=0.7, zorder=2))
    axes.add_collection(PolyCollection(list(_xy(arrows)), facecolors=arrow_shades, zorder=2))


def streamlines(velocities: Points) -> list[Points]:
    """The points x + iy of each line, in the direction of the flow."""
    side = (np.arange(CELLS) + 0.5) * 2 / CELLS - 1
    seeds = (side + 1j * side[:, None]).ravel()
    # From the outside in, since the lines at the rim are the longest.
    seeds, directions = seeds[np.argsort(-np.abs(seeds), kind="stable")], _unit(velocities)
    traces = [_trace(sign * directions, seeds) for sign in (-1, 1)]
    taken, lines = set[int](), []
    for seed in range(len(seeds)):
        crossed, halves = set[int](), []
        for paths, lengths in traces:
            path = paths[: lengths[seed], seed]
            halves.append(path[: _free_length(path, taken, crossed)])
        if len(line := np.concatenate([halves[0][:0:-1], halves[1]])) >= _SHORTEST:
            lines.append(line)
            taken |= crossed
    return lines


def _trace(directions: Points, seeds: Points) -> tuple[Points, NDArray[np.intp]]:
    """Paths as (steps, seeds) by the midpoint rule, and their lengths until they stop, turn back or leave."""
    paths, lengths = np.empty((_STEPS, len(seeds)), np.complex128), np.zeros(len(seeds), np.intp)
    places, moving, last = seeds, np.ones(len(seeds), np.bool_), _at(directions, seeds)
    for step in range(_STEPS):
        here = _at(directions, places)
        moving &= ((here * last.conj()).real > 0) & (np.maximum(abs(places.real), abs(places.imag)) <= 1)
        paths[step], last = places, here
        lengths += moving
        places = places + _STEP * _at(directions, places + _STEP / 2 * here)
    return paths, lengths


def _free_length(path: Points, taken: set[int], crossed: set[int]) -> int:
    """How far a path gets before it meets another line or itself. Its cells are added to `crossed`."""
    last = None
    for length, point in enumerate(path):
        cell = int((point.real + 1) * CELLS / 2) + (CELLS + 1) * int((point.imag + 1) * CELLS / 2)
        if cell != last and (cell in taken or (length and cell in crossed)):
            return length
        crossed.add(last := cell)
    return len(path)


def _at[Scalar: np.generic](grid: NDArray[Scalar], points: Points) -> NDArray[Scalar]:
    """The values at the nearest nodes."""
    scale = (len(grid) - 1) / 2
    rows, columns = (
        ((each.clip(-1, 1) + 1) * scale + 0.5).astype(np.intp) for each in (points.imag, points.real)
    )
    return np.asarray(grid[rows, columns])


def _unit(vectors: Points) -> Points:
    return np.asarray(vectors / np.where(vectors, np.abs(vectors), 1))


def _xy(points: Points) -> Doubles:
    return np.stack([points.real, points.imag], axis=-1)
