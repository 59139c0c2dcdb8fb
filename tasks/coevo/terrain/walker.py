"""The walker: the body, motors and senses of Gymnasium's BipedalWalker-v3.

Parts 1 and 2 are a thigh and its shin, and 3 and 4 the other leg. The passes over the joints go in Box2D's
order and number. They do not quite converge, so the give that is left is part of what policies learn.
"""

import math

from coevo.core.draws import uniform
from coevo.core.jit import inlined, kernel
from coevo.core.tiles import Pointer, Rows, fma, where_less
from coevo.terrain import state as s
from coevo.terrain.contacts import find_contacts
from coevo.terrain.ground import span, touches
from coevo.terrain.hinges import close_hinge, open_hinge, solve_hinge
from coevo.terrain.impacts import meet_ground
from coevo.terrain.parts import box, set_down, weigh
from coevo.terrain.solver import (
    any_lane,
    falling,
    keep_pose,
    most_contacts,
    moved,
    open_contacts,
    separate,
    solve_contacts,
)
from coevo.terrain.state import SKIN, Lane, part

_CORNERS = tuple((x / 30, y / 30) for x, y in ((-30, -8), (34, -8), (34, 1), (6, 9), (-30, 9)))
_HULL_WEIGHT, (_CENTRE_X, _CENTRE_Y) = weigh(_CORNERS, 5.0)
HULL = tuple((x - _CENTRE_X, y - _CENTRE_Y) for x, y in _CORNERS)
THIGH, SHIN = (4 / 30, 17 / 30, SKIN), (3.2 / 30, 17 / 30, SKIN)
_THIGH_WEIGHT, _SHIN_WEIGHT = (weigh(box(*shape[:2]), 1.0)[0] for shape in (THIGH, SHIN))
# BipedalWalker measures each hip from the angle at which its leg was made.
_SPLAY = (-0.05, 0.05)
_HIP_A, _HIP_B = ((-_CENTRE_X, -8 / 30 - _CENTRE_Y, 17 / 30, zero - 0.8, zero + 1.1, 4.0) for zero in _SPLAY)
_KNEE = (0.0, -17 / 30, 17 / 30, -1.6, -0.1, 6.0)
_TORQUE, _FRICTION = 80.0, math.sqrt(2.5 * 0.2)
_VELOCITY_PASSES, _POSITION_PASSES = 180, 60
_SETTLED = 1e-4  # Radians. Once a pass turns the legs less than this, further ones would change nothing.
REACH = 160 / 30
RAY_ANGLES = tuple(0.15 * ray for ray in range(s.RAYS))
FIRST_RAY = 14

# Each part's pose after BipedalWalker's reset, which takes one step to pull the joints together.
_START = (
    (-0.02304, 2.34531, 0.00275),
    (0.02296, 1.51907, 0.04489),
    (-0.01638, 0.58907, -0.09498),
    (0.046, 1.51963, 0.0853),
    (0.00562, 0.58696, -0.06099),
)
# Radians. In Box2D the first step can go two ways, by tiny differences, and a policy must have met both.
_UNREST = 0.001
_PUSH = 5 * s.DT / _HULL_WEIGHT[0]


@inlined
def begin(lane: Lane, ground: Pointer, x: float, y: float, seed: int, pose: float, mass: float) -> None:
    """Stand the walker on the ground at (x, y). `pose` and `mass` are the task's variation."""
    push = uniform(seed, 0, -_PUSH, _PUSH)
    lane[s.FRICTION] = _FRICTION
    for index in range(5):
        body, (across, up, angle) = part(lane, index), _START[index]
        weight = _THIGH_WEIGHT if index % 2 else _SHIN_WEIGHT if index else _HULL_WEIGHT
        angle += uniform(seed, 10 + index, -1.0, 1.0) * (pose + _UNREST)
        set_down(body, x + across, y + up, angle, weight, 1 + uniform(seed, 20 + index, -mass, mass))
        if index in (2, 4):
            first, stop = span(lane, ground, x - 1, x + 1)
            find_contacts(body, SHIN, ground, first, stop)
            body[s.GROUNDED] = body[s.SENSED] = 1
        else:
            body[s.VX], body[s.VY] = push * (0.56 if index else 0.92), -s.GRAVITY * s.DT


@kernel
def move(block: Rows, work: Rows) -> None:
    """One step of a block of walkers, among the contacts found in the last."""
    counts = (
        0,
        most_contacts(block, 1),
        most_contacts(block, 2),
        most_contacts(block, 3),
        most_contacts(block, 4),
    )
    hull = falling(block, 0)
    thigh_a = open_contacts(block, work, 1, counts[1], falling(block, 1))
    shin_a = open_contacts(block, work, 2, counts[2], falling(block, 2))
    thigh_b = open_contacts(block, work, 3, counts[3], falling(block, 3))
    shin_b = open_contacts(block, work, 4, counts[4], falling(block, 4))
    thigh_b, shin_b = open_hinge(block, work, 3, 4, _KNEE, _TORQUE, thigh_b, shin_b)
    hull, thigh_b = open_hinge(block, work, 0, 3, _HIP_B, _TORQUE, hull, thigh_b)
    hull, thigh_a = open_hinge(block, work, 0, 1, _HIP_A, _TORQUE, hull, thigh_a)
    thigh_a, shin_a = open_hinge(block, work, 1, 2, _KNEE, _TORQUE, thigh_a, shin_a)
    # A part's contacts come right after its last hinge, so that the processor overlaps them with the next.
    for _ in range(_VELOCITY_PASSES):
        thigh_b, shin_b = solve_hinge(block, work, 3, 4, thigh_b, shin_b)
        shin_b = solve_contacts(block, work, 4, counts[4], shin_b)
        hull, thigh_b = solve_hinge(block, work, 0, 3, hull, thigh_b)
        thigh_b = solve_contacts(block, work, 3, counts[3], thigh_b)
        hull, thigh_a = solve_hinge(block, work, 0, 1, hull, thigh_a)
        thigh_a, shin_a = solve_hinge(block, work, 1, 2, thigh_a, shin_a)
        thigh_a = solve_contacts(block, work, 1, counts[1], thigh_a)
        shin_a = solve_contacts(block, work, 2, counts[2], shin_a)

    # From here on, the triples are poses.
    hull, thigh_a, shin_a = moved(block, 0, hull), moved(block, 1, thigh_a), moved(block, 2, shin_a)
    thigh_b, shin_b = moved(block, 3, thigh_b), moved(block, 4, shin_b)
    busy = block[s.RUNNING]
    for _ in range(_POSITION_PASSES):
        before = thigh_a[2], shin_a[2], thigh_b[2], shin_b[2]
        shin_b, faults = separate(block, work, 4, counts[4], shin_b, busy, busy * 0.0)
        thigh_b, faults = separate(block, work, 3, counts[3], thigh_b, busy, faults)
        thigh_b, shin_b, faults = close_hinge(block, work, 3, 4, _KNEE, thigh_b, shin_b, busy, faults)
        thigh_a, faults = separate(block, work, 1, counts[1], thigh_a, busy, faults)
        hull, thigh_b, faults = close_hinge(block, work, 0, 3, _HIP_B, hull, thigh_b, busy, faults)
        shin_a, faults = separate(block, work, 2, counts[2], shin_a, busy, faults)
        hull, thigh_a, faults = close_hinge(block, work, 0, 1, _HIP_A, hull, thigh_a, busy, faults)
        thigh_a, shin_a, faults = close_hinge(block, work, 1, 2, _KNEE, thigh_a, shin_a, busy, faults)
        turned = busy * 0.0
        for index, angle in enumerate((thigh_a[2], shin_a[2], thigh_b[2], shin_b[2])):
            turned = fma(angle - before[index], angle - before[index], turned)
        busy = where_less(turned, _SETTLED**2, 0.0, faults)
        if not any_lane(work, busy):
            break
    for index, pose in enumerate((hull, thigh_a, shin_a, thigh_b, shin_b)):
        keep_pose(block, index, pose)


@inlined
def land(lane: Lane, ground: Pointer) -> bool:
    """Let the legs meet the ground, and say whether the hull has."""
    for index in range(1, 5):
        meet_ground(lane, part(lane, index), THIGH if index % 2 else SHIN, ground)
    hull = part(lane, 0)
    return touches(lane, ground, HULL, 1.25, hull[s.X], hull[s.Y], hull[s.COS], hull[s.SIN])


@inlined
def eye(lane: Lane) -> tuple[float, float]:
    """The hull's origin, from which rays start and distance is measured."""
    hull = part(lane, 0)
    cos, sin = hull[s.COS], hull[s.SIN]
    return hull[s.X] - cos * _CENTRE_X + sin * _CENTRE_Y, hull[s.Y] - sin * _CENTRE_X - cos * _CENTRE_Y


@inlined
def sense(lane: Lane) -> None:
    """The observations that come before the rays."""
    hull, seen = part(lane, 0), s.below(lane, s.OBSERVATION)
    seen[0], seen[1], seen[2], seen[3] = (
        hull[s.ANGLE],
        0.04 * hull[s.SPIN],
        0.12 * hull[s.VX],
        0.08 * hull[s.VY],
    )
    for leg in range(2):
        thigh, shin, own = part(lane, 1 + 2 * leg), part(lane, 2 + 2 * leg), s.below(seen, 4 + 5 * leg)
        own[0] = thigh[s.ANGLE] - hull[s.ANGLE] - _SPLAY[leg]
        own[1] = (thigh[s.SPIN] - hull[s.SPIN]) * (1 / _HIP_A[5])
        own[2], own[3] = shin[s.ANGLE] - thigh[s.ANGLE] + 1, (shin[s.SPIN] - thigh[s.SPIN]) * (1 / _KNEE[5])
        own[4] = shin[s.SENSED]
