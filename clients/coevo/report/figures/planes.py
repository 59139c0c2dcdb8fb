"""Two state variables on a page: a ring for a cyclic and a bounded one, and otherwise a square."""

import math
from abc import ABC, abstractmethod

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Annulus, Circle
from matplotlib.path import Path

from coevo.core.arrays import Doubles
from coevo.core.episodes import Bools
from coevo.core.errors import InvalidArgument
from coevo.dynamics.polynomial import Shape
from coevo.report.figures.style import MUTED, tidy

_HOLE = 0.33
_QUARTERS = ("0", "π/2", "π", "3π/2", "2π")
_SUBSTEPS = 4


class Plane(ABC):
    """Arrays of states, and of points on the page, have their two coordinates on the last axis."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.cyclic = np.arange(2) < shape.cyclic
        self.low, self.high = np.where(self.cyclic, 0.0, -1.0), np.where(self.cyclic, math.tau, 1.0)

    @abstractmethod
    def frame(self, axes: Axes) -> None:
        """Draw the outline and labels."""

    @abstractmethod
    def outline(self) -> Path:
        """The part of the page that the state space covers."""

    @abstractmethod
    def points(self, states: Doubles) -> Doubles:
        """Where states lie on the page, within the square from -1 to 1."""

    @abstractmethod
    def states(self, points: Doubles) -> Doubles:
        """The inverse of `points`, also for points off the state space."""

    @abstractmethod
    def line(self, path: Doubles) -> Doubles:
        """The points of a trajectory, with NaN where the line breaks."""

    def sample(self, nodes: int) -> tuple[Doubles, Bools]:
        """The states nearest to a grid over the page, by y and then x, and which nodes lie outside."""
        side = np.linspace(-1, 1, nodes)
        states = self.states(np.stack(np.meshgrid(side, side), axis=-1))
        outside = np.asarray(((states < self.low) | (states > self.high)).any(axis=-1))
        return np.clip(states, self.low, self.high), outside

    def velocities(self, states: Doubles, rates: Doubles) -> Doubles:
        """Rates of change as motion on the page."""
        instant = 1e-6 / max(float(np.abs(rates).max()), 1e-300)
        return (self.points(states + instant * rates) - self.points(states)) / instant


class Ring(Plane):
    """The angle is C1, from the right and anticlockwise. B1 runs from -1 inside to 1 outside."""

    def frame(self, axes: Axes) -> None:
        axes.set(aspect="equal", xlim=(-1.2, 1.2), ylim=(-1.17, 1.17), xticks=[], yticks=[], frame_on=False)
        for radius in (_HOLE, 1):
            axes.add_patch(Circle((0, 0), radius, fill=False, edgecolor=MUTED, linewidth=0.8, zorder=0))
        labels = {1.11 * 1j**quarter: label for quarter, label in enumerate(_QUARTERS[:4])}
        for place, label in (labels | {0: "B1 = \N{MINUS SIGN}1", 0.92 - 0.86j: "B1 = 1"}).items():
            axes.text(place.real, place.imag, label, color=MUTED, fontsize=7, ha="center", va="center")

    def outline(self) -> Path:
        return Annulus((0, 0), 1, 1 - _HOLE).get_path()

    def points(self, states: Doubles) -> Doubles:
        angle, radius = states[..., 0], _HOLE + (1 - _HOLE) * (states[..., 1] + 1) / 2
        return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)

    def states(self, points: Doubles) -> Doubles:
        x, y = points[..., 0], points[..., 1]
        return np.stack(
            [np.arctan2(y, x) % math.tau, 2 * (np.hypot(x, y) - _HOLE) / (1 - _HOLE) - 1], axis=-1
        )

    def line(self, path: Doubles) -> Doubles:
        # Points between the steps make a fast turn follow the ring, and not cut across it.
        steps, fine = np.arange(len(path)), np.linspace(0, len(path) - 1, _SUBSTEPS * len(path))
        variables = (np.unwrap(path[:, 0]), path[:, 1])
        return self.points(np.stack([np.interp(fine, steps, each) for each in variables], axis=-1))


class Square(Plane):
    """The first variable runs to the right and the second upward."""

    def frame(self, axes: Axes) -> None:
        axes.set(aspect="equal", xlim=(-1, 1), ylim=(-1, 1))
        for axis, cyclic in zip((axes.xaxis, axes.yaxis), self.cyclic, strict=True):
            axis.set_ticks([-1, 0, 1], _QUARTERS[::2] if cyclic else None)
        tidy(axes, *self.shape.state_names)
        axes.spines[:].set(visible=True, color=MUTED)

    def outline(self) -> Path:
        return Path([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)], closed=True)

    def points(self, states: Doubles) -> Doubles:
        return np.asarray(2 * (states - self.low) / (self.high - self.low) - 1)

    def states(self, points: Doubles) -> Doubles:
        return np.asarray(self.low + (points + 1) / 2 * (self.high - self.low))

    def line(self, path: Doubles) -> Doubles:
        wraps = (np.abs(np.diff(path, axis=0)) > math.pi).any(axis=1)
        return np.insert(self.points(path), np.flatnonzero(wraps) + 1, np.nan, axis=0)


def plane_for(shape: Shape) -> Plane:
    """The plane of a task with two state variables. Other tasks have none."""
    if shape.states != 2:
        raise InvalidArgument(
            f"a map of the state space needs two state variables, and this task has {shape.states}; "
            "any task can be drawn over time, with --kind episode"
        )
    return Ring(shape) if shape.cyclic == 1 else Square(shape)
