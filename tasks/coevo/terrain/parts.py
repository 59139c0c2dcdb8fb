"""The masses of shapes, and how a part is set down at the start."""

import math

import numpy as np

from coevo.core.jit import inlined
from coevo.terrain import state as s
from coevo.terrain.ground import Outline
from coevo.terrain.state import Lane


def box(half_width: float, half_height: float) -> Outline:
    return tuple((x * half_width, y * half_height) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1)))


def weigh(outline: Outline, density: float) -> tuple[tuple[float, float], tuple[float, float]]:
    """An anticlockwise polygon's (mass, inertia about its centre), and that centre."""
    here = np.array(outline)
    after = np.roll(here, -1, axis=0)
    masses = density * (here[:, 0] * after[:, 1] - here[:, 1] * after[:, 0]) / 2
    mass = masses.sum()
    x, y = masses @ (here + after) / (3 * mass)
    inertia = masses @ (here * here + here * after + after * after).sum(axis=1) / 6 - mass * (x * x + y * y)
    return (float(mass), float(inertia)), (float(x), float(y))


@inlined
def set_down(body: Lane, x: float, y: float, angle: float, weight: tuple[float, float], scale: float) -> None:
    body[s.X], body[s.Y], body[s.ANGLE] = body[s.OLD_X], body[s.OLD_Y], body[s.OLD_ANGLE] = x, y, angle
    body[s.COS], body[s.SIN] = math.cos(angle), math.sin(angle)
    body[s.INVERSE_MASS], body[s.INVERSE_INERTIA] = 1 / (weight[0] * scale), 1 / (weight[1] * scale)
