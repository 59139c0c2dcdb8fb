"""Lines and areas on two axes, as SVG. matplotlib is too slow to redraw a live page's charts every round."""

import math
from collections.abc import Iterator
from html import escape

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import ArrayLike

from coevo.core.arrays import Doubles
from coevo.report import wording
from coevo.report.figures.style import INK, MUTED
from coevo.report.pages.page import Drawing

_WIDTH, _HEIGHT = 390, 270
_TOP, _RIGHT, _BOTTOM = 10, _WIDTH - 14, _HEIGHT - 42
_DIGIT_WIDTH, _LABEL_WIDTH, _TICK = 7.8, 18, 4
_MARGIN = 0.04
_MARKED_POINTS = 40
_STEPS = [1, 2, 5, 10]


class Plot:
    """The axes take in every point that is drawn, and 0 and 1 too if `unit`. x counts something."""

    def __init__(self, unit: bool = False) -> None:
        self._unit = unit
        self._shapes: list[tuple[str, Doubles]] = []

    def line(self, x: ArrayLike, y: ArrayLike, colour: str) -> None:
        self._add(f'polyline fill="none" stroke="{colour}" stroke-width="2"', x, y)
        if np.size(x) <= _MARKED_POINTS:
            # A round cap on a line of no length is a dot.
            for point in np.column_stack([x, y]):
                self._add(f'polyline stroke="{colour}" stroke-width="5"', *np.transpose([point, point]))

    def area(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, opacity: float) -> None:
        outline = f' stroke="{colour}" stroke-width="10"' if np.size(x) == 1 else ""
        style = f'polygon fill="{colour}" opacity="{opacity}"{outline}'
        self._add(style, np.append(x, np.flip(x)), np.append(low, np.flip(high)))

    def bars(self, edges: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> None:
        """A bar between each edge and the next."""
        self.area(np.repeat(edges, 2)[1:-1], np.repeat(low, 2), np.repeat(high, 2), colour, 0.85)

    def draw(self, x_label: str, y_label: str) -> Drawing:
        x, y = np.concatenate([np.empty((0, 2)), *(points for _, points in self._shapes)]).T
        # On its own narrow range, noise would look like a trend.
        y = np.append(y, [0, 1]) if self._unit else y
        across, up = _span(x), _span(y)
        x_ticks, y_ticks = _ticks(across, whole=True), _ticks(up, whole=not self._unit and not (y % 1).any())
        left = _LABEL_WIDTH * bool(y_label) + 3 * _TICK + _DIGIT_WIDTH * max(map(len, y_ticks.values()))

        def place(points: Doubles) -> Doubles:
            shares = (points - (across[0], up[0])) / (across[1] - across[0], up[1] - up[0])
            return np.asarray(shares * (_RIGHT - left, _TOP - _BOTTOM) + (left, _BOTTOM))

        def parts() -> Iterator[str]:
            for value, label in y_ticks.items():
                _, level = place(np.array([across[0], value]))
                yield f'<path d="M{left:.1f} {level:.1f}H{_RIGHT}" stroke="{MUTED}" opacity="0.18"/>'
                yield f'<text x="{left - 2 * _TICK:.1f}" y="{level + 4:.1f}" text-anchor="end">{label}</text>'
            for value, label in x_ticks.items():
                middle, _ = place(np.array([value, up[0]]))
                yield f'<path d="M{middle:.1f} {_BOTTOM}v{_TICK}" stroke="{MUTED}"/>'
                yield f'<text x="{middle:.1f}" y="{_BOTTOM + 18}">{label}</text>'
            for style, points in self._shapes:
                numbers = " ".join(map(str, place(points).round(1).ravel().tolist()))
                yield f'<{style} points="{numbers}"/>'
            yield f'<path d="M{left:.1f} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="{MUTED}"/>'
            yield f'<text x="{(left + _RIGHT) / 2:.1f}" y="{_HEIGHT - 6}">{escape(x_label)}</text>'
            upright = f"translate(12 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
            yield f'<text transform="{upright}">{escape(y_label)}</text>'

        opening = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
            f'viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="system-ui, sans-serif" font-size="12" '
            f'fill="{INK}" text-anchor="middle" stroke-linecap="round" stroke-linejoin="round">'
        )
        return Drawing("".join([opening, *parts(), "</svg>"]), _WIDTH, _HEIGHT)

    def _add(self, style: str, x: ArrayLike, y: ArrayLike) -> None:
        self._shapes.append((style, np.column_stack([x, y]).astype(np.float64)))


def _span(values: Doubles) -> tuple[float, float]:
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    size = max(abs(low), abs(high))
    # Values that differ only by their rounding are one level.
    margin = _MARGIN * (high - low) if high - low > max(1e-9 * size, 1e-100) else max(_MARGIN * size, 0.5)
    return low - margin, high + margin


def _ticks(span: tuple[float, float], whole: bool) -> dict[float, str]:
    """Round values within a span, each with as many digits as tell it from the next."""
    found = np.asarray(MaxNLocator(6, steps=_STEPS, integer=whole, min_n_ticks=1).tick_values(*span))
    size, step = max(map(abs, span)), float(found[1] - found[0])
    inside = [each for each in found.tolist() if span[0] <= each <= span[1]] or [sum(span) / 2]
    if step >= 100 and step * 1000 > size and 1e4 <= size < 1e15:
        return {each: EngFormatter(sep="").format_eng(each) for each in inside}
    last_digit = math.floor(math.log10(step) + 1e-9)
    if last_digit >= -4 and size < 1e7:
        return {each: wording.number(each, f".{max(0, -last_digit)}f") for each in inside}
    digits = max(1, math.floor(math.log10(size)) - last_digit + 1)
    return {each: wording.number(each, f".{digits}g") for each in inside}
