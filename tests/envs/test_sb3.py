from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
import remote
from stable_baselines3.common.vec_env import DummyVecEnv

from coevo.core.errors import InvalidArgument
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.envs.sb3 import CoevoVecEnv

TASK = Distribution(Shape(2, 2, 2), viability=True, dt=0.3, steps=12).sample(3)


def test_the_adapter_is_stable_baselines_own_vector_of_single_environments(address):
    theirs = DummyVecEnv([lambda: gym.make("coevo/Dynamics-v0", task=TASK, render_mode="rgb_array")] * 8)
    with closing(CoevoVecEnv(8, "rgb_array", task=TASK, server=address)) as ours:
        for env in (ours, theirs):
            env.seed(4)
            env.set_options({"state": [1, 2, 0.5, 1]})
        np.testing.assert_equal(ours.reset(), theirs.reset())
        truncations, totals = set(), np.zeros(8)
        for actions in np.random.default_rng(0).uniform(-1, 1, (300, 8, 2)):
            (*arrays, infos), (*expected, expected_infos) = ours.step(actions), theirs.step(actions)
            np.testing.assert_equal(arrays, expected)
            totals += arrays[1]
            for slot in np.flatnonzero(arrays[2]):
                assert infos[slot].pop("episode")["r"] == totals[slot]
                np.testing.assert_equal(infos[slot], expected_infos[slot])
                truncations.add(infos[slot]["TimeLimit.truncated"])
                totals[slot] = 0
        assert truncations == {True, False}
        np.testing.assert_equal(ours.render(), theirs.render())


def test_one_environment_of_a_batch_cannot_be_changed_alone():
    env = CoevoVecEnv(2)
    env.set_attr("label", 1)
    assert env.get_attr("label") == [1, 1]
    with pytest.raises(InvalidArgument, match="share"):
        env.set_attr("label", 2, indices=0)


@pytest.mark.parametrize("keyword", ["server", "learner", "task_seed", "max_episode_steps", "render_mode"])
def test_a_keyword_that_cannot_change_is_refused(keyword):
    with pytest.raises(InvalidArgument, match=f"{keyword} is fixed"):
        CoevoVecEnv(2).set_attr(keyword, 1)


def test_a_task_that_does_not_fit_is_refused_and_the_old_one_stays():
    env = CoevoVecEnv(2, task="pendulum")
    for task, message in [(TASK, "one shape"), ("bike", "is a bike task")]:
        with pytest.raises(InvalidArgument, match=message):
            env.set_attr("task", task)
    assert env.get_attr("task") == ["pendulum"] * 2


def test_ppo_learns_the_pendulum_through_the_server(db):
    assert remote.ppo(db, steps=60_000)["Score"] > 0.7
