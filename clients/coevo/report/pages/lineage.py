"""The lineage tree: a column of genomes for each generation, each joined to where it came from."""

import math
from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from coevo.client import Member
from coevo.report.figures.style import INK, tidy
from coevo.report.pages.charts import OTHER
from coevo.report.pages.reading import BREEDING

MAX_ROWS = MAX_COLUMNS = 40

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


def generations(rounds: Sequence[Sequence[Member]]) -> dict[float, list[Member]]:
    """Members by their place in time. A round in which children follow parents has a column for each step."""
    origins, columns = sources(rounds), defaultdict(list)
    for members in rounds:
        depths: dict[Node, int] = {}
        for node in map(_node, members):
            depths[node] = 1 + max((depths.get(source, 0) for source in origins[node]), default=0)
        deepest = max(depths.values())
        for member in members:
            columns[member.round - 1 + depths[_node(member)] / deepest].append(member)
    return dict(sorted(columns.items()))


def draw_lineage(
    axes: Axes, rounds: Sequence[Sequence[Member]], marked: Sequence[Member], colours: Mapping[int, str]
) -> None:
    """`marked` members are numbered from 1, and their ancestry is dark. `colours` go by species.

    The last `MAX_COLUMNS` generations are drawn, with `MAX_ROWS` of each: the marked members, their
    ancestors, and then the fittest.
    """
    origins = sources(rounds)
    numbered = [_node(member) for member in marked]
    dark = ancestry(numbered, origins)

    def interest(member: Member) -> tuple[bool, bool, float]:
        return _node(member) not in numbered, _node(member) not in dark, -member.fitness

    columns = list(generations(rounds).items())[-MAX_COLUMNS:]
    shown = {time: sorted(members, key=interest)[:MAX_ROWS] for time, members in columns}
    places = _places(shown, origins)
    rows = max(map(len, shown.values()))
    width, height = (72 * side / axes.figure.dpi for side in axes.figure.bbox.bounds[2:])
    diameter = min(6, 0.5 * width / len(shown), 0.55 * height / rows)
    for is_dark, colour, thickness in ((False, OTHER, 0.6), (True, INK, 0.9)):
        lines = [
            _link(places[source], places[node])
            for node in places
            for source in origins[node]
            if source in places and (node in dark) == is_dark
        ]
        axes.add_collection(LineCollection(lines, colors=colour, linewidths=thickness, alpha=0.75, zorder=1))
    members = [member for column in shown.values() for member in column]
    edges = [colours.get(member.species, OTHER) for member in members]
    faces = [edge if each.status in BREEDING else "white" for each, edge in zip(members, edges, strict=True)]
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
    margin = 0.5 * (max(x) - min(x)) / (len(shown) - 1) if len(shown) > 1 else 0.5
    axes.set(xlim=(min(x) - margin, max(x) + margin), ylim=(rows / 2 + 0.3, -rows / 2 - 0.3), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="x", style="plain", useOffset=False)
    tidy(axes, "round")
    axes.spines["left"].set_visible(False)


def _node(member: Member) -> Node:
    return member.round, member.key


def _places(
    columns: Mapping[float, Sequence[Member]], origins: Mapping[Node, list[Node]]
) -> dict[Node, Point]:
    """Species stay together, and within one each member goes near its sources, so that few lines cross."""
    places: dict[Node, Point] = {}

    def order(member: Member) -> tuple[int, float, int]:
        heights = [places[source][1] for source in origins[_node(member)] if source in places]
        return member.species, fmean(heights) if heights else math.inf, member.key

    for time, members in columns.items():
        for row, member in enumerate(sorted(members, key=order)):
            places[_node(member)] = (time, row - (len(members) - 1) / 2)
    return places


def _link(start: Point, end: Point) -> list[Point]:
    """An S-curve, which leaves and arrives level."""
    shares = [step / 12 for step in range(13)]
    return [
        (start[0] + (end[0] - start[0]) * t, start[1] + (end[1] - start[1]) * t * t * (3 - 2 * t))
        for t in shares
    ]
