from dataclasses import replace

import pytest

from coevo.dynamics.baselines import compute_baselines, compute_scale
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.starts import search_starts
from coevo.dynamics.taskfile import parse_task
from coevo.learners.elitist import run_searches
from coevo.learners.search import SearchJob, SearchSettings


def simulator(dynamics, rate, top=""):
    return simulator_for(parse_task(f'{top}\n[dynamics]\n{dynamics}\n[reward]\nrate = "{rate}"'))


@pytest.mark.parametrize(("variables", "method"), [(1, "grid"), (2, "grid"), (4, "trajectory")])
def test_the_reference_reaches_a_known_optimum_and_does_not_pass_it(variables, method):
    numbers = range(1, variables + 1)
    task = simulator("\n".join(f'B{n} = "A{n}"' for n in numbers), " + ".join(f"B{n}" for n in numbers))
    # Full speed from -1 to the wall takes 40 steps.
    optimum = variables * 0.05 * sum(min(1, -1 + 0.05 * step) for step in range(200))
    assert 0.99 * optimum < compute_scale(task, [[-1] * variables]).reference_return <= optimum + 1e-4
    assert compute_baselines(task).method == method


def test_the_reference_stays_alive_where_that_pays():
    task = simulator('B1 = "A1 - 0.9"', "1", top='viability = "B1"')
    scale = compute_baselines(task).search
    assert scale.reference_return == pytest.approx(10, abs=1e-4)
    assert scale.random_return < 5
    assert not scale.trivial


@pytest.mark.parametrize(("gain", "trivial"), [(0, True), (0.01, True), (0.04, False)])
def test_a_task_is_trivial_when_control_earns_under_a_twentieth_of_the_range(gain, trivial):
    baselines = compute_baselines(simulator(f'B1 = "{gain}*A1"', "B1"))
    assert baselines.trivial == baselines.evaluation.trivial == trivial
    assert (baselines.search.score(1.0) is None) == trivial


def test_scores_put_random_at_zero_and_the_reference_at_one():
    pendulum = simulator_for(PENDULUM)
    scale = compute_baselines(pendulum).search
    assert (scale.score(scale.random_return), scale.score(scale.reference_return)) == (0, 1)
    assert scale == compute_scale(pendulum, search_starts(PENDULUM))


def test_an_episode_longer_than_the_planning_horizon_is_played_to_its_end():
    assert compute_scale(simulator_for(replace(PENDULUM, steps=1500)), [[1.5, 0]]).reference_return > 74


@pytest.mark.parametrize("shape", [Shape(), Shape(2, 3, 2)])
def test_a_search_does_not_pass_the_reference_of_sampled_tasks(shape):
    tasks = [simulator_for(Distribution(shape).sample(7, index)) for index in range(6)]
    results = run_searches([SearchJob(task, 0) for task in tasks], SearchSettings(generations=15))
    scores = [
        compute_scale(task, search_starts(task.task)).score(result.curve[-1])
        for task, result in zip(tasks, results, strict=True)
    ]
    assert 0.7 < max(each for each in scores if each is not None) < 1.02
