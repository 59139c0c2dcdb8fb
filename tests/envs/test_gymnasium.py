import math
from contextlib import closing
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from coevo.client import MemberReport, RoundReport
from coevo.core.errors import CoevoError, Conflict
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.starts import random_starts
from coevo.dynamics.task import HitmapSettings
from coevo.dynamics.taskfile import format_task
from coevo.envs import source

ENV = "coevo.envs:coevo/Dynamics-v0"
SHORT = Distribution(steps=5)
TASKS = {
    "pendulum": replace(PENDULUM, steps=40),
    "viability": Distribution(Shape(2, 2, 2), viability=True, dt=0.3, steps=40).sample(0),
    "table": Distribution(treatment="empirical-stable", hitmap=HitmapSettings(0.05), steps=40).sample(1),
}


@pytest.fixture(params=["local", "remote"])
def where(request):
    return {"server": request.getfixturevalue("address")} if request.param == "remote" else {}


def bang_bang(observations, size):
    return np.sign(observations[..., :size])


def saturated_network(shape):
    """`bang_bang` as a network, whose output is so saturated that its rounding cannot matter."""
    matrix = 1e9 * np.eye(shape.observations + 1, shape.actions)
    return Population((shape.observations, shape.actions), matrix.reshape(1, -1))


def single_episodes(env, seed, count, start=None):
    episodes = []
    for number in range(count):
        observation, _ = env.reset(
            seed=None if number else seed, options=None if number or start is None else {"state": start}
        )
        total, length, over = 0.0, 0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(
                bang_bang(observation, *env.action_space.shape)
            )
            total, length, over = total + reward, length + 1, terminated or truncated
        episodes.append((length, total))
    return episodes


def vector_episodes(env, seed, count, starts):
    observations, _ = env.reset(seed=seed, options={"state": starts})
    episodes, totals, lengths = [[] for _ in starts], np.zeros(len(starts)), np.zeros(len(starts), int)
    resetting = np.zeros(len(starts), bool)
    while min(map(len, episodes)) < count:
        observations, rewards, terminated, truncated, _ = env.step(
            bang_bang(observations, env.action_space.shape[1])
        )
        totals, lengths = totals + rewards, lengths + ~resetting
        for slot in np.flatnonzero(terminated | truncated):
            episodes[slot].append((lengths[slot], totals[slot]))
            totals[slot] = lengths[slot] = 0
        resetting = (terminated | truncated) & (env.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP)
    return [each[:count] for each in episodes]


@pytest.mark.parametrize("name", TASKS)
def test_single_batched_remote_and_fused_episodes_are_the_same_bits(client, name):
    task, seed = TASKS[name], 11
    starts = random_starts(task, 0, 37)
    single = gym.make(ENV, task=task)
    expected = [single_episodes(single, seed + slot, 3, start) for slot, start in enumerate(starts)]
    assert (len({length for each in expected for length, _ in each}) > 1) == (name == "viability")
    fused = client.score(task, saturated_network(task.shape), starts)
    assert [each[0] for each in expected] == list(zip(fused.lengths[0], fused.returns[0], strict=True))
    for place in ({}, {"server": client}, {"server": client, "simulate": "server"}):
        with closing(gym.make(ENV, task=task, **place)) as env:
            assert single_episodes(env, seed, 3, starts[0]) == expected[0]
            assert [single_episodes(env, 0, 1, start)[0] for start in starts[:3]] == [
                each[0] for each in expected[:3]
            ]
        for size in (1, 16, 37):
            for mode in (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP):
                with closing(gym.make_vec(ENV, size, task=task, autoreset_mode=mode, **place)) as env:
                    assert vector_episodes(env, seed, 3, starts[:size]) == expected[:size]


def test_the_stored_return_is_the_sum_of_the_served_rewards(client):
    with gym.make(ENV, task=TASKS["viability"], server=client.address, learner="mine") as env:
        served = single_episodes(env, 5, 4)
    logs = list(client.list_episode_logs(learner="mine"))
    assert [each for log in logs for each in zip(log.lengths, log.returns, strict=True)] == served
    assert logs[0].seeds[0] == 5


def test_the_semi_implicit_pendulum_follows_gymnasiums():
    ours, theirs = gym.make(ENV, task=replace(PENDULUM, integrator="semi-implicit")), gym.make("Pendulum-v1")
    for seed in range(5):
        theirs.reset(seed=seed)
        angle, speed = theirs.unwrapped.state
        ours.reset(options={"state": [angle + math.pi / 2, speed / 8]})
        for action in np.random.default_rng(seed).uniform(-1, 1, (60, 1)):
            (sine, cosine, level), expected = ours.step(action)[0], theirs.step(2 * action)[0]
            np.testing.assert_allclose([sine, -cosine, 8 * level], expected, atol=2e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "task", ["pendulum", TASKS["viability"], SHORT], ids=["name", "task", "distribution"]
)
def test_check_env_passes(task, where):
    with gym.make(ENV, task=task, render_mode="rgb_array", **where) as env:
        check_env(env.unwrapped)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_environment_is_gymnasiums_own_vector_of_single_ones(mode, where):
    tasks = [Distribution(steps=3 + index).sample(0, index) for index in range(3)]
    theirs = gym.make_vec(ENV, 5, "sync", {"autoreset_mode": mode}, task=tasks)
    with closing(gym.make_vec(ENV, 5, task=tasks, autoreset_mode=mode, **where)) as ours:
        np.testing.assert_equal(ours.reset(seed=3), theirs.reset(seed=3))
        for actions in np.random.default_rng(0).uniform(-1, 1, (15, 5, 1)):
            result = ours.step(actions)
            np.testing.assert_equal(listed(result), listed(theirs.step(actions)))
            if mode == AutoresetMode.DISABLED and (mask := result[2] | result[3]).any():
                np.testing.assert_equal(*(env.reset(options={"reset_mask": mask}) for env in (ours, theirs)))


def listed(result):
    *arrays, info = result
    return arrays, {key: list(value) if key == "final_obs" else value for key, value in info.items()}


def test_results_are_the_callers_to_keep_and_change(where):
    with closing(gym.make_vec(ENV, 2, **where)) as env:
        env.reset()
        first = env.step([0, 0])[:4]
        kept = [each.copy() for each in first]
        env.step([1, 1])
    np.testing.assert_equal(first, kept)
    assert all(each.flags.writeable for each in first)


def test_unseeded_environments_start_differently():
    assert gym.make(ENV).reset()[0].tolist() != gym.make(ENV).reset()[0].tolist()


def played_tasks(env, steps=20):
    infos = (env.step(np.zeros(env.num_envs))[4] for _ in range(steps))
    return {id for info in infos for id in info.get("task_id", ()) if id}


def test_a_distribution_stands_for_its_first_tasks_and_a_reset_may_name_others(where, tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text(format_task(SHORT.sample(9)))
    with closing(gym.make_vec(ENV, 20, task=SHORT, task_count=3, task_seed=4, **where)) as env:
        env.reset(seed=0)
        assert played_tasks(env) == {SHORT.sample(4, index).id for index in range(3)}
        env.reset(options={"task": file})
        assert played_tasks(env) == {SHORT.sample(9).id}


def test_an_environment_follows_a_runs_curriculum(client, monkeypatch):
    def record(number, *statuses):
        ids = client.create_tasks(SHORT.sample(number, index) for index in range(len(statuses)))
        members = [
            MemberReport(key=10 * number + index, task_id=ids[index], status=status, fitness=0)
            for index, status in enumerate(statuses)
        ]
        client.record_round(RoundReport(run="run", number=number, steps=0, members=members))
        return ids

    monkeypatch.setattr(source, "FOLLOW_SECONDS", 0)
    client.open_run("run", "evolve", {})
    with pytest.raises(Conflict, match="no curriculum"):
        gym.make(ENV, run="run", server=client)
    first = record(1, "kept", "kept", "trivial")
    record(2, "below-floor")
    with closing(gym.make_vec(ENV, 20, run="run", server=client)) as env:
        env.reset(seed=0)
        assert played_tasks(env) == set(first[:2])
        later = record(3, "kept")
        played_tasks(env)
        assert played_tasks(env) == set(later)
    assert {log.task_id for log in client.list_episode_logs("run")} == {*first[:2], *later}


def test_a_frame_shows_the_state(where):
    with closing(gym.make_vec(ENV, 2, render_mode="rgb_array", **where)) as env:
        env.reset(options={"state": [[math.pi / 2, 1], [-math.pi / 2, -1]]})
        up, down = env.render()
    assert (up.shape, up.dtype) == ((160, 320, 3), np.uint8)
    assert up[40, 80, 0] > 2 * int(up[40, 80, 2])
    np.testing.assert_allclose(up[::-1], down, atol=1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"task": "pendulm"}, "not a file"),
        ({"task": "abc123"}, "give server="),
        ({"task": 5}, "not a task"),
        ({"task": []}, "number of tasks"),
        ({"task": [PENDULUM, TASKS["viability"]]}, "one shape"),
        ({"run": "run"}, "give server="),
        ({"task_count": 5}, "Distribution"),
        ({"render_mode": "human"}, "rgb_array"),
        ({"autoreset_mode": "same"}, "SameStep"),
    ],
)
def test_a_mistaken_keyword_is_explained(keywords, message):
    with pytest.raises(CoevoError, match=message):
        gym.make_vec(ENV, 2, **keywords)


def test_a_bad_action_or_option_is_explained_and_the_environment_goes_on(where):
    with gym.make(ENV, disable_env_checker=True, **where) as env:
        for options, message in [
            ({"stat": 1}, "'state'"),
            ({"state": [0]}, "shape"),
            ({"state": [0, 2]}, "within"),
        ]:
            with pytest.raises(CoevoError, match=message):
                env.reset(options=options)
        env.reset(options={"state": [0, 0]})
        with pytest.raises(CoevoError, match="finite"):
            env.step(np.array([np.nan], np.float32))
        assert env.step([0])[0][2] == np.float32(-15 / 8 * 0.05)
