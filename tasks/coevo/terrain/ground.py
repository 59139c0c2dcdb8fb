"""Questions about the ground: a line of points from left to right, stored as x and y in turn."""

import math

from coevo.core.jit import inlined
from coevo.core.tiles import Pointer, fma, minimum, where_less
from coevo.terrain.state import CURSOR, POINTS, SKIN, Lane, ray_rows

Segment = tuple[float, float, float, float]
Outline = tuple[tuple[float, float], ...]


@inlined
def segment(ground: Pointer, index: int, x: float, y: float) -> Segment:
    """A segment's two ends, relative to a point."""
    at = 2 * index
    return ground[at] - x, ground[at + 1] - y, ground[at + 2] - x, ground[at + 3] - y


@inlined
def turned(ends: Segment, cos: float, sin: float) -> Segment:
    """A segment in the frame of a turned part."""
    px, py, qx, qy = ends
    return cos * px + sin * py, cos * py - sin * px, cos * qx + sin * qy, cos * qy - sin * qx


@inlined
def span(lane: Lane, ground: Pointer, left: float, right: float) -> tuple[int, int]:
    """The segments from `left` to `right`, as a range. Beyond an end of the ground, it is the last one."""
    first, last = int(lane[CURSOR]), int(lane[POINTS]) - 2
    while first > 0 and ground[2 * first] > left:
        first -= 1
    while first < last and ground[2 * first + 2] < left:
        first += 1
    stop = first + 1
    while stop <= last and ground[2 * stop] <= right:
        stop += 1
    return first, stop


@inlined
def highest(ground: Pointer, first: int, stop: int) -> float:
    """The highest point of a range of segments."""
    top = ground[2 * first + 1]
    for point in range(first + 1, stop + 1):
        top = max(top, ground[2 * point + 1])
    return float(top)


@inlined
def height(lane: Lane, ground: Pointer, x: float) -> float:
    px, py, qx, qy = segment(ground, span(lane, ground, x, x)[0], x, 0.0)
    return py + (qy - py) * min(max(px / (px - qx), 0.0), 1.0) if qx > px else min(py, qy)


@inlined
def touches(
    lane: Lane, ground: Pointer, outline: Outline, reach: float, x: float, y: float, cos: float, sin: float
) -> bool:
    """Whether a convex, anticlockwise outline within `reach` of (x, y) meets the ground or is under it."""
    first, stop = span(lane, ground, x - reach, x + reach)
    lowest = math.inf
    for u, v in outline:
        lowest = min(lowest, sin * u + cos * v)
    if highest(ground, first, stop) < y + lowest - 2 * SKIN:
        return False
    for index in range(first, stop):
        if not _apart(outline, turned(segment(ground, index, x, y), cos, sin)):
            return True
    return y < height(lane, ground, x)


@inlined
def _apart(outline: Outline, ends: Segment) -> bool:
    px, py, qx, qy = ends
    low, high = math.inf, -math.inf
    for u, v in outline:
        side = (qx - px) * (v - py) - (qy - py) * (u - px)
        low, high = min(low, side), max(high, side)
    if max(low, -high) > 2 * SKIN * math.sqrt((qx - px) ** 2 + (qy - py) ** 2):
        return True
    a, b = outline[-1]
    for u, v in outline:
        nx, ny = v - b, a - u
        if min(nx * (px - u) + ny * (py - v), nx * (qx - u) + ny * (qy - v)) > 2 * SKIN * math.hypot(nx, ny):
            return True
        a, b = u, v
    return False


@inlined
def cast(lane: Lane, ground: Pointer, x: float, y: float, reach: float, words: Pointer) -> None:
    """Rows 0 and 1 of `words` hold rays that point rightward. Row 2 takes the share of each that is free."""
    rays = ray_rows(words)
    across, up = rays[0], rays[1]
    nearest = across * 0.0 + 1.0
    first, stop = span(lane, ground, x, x + reach)
    for index in range(first, stop):
        px, py, qx, qy = segment(ground, index, x, y)
        # A ray enters the ground where the left end lies to its right, and the right end does not.
        left, right = fma(across, py, up * -px), fma(across, qy, up * -qx)
        share = (px * qy - py * qx) / (right - left)
        share = where_less(0.0, left, 1.0, where_less(right, 0.0, 1.0, where_less(share, 0.0, 1.0, share)))
        nearest = minimum(share, nearest)
    rays[2] = nearest
