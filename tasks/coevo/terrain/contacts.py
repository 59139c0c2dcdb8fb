"""Where a limb or a wheel touches the ground.

A shape is (half width, half height, radius): a box with a skin, or a disc if its halves are zero.
"""

import math

from coevo.core.jit import inlined, kernel
from coevo.core.tiles import Pointer
from coevo.terrain.ground import Segment, segment, turned
from coevo.terrain.state import (
    CONTACT_COUNT,
    COS,
    FACE,
    FEATURE,
    GAP,
    GRIP,
    GROUNDED,
    MAX_CONTACTS,
    NX,
    NY,
    PUSH,
    RX,
    RY,
    SIN,
    SKIN,
    Lane,
    X,
    Y,
    contact,
)

Shape = tuple[float, float, float]
_FEATURES = 16  # A contact is known from step to step by its segment and one of so many features.


@inlined
def gap(shape: Shape, ends: Segment, cos: float, sin: float) -> float:
    """The space between a shape at the origin and a segment; negative where they overlap."""
    if shape[0] == 0:
        x, y, _ = _nearest(ends)
        return math.sqrt(x * x + y * y) - shape[2] - SKIN
    local = turned(ends, cos, sin)
    return max(_from_segment(shape, local)[0], _from_face(shape, local)[0]) - shape[2] - SKIN


@kernel
def find_contacts(body: Lane, shape: Shape, ground: Pointer, first: int, stop: int) -> None:
    """List a part's contacts with a range of segments. Those that persist keep their impulses."""
    before, count = int(body[CONTACT_COUNT]), 0
    old = (_memory(body, 0), _memory(body, 1), _memory(body, 2), _memory(body, 3))
    # Box2D takes the newest contact first, which is the rightmost for a body that goes forward.
    for index in range(stop - 1, first - 1, -1):
        if shape[0] == 0:
            count = _add_disc(body, count, shape[2], ground, index, first, stop)
        else:
            ends = turned(segment(ground, index, body[X], body[Y]), body[COS], body[SIN])
            count = _add_box(body, count, shape, ends, index * _FEATURES)
    body[CONTACT_COUNT] = count
    kept = 0
    for place in range(count):
        point, known = contact(body, place), False
        feature = int(point[FEATURE])
        for earlier in range(before):
            if old[earlier][0] == feature:
                point[PUSH], point[GRIP] = old[earlier][1], old[earlier][2]
            if old[earlier][0] // _FEATURES == feature // _FEATURES:
                kept, known = kept | 1 << earlier, True
        if not known:
            body[GROUNDED] = 1
    # As in BipedalWalker, leaving any segment clears the flag, even while another is touched.
    if kept != (1 << before) - 1:
        body[GROUNDED] = 0


@inlined
def _memory(body: Lane, place: int) -> tuple[int, float, float]:
    point = contact(body, place)
    return int(point[FEATURE]), point[PUSH], point[GRIP]


@inlined
def _nearest(ends: Segment) -> tuple[float, float, float]:
    """A segment's point nearest to the origin, and how far along it lies."""
    px, py, qx, qy = ends
    dx, dy = qx - px, qy - py
    share = min(max(-(px * dx + py * dy) / (dx * dx + dy * dy), 0.0), 1.0)
    return px + share * dx, py + share * dy, share


@inlined
def _from_segment(shape: Shape, ends: Segment) -> tuple[float, float, float]:
    """A box's distance from a segment's line, and the line's normal toward it."""
    px, py, qx, qy = ends
    side = px * qy - py * qx
    scale = math.copysign(1 / math.sqrt((qx - px) ** 2 + (qy - py) ** 2), side)
    nx, ny = (py - qy) * scale, (qx - px) * scale
    return side * scale - abs(nx) * shape[0] - abs(ny) * shape[1], nx, ny


@inlined
def _from_face(shape: Shape, ends: Segment) -> tuple[float, float, float]:
    """A segment's distance from the face of a box that it clears best, and that face's inward normal."""
    px, py, qx, qy = ends
    beside = max(min(px, qx), -max(px, qx)) - shape[0]
    beyond = max(min(py, qy), -max(py, qy)) - shape[1]
    if beside > beyond:
        return beside, -math.copysign(1.0, px + qx), 0.0
    return beyond, 0.0, -math.copysign(1.0, py + qy)


@inlined
def _add_disc(
    body: Lane, count: int, radius: float, ground: Pointer, index: int, first: int, stop: int
) -> int:
    x, y, share = _nearest(segment(ground, index, body[X], body[Y]))
    if x * x + y * y > (radius + SKIN) ** 2:
        return count
    face, feature = 1.0, index * _FEATURES
    if not 0 < share < 1:
        face, feature, neighbour = -1.0, feature + 1 + int(share), index + 2 * int(share) - 1
        # A corner counts only if the next segment has no nearer point. Otherwise every joint would be a bump.
        if (
            first <= neighbour < stop
            and _nearest(segment(ground, neighbour, body[X], body[Y]))[2] != 1 - share
        ):
            return count
    distance = max(math.sqrt(x * x + y * y), 1e-9)
    nx, ny, arm = -x / distance, -y / distance, (radius + distance - SKIN) / 2
    return _add(body, count, nx, ny, -arm * nx, -arm * ny, distance - radius - SKIN, face, feature)


@inlined
def _add_box(body: Lane, count: int, shape: Shape, ends: Segment, feature: int) -> int:
    """Clip the nearest side of one shape to the face of the other, and keep the ends that touch."""
    width, length, skins = shape[0], shape[1], shape[2] + SKIN
    distance, nx, ny = _from_segment(shape, ends)
    if distance > skins:
        return count
    face_distance, fx, fy = _from_face(shape, ends)
    if face_distance > skins:
        return count
    ax, ay, bx, by = ends
    # The segment wins near ties, so that the choice does not flicker.
    if face_distance > 0.98 * distance + 0.001:
        nx, ny, sign = fx, fy, -1.0
        high, level = (length, -width) if fx else (width, -length)
        low, feature = -high, feature + 8 + (4 if fx else 0) + 2 * (fx + fy > 0)
    else:
        sign, level = 1.0, nx * ax + ny * ay
        low, high = min(ny * ax - nx * ay, ny * bx - nx * by), max(ny * ax - nx * ay, ny * bx - nx * by)
        if abs(nx) > abs(ny):
            ax = bx = -math.copysign(width, nx)
            ay, by, feature = -length, length, feature + 4 + 2 * (nx > 0)
        else:
            ay = by = -math.copysign(length, ny)
            ax, bx, feature = -width, width, feature + 2 * (ny > 0)
    a, b = ny * ax - nx * ay, ny * bx - nx * by
    if max(a, b) < low or min(a, b) > high:
        return count
    cos, sin = body[COS], body[SIN]
    # An end that was cut off goes last. Box2D's order matters in the first step, when the knees buckle.
    for end in (0, 1) if low <= a <= high else (1, 0):
        along = b if end else a
        share = (min(max(along, low), high) - a) / (b - a) if a != b else float(end)
        x, y = ax + share * (bx - ax), ay + share * (by - ay)
        depth = sign * (nx * x + ny * y - level)
        if depth <= skins:
            x, y = x - sign * depth / 2 * nx, y - sign * depth / 2 * ny
            wx, wy, rx, ry = turned((nx, ny, x, y), cos, -sin)
            count = _add(body, count, wx, wy, rx, ry, depth - skins, sign, feature + end)
    return count


@inlined
def _add(
    body: Lane,
    count: int,
    nx: float,
    ny: float,
    rx: float,
    ry: float,
    space: float,
    face: float,
    feature: int,
) -> int:
    """Add a contact. When the list is full, a deeper one takes the place of the shallowest."""
    place = count
    if count == MAX_CONTACTS:
        place = 0
        for other in range(1, count):
            if contact(body, other)[GAP] > contact(body, place)[GAP]:
                place = other
        if contact(body, place)[GAP] <= space:
            return count
    point = contact(body, place)
    point[NX], point[NY], point[RX], point[RY] = nx, ny, rx, ry
    point[GAP], point[FACE], point[FEATURE], point[PUSH], point[GRIP] = space, face, feature, 0, 0
    return min(count + 1, MAX_CONTACTS)
