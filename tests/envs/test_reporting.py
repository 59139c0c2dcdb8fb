"""Environments with a server, which simulate here and report their episodes."""

import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from serving import METHODS, plain_channel

from coevo.client import StreamLost, connect
from coevo.dynamics.builtin import PENDULUM
from coevo.server import serve
from coevo.terrain.sampling import TerrainDistribution

SHORT = replace(PENDULUM, steps=3)
UNCLOSED = """
import sys, gymnasium
env = gymnasium.make_vec("coevo.envs:coevo/Dynamics-v0", server=sys.argv[1], max_episode_steps=1)
env.reset()
env.step(env.action_space.sample())
"""


def make(task, server, **keywords):
    name = f"coevo.envs:coevo/{task.family.title()}-v0"
    envs = gym.make_vec(name, 4, task=task, server=server, autoreset_mode="SameStep", **keywords)
    envs.reset(seed=1)
    return envs


def play(envs, steps):
    return [envs.step(np.full(envs.action_space.shape, 0.3))[0] for _ in range(steps)]


def recorded(client, name, **filters):
    logs = list(client.list_episode_logs(**filters))
    return np.concatenate([getattr(log, name) for log in logs]).tolist() if logs else []


@pytest.mark.parametrize("task", [SHORT, TerrainDistribution("bike", steps=3).sample(1)])
def test_the_record_is_that_of_a_stream_but_for_its_mark(client, task):
    seen = []
    for place in ("here", "server"):
        envs = make(task, client, learner=place, simulate=place)
        seen.append(play(envs, 10))
        envs.close()

    np.testing.assert_array_equal(*seen)
    for name in ("seeds", "lengths", "returns"):
        assert recorded(client, name, learner="here") == recorded(client, name, learner="server") != []
    assert {(log.learner, log.reported) for log in client.list_episode_logs()} == {
        ("here", True),
        ("server", False),
    }


def test_episodes_go_on_through_a_restart_and_none_is_lost(db):
    with serve(db) as address:
        envs = make(SHORT, address)
        play(envs, 3)
    play(envs, 3)
    with serve(db, address), connect(address) as client:
        play(envs, 3)
        envs.close()
        assert recorded(client, "lengths") == [3] * 12


def test_closing_says_so_if_the_server_is_gone(db):
    with serve(db) as address:
        envs = make(SHORT, connect(address, patience=0))
    play(envs, 3)

    with pytest.raises(StreamLost, match="not recorded"):
        envs.close()


def test_a_program_that_closes_nothing_or_only_its_client_loses_nothing(client, address):
    subprocess.run([sys.executable, "-c", UNCLOSED, address], check=True)
    with connect(address) as own:
        play(envs := make(SHORT, own), 3)

    assert recorded(client, "lengths") == [1, 3, 3, 3, 3]
    with pytest.raises(StreamLost, match="was closed"):
        play(envs, 3)


def test_a_repeated_report_counts_once(client, address):
    client.create_tasks([SHORT])
    episodes = {"task_id": SHORT.id, "seeds": [1], "lengths": [3], "returns": [0.5]}
    method = METHODS["report_episodes"]
    with plain_channel(address) as channel:
        for number in (1, 1, 2):
            request = method.write_request(
                {"stream": "s", "number": number, "learner": "x", "episodes": [episodes]}
            )
            channel.unary_unary(method.path)(request)

    assert [log.report for log in client.list_episode_logs()] == [1, 2]
