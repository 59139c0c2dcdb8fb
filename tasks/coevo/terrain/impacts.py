"""Stopping a part that a step has carried into the ground, so that nothing tunnels.

As in Box2D, the part alone goes back to the moment of impact, loses its speed into the ground there, and
moves on for the rest of the step. Its joints catch up in the next step.
"""

import math

from coevo.core.jit import inlined, kernel
from coevo.core.tiles import Pointer
from coevo.terrain import state as s
from coevo.terrain.contacts import Shape, find_contacts, gap
from coevo.terrain.ground import highest, segment, span
from coevo.terrain.state import DT, SKIN, SLOP, Lane, contact

Pose = tuple[float, float, float]
_DEPTH, _TOLERANCE, _DEEPEST = -3 * SLOP, SLOP / 4, -0.06
_MAX_IMPACTS = 4


@kernel
def meet_ground(lane: Lane, body: Lane, shape: Shape, ground: Pointer) -> None:
    """Resolve a part's impacts in the step just taken, and list its contacts for the next."""
    start, time = (body[s.OLD_X], body[s.OLD_Y], body[s.OLD_ANGLE]), DT
    first, stop = _near(lane, body, shape, ground, start)
    for impact in range(_MAX_IMPACTS):
        share = _first_impact(body, shape, ground, first, stop, start) if first < stop else 1.0
        if share >= 1:
            break
        _place(body, _between(start, body, share))
        find_contacts(body, shape, ground, first, stop)
        start, time = _lifted(body), time * (1 - share)
        _stop(body, lane[s.FRICTION])
        rest = time if impact < _MAX_IMPACTS - 1 else 0.0
        x, y, angle = start
        _place(body, (x + rest * body[s.VX], y + rest * body[s.VY], angle + rest * body[s.SPIN]))
        first, stop = _near(lane, body, shape, ground, start)
    body[s.SENSED] = body[s.GROUNDED]
    if first < stop or body[s.CONTACT_COUNT]:
        find_contacts(body, shape, ground, first, stop)


@inlined
def _near(lane: Lane, body: Lane, shape: Shape, ground: Pointer, start: Pose) -> tuple[int, int]:
    """The segments that a part may have met since `start`."""
    cos, sin = abs(body[s.COS]), abs(body[s.SIN])
    margin = shape[2] + SKIN + shape[1] * min(abs(body[s.ANGLE] - start[2]), 1.0)
    wide, tall = cos * shape[0] + sin * shape[1] + margin, sin * shape[0] + cos * shape[1] + margin
    first, stop = span(lane, ground, min(start[0], body[s.X]) - wide, max(start[0], body[s.X]) + wide)
    return (first, stop) if highest(ground, first, stop) >= min(start[1], body[s.Y]) - tall else (0, 0)


@inlined
def _between(start: Pose, body: Lane, share: float) -> Pose:
    x, y, angle = start
    return x + share * (body[s.X] - x), y + share * (body[s.Y] - y), angle + share * (body[s.ANGLE] - angle)


@inlined
def _place(body: Lane, pose: Pose) -> None:
    body[s.X], body[s.Y], body[s.ANGLE] = pose
    body[s.COS], body[s.SIN] = math.cos(pose[2]), math.sin(pose[2])


@kernel
def _gap_at(shape: Shape, ground: Pointer, index: int, pose: Pose) -> float:
    cos, sin = (math.cos(pose[2]), math.sin(pose[2])) if shape[0] else (1.0, 0.0)
    return gap(shape, segment(ground, index, pose[0], pose[1]), cos, sin)


@inlined
def _first_impact(body: Lane, shape: Shape, ground: Pointer, first: int, stop: int, start: Pose) -> float:
    """The share of the move at which the part first sinks too deep, or 1."""
    # The move is sampled so closely that the part cannot pass a segment unseen.
    travel = math.sqrt((body[s.X] - start[0]) ** 2 + (body[s.Y] - start[1]) ** 2)
    samples, earliest = 1 + int(min(travel / (1.8 * shape[0] + shape[2]), 50.0)), 1.0
    for sample in range(1, samples + 1):
        x, y, angle = _between(start, body, sample / samples)
        cos, sin = body[s.COS], body[s.SIN]
        if sample < samples and shape[0]:
            cos, sin = math.cos(angle), math.sin(angle)
        for index in range(first, stop):
            deep = gap(shape, segment(ground, index, x, y), cos, sin)
            if deep >= _DEPTH - _TOLERANCE:
                continue
            low, high = (sample - 1) / samples, sample / samples
            clear = _gap_at(shape, ground, index, _between(start, body, low))
            # Box2D leaves outlines that had crossed already to the solver. So do we, up to a point.
            if clear <= -shape[2] - SKIN and deep > min(clear, _DEEPEST):
                continue
            share = low
            for _ in range(8 if clear > _DEPTH + _TOLERANCE else 0):
                share = low + (high - low) * (clear - _DEPTH) / (clear - deep)
                space = _gap_at(shape, ground, index, _between(start, body, share))
                if abs(space - _DEPTH) < _TOLERANCE:
                    break
                if space > _DEPTH:
                    low, clear = share, space
                else:
                    high, deep = share, space
            earliest = min(earliest, share)
        if earliest < 1:
            break
    return earliest


@inlined
def _lifted(body: Lane) -> Pose:
    """The part's pose once it is pushed most of the way out of its contacts."""
    dx, dy, turn = 0.0, 0.0, 0.0
    for _ in range(20):
        deepest = 0.0
        for place in range(int(body[s.CONTACT_COUNT])):
            point = contact(body, place)
            nx, ny = point[s.NX], point[s.NY]
            lever = point[s.RX] * ny - point[s.RY] * nx
            space = point[s.GAP] + nx * dx + ny * dy + lever * turn
            deepest = min(deepest, space)
            push = min(max(-0.75 * (space + SLOP), 0.0), 0.2) * _mass(body, lever)
            dx, dy = dx + push * body[s.INVERSE_MASS] * nx, dy + push * body[s.INVERSE_MASS] * ny
            turn += push * body[s.INVERSE_INERTIA] * lever
        if deepest >= -1.5 * SLOP:
            break
    return body[s.X] + dx, body[s.Y] + dy, body[s.ANGLE] + turn


@inlined
def _stop(body: Lane, friction: float) -> None:
    """Take away the part's speed into its contacts. These impulses do not carry over to the next step."""
    count = int(body[s.CONTACT_COUNT])
    for place in range(count):
        contact(body, place)[s.PUSH] = contact(body, place)[s.GRIP] = 0
    for _ in range(16):
        change = 0.0
        for place in range(count):
            point = contact(body, place)
            most = friction * point[s.PUSH]
            change += _resist(body, point, s.GRIP, point[s.NY], -point[s.NX], -most, most)
            change += _resist(body, point, s.PUSH, point[s.NX], point[s.NY], 0.0, math.inf)
        if change * body[s.INVERSE_MASS] < 1e-3:
            break
    for place in range(count):
        contact(body, place)[s.PUSH] = contact(body, place)[s.GRIP] = 0


@inlined
def _resist(body: Lane, point: Lane, row: int, x: float, y: float, low: float, high: float) -> float:
    lever = point[s.RX] * y - point[s.RY] * x
    speed = body[s.VX] * x + body[s.VY] * y + body[s.SPIN] * lever
    change: float = min(max(point[row] - speed * _mass(body, lever), low), high) - point[row]
    point[row] += change
    body[s.VX] += change * body[s.INVERSE_MASS] * x
    body[s.VY] += change * body[s.INVERSE_MASS] * y
    body[s.SPIN] += change * body[s.INVERSE_INERTIA] * lever
    return abs(change)


@inlined
def _mass(body: Lane, lever: float) -> float:
    return float(1 / (body[s.INVERSE_MASS] + body[s.INVERSE_INERTIA] * lever * lever))
