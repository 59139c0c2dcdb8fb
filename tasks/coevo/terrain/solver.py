"""Sequential impulses on a block of episodes at once: what the two bodies share.

Velocities and poses are triples of tiles (x, y, angle), passed by value so that they stay in registers.
A lane with fewer contacts than its neighbours gets zero impulses, so no episode affects another.
"""

import math

from coevo.core.jit import inlined
from coevo.core.tiles import LANES, Rows, Tile, clip, fma, maximum, minimum, shifted, sqrt, where_less
from coevo.core.vecmath import sin_cos
from coevo.terrain import state as s
from coevo.terrain.state import DT, GRAVITY, SLOP, lane_of

Triple = tuple[Tile, Tile, Tile]

# Working rows. A direction takes six: the impulse that each velocity calls for, and an impulse's effects.
# _LEVER and _HEIGHT are the touching corner's arm, across and along the normal.
_ALONG, _OUT, _LEVER, _HEIGHT, _WORK_PER_CONTACT = 0, 6, 12, 13, 14
_WORK_PER_PART = s.MAX_CONTACTS * _WORK_PER_CONTACT
_WORK_PER_JOINT = 24
WORK_ROWS = 4 * (_WORK_PER_PART + _WORK_PER_JOINT) + 1
_TOP_SPEED, _TOP_SPIN = 2 / DT, math.pi / 2 / DT


@inlined
def part_rows(block: Rows, index: int) -> Rows:
    return shifted(block, s.PARTS + index * s.PART_ROWS)


@inlined
def joint_rows(block: Rows, work: Rows, index: int) -> tuple[Rows, Rows]:
    """A joint's lasting rows, and its working rows."""
    own = shifted(work, 4 * _WORK_PER_PART + index * _WORK_PER_JOINT)
    return shifted(block, s.JOINTS + index * s.JOINT_ROWS), own


@inlined
def _contact_rows(block: Rows, work: Rows, index: int, place: int) -> tuple[Rows, Rows]:
    own = shifted(work, (index - 1) * _WORK_PER_PART + place * _WORK_PER_CONTACT)
    return shifted(part_rows(block, index), s.CONTACTS + place * s.CONTACT_ROWS), own


@inlined
def most_contacts(block: Rows, index: int) -> int:
    """The most contacts that a part has in a running lane."""
    most = 0.0
    for place in range(LANES):
        lane = lane_of(block, place)
        most = max(most, s.part(lane, index)[s.CONTACT_COUNT] * lane[s.RUNNING])
    return int(most)


@inlined
def any_lane(work: Rows, flags: Tile) -> bool:
    work[WORK_ROWS - 1] = flags
    found = False
    for index in range(LANES):
        found |= lane_of(work, index)[WORK_ROWS - 1] != 0
    return found


@inlined
def falling(block: Rows, index: int) -> Triple:
    """A part's velocity after gravity."""
    body = part_rows(block, index)
    return body[s.VX], body[s.VY] - GRAVITY * DT, body[s.SPIN]


@inlined
def open_contacts(block: Rows, work: Rows, index: int, count: int, velocity: Triple) -> Triple:
    """Prepare a part's contacts, and apply their impulses of the last step."""
    body = part_rows(block, index)
    for place in range(count):
        point, own = _contact_rows(block, work, index, place)
        present = where_less(place, body[s.CONTACT_COUNT], 1.0, 0.0)
        point[s.PUSH], point[s.GRIP] = point[s.PUSH] * present, point[s.GRIP] * present
        nx, ny = point[s.NX] * present, point[s.NY] * present
        face = point[s.FACE]
        own[_LEVER] = point[s.RX] * ny - point[s.RY] * nx
        own[_HEIGHT] = (
            fma(fma(point[s.GAP], 0.5, s.SKIN), face, fma(point[s.RX], nx, point[s.RY] * ny)) * face
        )
        _open_direction(body, point, shifted(own, _ALONG), ny, 0.0 - nx)
        _open_direction(body, point, shifted(own, _OUT), nx, ny)
        velocity = _kicked(_kicked(velocity, own, point[s.GRIP]), shifted(own, _OUT), point[s.PUSH])
    return velocity


@inlined
def _open_direction(body: Rows, point: Rows, own: Rows, x: Tile, y: Tile) -> None:
    lever = point[s.RX] * y - point[s.RY] * x
    own[3], own[4] = body[s.INVERSE_MASS] * x, body[s.INVERSE_MASS] * y
    own[5] = body[s.INVERSE_INERTIA] * lever
    mass = -1.0 / fma(own[5], lever, body[s.INVERSE_MASS])
    own[0], own[1], own[2] = mass * x, mass * y, mass * lever


@inlined
def _kicked(velocity: Triple, own: Rows, impulse: Tile) -> Triple:
    vx, vy, spin = velocity
    return fma(own[3], impulse, vx), fma(own[4], impulse, vy), fma(own[5], impulse, spin)


@inlined
def solve_contacts(block: Rows, work: Rows, index: int, count: int, velocity: Triple) -> Triple:
    """One pass over a part's contacts: for each, friction and then support."""
    for place in range(count):
        point, own = _contact_rows(block, work, index, place)
        velocity = _solve_contact(block, point, own, velocity)
    return velocity


@inlined
def _solve_contact(block: Rows, point: Rows, own: Rows, velocity: Triple) -> Triple:
    grip, push = point[s.GRIP], point[s.PUSH]
    most = block[s.FRICTION] * push
    wanted = fma(own[2], velocity[2], fma(own[1], velocity[1], fma(own[0], velocity[0], grip)))
    point[s.GRIP] = total = minimum(maximum(wanted, 0.0 - most), most)
    velocity, own = _kicked(velocity, own, total - grip), shifted(own, _OUT)
    change = maximum(fma(own[2], velocity[2], fma(own[1], velocity[1], own[0] * velocity[0])), 0.0 - push)
    point[s.PUSH] = push + change
    return _kicked(velocity, own, change)


@inlined
def moved(block: Rows, index: int, velocity: Triple) -> Triple:
    """Keep a part's velocity, and give the pose to which it leads."""
    body = part_rows(block, index)
    body[s.VX], body[s.VY] = (
        clip(velocity[0], -_TOP_SPEED, _TOP_SPEED),
        clip(velocity[1], -_TOP_SPEED, _TOP_SPEED),
    )
    body[s.SPIN] = clip(velocity[2], -_TOP_SPIN, _TOP_SPIN)
    x, y, angle = body[s.X], body[s.Y], body[s.ANGLE]
    body[s.OLD_X], body[s.OLD_Y], body[s.OLD_ANGLE] = x, y, angle
    return fma(body[s.VX], DT, x), fma(body[s.VY], DT, y), fma(body[s.SPIN], DT, angle)


@inlined
def turn_since(body: Rows, angle: Tile) -> tuple[Tile, Tile]:
    """Sine and cosine of a part's turn in this step, by a short series: within 3e-5 up to half a radian."""
    turn = clip(angle - body[s.OLD_ANGLE], -2.0, 2.0)
    square = turn * turn
    return fma(fma(square, 1 / 120, -1 / 6), square * turn, turn), fma(fma(square, 1 / 24, -0.5), square, 1.0)


@inlined
def separate(
    block: Rows, work: Rows, index: int, count: int, pose: Triple, busy: Tile, faults: Tile
) -> tuple[Triple, Tile]:
    """Push a limb some way out of its contacts in the `busy` lanes, and mark those where one was deep."""
    for place in range(count):
        pose, space = _separate(block, work, index, place, pose, busy)
        faults = where_less(space, -3 * SLOP, 1.0, faults)
    return pose, faults


@inlined
def _separate(
    block: Rows, work: Rows, index: int, place: int, pose: Triple, busy: Tile
) -> tuple[Triple, Tile]:
    body, (point, own) = part_rows(block, index), _contact_rows(block, work, index, place)
    x, y, angle = pose
    nx, ny, face = point[s.NX], point[s.NY], point[s.FACE]
    dx, dy, (sin, cos) = x - body[s.OLD_X], y - body[s.OLD_Y], turn_since(body, angle)
    # A corner of the ground stays behind as the part moves, and the normal turns with the part's face.
    out = fma(nx, dx, ny * dy)
    height = where_less(face, 0.0, own[_HEIGHT] + out, own[_HEIGHT])
    lever = where_less(face, 0.0, fma(nx, dy, own[_LEVER]) - ny * dx, own[_LEVER])
    space = fma(lever, sin, fma(height, cos, where_less(face, 0.0, 0.0, out) + (point[s.GAP] - own[_HEIGHT])))
    space = where_less(place, body[s.CONTACT_COUNT] * busy, space, 0.0)
    lever = lever * cos - height * sin
    nx, ny = where_less(face, 0.0, nx * cos - ny * sin, nx), where_less(face, 0.0, fma(nx, sin, ny * cos), ny)
    turning = body[s.INVERSE_INERTIA] * lever
    push = _correction(space) * (1.0 / fma(turning, lever, body[s.INVERSE_MASS]))
    shift = push * body[s.INVERSE_MASS]
    return (fma(shift, nx, x), fma(shift, ny, y), fma(push, turning, angle)), space


@inlined
def separate_wheel(
    block: Rows, index: int, count: int, radius: float, pose: Triple, busy: Tile, faults: Tile
) -> tuple[Triple, Tile]:
    """`separate` for a wheel, whose normal at a corner of the ground points to its centre."""
    body, (x, y, angle) = part_rows(block, index), pose
    for place in range(count):
        point = shifted(body, s.CONTACTS + place * s.CONTACT_ROWS)
        nx, ny, face, reach = point[s.NX], point[s.NY], point[s.FACE], point[s.GAP] + (radius + s.SKIN)
        dx, dy = fma(nx, reach, x - body[s.OLD_X]), fma(ny, reach, y - body[s.OLD_Y])
        distance = maximum(sqrt(fma(dx, dx, dy * dy)), 1e-9)
        nx, ny = where_less(face, 0.0, dx / distance, nx), where_less(face, 0.0, dy / distance, ny)
        space = fma(nx, dx, ny * dy) - (radius + s.SKIN)
        space = where_less(place, body[s.CONTACT_COUNT] * busy, space, 0.0)
        x, y = fma(_correction(space), nx, x), fma(_correction(space), ny, y)
        faults = where_less(space, -3 * SLOP, 1.0, faults)
    return (x, y, angle), faults


@inlined
def _correction(space: Tile) -> Tile:
    return clip(fma(space, -0.2, -0.2 * SLOP), 0.0, 0.2)


@inlined
def keep_pose(block: Rows, index: int, pose: Triple) -> None:
    body = part_rows(block, index)
    body[s.X], body[s.Y], body[s.ANGLE] = pose
    body[s.SIN], body[s.COS] = sin_cos(pose[2])
