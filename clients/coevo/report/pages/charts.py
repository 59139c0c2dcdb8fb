"""A page's charts. They hold no title, legend or user's words: the page sets those."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from PIL import Image

from coevo.core.arrays import Doubles
from coevo.report.figures.style import BLUE, MUTED, PALETTE, new_figure, tidy
from coevo.report.pages.page import Drawing, Picture, image_of
from coevo.report.pages.plot import Plot

SIZE = (3.9, 2.7)
_WIDE, _NARROW = 11.0, 4.4
OTHER = "#c5cad3"

Values = Sequence[float | None]
Series = tuple[Sequence[int], Values]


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
) -> Drawing:
    """A line for each colour, which passes over missing values. With `unit`, 0 and 1 are in view."""
    return overlay_chart({colour: (x, values) for colour, values in lines.items()}, x_label, y_label, unit)


def overlay_chart(lines: Mapping[str, Series], x_label: str, y_label: str, unit: bool = False) -> Drawing:
    """The same, where each line has its own x."""
    plot = Plot(unit)
    for colour, (x, values) in lines.items():
        points = np.array([x, values], np.float64)
        across, up = points[:, ~np.isnan(points[1])]
        plot.line(across, up, colour)
    return plot.draw(x_label, y_label)


def spread_chart(spreads: Mapping[int, Doubles], y_label: str) -> Drawing:
    """Each round's mean, in bands that hold half and four fifths of its values: see `StoredRound.spreads`."""
    plot, rounds = Plot(unit=True), list(spreads)
    mean, low, lower, upper, high = np.transpose(list(spreads.values()))
    plot.area(rounds, low, high, BLUE, 0.15)
    plot.area(rounds, lower, upper, BLUE, 0.15)
    plot.line(rounds, mean, BLUE)
    return plot.draw("round", y_label)


def stacked_chart[Label: Hashable](
    rounds: Sequence[int], counts: Sequence[Counter[Label]], colours: Mapping[Label, str]
) -> Drawing:
    """Each round's tasks by label. Labels without a colour share the top layer."""
    edges = [rounds[0] - 0.5, *np.add(rounds[:-1], rounds[1:]) / 2, rounds[-1] + 0.5]
    layers = [(colour, [own[label] for own in counts]) for label, colour in colours.items()]
    rest = [sum(count for label, count in own.items() if label not in colours) for own in counts]
    plot, floor = Plot(), np.zeros(len(rounds))
    for colour, heights in [*layers, (OTHER, rest)]:
        plot.bars(edges, floor, floor + heights, colour)
        floor = floor + heights
    return plot.draw("round", "tasks")


def episode_chart(values: Sequence[float], colours: Sequence[str], y_label: str) -> Drawing:
    """A bar for each episode, from the worst to the best."""
    plot = Plot()
    for place, each in enumerate(np.argsort(values, kind="stable"), 1):
        plot.bars([place - 0.5, place + 0.5], [0], [values[each]], colours[each])
    return plot.draw("held-out episodes, from the worst to the best", y_label)


def finish(figure: Figure, axes: Axes, x_label: str, y_label: str) -> Image.Image:
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(axis="y", color=MUTED, alpha=0.15)
    axes.set_axisbelow(True)
    tidy(axes, x_label, y_label)
    return image_of(figure)
