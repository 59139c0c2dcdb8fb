"""Whether a task's time step is short enough for its equations.

A step is unstable at a state if it fails to shrink some small disturbance, and leaves that disturbance much
larger than the equations would. That covers fast decay, which overshoots, and fast oscillation, which gains
energy. Growth that the equations themselves have, as at the top of a pendulum, is no fault of the step.
"""

import bisect

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument, quote
from coevo.core.pool import check_cancelled
from coevo.dynamics.reference import rates
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import spread_points
from coevo.dynamics.task import MAX_STEPS, DynamicsTask

# Euler's step adds this much to an oscillation of about 12 steps a period, and 2% to the pendulum's.
EXCESS_GROWTH = 1.125
# No eigenvalue of a smaller size than this, times dt, gives that excess.
SAFE_STEP = 0.45
UNSTABLE_SHARE = 0.02
PROBES = 256
SETTLING_STEPS = 16
# Bounds the time that the largest tasks take, by giving them fewer probes.
_MAX_WORK = 2e7
_ROUND_STEPS = [float(f"{digit}e{power}") for power in range(1, -7, -1) for digit in (5, 2, 1)]


def check_stable(task: DynamicsTask) -> None:
    """Refuse a task whose step is unstable, unless it is `admitted`."""
    if task.system:
        # Its steps are checked as they are taken. This refuses one that is too large to simulate.
        Simulator(task, ResolvedReward())
    if task.admitted or is_stable(task):
        return
    problem = f"the integrator's step is unstable on {quote(task.name) if task.name else 'this task'}"
    problem += ", whose equations change too fast for it, so its results would mean nothing"
    shorter = [dt for dt in _ROUND_STEPS if dt < task.dt]
    # A step on the edge of stability is still far from accurate, so leave a margin.
    place = bisect.bisect_left(shorter, True, key=lambda dt: _is_stable(task, 2 * dt))
    if place == len(shorter):
        raise InvalidArgument(f"{problem}; no dt is short enough, so make the coefficients smaller")
    steps = round(task.steps * task.dt / shorter[place])
    duration = f", and steps = {steps} to keep the episode's duration" if steps <= MAX_STEPS else ""
    raise InvalidArgument(f"{problem}; set dt = {shorter[place]:g}{duration}")


def is_stable(task: DynamicsTask) -> bool:
    """Whether the step is stable nearly everywhere that episodes go."""
    return bool(task.system) or _is_stable(task, task.dt)


def _is_stable(task: DynamicsTask, dt: float) -> bool:
    fastest = _fastest_rate(task)
    if dt * fastest <= SAFE_STEP:
        return True
    size = sum(len(term.factors) + 1 for rate in task.rates for term in rate) + 10 * task.shape.states**2
    states, actions = spread_points(task, int(np.clip(_MAX_WORK / (size * task.shape.states), 4, PROBES)))
    # Look where accurate steps lead too: the task's own may circle an unstable point without touching it.
    for settling_dt in (dt, SAFE_STEP / fastest):
        check_cancelled()
        settled = _settled(task, settling_dt, states, actions)
        if _unstable(task, dt * _jacobians(task, settled, actions)).mean() > UNSTABLE_SHARE:
            return False
    return True


def _fastest_rate(task: DynamicsTask) -> float:
    """A bound on the size of the Jacobian's eigenvalues at any state, since no factor exceeds 1."""
    shape = task.shape
    bounds = np.zeros((shape.states, shape.states))
    for row, rate in enumerate(task.rates):
        for coefficient, factors in rate:
            for factor in factors:
                if factor >= shape.actions:
                    bounds[row, shape.state_of(factor)] += abs(coefficient)
    return float(np.abs(np.linalg.eigvals(bounds)).max())


def _settled(task: DynamicsTask, dt: float, states: Doubles, actions: Doubles) -> Doubles:
    """The states some steps later, when they have left the places that episodes only pass through."""
    # Most tasks never get here, and numba is slow to load.
    from coevo.dynamics.transitions import transition

    later, _ = transition(Simulator(task, ResolvedReward(), dt), states, actions, SETTLING_STEPS)
    return later.astype(np.float64)


def _jacobians(task: DynamicsTask, states: Doubles, actions: Doubles) -> Doubles:
    """Each rate's slope along each variable, at each state. A variable pressed to a wall has none."""
    count, cyclic, nudge = task.shape.states, task.shape.cyclic, 1e-6
    nudged = states[:, None] + nudge * np.eye(count + 1, count, -1)
    values = rates(task, nudged, np.repeat(actions[:, None], count + 1, axis=1))
    slopes = (values[:, 1:] - values[:, :1]).transpose(0, 2, 1) / nudge
    pressed = (np.arange(count) >= cyclic) & (np.abs(states) == 1) & (values[:, 0] * states > 0)
    return np.where(pressed[:, :, None], 0, slopes)


def _unstable(task: DynamicsTask, changes: Doubles) -> NDArray[np.bool_]:
    """Whether the step is unstable for each Jacobian, given times dt."""
    cyclic = task.shape.cyclic
    steps = np.eye(task.shape.states) + changes
    if task.integrator == "semi-implicit":
        steps[:, :cyclic] += changes[:, :cyclic, cyclic:] @ changes[:, cyclic:]
    # Sorting pairs each of the step's modes with one of the equations'.
    growth = np.sort(np.abs(np.linalg.eigvals(steps)))
    true_growth = np.exp(np.minimum(np.sort(np.linalg.eigvals(changes).real), 100))
    return np.asarray(((growth > 0.9999) & (growth > EXCESS_GROWTH * true_growth)).any(axis=1))
