"""Equilibria of sampled tasks against a dense scan that shares no code with the solvers."""

import itertools

import numpy as np
import pytest
from scipy.spatial import KDTree

from coevo.dynamics.equilibria import find_equilibria
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution


def observed(task, states):
    angles, bounded = np.hsplit(states, [task.shape.cyclic])
    return np.hstack([np.sin(angles), np.cos(angles), bounded])


def rates(task, action, states):
    factors = np.vstack([np.full(len(states), action), observed(task, states).T])
    zero = np.zeros(len(states))
    return np.stack(
        [sum((c * factors[list(term)].prod(axis=0) for c, term in rate), zero) for rate in task.rates], 1
    )


def motion(task, action, states):
    """The largest rate that neither a wall nor viability stops."""
    values = rates(task, action, states)
    bounded = np.arange(task.shape.states) >= task.shape.cyclic
    stopped = bounded & (np.abs(states) == 1) & (values * states > 0)
    if task.viability is not None:
        stopped[:, -1] = values[:, -1] > 0
    return np.abs(np.where(stopped, 0, values)).max(axis=1)


def jacobians(task, action, states):
    steps = 1e-6 * np.eye(task.shape.states)
    return (
        np.stack([rates(task, action, states + h) - rates(task, action, states - h) for h in steps], 2) / 2e-6
    )


def scan(task, action, nodes):
    """Resting states that Gauss-Newton reaches from a grid on each combination of walls."""
    angles, inside = np.linspace(0, 2 * np.pi, 2 * nodes, endpoint=False), np.linspace(-1, 1, nodes + 1)
    resting = []
    for walls in itertools.product((0, -1, 1), repeat=task.shape.bounded):
        axes = [angles] * task.shape.cyclic + [[wall] if wall else inside for wall in walls]
        free = [len(axis) > 1 for axis in axes]
        states = grid = np.array(list(itertools.product(*axes)), float)
        for _ in range(25 * any(free)):
            slopes, values = jacobians(task, action, states)[:, free][:, :, free], rates(task, action, states)
            normal = slopes.mT @ slopes + 1e-11 * np.eye(sum(free))
            states = states.copy()
            states[:, free] -= np.linalg.solve(normal, slopes.mT @ values[:, free, None])[:, :, 0].clip(
                -0.3, 0.3
            )
        states = np.vstack([grid, states])
        states = states[(np.abs(states[:, task.shape.cyclic :]) <= 1).all(axis=1)]
        resting.append(states[motion(task, action, states) < 1e-13])
    return np.vstack(resting)


def check(task, action, nodes):
    found, resting = find_equilibria(task, [action]), scan(task, action, nodes)
    if found.everywhere:
        assert (
            motion(task, action, np.random.default_rng(0).uniform(-1, 1, (99, task.shape.states))).max()
            < 1e-12
        )
        return
    points = np.array([point.state for point in found.points]).reshape(-1, task.shape.states)
    dots = np.array([state for curve in found.curves for state in curve.states]).reshape(
        -1, task.shape.states
    )
    listed = np.vstack([points, dots])
    assert (motion(task, action, listed) < 1e-8).all()
    assert ((listed[:, : task.shape.cyclic] >= 0) & (listed[:, : task.shape.cyclic] < 2 * np.pi)).all()
    assert (np.abs(listed[:, task.shape.cyclic :]) <= 1).all()

    to_point, to_dot = (
        KDTree(observed(task, rows)).query(observed(task, resting))[0] for rows in (points, dots)
    )
    # Around a multiple root, rates are too small for the scan to tell from zero.
    blur = 0.02 if any(point.kind == "non-hyperbolic" for point in found.points) else 1e-6
    assert ((to_point < blur) | (to_dot < (0.06 if found.complete else 0.4))).all()

    for point, jacobian in zip(found.points, jacobians(task, action, points), strict=True):
        free = np.abs(rates(task, action, np.array([point.state]))[0]) < 1e-8
        growth = np.append(np.linalg.eigvals(jacobian[free][:, free]).real, [-1] * point.clipped)
        if task.viability is None and np.abs(growth).min() > 1e-4:
            assert point.kind == (
                "stable" if growth.max() < 0 else "unstable" if growth.min() > 0 else "saddle"
            )
        elif task.viability is not None or np.abs(growth).min() < 1e-9:
            assert point.kind == "non-hyperbolic"


@pytest.mark.parametrize(
    ("shape", "viability", "tasks", "nodes"),
    [
        (Shape(1, 1), False, 30, 12),
        (Shape(1, 1), True, 10, 12),
        (Shape(0, 2), False, 10, 12),
        (Shape(0, 2), True, 10, 12),
        (Shape(2, 0), False, 10, 12),
        (Shape(1, 0), False, 10, 12),
        (Shape(0, 1), False, 10, 12),
        (Shape(1, 2), False, 4, 4),
    ],
    ids=str,
)
def test_all_that_is_listed_rests_and_a_scan_finds_nothing_more(shape, viability, tasks, nodes):
    for index in range(tasks):
        task = Distribution(shape, viability=viability).sample(0, index)
        check(task, 0, nodes)
        check(task, (-1, -0.5, 0.5, 1)[index % 4], nodes)
