"""Equilibria against exact reference values and cases that can be solved by hand."""

import itertools
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from math import acos, pi, sqrt
from pathlib import Path

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.dynamics.builtin import TASK15
from coevo.dynamics.equations import parse_equation
from coevo.dynamics.equilibria import find_equilibria, treatment_actions
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import DynamicsTask

# Solved separately, with rational arithmetic. A null marks an action whose equilibria need not be isolated.
REFERENCE = json.loads((Path(__file__).parent / "data" / "equilibria.json").read_text())
CB, BB, CC, C, B = Shape(1, 1), Shape(0, 2), Shape(2, 0), Shape(1, 0), Shape(0, 1)
FLAT = "non-hyperbolic"


def solve(shape, *rates, action=0.0, viability=None):
    task = DynamicsTask(shape, tuple(parse_equation(rate, shape) for rate in rates), viability=viability)
    return find_equilibria(task, [action])


def assert_points(found, expected, tolerance=1e-9):
    """Each expected point is its state, its kind, and whether it is clipped."""
    assert len(found.points) == len(expected)
    for *state, kind, clipped in expected:
        near = [point for point in found.points if point.state == pytest.approx(state, abs=tolerance)]
        assert [(point.kind, point.clipped) for point in near] == [(kind, clipped)]


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["name"])
def test_reference_points_are_found_with_none_extra(case):
    for action, expected in case["points"].items():
        found = solve(CB, *case["rates"], action=float(action))
        assert found.complete
        if expected is not None:
            assert_points(found, expected)
            assert not found.curves


@pytest.mark.parametrize(
    ("shape", "rates", "expected"),
    [
        (B, ["B1^3 - B1/4"], [(-1, "stable", True), (-0.5, "unstable", False), (0, "stable", False),
                              (0.5, "unstable", False), (1, "stable", True)]),
        (B, ["1 - B1"], [(1, "stable", False)]),
        (B, ["-(B1 - 0.1)^3"], [(0.1, FLAT, False)]),
        (C, ["sin(C1)"], [(0, "unstable", False), (pi, "stable", False)]),
        (C, ["1 - sin(C1)"], [(pi / 2, FLAT, False)]),
        (C, ["1.0000000000000002 - sin(C1)"], []),
        (CB, ["1", "B1"], []),
        (CB, ["cos(C1)", "1"], [(pi / 2, 1, "stable", True), (3 * pi / 2, 1, "saddle", True)]),
        (CB, ["(cos(C1) - 0.3)^2", "-B1"],
             [(acos(0.3), 0, FLAT, False), (2 * pi - acos(0.3), 0, FLAT, False)]),
        (CB, ["B1^2 + 1 - cos(C1)", "0"], [(0, 0, FLAT, False)]),
        (CB, ["B1 - 2 - sin(C1)", "0"], [(3 * pi / 2, 1, FLAT, False)]),
        (BB, ["1", "-1"], [(1, -1, "stable", True)]),
        (BB, ["B2", "-B1"], [(0, 0, FLAT, False)]),
        (BB, ["B2 - 1e-30*B1", "-B1"], [(0, 0, "stable", False)]),
        (BB, ["0.5 - B1^2", "B1*B2*(B1 - 1) - B2"],
             [(sqrt(0.5), 0, "stable", False), (-sqrt(0.5), 0, "unstable", False),
              (-sqrt(0.5), 1, "saddle", True), (-sqrt(0.5), -1, "saddle", True), (-1, 0, "saddle", True),
              (-1, 1, "stable", True), (-1, -1, "stable", True)]),
        (CC, ["sin(C1)", "cos(C2)"], [(0, pi / 2, "saddle", False), (0, 3 * pi / 2, "unstable", False),
              (pi, pi / 2, "stable", False), (pi, 3 * pi / 2, "saddle", False)]),
    ],
)  # fmt: skip
def test_isolated_points_are_classed_exactly(shape, rates, expected):
    found = solve(shape, *rates)
    assert_points(found, expected)
    assert (found.curves, found.everywhere, found.complete) == ((), False, True)


@pytest.mark.parametrize(
    ("shape", "rates", "lengths"),
    [
        (CB, ["B1*sin(C1)", "B1*cos(C1)"], [2 * pi]),
        (CB, ["B1^2*sin(C1)", "-B1^2*cos(C1)*(1 - B1^2)"], [2 * pi]),
        (CB, ["cos(C1)", "cos(C1)"], [2, 2]),
        (CB, ["B1*cos(C1)", "0"], [2 * pi + 4]),
        (CB, ["0", "1"], [2 * pi]),
        (CB, ["0", "sin(C1)"], [2 * pi + 4]),
        (CB, ["0", "B1"], [2 * pi] * 3),
        (CB, ["B1^2 - 1e-12", "0"], [2 * pi] * 2),
        (CB, ["(B1 - sin(C1))*(B1 - 1)", "0"], [2 * pi + 7.64]),
        (CB, ["(B1 - 0.999999*sin(C1))*(B1 - 1)", "0"], [2 * pi, 7.64]),
        (BB, ["(B1^2 + B2^2 - 0.25)*(1 - B1^2)", "0"], [2, 2, pi]),
        (BB, ["(B1^2 + B2^2 - 1)*(1 - B1^2)", "0"], [2 * pi + 4]),
        (BB, ["B1*B2*(1 - B1^2)", "0"], [8]),
        (CC, ["sin(C1) - sin(C2)", "0"], [4 * pi * sqrt(2)]),
        (CC, ["cos(C2)", "cos(C2)*sin(C1)"], [2 * pi] * 2),
        (CC, ["cos(C1)*cos(C2)", "0"], [8 * pi]),
    ],
)
def test_pieces_that_touch_are_one_curve_and_others_are_not(shape, rates, lengths):
    found = solve(shape, *rates)
    assert sorted(len(curve.states) * 0.05 for curve in found.curves) == pytest.approx(lengths, abs=0.25)
    assert found.complete


@pytest.mark.parametrize(
    ("shape", "rate"), [(CB, "B1"), (CB, "B1 - 0.5*sin(C1)"), (BB, "(B1^2 + B2^2 - 0.5)*(B1^2 - 1)")]
)
def test_states_and_landmarks_are_evenly_spaced_along_a_curve(shape, rate):
    curve = max(solve(shape, rate, "0").curves, key=lambda curve: len(curve.states))
    for states, spacing in ((curve.states, 0.05), (curve.landmarks, 0.5)):
        steps = np.linalg.norm(np.diff(np.unwrap(states, axis=0), axis=0), axis=1)
        assert steps == pytest.approx(spacing, rel=0.07)


@pytest.mark.parametrize("shape", [C, CB, CC, Shape(1, 2)])
def test_a_space_wholly_at_rest_lists_nothing(shape):
    found = solve(shape, "sin(C1)^2 + cos(C1)^2 - 1", *["A1"] * (shape.states - 1))
    assert (found.everywhere, found.points, found.curves) == (True, (), ())


def test_a_coefficient_and_an_action_mean_the_decimals_that_they_print_as():
    assert solve(C, "3*A1 - 0.3", action=0.1).everywhere


def test_viability_rests_wherever_its_rate_is_not_negative():
    (curve,) = solve(B, "B1 - 0.5", viability=0).curves
    assert (min(curve.states), max(curve.states)) == (pytest.approx([0.525]), pytest.approx([0.975]))
    assert solve(CB, "0", "1 + sin(C1)", viability=0).everywhere


def test_a_viability_region_is_filled_with_states():
    (curve,) = solve(CB, "0", "sin(C1)", viability=0).curves
    assert len(curve.landmarks) == 6 * 4
    assert len(curve.states) > 0.95 * 2 * pi / 0.05**2
    assert max(curve.states)[0] <= pi


def test_the_end_of_viability_is_not_an_equilibrium():
    found = solve(CB, "sin(C1)", "-1", viability=0)
    assert (found.points, found.curves) == ((), ())


def test_three_variables_rest_on_every_combination_of_walls():
    found = solve(Shape(0, 3), "B1", "B2", "B3")
    kinds = {0: "unstable", 1: "saddle", 2: "saddle", 3: "stable"}
    corners = itertools.product((-1, 0, 1), repeat=3)
    assert_points(found, [(*state, kinds[np.count_nonzero(state)], any(state)) for state in corners])
    assert (found.curves, found.complete) == ((), False)


def test_a_multiple_root_in_three_variables_is_one_point():
    found = solve(Shape(1, 2), "1 - cos(C1)", "-(B1 - 0.3)^3", "-B2")
    assert_points(found, [(0, 0.3, 0, FLAT, False)], tolerance=1e-4)
    assert not found.curves


@pytest.mark.parametrize(
    ("rates", "curves"),
    [
        (["B1", "-B1", "sin(C1)/2 - B2"], 1),
        (["sin(C1)", "0", "-B2"], 2),
        (["0", "0", "-B2"], 1),
        (["0", "1", "B2"], 3),
    ],
)
def test_a_continuum_in_three_variables_is_a_curve_and_not_many_points(rates, curves):
    found = solve(Shape(1, 2), *rates)
    assert (len(found.curves), found.points) == (curves, ())


def test_a_task_too_large_to_solve_exactly_is_searched_and_says_so():
    found = solve(BB, "0.9^32 - B1^32 + 1e-300*B2^31", "0.3 - B2 + 1e-300*B1^15*B2^17")
    assert not found.complete
    assert_points(
        found, [(0.9, 0.3, "stable", False), (-0.9, 0.3, "saddle", False), (-1, 0.3, "stable", True)]
    )


def test_a_task_past_the_limit_of_size_is_refused():
    with pytest.raises(InvalidArgument, match="at most 100,000 state factors"):
        find_equilibria(Distribution(Shape(3, 3), terms=1000, degree=32).sample(0), [1])


@pytest.mark.parametrize("action", [[], [0, 0], [1.5], [float("nan")], ["0"]])
def test_a_bad_action_is_refused(action):
    with pytest.raises(InvalidArgument, match="action"):
        find_equilibria(TASK15, action)


def test_an_action_may_be_an_array():
    assert find_equilibria(TASK15, np.array([0.5], np.float32)) == find_equilibria(TASK15, [0.5])


def test_threads_get_the_same_results():
    tasks = [Distribution(shape).sample(3, index) for shape in (CB, Shape(1, 2)) for index in range(6)]
    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(lambda task: find_equilibria(task, [0]), tasks))
    assert threaded == [find_equilibria(task, [0]) for task in tasks]


def test_few_action_variables_take_every_combination():
    levels = (-1, -0.5, 0, 0.5, 1)
    for count in (1, 2):
        assert treatment_actions(Shape(actions=count)) == list(itertools.product(levels, repeat=count))


def test_many_action_variables_take_an_even_sample():
    columns = list(zip(*treatment_actions(Shape(actions=64)), strict=True))
    assert len(set(columns)) == 64
    assert all(list(Counter(column).values()) == [5] * 5 for column in columns)
    assert all(len(set(zip(*pair, strict=True))) == 25 for pair in itertools.combinations(columns[:6], 2))
