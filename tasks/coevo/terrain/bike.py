"""The bike: a chassis (part 0) on a driven rear wheel (1) and a front wheel (2).

Each wheel slides on a sprung axis that is fixed in the chassis, as in Box2D's wheel joint. The actions are
throttle, which brakes and reverses below zero, and lean, a torque that lifts the nose above zero.
"""

import math

from coevo.core.draws import uniform
from coevo.core.jit import inlined, kernel
from coevo.core.tiles import Pointer, Rows, Tile, fma, maximum, minimum, where_less
from coevo.core.vecmath import sin_cos
from coevo.terrain import state as s
from coevo.terrain.contacts import find_contacts
from coevo.terrain.ground import span, touches
from coevo.terrain.impacts import meet_ground
from coevo.terrain.parts import set_down, weigh
from coevo.terrain.solver import (
    Triple,
    any_lane,
    falling,
    joint_rows,
    keep_pose,
    most_contacts,
    moved,
    open_contacts,
    part_rows,
    separate_wheel,
    solve_contacts,
)
from coevo.terrain.state import DT, SLOP, Lane, part

_CORNERS = ((-0.5, -0.2), (0.5, -0.2), (0.7, 0.15), (0.2, 0.6), (-0.2, 0.6), (-0.7, 0.15))
CHASSIS_DENSITY, WHEEL_MASS, RADIUS = 25.0, 3.0, 0.4
_CHASSIS_WEIGHT, (_, _CENTRE_Y) = weigh(_CORNERS, CHASSIS_DENSITY)
CHASSIS = tuple((x, y - _CENTRE_Y) for x, y in _CORNERS)
WHEEL, _WHEEL_WEIGHT = (0.0, 0.0, RADIUS), (WHEEL_MASS, WHEEL_MASS * RADIUS**2 / 2)
AXLE_X, AXLE_Y = 0.8, -0.6
SPRING_HERTZ, SPRING_DAMPING = 5.0, 0.9
TOP_SPIN, DRIVE_TORQUE, LEAN_TORQUE, FRICTION = 30.0, 55.0, 110.0, 1.2
VELOCITY_PASSES, POSITION_PASSES = 8, 3
# The rays fan out from a mast that stays upright, 45 degrees to each side of ahead-and-down.
REACH, MAST = 12.0, 1.0
RAY_ANGLES = tuple(math.pi / 2 * ray / (s.RAYS - 1) for ray in range(s.RAYS))
FIRST_RAY = 4

# A wheel's impulses, and its working rows.
_SPRING, _SIDE, _MOTOR = range(3)
_SPRING_LEVER, _SIDE_LEVER, _SPRING_MASS, _SIDE_MASS, _SOFTNESS, _BIAS = range(6)
_OMEGA = math.tau * SPRING_HERTZ


@inlined
def begin(lane: Lane, ground: Pointer, x: float, y: float, seed: int, pose: float, mass: float) -> None:
    """Stand the bike on the ground at (x, y). `pose` and `mass` are the task's variation."""
    lane[s.FRICTION] = FRICTION
    angle = uniform(seed, 0, -pose, pose)
    cos, sin = math.cos(angle), math.sin(angle)
    y += RADIUS + s.SKIN - SLOP + abs(sin) * AXLE_X - cos * AXLE_Y
    set_down(part(lane, 0), x, y, angle, _CHASSIS_WEIGHT, 1 + uniform(seed, 1, -mass, mass))
    first, stop = span(lane, ground, x - 2, x + 2)
    for index in range(1, 3):
        wheel, along = part(lane, index), AXLE_X * (2 * index - 3)
        scale = 1 + uniform(seed, 1 + index, -mass, mass)
        set_down(
            wheel, x + cos * along - sin * AXLE_Y, y + sin * along + cos * AXLE_Y, 0.0, _WHEEL_WEIGHT, scale
        )
        find_contacts(wheel, WHEEL, ground, first, stop)


@kernel
def move(block: Rows, work: Rows) -> None:
    """One step of a block of bikes, among the contacts found in the last."""
    contacts, (vx, vy, spin) = max(most_contacts(block, 1), most_contacts(block, 2)), falling(block, 0)
    ia, ib = part_rows(block, 0)[s.INVERSE_INERTIA], part_rows(block, 1)[s.INVERSE_INERTIA]
    throttle, drive = block[s.ACTION], joint_rows(block, work, 0)[0]
    aim, motor_mass = where_less(throttle, 0.0, TOP_SPIN, -TOP_SPIN), 1.0 / (ia + ib)
    most, motor = maximum(throttle, 0.0 - throttle) * block[s.STRENGTH] * (DRIVE_TORQUE * DT), drive[_MOTOR]
    chassis = vx, vy, fma(block[s.ACTION + 1] * block[s.STRENGTH] * (LEAN_TORQUE * DT) - motor, ia, spin)
    vx, vy, spin = open_contacts(block, work, 1, contacts, falling(block, 1))
    front = open_contacts(block, work, 2, contacts, falling(block, 2))
    chassis, front = _open_axle(block, work, 2, chassis, front)
    chassis, rear = _open_axle(block, work, 1, chassis, (vx, vy, fma(motor, ib, spin)))
    for _ in range(VELOCITY_PASSES):
        chassis, front = _spring(block, work, 2, chassis, front)
        chassis, front = _guide(block, work, 2, chassis, front)
        chassis, rear = _spring(block, work, 1, chassis, rear)
        total = minimum(maximum(fma(aim - rear[2] + chassis[2], motor_mass, motor), 0.0 - most), most)
        chassis = chassis[0], chassis[1], fma(motor - total, ia, chassis[2])
        chassis, rear = _guide(block, work, 1, chassis, (rear[0], rear[1], fma(total - motor, ib, rear[2])))
        motor = total
        front = solve_contacts(block, work, 2, contacts, front)
        rear = solve_contacts(block, work, 1, contacts, rear)
    drive[_MOTOR] = motor

    # From here on, the triples are poses.
    chassis, rear, front = moved(block, 0, chassis), moved(block, 1, rear), moved(block, 2, front)
    busy = block[s.RUNNING]
    for _ in range(POSITION_PASSES):
        front, faults = separate_wheel(block, 2, contacts, RADIUS, front, busy, busy * 0.0)
        rear, faults = separate_wheel(block, 1, contacts, RADIUS, rear, busy, faults)
        chassis, front, faults = _align(block, work, 2, chassis, front, busy, faults)
        chassis, rear, busy = _align(block, work, 1, chassis, rear, busy, faults)
        if not any_lane(work, busy):
            break
    for index, pose in enumerate((chassis, rear, front)):
        keep_pose(block, index, pose)


@inlined
def _open_axle(block: Rows, work: Rows, index: int, a: Triple, b: Triple) -> tuple[Triple, Triple]:
    """Prepare a wheel's spring and guide, and apply their impulses of the last step."""
    (kept, own), chassis, wheel = (
        joint_rows(block, work, index - 1),
        part_rows(block, 0),
        part_rows(block, index),
    )
    cos, sin, dx, dy = chassis[s.COS], chassis[s.SIN], wheel[s.X] - chassis[s.X], wheel[s.Y] - chassis[s.Y]
    along, up = fma(dx, cos, dy * sin), dy * cos - dx * sin
    both = chassis[s.INVERSE_MASS] + wheel[s.INVERSE_MASS]
    give = fma(chassis[s.INVERSE_INERTIA] * along, along, both)
    own[_SPRING_LEVER], own[_SIDE_LEVER] = along, 0.0 - up
    own[_SOFTNESS] = give * (1 / (DT * _OMEGA * (2 * SPRING_DAMPING + DT * _OMEGA)))
    own[_BIAS] = (up - AXLE_Y) * (_OMEGA / (2 * SPRING_DAMPING + DT * _OMEGA))
    own[_SPRING_MASS] = -1.0 / (give + own[_SOFTNESS])
    own[_SIDE_MASS] = -1.0 / fma(chassis[s.INVERSE_INERTIA] * up, up, both)
    a, b = _parted(block, index, a, b, (0.0 - sin, cos, along), kept[_SPRING])
    return _parted(block, index, a, b, (cos, sin, own[_SIDE_LEVER]), kept[_SIDE])


@inlined
def _spring(block: Rows, work: Rows, index: int, a: Triple, b: Triple) -> tuple[Triple, Triple]:
    (kept, own), chassis = joint_rows(block, work, index - 1), part_rows(block, 0)
    line = 0.0 - chassis[s.SIN], chassis[s.COS], own[_SPRING_LEVER]
    impulse = (_parting(a, b, line) + fma(own[_SOFTNESS], kept[_SPRING], own[_BIAS])) * own[_SPRING_MASS]
    kept[_SPRING] = kept[_SPRING] + impulse
    return _parted(block, index, a, b, line, impulse)


@inlined
def _guide(block: Rows, work: Rows, index: int, a: Triple, b: Triple) -> tuple[Triple, Triple]:
    (kept, own), chassis = joint_rows(block, work, index - 1), part_rows(block, 0)
    line = chassis[s.COS], chassis[s.SIN], own[_SIDE_LEVER]
    impulse = _parting(a, b, line) * own[_SIDE_MASS]
    kept[_SIDE] = kept[_SIDE] + impulse
    return _parted(block, index, a, b, line, impulse)


@inlined
def _align(
    block: Rows, work: Rows, index: int, a: Triple, b: Triple, busy: Tile, faults: Tile
) -> tuple[Triple, Triple, Tile]:
    """Bring a wheel back to its axis in the `busy` lanes. Those where it was far out are marked."""
    (sin, cos), dx, dy = sin_cos(a[2]), b[0] - a[0], b[1] - a[1]
    error = (fma(dx, cos, dy * sin) - AXLE_X * (2 * index - 3)) * busy
    impulse = error * joint_rows(block, work, index - 1)[1][_SIDE_MASS]
    a, b = _parted(block, index, a, b, (cos, sin, dx * sin - dy * cos), impulse)
    return a, b, where_less(SLOP**2, error * error, 1.0, faults)


@inlined
def _parting(a: Triple, b: Triple, line: Triple) -> Tile:
    """How fast a wheel leaves the chassis along a line: a direction, and its lever on the chassis."""
    return fma(line[0], b[0] - a[0], line[1] * (b[1] - a[1]) - line[2] * a[2])


@inlined
def _parted(
    block: Rows, index: int, a: Triple, b: Triple, line: Triple, impulse: Tile
) -> tuple[Triple, Triple]:
    chassis, back, (x, y, lever) = part_rows(block, 0), impulse * -1.0, line
    ma, mb, ia = chassis[s.INVERSE_MASS], part_rows(block, index)[s.INVERSE_MASS], chassis[s.INVERSE_INERTIA]
    a = fma(ma * x, back, a[0]), fma(ma * y, back, a[1]), fma(ia * lever, back, a[2])
    return a, (fma(mb * x, impulse, b[0]), fma(mb * y, impulse, b[1]), b[2])


@inlined
def land(lane: Lane, ground: Pointer) -> bool:
    """Let the wheels meet the ground, and say whether the chassis has."""
    for index in range(1, 3):
        meet_ground(lane, part(lane, index), WHEEL, ground)
    chassis = part(lane, 0)
    return touches(lane, ground, CHASSIS, 0.75, chassis[s.X], chassis[s.Y], chassis[s.COS], chassis[s.SIN])


@inlined
def eye(lane: Lane) -> tuple[float, float]:
    """The top of the mast, from which rays start and distance is measured."""
    return part(lane, 0)[s.X], part(lane, 0)[s.Y] + MAST


@inlined
def sense(lane: Lane) -> None:
    """The observations that come before the rays."""
    chassis, seen = part(lane, 0), s.below(lane, s.OBSERVATION)
    seen[0] = chassis[s.ANGLE] - math.tau * math.floor(chassis[s.ANGLE] * (1 / math.tau) + 0.5)
    seen[1], seen[2], seen[3] = 0.2 * chassis[s.SPIN], 0.1 * chassis[s.VX], 0.1 * chassis[s.VY]
