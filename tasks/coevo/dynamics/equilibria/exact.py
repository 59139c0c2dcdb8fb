"""All equilibria of a task with one or two state variables."""

import threading

from flint import ctx

from coevo.dynamics.equilibria.actions import Rate
from coevo.dynamics.equilibria.chart import charts
from coevo.dynamics.equilibria.pieces import Graph
from coevo.dynamics.equilibria.result import Findings
from coevo.dynamics.equilibria.sweep import Sweep
from coevo.dynamics.polynomial import Shape

# A resultant's degree squared, times the bits of its coefficients.
MAX_WORK = 10**8

# FLINT has one working precision for the whole process.
_PRECISION = threading.Lock()


def solve(shape: Shape, rates: list[Rate], viability: int | None) -> Findings | None:
    """None if the task has too many variables, or would take too long."""
    if shape.states > 2:
        return None
    with _PRECISION, ctx.workprec(ctx.prec):
        sweeps = [Sweep(chart) for chart in charts(shape, rates, viability)]
        if not _affordable(sweeps[0]):
            return None
        graph = Graph()
        whole = [sweep.add_to(graph) for sweep in sweeps]
        return Findings(everywhere=True) if all(whole) else Findings(graph.isolated_points(), graph.curves())


def _affordable(sweep: Sweep) -> bool:
    pairs = [(sweep.carrier, sweep.carrier), (sweep.chart[0].rate, sweep.chart[-1].rate)]
    for first, second in pairs:
        if first and second:
            (width, height), (other_width, other_height) = first.degrees(), second.degrees()
            degree = width * other_height + other_width * height
            bits = max(value.bit_length() for value in first.coeffs() + second.coeffs())
            if degree**2 * bits * (height + other_height) > MAX_WORK:
                return False
    return True
