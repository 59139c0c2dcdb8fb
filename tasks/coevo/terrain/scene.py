"""A moment of an episode as plain geometry, in metres, for drawing and for checks."""

from dataclasses import dataclass

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.terrain import bike, walker
from coevo.terrain import state as s
from coevo.terrain.ground import Outline
from coevo.terrain.parts import box

_RIM = tuple(
    (bike.RADIUS * np.cos(angle), bike.RADIUS * np.sin(angle)) for angle in np.radians(range(0, 360, 10))
)
_LEG = [box(*walker.THIGH[:2]), box(*walker.SHIN[:2])]
OUTLINES: dict[str, list[Outline]] = {
    "bike": [bike.CHASSIS, _RIM, _RIM],
    "walker": [walker.HULL, *_LEG, *_LEG],
}


@dataclass(frozen=True, eq=False)
class Scene:
    """`poses` and `velocities` hold x, y and angle for each part, trunk first. Rays end at `hits`."""

    body: str
    ground: Floats
    finish: float
    time: float
    poses: Floats
    velocities: Floats
    eye: Doubles
    hits: Doubles

    def outlines(self) -> list[Doubles]:
        """Each part's polygon."""
        placed = []
        for outline, (x, y, angle) in zip(OUTLINES[self.body], self.poses.tolist(), strict=True):
            cos, sin = np.cos(angle), np.sin(angle)
            placed.append(np.array(outline) @ [[cos, sin], [-sin, cos]] + [x, y])
        return placed


@dataclass(frozen=True)
class Recording:
    """An episode: a scene after each step, its return, the share of the distance, and why it ended."""

    scenes: list[Scene]
    total: float
    progress: float
    cause: str


def scene_of(body: str, ground: Floats, lane: Floats) -> Scene:
    """The scene in a lane of the state. It shares the memory of `ground`."""
    module = bike if body == "bike" else walker
    parts = lane[s.PARTS :].reshape(-1, s.PART_ROWS)[: len(OUTLINES[body]), : s.SPIN + 1].copy()
    eye, angles = np.array(module.eye(lane), np.float64), np.array(module.RAY_ANGLES)
    lengths = module.REACH * lane[s.OBSERVATION + module.FIRST_RAY :][: s.RAYS]
    hits = eye + (lengths * [np.sin(angles), -np.cos(angles)]).T
    points, time = ground[: 2 * int(lane[s.POINTS])].reshape(-1, 2), float(lane[s.LENGTH]) * s.DT
    return Scene(body, points, float(lane[s.FINISH]), time, parts[:, : s.VX], parts[:, s.VX :], eye, hits)
