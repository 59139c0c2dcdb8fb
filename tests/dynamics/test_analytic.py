from dataclasses import replace

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.dynamics.analytic import analytic_bumps
from coevo.dynamics.builtin import TASK15
from coevo.dynamics.equations import parse_equation
from coevo.dynamics.equilibria import find_equilibria
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask, Reward

CB = Shape(1, 1)


def bumps(task, treatment="stable"):
    return analytic_bumps(replace(task, reward=Reward(f"analytic-{treatment}")))


def written(*rates, shape=CB):
    return DynamicsTask(shape, tuple(parse_equation(rate, shape) for rate in rates))


@pytest.mark.parametrize(
    ("treatment", "scores"),
    [("stable", [1, 0.25, -0.25, -1]), ("unstable", [-1, -0.25, 0.25, 1]), ("saddle", [-1, -0.25, 1, 0.25])],
)
def test_each_equilibrium_adds_the_score_of_its_class(treatment, scores):
    score = dict(zip(["stable", "non-hyperbolic", "saddle", "unstable"], scores, strict=True))
    points = [point for action in (-1, -0.5, 0, 0.5, 1) for point in find_equilibria(TASK15, [action]).points]
    expected = sorted((np.sin(p.state[0]), np.cos(p.state[0]), p.state[1], score[p.kind]) for p in points)
    rows = bumps(TASK15, treatment)
    assert rows.dtype == np.float32
    assert len(rows) == 20
    assert all(np.abs(rows - row).max(axis=1).min() < 1e-6 for row in expected)


@pytest.mark.parametrize("shape", [CB, Shape(2, 0), Shape(1, 1, 2)])
def test_unstable_is_the_exact_negation_of_stable(shape):
    for index in range(5):
        task = Distribution(shape).sample(1, index)
        assert np.array_equal(bumps(task, "unstable"), bumps(task) * ([1] * shape.observations + [-1]))


def test_bumps_at_one_place_are_merged():
    assert bumps(written("sin(C1)", "-B1")).tolist() == [[0, -1, 0, 5], [0, 1, 0, -1.25]]


def test_bumps_that_cancel_are_dropped():
    assert bumps(written("A1*sin(C1)", shape=Shape(1, 0))).shape == (0, 3)


def test_the_landmarks_of_a_curve_share_one_score_per_action():
    rows = bumps(written("B1", "0"))
    assert len(rows) == 13
    assert rows[:, -1] == pytest.approx(5 * 0.25 / 13)
    assert np.diff(np.sort(np.arctan2(rows[:, 0], rows[:, 1]))) == pytest.approx(2 * np.pi / 13, abs=1e-5)


@pytest.mark.parametrize("rates", [("1", "B1"), ("0", "0")])
def test_no_equilibria_and_a_space_at_rest_give_no_bumps(rates):
    assert bumps(written(*rates)).shape == (0, 4)


def test_another_treatment_is_refused():
    with pytest.raises(InvalidArgument, match="empirical-stable"):
        analytic_bumps(TASK15)
