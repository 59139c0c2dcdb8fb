"""All equilibria of a task with one or two state variables."""

import threading
from contextlib import suppress

from flint import ctx

from coevo.dynamics.equilibria.actions import Rate
from coevo.dynamics.equilibria.chart import charts
from coevo.dynamics.equilibria.pieces import Graph
from coevo.dynamics.equilibria.result import Findings
from coevo.dynamics.equilibria.sweep import Sweep
from coevo.dynamics.polynomial import Shape

# Roughly, the bits of all the polynomials that are computed: a few seconds' work.
BUDGET = 10**9

# FLINT has one working precision for the whole process.
_PRECISION = threading.Lock()


class _OverBudget(Exception):
    pass


def solve(shape: Shape, rates: list[Rate], viability: int | None) -> Findings | None:
    """None if the task has too many variables, or needs more work than the budget."""
    if shape.states > 2:
        return None
    left = BUDGET

    def spend(work: int) -> None:
        nonlocal left
        left -= work
        if left < 0:
            raise _OverBudget

    with _PRECISION, ctx.workprec(ctx.prec), suppress(_OverBudget):
        graph = Graph()
        whole = [Sweep(chart, spend).add_to(graph) for chart in charts(shape, rates, viability)]
        return Findings(everywhere=True) if all(whole) else Findings(graph.isolated_points(), graph.curves())
    return None
