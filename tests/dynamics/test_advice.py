"""The planner's advice, locally and from a server."""

import math

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.dynamics import Advisor, Distribution, Shape, parse_task
from coevo.dynamics.baselines import compute_baselines
from coevo.dynamics.builtin import BUILTIN, PENDULUM
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.starts import search_starts
from coevo.dynamics.transitions import transition
from coevo.terrain.builtin import BIKE

# Full speed upward is best, and the wall at 1 stops it.
CLIMB = parse_task('steps = 40\n[dynamics]\nB1 = "A1"\n[reward]\nrate = "B1"')


def climbed(start, action, hold, steps):
    speeds = [action] * hold + [1] * steps
    total, height = 0.0, start
    for speed in speeds[:steps]:
        total, height = total + 0.05 * height, min(max(height + 0.05 * speed, -1), 1)
    return total


@pytest.mark.parametrize("left", [40, 10, 1, 0])
def test_values_and_regrets_are_those_of_a_task_that_is_solved_by_hand(left):
    starts = [-0.8, 0.1, 1.0]
    advice = Advisor(simulator_for(CLIMB)).advise(np.c_[starts], np.full((3, 1), -0.3), left)
    expected = [
        [climbed(start, each, advice.hold, left) for each in advice.choices[:, 0]] for start in starts
    ]
    assert advice.values == pytest.approx(np.array(expected), abs=2e-3)
    taken = [climbed(start, -0.3, advice.hold, left) for start in starts]
    assert advice.regrets == pytest.approx(np.max(expected, axis=1) - taken, abs=2e-3)


def test_following_the_advice_earns_the_reference_return_that_it_predicts():
    simulator = simulator_for(PENDULUM)
    advisor, states, returns = Advisor(simulator), search_starts(PENDULUM), 0
    predicted = advisor.advise(states).values.max(axis=1).mean()
    for left in range(PENDULUM.steps, 0, -1):
        states, rewards = transition(simulator, states, advisor.advise(states, steps_left=left).best_actions)
        returns += rewards.mean()
    scale = compute_baselines(simulator).search
    assert (returns, predicted) == pytest.approx([scale.reference_return] * 2, abs=0.03 * scale.gap)


def test_the_server_gives_the_same_advice_for_each_states_own_time(client):
    task = Distribution(Shape(1, 1, 2)).sample(0)
    random, advisor = np.random.default_rng(0), Advisor(simulator_for(task))
    states, actions = random.uniform([0, -1], [math.tau, 1], (90, 2)), random.uniform(-1, 1, (90, 2))
    left = random.integers(1, 4, 90) * 50
    served = client.advise(task, states, actions, left)
    for place in (0, 17, 89):
        own = advisor.advise(states[[place]], actions[[place]], left[place])
        assert (served.values[place] == own.values[0]).all()
        assert (served.regrets[place], served.hold) == (own.regrets[0], own.hold)
    assert (served.regrets >= 0).all()
    assert client.advise(task.id[:12], states).regrets is None


@pytest.mark.parametrize(
    ("task", "arguments", "cause"),
    [
        (BIKE, [[[0, 0]]], "for dynamics tasks"),
        (BUILTIN["cart-pole"], [[[0, 0, 0, 0]]], "polynomial"),
        (Distribution(Shape(3, 3, 1)).sample(0), [np.zeros((1, 6))], "4 state variables"),
        (CLIMB, [np.zeros((5000, 1))], "states in one call"),
        (CLIMB, [[[2]]], "within"),
        (CLIMB, [[[0]], [[0], [0]]], "shape"),
        (CLIMB, [[[0]], None, 41], "steps_left"),
        (CLIMB, [[[0]], None, [1, 2]], "as many"),
    ],
)
def test_what_cannot_be_advised_on_is_refused(client, task, arguments, cause):
    with pytest.raises(InvalidArgument, match=cause):
        client.advise(task, *arguments)
