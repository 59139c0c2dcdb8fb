from dataclasses import replace

import numpy as np
import pytest

from coevo.dynamics.baselines import compute_baselines, compute_scale
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.reduction import without_idle
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.starts import search_starts
from coevo.dynamics.taskfile import parse_task
from coevo.dynamics.transitions import transition
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import SearchJob, SearchSettings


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


def test_a_long_episode_is_played_to_its_end():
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


@pytest.mark.parametrize(
    ("others", "coupling"),
    [("", ""), ('B2 = "0"\nB3 = "0"', ""), ('B2 = "B1 - B2"\nB3 = "-B3"', " - 0.0001*(B2^2 + B3^2)")],
)
def test_a_slow_task_gets_its_known_optimum_with_or_without_idle_variables(others, coupling):
    task = simulator(f'B1 = "0.02*A1"\n{others}', f"B1 - 0.3*A1^2{coupling}", top="steps = 2000")
    # The wall is out of reach, so a push is worth 0.02 for each second that is left.
    worth = 0.02 * 0.05 * np.arange(2000)
    pushes = np.minimum(worth / 0.6, 1)
    optimum = -100 + 0.05 * (worth * pushes - 0.3 * pushes**2).sum()
    scale = compute_scale(task, [[-1] + [0] * (task.task.shape.states - 1)])
    assert 0.99 < scale.score(optimum) < 1.01


def test_variables_and_actions_that_cannot_affect_the_reward_are_left_out():
    dynamics = 'C1 = "A1"\nC2 = "B3"\nB1 = "cos(C1)*B3"\nB2 = "-A3^2"\nB3 = "A2 - sin(C2)*B3"'
    whole = simulator(dynamics, "cos(C2)", top='viability = "B2"')
    core, states, actions = without_idle(whole)
    assert (states, actions) == ([1, 3, 4], [1, 2])
    starts, pushes = search_starts(whole.task), np.random.default_rng(0).uniform(-1, 1, (25, 3))
    ends, rewards = transition(whole, starts, pushes, steps=100)
    core_ends, core_rewards = transition(core, starts[:, states], pushes[:, actions], steps=100)
    assert np.array_equal(core_ends, ends[:, states])
    assert np.array_equal(core_rewards, rewards)


@pytest.mark.parametrize("weak", ["", ' + 0.002*B2"\nB2 = "B3 - B2"\nB3 = "B4 - B3"\nB4 = "B1 - B4'])
def test_the_reference_of_a_weak_pendulum_matches_a_far_finer_grid(weak):
    dynamics = f'C1 = "8*B1"\nB1 = "0.1*A1 - 1.875*cos(C1){weak}"'
    task = simulator(dynamics, "sin(C1) * (1 - B1^2)", top="dt = 0.005\nsteps = 2000")
    starts = np.pad(search_starts(PENDULUM), [(0, 0), (0, task.task.shape.states - 2)])
    # The return of a planner on 512 x 257 nodes.
    assert compute_scale(task, starts).score(6.753) < 1.02


def test_the_reference_depends_on_neither_the_threads_nor_the_other_starts(threads):
    task = simulator_for(Distribution(Shape(1, 2, 2), steps=40, viability=True).sample(0))
    threads(3)
    baselines = compute_baselines(task)
    threads(1)
    assert compute_scale(task, search_starts(task.task)) == baselines.search


@pytest.mark.parametrize(
    ("loss", "rate", "trivial"),
    [
        ("100*(1 - A1)", "1", True),
        ("1000*A1^2", "1 - B1^2", True),
        # Here it is the reference that ends its episodes, to escape the cost of living.
        ("40*A1", "-1", True),
        ("100*(B1 + 0.9)", "1", True),
        ("5*A1^2", "1", False),
        ("4*(1 - A1)", "1", False),
    ],
)
def test_a_task_whose_episodes_nearly_all_end_at_once_has_no_score(loss, rate, trivial):
    task = simulator(f'B1 = "A1"\nB2 = "-({loss})"', rate, top='viability = "B2"')
    baselines = compute_baselines(task)
    assert baselines.search.trivial == baselines.evaluation.trivial == trivial
