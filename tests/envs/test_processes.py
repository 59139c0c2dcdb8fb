"""Environments in worker processes."""

import signal
from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import HitmapSettings

ENV = "coevo.envs:coevo/Dynamics-v0"


@pytest.fixture(autouse=True)
def _deadline():
    """The fault to be caught is a hang."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the workers hang"))
    signal.alarm(120)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


def first_step(envs):
    with closing(envs):
        return envs.reset(seed=0)[0], envs.step(np.ones(envs.action_space.shape, np.float32))[:4]


def test_forked_workers_measure_empirical_rewards_of_their_own(threads):
    threads(2)
    empirical = Distribution(treatment="empirical-stable", hitmap=HitmapSettings(0.2))
    makers = [partial(gym.make, ENV, task=empirical.sample(77, index)) for index in range(3)]
    forked = first_step(gym.vector.AsyncVectorEnv(makers, context="fork"))
    np.testing.assert_equal(forked, first_step(gym.vector.SyncVectorEnv(makers)))


def test_spawned_workers_step_on_a_server(address):
    spawned = first_step(gym.make_vec(ENV, 2, "async", {"context": "spawn"}, server=address))
    np.testing.assert_equal(spawned, first_step(gym.make_vec(ENV, 2)))
