from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from coevo.core.errors import InvalidArgument
from coevo.envs.sb3 import CoevoVecEnv
from coevo.terrain.sampling import TerrainDistribution
from coevo.terrain.scoring import score
from coevo.terrain.task import CAUSES


def env_id(task):
    return f"coevo.envs:coevo/{task.body.title()}-v0"


def episode(env, seed):
    """Every observation and reward under full actions, and the last info."""
    seen, rewards, done = [env.reset(seed=seed)[0]], [], False
    while not done:
        observation, reward, terminated, truncated, info = env.step(np.ones(env.action_space.shape, "f4"))
        seen.append(observation)
        rewards.append(reward)
        done = terminated or truncated
    return np.array(seen).tobytes(), rewards, info


@pytest.mark.filterwarnings("error")
def test_the_default_environments_pass_gymnasiums_checks(task):
    with gym.make(env_id(task), render_mode="rgb_array") as env:
        check_env(env.unwrapped)
        assert env.metadata["render_fps"] == 50


def test_local_remote_batched_and_fused_episodes_agree(client, task, policies):
    constant = replace(policies[0], weights=np.zeros_like(policies[0].weights))
    constant.weights[0, -task.actions :] = 100
    fused = score(task, constant, [7, 8, 9])
    with (
        gym.make(env_id(task), task=task) as local,
        gym.make(env_id(task), task=task, server=client, simulate="server") as remote,
    ):
        _, rewards, info = here = episode(local, 8)
        assert episode(remote, 8) == here
    assert np.cumsum(rewards)[-1] == fused.returns[0, 1]
    assert info == {"task_id": task.id, "progress": fused.progress[0, 1], "cause": CAUSES[fused.causes[0, 1]]}
    for server in (None, client):
        envs = gym.make_vec(env_id(task), 3, task=task, server=server, autoreset_mode="Disabled")
        envs.reset(seed=7)
        returns, progress = np.zeros((2, 3))
        for _ in range(task.steps):
            _, earned, _, _, infos = envs.step(np.ones((3, task.actions)))
            returns += earned
            progress += infos.get("progress", 0)
        envs.close()
        np.testing.assert_array_equal([returns, progress], [fused.returns[0], fused.progress[0]])


def test_a_remote_picture_is_the_local_one(client, task):
    pictures = []
    for place in ("here", "server"):
        with gym.make(env_id(task), task=task, server=client, simulate=place, render_mode="rgb_array") as env:
            env.reset(seed=1)
            first = env.render()
            episode(env, 1)
            pictures.append(env.render())
    np.testing.assert_array_equal(*pictures)
    assert (first != pictures[0]).any()


def test_stable_baselines_hears_progress_and_cause(task):
    env = CoevoVecEnv(2, task=TerrainDistribution(task.body, steps=3), task_count=2)
    env.reset()
    for _ in range(3):
        *_, infos = env.step(np.zeros((2, task.actions)))
    assert [(info["cause"], info["TimeLimit.truncated"]) for info in infos] == [("time", True)] * 2
    assert all(0 <= info["progress"] < 0.1 for info in infos)


def test_an_environment_refuses_other_families_and_start_states(task):
    with pytest.raises(InvalidArgument, match="is a dynamics task"):
        gym.make(env_id(task), task="pendulum")
    with pytest.raises(InvalidArgument, match="Dynamics-v0 is for dynamics tasks"):
        gym.make("coevo.envs:coevo/Dynamics-v0", task=task)
    with gym.make(env_id(task)) as env:
        with pytest.raises(InvalidArgument, match="cannot be given a state"):
            env.reset(options={"state": [0, 0]})
        with pytest.raises(InvalidArgument, match="is a dynamics task"):
            env.reset(options={"task": "pendulum"})
