"""Points and arcs at rest, joined into connected curves with evenly spaced states."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from flint import arb, fmpq

from coevo.core.arrays import Doubles
from coevo.dynamics.equilibria.chart import Chart, states_at
from coevo.dynamics.equilibria.column import Rows
from coevo.dynamics.equilibria.result import (
    DOT_SPACING,
    LANDMARK_SPACING,
    Curve,
    Kind,
    Point,
    State,
    as_states,
)

Position = tuple[float, float]
# Gives a point's class and whether it is clipped. That is dear on a curve, and not needed there.
Classifier = Callable[[], tuple[Kind, bool]]
_DOTS_PER_LANDMARK = round(LANDMARK_SPACING / DOT_SPACING)
_MAX_HALVINGS = 40
_MAX_WIDE_CHORDS = 200


@dataclass(eq=False)
class Segment:
    """A horizontal or vertical arc of a chart."""

    chart: Chart
    start: Position
    end: Position

    @cached_property
    def length(self) -> float:
        return float(np.abs(np.diff(self._ends, axis=0)).sum())

    @cached_property
    def _ends(self) -> Doubles:
        return _unwrapped(self.chart, np.array([self.start, self.end]))

    def heights(self, xs: Doubles) -> Doubles:
        return np.full(len(xs), self.start[1])

    def positions(self, distances: Doubles) -> Doubles:
        """The positions at these distances from the start."""
        positions = np.tile(self.start, (len(distances), 1))
        for index, axis in enumerate(self.chart, -len(self.chart)):
            if self.start[index] != self.end[index]:
                positions[:, index] = axis.coordinate(
                    np.interp(distances, (0, self.length), self._ends[:, index])
                )
        return positions


@dataclass(eq=False)
class Branch:
    """An arc on which y is root number `rank` of the `count` real roots of a polynomial."""

    chart: Chart
    start: Position
    end: Position
    rows: Rows
    rank: int
    count: int

    @property
    def length(self) -> float:
        return float(self._outline[1][-1])

    def heights(self, xs: Doubles) -> Doubles:
        # Exact values keep their digits near singular points, where the terms cancel.
        values = [[row(x) for row in self.rows] for x in (fmpq(*x.as_integer_ratio()) for x in xs.tolist())]
        degree = len(self.rows) - 1
        companions = np.tile(np.eye(degree, k=-1), (len(xs), 1, 1))
        for companion, (*lower, lead) in zip(companions, values, strict=True):
            companion[:, -1] = [-float(arb(value / lead)) for value in lower] if lead else 0
        roots = np.linalg.eigvals(companions.clip(-1e150, 1e150))
        real = np.take_along_axis(roots.real, np.argsort(np.abs(roots.imag), axis=1)[:, : self.count], axis=1)
        heights: Doubles = np.sort(real, axis=1)[:, self.rank].clip(-1, 1)
        heights[xs <= self.start[0]], heights[xs >= self.end[0]] = self.start[1], self.end[1]
        return heights

    def positions(self, distances: Doubles) -> Doubles:
        turns, travelled = self._outline
        return self._at(np.interp(distances, travelled, turns))

    def _at(self, turns: Doubles) -> Doubles:
        """Turns run from 0 to pi. They crowd x toward the ends, where an arc may become vertical."""
        xs = np.interp(-np.cos(turns), (-1, 1), (self.start[0], self.end[0]))
        return np.column_stack([xs, self.heights(xs)])

    @cached_property
    def _outline(self) -> tuple[Doubles, Doubles]:
        """Turns close enough to measure the arc by, and the distance to each."""
        turns = np.linspace(0, np.pi, 4 + int((self.end[0] - self.start[0]) / DOT_SPACING))
        outline = self._at(turns)
        outline[0], outline[-1] = self.start, self.end
        for _ in range(_MAX_HALVINGS):
            wide = np.flatnonzero(self._chords(outline) > 2 * DOT_SPACING)
            if not 0 < wide.size < _MAX_WIDE_CHORDS:
                break
            added = (turns[wide] + turns[wide + 1]) / 2
            turns = np.insert(turns, wide + 1, added)
            outline = np.insert(outline, wide + 1, self._at(added), axis=0)
        return turns, np.append(0, np.cumsum(self._chords(outline)))

    def _chords(self, outline: Doubles) -> Doubles:
        chords: Doubles = np.linalg.norm(np.diff(_unwrapped(self.chart, outline), axis=0), axis=1)
        return chords


Arc = Segment | Branch


@dataclass
class Graph:
    """What the charts have found. An area lies between two arcs, and only viability makes one."""

    points: dict[State, tuple[State, Classifier]] = field(default_factory=dict)
    arcs: list[Arc] = field(default_factory=list)
    areas: list[tuple[Arc, Arc]] = field(default_factory=list)

    def add_point(self, chart: Chart, position: Position, classify: Classifier) -> None:
        state = _state(chart, position)
        self.points[_node(state)] = state, classify

    def isolated_points(self) -> list[Point]:
        return [
            Point(state, *classify())
            for node, (state, classify) in self.points.items()
            if node not in self._links
        ]

    def curves(self) -> list[Curve]:
        curves, walked = [], set[Arc]()
        # Starting at a loose end, a curve that does not branch is walked in one go.
        for node in sorted(self._links, key=lambda node: (len(self._links[node]) != 1, node)):
            if walk := self._walk(node, walked):
                members = {arc for arc, _ in walk}
                curves.append(_dotted(walk, [area for area in self.areas if area[0] in members]))
        return curves

    @cached_property
    def _links(self) -> dict[State, list[tuple[Arc, bool, State]]]:
        """For each end of an arc: the arc, whether it leaves from there, and its other end."""
        links = defaultdict(list)
        for arc in self.arcs:
            start, end = (_node(_state(arc.chart, position)) for position in (arc.start, arc.end))
            links[start].append((arc, True, end))
            links[end].append((arc, False, start))
        return links

    def _walk(self, node: State, walked: set[Arc]) -> list[tuple[Arc, bool]]:
        walk, pending = [], list(self._links[node])
        while pending:
            arc, forward, node = pending.pop()
            if arc not in walked:
                walked.add(arc)
                walk.append((arc, forward))
                pending += self._links[node]
        return walk


def _dotted(walk: list[tuple[Arc, bool]], areas: list[tuple[Arc, Arc]]) -> Curve:
    marks = np.cumsum([0.0, *(arc.length for arc, _ in walk)])
    count = _DOTS_PER_LANDMARK * max(1, round(marks[-1] / LANDMARK_SPACING))
    distances = (np.arange(count) + 0.5) * marks[-1] / count
    parts = []
    for (arc, forward), (low, high) in zip(walk, pairwise(marks), strict=True):
        own = distances[(low <= distances) & (distances < high)]
        if own.size:
            parts.append(states_at(arc.chart, arc.positions(own - low if forward else high - own)))
    states = as_states(np.concatenate(parts)) if parts else (_state(walk[0][0].chart, walk[0][0].start),)
    landmarks = states[min(_DOTS_PER_LANDMARK // 2, len(states) - 1) :: _DOTS_PER_LANDMARK]
    inner_landmarks = _filling(areas, LANDMARK_SPACING)
    return Curve(states + _filling(areas, DOT_SPACING), inner_landmarks or landmarks)


def _filling(areas: list[tuple[Arc, Arc]], spacing: float) -> tuple[State, ...]:
    """The nodes of one square grid that lie in the areas."""
    states: list[State] = []
    for low, high in areas:
        across = low.chart[0]
        span = (
            (-1.0, 1.0) if across.centre is None else (across.centre - np.pi / 2, across.centre + np.pi / 2)
        )
        xs, ys = across.coordinate(_centres(*span, spacing)), _centres(-1, 1, spacing)
        xs = xs[(low.start[0] <= xs) & (xs < low.end[0])]
        columns, rows = np.nonzero((low.heights(xs)[:, None] <= ys) & (ys < high.heights(xs)[:, None]))
        states += as_states(states_at(low.chart, np.column_stack([xs[columns], ys[rows]])))
    return tuple(states)


def _centres(low: float, high: float, spacing: float) -> Doubles:
    count = round((high - low) / spacing)
    return low + (np.arange(count, dtype=np.float64) + 0.5) * (high - low) / count


def _state(chart: Chart, position: Position) -> State:
    return as_states(states_at(chart, np.array([position])))[0]


def _node(state: State) -> State:
    """Rounded, so that charts agree on their seams."""
    return tuple(round(value, 12) for value in state)


def _unwrapped(chart: Chart, positions: Doubles) -> Doubles:
    return np.column_stack(
        [axis.variable(positions[:, index]) for index, axis in enumerate(chart, -len(chart))]
    )
