"""Environments in worker processes."""

from functools import partial

import gymnasium as gym
import numpy as np

from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import HitmapSettings

ENV = "coevo.envs:coevo/Dynamics-v0"


def first_steps(envs):
    """With a deadline, because the fault to be caught is a hang."""
    try:
        envs.reset_async(seed=0)
        results = [envs.reset_wait(60)[0]]
        envs.step_async(np.ones(envs.action_space.shape, np.float32))
        return [*results, *envs.step_wait(60)[:4]]
    finally:
        envs.close(terminate=True)


def test_forked_workers_measure_empirical_rewards_of_their_own(threads):
    threads(2)
    empirical = Distribution(treatment="empirical-stable", hitmap=HitmapSettings(0.2))
    makers = [partial(gym.make, ENV, task=empirical.sample(77, index)) for index in range(3)]
    forked = first_steps(gym.vector.AsyncVectorEnv(makers, context="fork"))
    here = gym.vector.SyncVectorEnv(makers)
    np.testing.assert_equal(forked, [here.reset(seed=0)[0], *here.step(np.ones((3, 1), np.float32))[:4]])


def test_spawned_workers_step_on_a_server(address):
    spawned = first_steps(gym.make_vec(ENV, 2, "async", {"context": "spawn"}, server=address))
    here = gym.make_vec(ENV, 2)
    np.testing.assert_equal(spawned, [here.reset(seed=0)[0], *here.step(np.ones((2, 1), np.float32))[:4]])
