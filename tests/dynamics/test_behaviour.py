"""Behaviour tells where trajectories go, and not when."""

import math

import numpy as np
import pytest

from coevo.core.innovation import RADIUS
from coevo.core.policy import Population, parameter_scales
from coevo.dynamics.behaviour import behaviours, destinations
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.scoring import score, trajectories
from coevo.dynamics.starts import search_starts
from coevo.dynamics.taskfile import parse_task

TIME = np.arange(200)


def apart(first, second, cyclic=0):
    """The distance between two episodes of one variable."""
    found = destinations(np.array([first, second], np.float32)[..., None], cyclic)
    return np.linalg.norm(found[0] - found[1])


def fresh(task, count):
    layers = (task.shape.observations, 6, task.shape.actions)
    scales = parameter_scales(layers)
    return Population(layers, np.random.default_rng(0).normal(0, scales, (count, len(scales))))


def test_angles_lie_on_the_circle():
    assert apart(np.full(200, 0.01), np.full(200, math.tau - 0.01), cyclic=1) == pytest.approx(0.02, abs=1e-3)
    assert apart(np.zeros(200), np.full(200, math.pi), cyclic=1) == pytest.approx(2, abs=1e-3)


def test_arriving_sooner_is_the_same_behaviour():
    assert apart(np.minimum(TIME / 10 - 1, 1), np.minimum(TIME / 45 - 1, 1)) == 0


def test_the_phase_and_pace_of_a_cycle_matter_little():
    assert apart(TIME * 0.2 % math.tau, (TIME * 0.3 + 3) % math.tau, cyclic=1) < RADIUS / 2


def test_swinging_about_a_point_differs_from_resting_on_it():
    assert apart(np.sin(TIME * math.tau / 20), np.zeros(200)) == pytest.approx(math.sqrt(0.5))


def test_chaos_parts_trajectories_but_not_behaviours():
    # Lorenz's system, scaled to fit.
    task = parse_task("""
        steps = 2000
        dt = 0.01
        [dynamics]
        B1 = "10*(B2 - B1) + 0.01*A1"
        B2 = "3*B1 - 30*B1*B3 - B2"
        B3 = "30*B1*B2 - 8/3*B3 - 20/9"
        [reward]
        rate = "B3"
    """)
    simulator, policies, starts = simulator_for(task), fresh(task, 2), search_starts(task)
    paths = trajectories(simulator, policies, starts)[:, :, 1000:]
    first, second = behaviours(simulator, policies, starts)
    assert np.sqrt(((paths[0] - paths[1]) ** 2).sum(axis=2).mean()) > RADIUS
    assert np.linalg.norm(first - second) < RADIUS / 2


def test_distance_is_the_root_mean_square_over_starts():
    task = parse_task('[dynamics]\nB1 = "9*A1"\n[reward]\nrate = "B1"')
    always_up, to_the_nearer_wall = [0, 9], [99, 0]
    policies = Population((1, 1), np.array([always_up, to_the_nearer_wall]))
    first, second = behaviours(simulator_for(task), policies, [[-0.5], [0.2], [0.5], [0.9]])
    assert np.linalg.norm(first - second) == pytest.approx(math.sqrt(2**2 / 4))


def test_steps_after_an_early_end_are_left_out():
    task = parse_task('viability = "B1"\n[dynamics]\nC1 = "1 + A1"\nB1 = "-1"\n[reward]\nrate = "1"')
    simulator, policy, starts = simulator_for(task), fresh(task, 1), [[0, 1], [2, -1]]
    length, none = score(simulator, policy, starts).lengths[0]
    assert none == 0 < length < task.steps / 2
    paths = trajectories(simulator, policy, starts)[0]
    expected = np.concatenate([destinations(paths[:1, :length], 1), destinations(paths[1:, :1], 1)])
    assert behaviours(simulator, policy, starts)[0] == pytest.approx(expected.ravel() / math.sqrt(2))


@pytest.mark.parametrize("shape", [Shape(1, 0, 1), Shape(0, 2, 1), Shape(2, 3, 2)])
def test_any_shape_matches_plain_numpy_however_many_policies_are_traced(shape):
    task = Distribution(shape, steps=3001).sample(3)
    simulator, policies, starts = simulator_for(task), fresh(task, 25), search_starts(task, 7)
    late = trajectories(simulator, policies, starts)[:, :, 1500:].astype(np.float64)
    points = np.where(np.arange(shape.states) < shape.cyclic, np.exp(1j * late), late)
    expected = np.stack([points.mean(2).real, points.mean(2).imag, points.std(2)], axis=-1) / math.sqrt(7)
    np.testing.assert_allclose(behaviours(simulator, policies, starts), expected.reshape(25, -1), atol=1e-3)
