"""The memory of a block of episodes: a row for each quantity, and a lane for each episode.

The solver reads whole rows as tiles. Work that branches, such as finding contacts, reads a single `Lane`.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model
from numpy.typing import NDArray

from coevo.core.jit import inlined
from coevo.core.tiles import LANES, Pointer, Rows
from coevo.core.tiles.model import RowsType, define

DT = 1 / 50
GRAVITY = 10.0
SKIN = 0.01  # Ground and polygons are this much thicker than their outlines, as in Box2D.
SLOP = 0.005  # The overlap that contacts keep, so that they persist.
RAYS, RAY_LANES = 10, 16

# An episode. CURSOR is the segment of ground under the body, and IDLE counts steps without new ground.
RUNNING, CAUSE, LENGTH, STEPS, REWARD, POINTS, CURSOR, FINISH, FURTHEST, IDLE = range(10)
FRICTION, STRENGTH, LAST_X, LAST_TILT, TAKEOFF, MILESTONE, WEIGHTS = range(10, 17)
ACTION = WEIGHTS + 9
OBSERVATION = ACTION + 4
# Each joint keeps its impulses, from which the next step's solution starts.
JOINTS, JOINT_ROWS = OBSERVATION + 24, 5
PARTS = JOINTS + 4 * JOINT_ROWS

# A rigid part. Part 0 is the trunk. SENSED is GROUNDED as it stood before the latest search for contacts.
X, Y, ANGLE, VX, VY, SPIN, INVERSE_MASS, INVERSE_INERTIA = range(8)
OLD_X, OLD_Y, OLD_ANGLE, COS, SIN, GROUNDED, SENSED, CONTACT_COUNT, CONTACTS = range(8, 17)
# A contact: its normal, its arm from the centre, the gap, and its impulses. FACE is 1 where the part
# meets a face of the ground, and -1 where it meets a corner.
NX, NY, RX, RY, GAP, FACE, PUSH, GRIP, FEATURE, CONTACT_ROWS = range(10)
MAX_CONTACTS = 4
PART_ROWS = CONTACTS + MAX_CONTACTS * CONTACT_ROWS
STATE_ROWS = PARTS + 5 * PART_ROWS

Lane = NDArray[Any]


def lane_of(block: Rows, lane: int) -> Lane:
    """One episode's rows, which read as float64."""
    return block[:, lane]


def below(lane: Lane, row: int) -> Lane:
    """The same lane, with its rows counted from `row`."""
    return lane[row:]


def ray_rows(words: Pointer) -> Rows:
    """Words as tiles with a lane for each ray."""
    return words.reshape(-1, RAY_LANES)


@inlined
def part(lane: Lane, index: int) -> Lane:
    return below(lane, PARTS + index * PART_ROWS)


@inlined
def contact(body: Lane, index: int) -> Lane:
    return below(body, CONTACTS + index * CONTACT_ROWS)


class _LaneType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lane")


_LANE, _FLOATS = _LaneType(), ir.FloatType().as_pointer()


@register_model(_LaneType)
class _LaneModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lane: _LaneType) -> None:
        super().__init__(manager, lane, _FLOATS)


def _place(context: Any, builder: Any, signature: Any, values: Any, stride: int = LANES) -> Any:
    index = context.cast(builder, values[1], signature.args[1], types.int64)
    return builder.gep(builder.bitcast(values[0], _FLOATS), [builder.mul(index, index.type(stride))], True)


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fpext(builder.load(_place(context, builder, signature, values)), ir.DoubleType())


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = context.cast(builder, values[2], signature.args[2], types.float32)
    builder.store(value, _place(context, builder, signature, values))
    return context.get_dummy_value()


define(lane_of, lambda block, lane: _LANE, lambda *call: _place(*call, stride=1))  # type: ignore[misc]
define(below, lambda lane, row: _LANE, _place)
define(
    operator.getitem,
    lambda lane, row: types.float64 if lane == _LANE else None,
    _load,
    (_LaneType, types.Integer),
)
define(
    operator.setitem,
    lambda lane, row, value: types.none if lane == _LANE else None,
    _store,
    (_LaneType, types.Integer, types.Any),
)
define(
    ray_rows,
    lambda words: RowsType(types.float32, RAY_LANES, 1),
    lambda context, builder, signature, values: builder.bitcast(
        values[0], context.get_value_type(signature.return_type)
    ),
)
