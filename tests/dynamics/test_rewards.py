import math
from dataclasses import replace

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.dynamics import reference
from coevo.dynamics.baselines import compute_baselines
from coevo.dynamics.builtin import TASK15
from coevo.dynamics.hitmaps import MAX_NODES, hitmap, hitmap_grid
from coevo.dynamics.polynomial import Shape, Term
from coevo.dynamics.rewards import resolve_reward, simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.starts import random_starts
from coevo.dynamics.task import EMPIRICAL, DynamicsTask, HitmapSettings, Reward
from coevo.dynamics.taskfile import parse_task
from coevo.dynamics.transitions import transition

COARSE = HitmapSettings(resolution=0.2)


def treated(task, treatment):
    return replace(task, reward=Reward(treatment, hitmap=COARSE if treatment in EMPIRICAL else None))


@pytest.mark.parametrize("backward", [False, True])
def test_a_hitmap_matches_a_plain_simulation(backward, threads):
    settings = HitmapSettings(resolution=0.1, duration=2)
    sign = -1 if backward else 1
    task = replace(TASK15, rates=tuple(tuple(Term(sign * c, f) for c, f in rate) for rate in TASK15.rates))
    states = np.repeat(hitmap_grid(task, settings).states().reshape(1, -1, 2).astype(float), 5, axis=0)
    actions = np.broadcast_to(np.linspace(-1, 1, 5)[:, None, None], (*states.shape[:2], 1))
    expected = np.zeros((30, 15), int)
    for _ in range(40):
        states = reference.advance(task, states, actions)
        nodes = np.rint(states[..., 0] * 30 / math.tau) % 30, np.rint((states[..., 1] + 1) * 7)
        np.add.at(expected, tuple(axis.astype(int) for axis in nodes), 1)
    threads(2)
    found = hitmap(TASK15, settings, backward)
    assert found.sum() == expected.sum()
    assert np.abs(found - expected).sum() < 0.001 * expected.sum()
    threads(1)
    assert (hitmap(TASK15, settings, backward) == found).all()


def test_stable_rewards_the_attractor_and_unstable_the_repeller():
    task = parse_task('[dynamics]\nC1 = "sin(C1)"\n[reward]\ntreatment = "uniform"')
    stable, unstable = (
        resolve_reward(treated(task, f"empirical-{each}")).table for each in ("stable", "unstable")
    )
    assert (stable.argmax(), unstable.argmax()) == (30, 0)
    assert (stable.min(), stable.max()) == (-1, 1)


@pytest.mark.parametrize(
    "pair",
    [
        ("analytic-stable", "analytic-unstable"),
        ("empirical-stable", "empirical-antistable"),
        ("empirical-unstable", "empirical-antiunstable"),
    ],
)
def test_opposite_treatments_give_exactly_opposite_rewards(pair):
    states, actions = random_starts(TASK15, 0, 500), np.zeros((500, 1))
    first, second = (transition(simulator_for(treated(TASK15, each)), states, actions)[1] for each in pair)
    assert (first == -second).all()
    assert np.ptp(first) > 0.05


def test_the_median_treatment_peaks_at_the_median_rank():
    visits, median = (
        resolve_reward(treated(TASK15, f"empirical-{each}")).table.ravel() for each in ("stable", "median")
    )
    assert median[visits.argmax()] == -1
    assert median.max() == pytest.approx(1, abs=0.01)
    assert visits[median.argmax()] == pytest.approx(np.median(visits), abs=0.01)
    assert median.mean() == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("treatment", ["empirical-stable", "empirical-median", "analytic-stable"])
def test_a_space_at_rest_gives_a_flat_reward_and_a_trivial_task(treatment):
    simulator = simulator_for(treated(DynamicsTask(Shape(), ((), ())), treatment))
    assert np.ptp(transition(simulator, random_starts(TASK15, 0, 50), np.zeros((50, 1)))[1]) < 1e-7
    assert compute_baselines(simulator).trivial


def test_more_variables_get_a_coarser_grid_and_too_many_are_refused():
    task = Distribution(Shape(2, 3, 2)).sample(0)
    counts = hitmap(task, HitmapSettings(duration=0.1))
    assert counts.ndim == 5
    assert MAX_NODES / 2 < counts.size <= MAX_NODES
    assert counts.sum() == 2 * 300 * 151 * 41
    with pytest.raises(InvalidArgument, match="6 state variables"):
        resolve_reward(Distribution(Shape(3, 4), treatment="empirical-stable").sample(0))
    with pytest.raises(InvalidArgument, match="resolution or duration"):
        hitmap(replace(TASK15, dt=1e-4), HitmapSettings())
