"""A picture of a dynamics task's state: a dial for each angle, and a gauge for each bounded variable."""

import math

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Floats
from coevo.dynamics.polynomial import Shape

PANEL = 160
_GUIDE, _ANGLE, _LEVEL = (215, 215, 215), (200, 70, 60), (40, 100, 180)
_X, _Y = np.meshgrid(np.linspace(-1.25, 1.25, PANEL), np.linspace(1.25, -1.25, PANEL))


def draw(shape: Shape, observation: Floats) -> NDArray[np.uint8]:
    """An RGB image with a square panel per state variable. An angle of 0 points right, and pi / 2 up."""
    sines, cosines, levels = np.split(observation, [shape.cyclic, 2 * shape.cyclic])
    columns = math.ceil(math.sqrt(shape.states))
    panels = np.full((math.ceil(shape.states / columns) * columns, PANEL, PANEL, 3), 255.0)
    for panel, sine, cosine in zip(panels, sines, cosines, strict=False):
        along = np.clip(_X * cosine + _Y * sine, 0, 1)
        _paint(panel, np.abs(np.hypot(_X, _Y) - 1) - 0.015, _GUIDE)
        _paint(panel, np.hypot(_X - along * cosine, _Y - along * sine) - 0.08, _ANGLE)
    for panel, level in zip(panels[shape.cyclic :], levels, strict=False):
        _paint(panel, np.maximum(np.abs(_X) - 0.2, np.abs(_Y) - 1), _GUIDE)
        _paint(panel, np.maximum(np.abs(_X) - 0.2, np.abs(_Y - level / 2) - abs(level) / 2 - 0.01), _LEVEL)
    grid = panels.reshape(-1, columns, PANEL, PANEL, 3).swapaxes(1, 2)
    return grid.reshape(-1, columns * PANEL, 3).astype(np.uint8)


def _paint(panel: NDArray[np.float64], distance: NDArray[np.float64], colour: tuple[int, int, int]) -> None:
    """Fill where the distance to a shape is negative, with an edge that fades over one pixel."""
    cover = np.clip(0.5 - distance * PANEL / 2.5, 0, 1)[..., None]
    panel += cover * (colour - panel)
