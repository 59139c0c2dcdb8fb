"""The walker's joints: hinges with a motor and two stops, solved as Box2D solves them.

A hinge is (parent's anchor x, its y, child's anchor y, lowest angle, highest angle, motor speed).
"""

import math

from coevo.core.jit import inlined
from coevo.core.tiles import Rows, Tile, clip, fma, maximum, minimum, where_less
from coevo.terrain import state as s
from coevo.terrain.solver import Triple, joint_rows, part_rows, turn_since
from coevo.terrain.state import DT, SLOP

Hinge = tuple[float, float, float, float, float, float]

# Lasting rows: impulses of the pin, the motor and the stop, and which stop is met (-1, 0 or 1).
_PIN_X, _PIN_Y, _MOTOR, _STOP, _SIDE = range(5)
# Working rows: the arms, the pin's mass matrix, how the stop loads the pin, and the bounds of impulses.
_AX, _AY, _BX, _BY, _XX, _XY, _YY, _LOAD_X, _LOAD_Y, _STOP_MASS, _STOP_LOW, _STOP_HIGH = range(12)
_MOTOR_MASS, _MOTOR_AIM, _MOTOR_LOW, _MOTOR_HIGH = range(12, 16)
_ANGLE_SLOP, _MOST_TURN = math.radians(2), math.radians(8)


@inlined
def open_hinge(
    block: Rows, work: Rows, parent: int, child: int, hinge: Hinge, torque: float, a: Triple, b: Triple
) -> tuple[Triple, Triple]:
    """Prepare the hinge above part `child` for its action, and apply its impulses of the last step."""
    kept, own = joint_rows(block, work, child - 1)
    upper, lower = part_rows(block, parent), part_rows(block, child)
    ax, ay = _turned(hinge[0], hinge[1], (upper[s.SIN], upper[s.COS]))
    bx, by = _turned(0.0, hinge[2], (lower[s.SIN], lower[s.COS]))
    own[_AX], own[_AY], own[_BX], own[_BY] = arms = ax, ay, bx, by
    xx, xy, yy = _pin_mass(upper, lower, arms)
    own[_XX], own[_XY], own[_YY] = xx, xy, yy
    ia, ib = upper[s.INVERSE_INERTIA], lower[s.INVERSE_INERTIA]
    cross_x, cross_y = 0.0 - fma(ay, ia, by * ib), fma(ax, ia, bx * ib)
    own[_LOAD_X], own[_LOAD_Y] = fma(xx, cross_x, xy * cross_y), fma(xy, cross_x, yy * cross_y)
    own[_STOP_MASS] = -1.0 / fma(own[_LOAD_X], cross_x, fma(own[_LOAD_Y], cross_y, ia + ib))
    angle = lower[s.ANGLE] - upper[s.ANGLE]
    side = where_less(hinge[3], angle, where_less(angle, hinge[4], 0.0, 1.0), -1.0)
    kept[_STOP], kept[_SIDE] = where_less(0.0, side * kept[_SIDE], kept[_STOP], 0.0), side
    own[_STOP_LOW], own[_STOP_HIGH] = minimum(side * -1e9, 0.0), maximum(side * -1e9, 0.0)
    action = block[s.ACTION + child - 1]
    own[_MOTOR_MASS] = -1.0 / (ia + ib)
    own[_MOTOR_AIM] = where_less(action, 0.0, hinge[5], -hinge[5]) * own[_MOTOR_MASS]
    most = maximum(action, 0.0 - action) * block[s.STRENGTH] * (torque * DT)
    own[_MOTOR_LOW], own[_MOTOR_HIGH] = 0.0 - most, most
    return _pulled(upper, lower, arms, a, b, kept[_PIN_X], kept[_PIN_Y], kept[_MOTOR] + kept[_STOP])


@inlined
def solve_hinge(
    block: Rows, work: Rows, parent: int, child: int, a: Triple, b: Triple
) -> tuple[Triple, Triple]:
    """One pass over velocities: the motor, then the pin and the stop together."""
    kept, own = joint_rows(block, work, child - 1)
    upper, lower = part_rows(block, parent), part_rows(block, child)
    motor, stop = kept[_MOTOR], kept[_STOP]
    wanted = fma(b[2] - a[2], own[_MOTOR_MASS], motor + own[_MOTOR_AIM])
    kept[_MOTOR] = total = minimum(maximum(wanted, own[_MOTOR_LOW]), own[_MOTOR_HIGH])
    spin_a = fma(motor - total, upper[s.INVERSE_INERTIA], a[2])
    spin_b = fma(total - motor, lower[s.INVERSE_INERTIA], b[2])
    arms = ax, ay, bx, by = own[_AX], own[_AY], own[_BX], own[_BY]
    slip_x = fma(spin_a, ay, b[0]) - fma(spin_b, by, a[0])
    slip_y = fma(spin_b, bx, b[1]) - fma(spin_a, ax, a[1])
    closing = fma(own[_LOAD_X], slip_x, fma(own[_LOAD_Y], slip_y, spin_b - spin_a))
    twist = minimum(maximum(closing * own[_STOP_MASS], own[_STOP_LOW] - stop), own[_STOP_HIGH] - stop)
    x = fma(own[_LOAD_X], twist, fma(own[_XX], slip_x, own[_XY] * slip_y))
    y = fma(own[_LOAD_Y], twist, fma(own[_XY], slip_x, own[_YY] * slip_y))
    kept[_PIN_X], kept[_PIN_Y], kept[_STOP] = kept[_PIN_X] + x, kept[_PIN_Y] + y, stop + twist
    return _pulled(upper, lower, arms, (a[0], a[1], spin_a), (b[0], b[1], spin_b), x, y, twist)


@inlined
def close_hinge(
    block: Rows,
    work: Rows,
    parent: int,
    child: int,
    hinge: Hinge,
    a: Triple,
    b: Triple,
    busy: Tile,
    faults: Tile,
) -> tuple[Triple, Triple, Tile]:
    """One pass over poses in the `busy` lanes. Those where the hinge was far out are marked."""
    kept, own = joint_rows(block, work, child - 1)
    upper, lower = part_rows(block, parent), part_rows(block, child)
    side = kept[_SIDE] * busy
    beyond = (b[2] - a[2] - where_less(side, 0.0, hinge[3], hinge[4])) * side
    twist = clip(beyond - _ANGLE_SLOP, 0.0, _MOST_TURN) * (side * own[_MOTOR_MASS])
    angle_a, angle_b = a[2] - upper[s.INVERSE_INERTIA] * twist, fma(lower[s.INVERSE_INERTIA], twist, b[2])
    ax, ay = _turned(own[_AX], own[_AY], turn_since(upper, angle_a))
    bx, by = _turned(own[_BX], own[_BY], turn_since(lower, angle_b))
    arms = ax, ay, bx, by
    apart_x, apart_y = (b[0] - a[0] + (bx - ax)) * busy, (b[1] - a[1] + (by - ay)) * busy
    xx, xy, yy = _pin_mass(upper, lower, arms)
    x, y = fma(xx, apart_x, xy * apart_y), fma(xy, apart_x, yy * apart_y)
    a, b = _pulled(upper, lower, arms, (a[0], a[1], angle_a), (b[0], b[1], angle_b), x, y, 0.0)
    faults = where_less(SLOP**2, fma(apart_x, apart_x, apart_y * apart_y), 1.0, faults)
    return a, b, where_less(_ANGLE_SLOP, beyond, 1.0, faults)


@inlined
def _turned(x: Tile | float, y: Tile | float, turn: tuple[Tile, Tile]) -> tuple[Tile, Tile]:
    sin, cos = turn
    return fma(cos, x, sin * (y * -1.0)), fma(cos, y, sin * x)


@inlined
def _pin_mass(upper: Rows, lower: Rows, arms: tuple[Tile, Tile, Tile, Tile]) -> Triple:
    """The symmetric matrix that turns the pin's error into the impulse that cancels it."""
    ax, ay, bx, by = arms
    ia, ib = upper[s.INVERSE_INERTIA], lower[s.INVERSE_INERTIA]
    both = upper[s.INVERSE_MASS] + lower[s.INVERSE_MASS]
    xx, yy = fma(ay * ia, ay, fma(by * ib, by, both)), fma(ax * ia, ax, fma(bx * ib, bx, both))
    xy = fma(ay * ia, ax, by * ib * bx)
    scale = 1.0 / (xy * xy - xx * yy)
    return yy * scale, xy * scale, xx * scale


@inlined
def _pulled(
    upper: Rows,
    lower: Rows,
    arms: tuple[Tile, Tile, Tile, Tile],
    a: Triple,
    b: Triple,
    x: Tile,
    y: Tile,
    twist: Tile | float,
) -> tuple[Triple, Triple]:
    ax, ay, bx, by = arms
    ma, mb, back_x, back_y = upper[s.INVERSE_MASS], lower[s.INVERSE_MASS], x * -1.0, y * -1.0
    spin_a = fma(upper[s.INVERSE_INERTIA] * -1.0, fma(ax, y, fma(ay, back_x, twist)), a[2])
    spin_b = fma(lower[s.INVERSE_INERTIA], fma(bx, y, fma(by, back_x, twist)), b[2])
    return (fma(ma, back_x, a[0]), fma(ma, back_y, a[1]), spin_a), (
        fma(mb, x, b[0]),
        fma(mb, y, b[1]),
        spin_b,
    )
