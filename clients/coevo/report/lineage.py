"""The lineage tree: a column of genomes for each round, each joined to where it came from."""

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from coevo.client import Member
from coevo.report.charts import OTHER
from coevo.report.style import INK, tidy

MAX_ROWS = 40

# A genome in a round: the round's number, and the genome's key.
Node = tuple[int, int]
Point = tuple[float, float]


def sources(rounds: Sequence[Sequence[Member]]) -> dict[Node, list[Node]]:
    """Where each member came from: its own last appearance, or else each of its parents'."""
    latest: dict[int, Node] = {}
    found: dict[Node, list[Node]] = {}
    for members in rounds:
        present = {member.key: _node(member) for member in members}
        # A parent that survives into its child's round still bred in the round before.
        known = ChainMap(latest, present)
        for member in members:
            keys = [member.key] if member.key in latest else dict.fromkeys(member.parent_keys)
            found[_node(member)] = [known[key] for key in keys if key in known]
        latest |= present
    return found


def ancestry(nodes: Sequence[Node], origins: Mapping[Node, list[Node]]) -> set[Node]:
    """The nodes, and all that they came from."""
    found, waiting = set(), [node for node in nodes if node in origins]
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += origins[node]
    return found


def draw_lineage(
    axes: Axes, rounds: Sequence[Sequence[Member]], marked: Sequence[Member], colours: Mapping[int, str]
) -> None:
    """`marked` members are numbered from 1, and their ancestry is dark. `colours` go by species.

    Of a large round, `MAX_ROWS` are drawn: the marked members, their ancestors, and then the fittest.
    """
    origins = sources(rounds)
    numbered = [_node(member) for member in marked]
    dark = ancestry(numbered, origins)

    def interest(member: Member) -> tuple[bool, bool, float]:
        return _node(member) not in numbered, _node(member) not in dark, -member.fitness

    shown = [sorted(members, key=interest)[:MAX_ROWS] for members in rounds]
    places = _places(shown, origins)
    rows = max(map(len, shown))
    width, height = 72 * axes.figure.bbox.size / axes.figure.dpi
    diameter = min(6, 0.5 * width / len(rounds), 0.55 * height / rows)
    for is_dark, colour, thickness in ((False, OTHER, 0.6), (True, INK, 0.9)):
        lines = [
            _link(places[source], places[node])
            for node in places
            for source in origins[node]
            if source in places and (node in dark) == is_dark
        ]
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=thickness, alpha=0.75, zorder=1))
    members = [member for column in shown for member in column]
    edges = [colours.get(member.species, OTHER) for member in members]
    faces = [edge if each.status == "kept" else "white" for each, edge in zip(members, edges, strict=True)]
    x, y = zip(*(places[_node(member)] for member in members), strict=True)
    axes.scatter(x, y, diameter**2, facecolors=faces, edgecolors=edges, linewidths=1, zorder=2)
    for label, node in enumerate(numbered, 1):
        if node in places:
            axes.plot(*places[node], "o", ms=12, mfc=INK, mec="white", mew=0.8, zorder=3)
            axes.text(
                *places[node],
                str(label),
                color="white",
                size=7.5,
                weight="bold",
                ha="center",
                va="center_baseline",
            )
    axes.set(xlim=(min(x) - 0.5, max(x) + 0.5), ylim=(rows / 2 + 0.3, -rows / 2 - 0.3), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    tidy(axes, "round")
    axes.spines["left"].set_visible(False)


def _node(member: Member) -> Node:
    return member.round, member.key


def _places(rounds: Sequence[Sequence[Member]], origins: Mapping[Node, list[Node]]) -> dict[Node, Point]:
    """Species stay together, and within one each member goes near its sources, so that few lines cross."""
    places: dict[Node, Point] = {}

    def order(member: Member) -> tuple[int, float, int]:
        heights = [places[source][1] for source in origins[_node(member)] if source in places]
        return member.species, fmean(heights) if heights else math.inf, member.key

    for members in rounds:
        for row, member in enumerate(sorted(members, key=order)):
            places[_node(member)] = (member.round, row - (len(members) - 1) / 2)
    return places


def _link(start: Point, end: Point) -> list[Point]:
    """An S-curve, which leaves and arrives level."""
    shares = [step / 12 for step in range(13)]
    return [
        (start[0] + (end[0] - start[0]) * t, start[1] + (end[1] - start[1]) * t * t * (3 - 2 * t))
        for t in shares
    ]
