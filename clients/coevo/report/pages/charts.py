"""A page's charts. They hold no title, legend or user's words: the page sets those."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from PIL import Image

from coevo.report.figures.style import BLUE, MUTED, PALETTE, new_figure, tidy
from coevo.report.pages.page import Picture, image_of

SIZE = (3.9, 2.7)
_WIDE, _NARROW = 11.0, 4.4
OTHER = "#c5cad3"
_MARKED_POINTS = 40

Values = Sequence[float | None]


def new_chart(width: float = SIZE[0], height: float = SIZE[1]) -> tuple[Figure, Axes]:
    figure = new_figure(width, height)
    return figure, figure.subplots()


def wide_picture(caption: str, height: float, draw: Callable[[Axes], None]) -> Picture:
    """A picture for a whole row. It is drawn again for a narrow screen, to keep its labels legible."""
    images = []
    for width in (_WIDE, _NARROW):
        figure, axes = new_chart(width, height)
        draw(axes)
        images.append(image_of(figure))
    return Picture("", caption, images[0], narrow=images[1])


def stacking_picture(caption: str, figure: Figure) -> Picture:
    """A titled figure whose panels stand in a row. On a narrow screen they stand in a column."""
    title = figure.get_suptitle()
    figure.suptitle("")
    wide, panels = image_of(figure), figure.axes
    figure.set_size_inches(_NARROW, SIZE[1] * len(panels))
    grid = figure.add_gridspec(len(panels))
    for row, axes in enumerate(panels):
        axes.set_subplotspec(grid[row])
    return Picture(title, caption, wide, narrow=image_of(figure))


def commonest[Label: Hashable](labels: Counter[Label]) -> dict[Label, str]:
    """A colour for each of the commonest labels, as far as the colours go."""
    return {label: colour for (label, _), colour in zip(labels.most_common(), PALETTE, strict=False)}


def line_chart(
    x: Sequence[int], lines: Mapping[str, Values], x_label: str, y_label: str, unit: bool = False
) -> Image.Image:
    """A line for each colour, which passes over missing values. With `unit`, 0 and 1 are in view."""
    figure, axes = new_chart()
    if unit:
        _keep_unit_range(axes)
    for colour, values in lines.items():
        _line(axes, x, values, colour)
    return finish(figure, axes, x_label, y_label)


def spread_chart(rounds: Sequence[int], values: Sequence[Sequence[float]], y_label: str) -> Image.Image:
    """Each round's mean, in bands that hold half and four fifths of its values."""
    figure, axes = new_chart()
    _keep_unit_range(axes)
    x = [number for number, own in zip(rounds, values, strict=True) if own]
    low, lower, upper, high = np.transpose([np.percentile(own, [10, 25, 75, 90]) for own in values if own])
    for band in ((low, high), (lower, upper)):
        axes.fill_between(x, *band, color=BLUE, alpha=0.15, linewidth=0 if len(x) > 1 else 8)
    _line(axes, x, [fmean(own) for own in values if own], BLUE)
    return finish(figure, axes, "round", y_label)


def stacked_chart[Label: Hashable](
    rounds: Sequence[int], counts: Sequence[Counter[Label]], colours: Mapping[Label, str]
) -> Image.Image:
    """Each round's tasks by label. Labels without a colour share the top layer."""
    figure, axes = new_chart()
    edges = [rounds[0] - 0.5, *np.add(rounds[:-1], rounds[1:]) / 2, rounds[-1] + 0.5]
    layers = [(colour, [own[label] for own in counts]) for label, colour in colours.items()]
    rest = [sum(count for label, count in own.items() if label not in colours) for own in counts]
    floor = np.zeros(len(rounds))
    for colour, heights in [*layers, (OTHER, rest)]:
        axes.stairs(floor + heights, edges, baseline=floor, fill=True, color=colour, alpha=0.85, linewidth=0)
        floor = floor + heights
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, floor.max()))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return finish(figure, axes, "round", "tasks")


def episode_chart(values: Sequence[float], colours: Sequence[str], y_label: str) -> Image.Image:
    """A bar for each episode, from the worst to the best."""
    figure, axes = new_chart()
    order = np.argsort(values, kind="stable")
    heights, shades = np.take(values, order), [colours[each] for each in order]
    axes.bar(range(1, len(order) + 1), heights, 1, color=shades, alpha=0.85)
    return finish(figure, axes, "held-out episodes, from the worst to the best", y_label)


def _keep_unit_range(axes: Axes) -> None:
    # On its own narrow range, noise would look like a trend.
    axes.update_datalim([(0, 0), (0, 1)], updatex=False)


def _line(axes: Axes, x: Sequence[int], values: Values, colour: str) -> None:
    points = np.array([point for point in zip(x, values, strict=True) if point[1] is not None], np.float64)
    marker = "o" if len(points) <= _MARKED_POINTS else ""
    axes.plot(*points.reshape(-1, 2).T, color=colour, linewidth=1.6, marker=marker, ms=3)


def finish(figure: Figure, axes: Axes, x_label: str, y_label: str) -> Image.Image:
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", color=MUTED, alpha=0.15)
    axes.set_axisbelow(True)
    tidy(axes, x_label, y_label)
    return image_of(figure)
