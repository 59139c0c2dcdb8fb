"""Courses as data: the parameters of a generator, or an explicit profile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coevo.core.arrays import finite_array
from coevo.core.errors import InvalidArgument, check_count, check_number, quote
from coevo.core.seeds import MAX_SEED

CELL = 14 / 30  # Metres: the unit of BipedalWalker's ground, and of POET's ranges.
START, RUN_OUT = 10 * CELL, 9 * CELL  # From the first point to the start, and from the finish to the last.
MAX_CELLS = 5000
MAX_POINTS = 20_000
MIN_LENGTH, MAX_LENGTH, MAX_HEIGHT, MIN_SEGMENT = 10.0, 2500.0, 500.0, 0.01

Range = tuple[float, float]

NUMBER_LIMITS = {"noise": (0, 10), "amplitude": (0, 20), "wavelength": (4, 1000)}
RANGE_LIMITS = {
    "gaps": (0, 20),
    "stumps": (0, 5),
    "stairs": (0, 5),
    "stair_steps": (1, 9),
    "structures": (0, 5),
    "spacing": (1, 200),
}


def set_number(owner: object, name: str, low: float, high: float) -> None:
    """Check a frozen field, and give equal numbers one spelling."""
    check_number(name, getattr(owner, name), low, high)
    object.__setattr__(owner, name, float(getattr(owner, name)) + 0.0)


@dataclass(frozen=True)
class Course:
    """Generated ground. Sizes are in cells, and each obstacle draws its own from a (low, high) range.

    `noise` is roughness, 1 in BipedalWalker. Hills reach `amplitude`, with a random height every
    `wavelength`. `gaps` is the width of pits. `stumps`, `stairs` (of one step) and `structures` (random
    blocks and ramps) are heights. `spacing` is the open ground between obstacles. Without a `seed`, each
    episode has a new course.
    """

    cells: int = 200
    noise: float = 0.0
    amplitude: float = 0.0
    wavelength: float = 25.0
    gaps: Range = (0.0, 0.0)
    stumps: Range = (0.0, 0.0)
    stairs: Range = (0.0, 0.0)
    stair_steps: Range = (2.0, 3.0)
    structures: Range = (0.0, 0.0)
    spacing: Range = (5.0, 9.0)
    seed: int | None = None

    def __post_init__(self) -> None:
        check_count("a course's cells", self.cells, 30, MAX_CELLS)
        if self.seed is not None:
            check_count("a course's seed", self.seed, 0, MAX_SEED)
        for name, (low, high) in NUMBER_LIMITS.items():
            set_number(self, name, low, high)
        for name, (low, high) in RANGE_LIMITS.items():
            object.__setattr__(self, name, checked_range(name, getattr(self, name), low, high))

    @property
    def most_points(self) -> int:
        """No ground from these parameters has more points."""
        return int(self.cells * (1 + 3 / int(self.spacing[0]))) + 64

    @property
    def parameters(self) -> list[float]:
        """The values in the order of the fields, without the seed. A range takes two places."""
        ranges = (end for name in RANGE_LIMITS for end in getattr(self, name))
        return [self.cells, self.noise, self.amplitude, self.wavelength, *ranges]

    @staticmethod
    def from_parameters(parameters: Sequence[float], seed: int | None = None) -> Course:
        cells, noise, amplitude, wavelength, *ends = parameters
        ranges = dict(zip(RANGE_LIMITS, zip(ends[::2], ends[1::2], strict=True), strict=True))
        return Course(int(cells), noise, amplitude, wavelength, **ranges, seed=seed)


@dataclass(frozen=True)
class Profile:
    """Ground through (x, y) points in metres, from left to right. Two points at one x make a wall."""

    points: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        points = finite_array("a profile's points", self.points, np.float64)
        if points.ndim != 2 or points.shape[1] != 2:
            raise InvalidArgument("a profile's points must be pairs, as in [[0, 0], [50, 1.5], [100, 0]]")
        check_count("the number of a profile's points", len(points), 2, MAX_POINTS)
        check_number("a profile's largest coordinate", float(abs(points).max()), 0, 1e6)
        across, up = np.diff(points, axis=0).T
        doubles_back = (across[1:] + across[:-1] == 0) & (up[1:] * up[:-1] < 0)
        faults = {
            "lies left of the one before; the ground cannot overhang": across < 0,
            f"is within {MIN_SEGMENT} m of the one before; remove one": np.hypot(across, up) < MIN_SEGMENT,
            "doubles back along a wall; give the spike or slit a width": np.append(False, doubles_back),
        }
        for fault, found in faults.items():
            if found.any():
                place = int(found.argmax()) + 1
                raise InvalidArgument(f"point {place + 1} of the profile, {points[place].tolist()}, {fault}")
        length, height = np.ptp(points, axis=0).tolist()
        check_number("a profile's length in metres", length, MIN_LENGTH, MAX_LENGTH)
        check_number("a profile's height in metres", height, 0, MAX_HEIGHT)
        object.__setattr__(self, "points", tuple((x, y) for x, y in (points + 0.0).tolist()))

    @property
    def most_points(self) -> int:
        return len(self.points)


def checked_range(name: str, value: object, low: float, high: float) -> Range:
    """A (low, high) pair within limits. One number stands for both."""
    ends = tuple(value) if isinstance(value, tuple | list | np.ndarray) else (value, value)
    if len(ends) != 2:
        raise InvalidArgument(f"{name} must be a number or a pair [low, high], not {quote(value)}")
    for end in ends:
        check_number(name, end, low, high)
    if ends[0] > ends[1]:
        raise InvalidArgument(f"{name} must run from low to high, not {quote(value)}")
    return float(ends[0]) + 0.0, float(ends[1]) + 0.0
