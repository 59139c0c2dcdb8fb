import os
import platform
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding

from coevo.core import pool
from coevo.core.breeding import random_population
from coevo.core.errors import Cancelled, InvalidArgument
from coevo.core.policy import Population
from coevo.dynamics import reference
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.scoring import score, trajectories
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import random_starts, search_starts
from coevo.dynamics.task import INTEGRATORS
from coevo.dynamics.taskfile import parse_task
from coevo.dynamics.transitions import transition

LAYERS = (3, 50, 20, 1)


@st.composite
def simulators(draw, steps):
    """Tasks of many shapes, whose rewards have every kind of part."""
    cyclic = draw(st.integers(0, 3))
    shape = Shape(cyclic, draw(st.integers(0 if cyclic else 1, 3)), draw(st.integers(1, 3)))
    distribution = Distribution(
        shape,
        terms=draw(st.integers(1, 6)),
        degree=draw(st.integers(1, 6)),
        treatment="polynomial",
        viability=bool(shape.bounded) and draw(st.booleans()),
        steps=steps,
        integrator=draw(st.sampled_from(INTEGRATORS)),
    )
    seed = draw(st.integers(0, 10**6))
    task, random = distribution.sample(seed), np.random.default_rng(seed)
    bumps = random.uniform(-1, 1, (draw(st.integers(0, 3)), shape.observations + 1)).astype(np.float32)
    table = random.uniform(-1, 1, random.integers(2, 6, shape.states)).astype(np.float32)
    return Simulator(task, ResolvedReward(task.reward.rate, bumps, table if draw(st.booleans()) else None))


def plain_episodes(simulator, population, starts):
    task = simulator.task
    states = np.broadcast_to(starts.astype(np.float64), (len(population), *starts.shape))
    returns, lengths = np.zeros(states.shape[:2]), np.zeros(states.shape[:2], int)
    for _ in range(task.steps):
        signal = reference.observe(task, states)
        for depth, (matrix, biases) in enumerate(population.matrices()):
            signal = (np.maximum(signal, 0) if depth else signal) @ matrix + biases[:, None]
        actions = np.tanh(signal)
        running = True if task.viability is None else states[..., task.shape.cyclic + task.viability] > -1
        returns += running * task.dt * reference.reward_rate(task, simulator.reward, states, actions)
        lengths += running
        states = reference.advance(task, states, actions)
    return returns, lengths


@settings(max_examples=80, derandomize=True, deadline=None)
@given(simulators(steps=1))
def test_a_step_matches_the_float64_reference(simulator):
    task = simulator.task
    states = random_starts(task, 0, 100)
    actions = np.random.default_rng(0).uniform(-1.5, 1.5, (100, task.shape.actions)).astype(np.float32)
    after, rewards = transition(simulator, states, actions)
    exact = states.astype(np.float64), actions.astype(np.float64)
    expected = reference.observe(task, reference.advance(task, *exact))
    assert reference.observe(task, after) == pytest.approx(expected, abs=2e-6)
    assert rewards == pytest.approx(task.dt * reference.reward_rate(task, simulator.reward, *exact), abs=1e-6)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(simulators(steps=40), st.lists(st.integers(1, 23), max_size=4), st.integers(1, 20), st.integers(1, 12))
def test_episodes_match_the_float64_reference(simulator, hidden, size, episodes):
    shape = simulator.task.shape
    population = random_population((shape.observations, *hidden, shape.actions), size, 1)
    starts = random_starts(simulator.task, 0, episodes)
    found, (returns, lengths) = (
        score(simulator, population, starts),
        plain_episodes(simulator, population, starts),
    )
    assert found.returns == pytest.approx(returns, abs=1e-4)
    assert (found.lengths == lengths).all()


def test_whole_episodes_of_sampled_tasks_keep_the_stated_tolerance():
    population, errors = random_population(LAYERS, 8, 0), []
    for index in range(12):
        simulator = simulator_for(Distribution().sample(0, index))
        starts = search_starts(simulator.task)
        errors.append(
            score(simulator, population, starts).returns - plain_episodes(simulator, population, starts)[0]
        )
    assert np.median(np.abs(errors)) < 1e-5
    assert np.quantile(np.abs(errors), 0.99) < 1e-3


def test_a_return_depends_on_neither_batch_nor_threads(threads):
    simulator, population, starts = (
        simulator_for(PENDULUM),
        random_population(LAYERS, 37, 0),
        search_starts(PENDULUM, 93),
    )
    threads(3)
    whole = score(simulator, population, starts).returns
    threads(1)
    assert (score(simulator, population, starts).returns == whole).all()
    assert (score(simulator, population[5], starts).returns == whole[5]).all()
    assert (score(simulator, population[3:30], starts[7:8]).returns == whole[3:30, 7:8]).all()


def test_viability_starts_at_one_cannot_rise_and_ends_the_episode():
    text = 'viability = "B1"\ndt = 0.125\n[dynamics]\nB1 = "2*A1"\n[reward]\nrate = "1"'
    simulator = simulator_for(parse_task(text))
    population = Population((1, 1), [[0, -20], [0, 20]])
    starts = search_starts(simulator.task, 1)
    found = score(simulator, population, starts)
    assert (found.lengths.ravel().tolist(), found.returns.ravel().tolist()) == ([8, 200], [1, 25])
    assert trajectories(simulator, population, starts)[:, 0, 2, 0].tolist() == [0.5, 1]


def test_search_starts_avoid_the_lines_where_tasks_are_stuck():
    angles, levels = search_starts(PENDULUM).T
    assert np.abs(np.sin(2 * angles)).min() > 0.01
    assert np.abs(levels).min() > 0.01
    assert np.histogram2d(angles, levels, 3)[0].min() >= 2


def test_an_overflowing_network_still_gives_finite_returns():
    layers = (3, *[4] * 8, 1)
    population = Population(layers, np.sign(random_population(layers, 20, 0).weights) * 1e9)
    assert np.isfinite(score(simulator_for(PENDULUM), population, search_starts(PENDULUM)).returns).all()


@pytest.mark.parametrize(
    ("layers", "starts", "message"),
    [
        ((2, 1), [[0, 0]], "3 observations"),
        ((3, 2), [[0, 0]], "1 actions"),
        ((3, 1), [[0, 0, 0]], "shape"),
        ((3, 1), np.empty((0, 2)), "shape"),
        ((3, 1), [[np.nan, 0]], "finite"),
        ((3, 1), [[0, 1.5]], r"within \[-1, 1\]"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(layers, starts, message):
    with pytest.raises(InvalidArgument, match=message):
        score(simulator_for(PENDULUM), random_population(layers, 1, 0), starts)


@pytest.mark.parametrize(
    "reward",
    [
        ResolvedReward(bumps=np.ones((2, 3))),
        ResolvedReward(table=np.ones(5)),
        ResolvedReward(table=np.ones((5, 1))),
    ],
)
def test_a_reward_that_does_not_fit_is_refused(reward):
    with pytest.raises(InvalidArgument, match="shape"):
        Simulator(PENDULUM, reward)


def test_cancelled_scoring_stops():
    stop = threading.Event()
    threading.Timer(0.05, stop.set).start()
    simulator = simulator_for(replace(PENDULUM, steps=10_000))
    with pytest.raises(Cancelled), pool.cancellable(stop):
        score(simulator, random_population(LAYERS, 2000, 0), search_starts(PENDULUM, 1000))


WIDTH_PROGRAM = """
import numpy as np, sys
from coevo.core.policy import Population
from coevo.core.tiles import LANES
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
given = np.load(sys.argv[1])
simulator = Simulator(PENDULUM, ResolvedReward(PENDULUM.reward.rate, table=given["table"]))
returns = score(simulator, Population((3, 50, 20, 1), given["weights"]), given["starts"]).returns
print(LANES, np.median(np.abs(returns - given["returns"])))
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 targets")
@pytest.mark.parametrize(
    ("cpu", "features", "lanes", "tolerance"), [("haswell", "+avx2,+fma", 8, 0), ("x86-64", "", 4, 1e-3)]
)
def test_narrower_vectors_give_the_same_returns(cpu, features, lanes, tolerance, tmp_path):
    if features and not binding.get_host_cpu_features()["avx2"]:
        pytest.skip("this CPU has no AVX2")
    table = np.random.default_rng(0).random((9, 7), np.float32)
    simulator = Simulator(PENDULUM, ResolvedReward(PENDULUM.reward.rate, table=table))
    population, starts = random_population(LAYERS, 11, 0), search_starts(PENDULUM)
    returns = score(simulator, population, starts).returns
    np.savez(tmp_path / "given.npz", table=table, weights=population.weights, starts=starts, returns=returns)
    environment = {**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    line = [sys.executable, "-c", WIDTH_PROGRAM, tmp_path / "given.npz"]
    found_lanes, error = subprocess.check_output(line, env=environment, text=True).split()
    assert int(found_lanes) == lanes
    assert float(error) <= tolerance
