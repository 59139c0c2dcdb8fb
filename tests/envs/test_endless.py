"""Endless tasks, contexts and trials."""

import copy
import math
from collections import Counter
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from coevo.core.errors import InvalidArgument
from coevo.dynamics import Distribution, EndlessTasks
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.context import context_of, monomials
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.rewards import simulator_for
from coevo.envs import CoevoEnv, CoevoVectorEnv
from coevo.terrain.sampling import TerrainDistribution

SHORT = Distribution(steps=6)
STREAMS = [
    EndlessTasks(SHORT),
    EndlessTasks(replace(SHORT, treatment="polynomial", terms=7, degree=2), "test", fastest=4),
    EndlessTasks(Distribution(Shape(2, 3, 2), degree=4, steps=6, integrator="semi-implicit"), padded=True),
    EndlessTasks(Distribution(Shape(0, 2, 1), viability=True, dt=0.5, steps=9), seed=5),
]


def episodes(envs, steps, seed=0):
    """Each finished episode's slot, task, actions, observations and rewards, under next-step resets."""
    random, (observations, _) = np.random.default_rng(0), envs.reset(seed=seed)
    running = [([], [row], []) for row in observations]
    over = np.zeros(envs.num_envs, bool)
    for _ in range(steps):
        actions = random.uniform(-1.2, 1.2, envs.action_space.shape).astype(np.float32)
        observations, rewards, terminated, truncated, info = envs.step(actions)
        for slot in range(envs.num_envs):
            if over[slot]:
                running[slot] = [], [observations[slot]], []
                continue
            for kept, new in zip(running[slot], (actions, observations, rewards), strict=True):
                kept.append(new[slot])
            if terminated[slot] or truncated[slot]:
                yield slot, info["task_id"][slot], *map(np.array, running[slot])
        over = terminated | truncated


@pytest.mark.parametrize("tasks", STREAMS)
def test_an_endless_episode_is_its_rebuilt_tasks_bit_for_bit(tasks):
    envs = CoevoVectorEnv(37, task=tasks, context=True)
    played = list(episodes(envs, 25))
    assert len({name for _, name, *_ in played}) == len(played) > 74
    size, degree = tasks.template.observations, max(3, tasks.distribution.degree)
    firsts = {slot: rest for slot, *rest in reversed(played)}
    for slot, (name, actions, observations, rewards) in firsts.items():
        task = tasks.task(name)
        assert name == tasks.names(1, slot)[0]
        assert (observations[:, size:] == context_of(simulator_for(task), degree)).all()
        env = CoevoEnv(task=task)
        env.reset(seed=slot)
        steps = [env.step(each) for each in actions]
        used = np.array([bool(each) or not tasks.padded for each in task.rates])
        shown = np.concatenate([used[: task.shape.cyclic], used])
        assert (np.array([each[0] for each in steps])[:, shown] == observations[1:, :size][:, shown]).all()
        assert [each[1] for each in steps] == rewards.tolist()
        assert set(observations[:, :size][:, ~shown].ravel()) <= {0, 1}


def test_a_slot_does_not_depend_on_its_neighbours():
    wide = [each for each in episodes(CoevoVectorEnv(40, task=STREAMS[3]), 30) if each[0] == 21]
    env = CoevoEnv(task=STREAMS[3])
    for place, (_, name, actions, observations, _) in enumerate(wide):
        env.reset(seed=None if place else 21)
        *_, last = map(env.step, actions)
        assert (last[4]["task_id"], last[0].tolist()) == (name, observations[-1].tolist())
    assert len(wide) > 2


def test_endless_tasks_follow_the_distribution():
    tasks = EndlessTasks(Distribution(terms=1))
    terms = [rate[0] for name in tasks.names(1500) for rate in tasks.task(name).rates]
    coefficients = np.array([each.coefficient for each in terms])
    assert (coefficients.mean(), coefficients.std()) == pytest.approx((0, 1), abs=0.06)
    counts = Counter(factor for each in terms for factor in each.factors)
    assert list(counts.values()) == pytest.approx([len(terms) * 3 / 5] * 4, rel=0.08)
    fast = replace(tasks, fastest=8)
    speeds = [fast.task(each).rates[0][0][0] / tasks.task(each).rates[0][0][0] for each in tasks.names(300)]
    assert np.quantile(np.log2(speeds), [0, 0.5, 1]) == pytest.approx([0, 1.5, 3], abs=0.25)


def test_padded_tasks_come_in_every_size():
    tasks = STREAMS[2]
    used = {tuple(map(bool, tasks.task(name).rates)) for name in tasks.names(200)}
    assert {(sum(each[:2]), sum(each[2:])) for each in used} == {(c, b) for c in (1, 2) for b in (1, 2, 3)}


def test_splits_and_seeds_share_no_task():
    streams = [EndlessTasks(split=each) for each in ("train", "validation", "test")] + [EndlessTasks(seed=1)]
    assert len({each.task(name).id for each in streams for name in each.names(50)}) == 200


def test_a_context_gives_the_equations():
    envs = CoevoVectorEnv(8, task=[PENDULUM, Distribution().sample(0)], context=True)
    before = envs.reset(seed=0)[0]
    after, rewards, *_ = envs.step(np.full(8, 0.5))
    factors = np.concatenate([np.full((8, 1), 0.5), before[:, :3], np.ones((8, 1))], axis=1)
    terms = np.array([[math.prod(row[list(each)]) for each in monomials(Shape())] for row in factors])
    _, speeding, earning = np.einsum("spt,st->ps", before[:, 3:].reshape(8, 3, -1), terms)
    assert after[:, 2] == pytest.approx((before[:, 2] + 0.05 * speeding).clip(-1, 1), abs=1e-6)
    assert rewards == pytest.approx(0.05 * earning, abs=1e-6)
    assert len(np.unique(before[:, 3:], axis=0)) == 2


@pytest.mark.parametrize("count", ["endless", 500])
def test_a_trial_keeps_its_task_and_shows_the_last_step(count):
    envs = CoevoVectorEnv(3, task=SHORT, task_count=count, trial=3, context=True)
    played = [each[1:] for each in episodes(envs, 7 * 6) if each[0] == 1]
    names = [each[0] for each in played]
    assert names == [names[0]] * 3 + [names[3]] * 3
    assert names[0] != names[3]
    for place, (_, actions, observations, rewards) in enumerate(played):
        assert observations[:, -3].tolist() == [0, *actions.clip(-1, 1).ravel()]
        assert observations[:, -2].tolist() == [0, *rewards]
        assert (observations[:, -1] == place % 3).all()
        assert (observations[:, 3:-3] == played[place // 3 * 3][2][0, 3:-3]).all()
    assert played[0][2][0, 0] != played[1][2][0, 0]


def test_same_step_resets_and_copies_keep_the_context():
    envs = CoevoVectorEnv(20, AutoresetMode.SAME_STEP, task=STREAMS[1], context=True, max_episode_steps=2)
    first = envs.reset(seed=1)[0]
    envs.step(np.ones(20))
    twin = copy.deepcopy(envs)
    observations, *_, info = envs.step(np.ones(20))
    assert (np.stack(info["final_obs"])[:, 3:] == first[:, 3:]).all()
    assert (observations[:, 3:] != first[:, 3:]).any(axis=1).all()
    assert (twin.step(np.ones(20))[0] == observations).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasiums_checker_accepts_it():
    keywords = {"task": SHORT, "task_count": "endless", "context": True, "trial": 2}
    env = gymnasium.make("coevo.envs:coevo/Dynamics-v0", render_mode="rgb_array", **keywords)
    check_env(env.unwrapped)
    assert env.observation_space.shape == (3 + 105 + 3,)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"task": "pendulum", "task_count": "endless"}, "only where the task is a Distribution"),
        ({"task": SHORT, "task_count": "many"}, "task_count"),
        ({"task": TerrainDistribution("bike"), "task_count": "endless"}, "new course in every episode"),
        ({"task": Distribution(treatment="empirical-stable"), "task_count": "endless"}, "too long"),
        ({"task": STREAMS[0], "server": "127.0.0.1:1"}, "leave out server"),
        ({"task": "task15", "context": True}, "is not one"),
        ({"task": "cart-pole", "context": True}, "polynomial"),
        ({"task": "bike", "trial": 2}, "for dynamics tasks"),
        ({"task": Distribution(Shape(9, 9, 9)), "task_count": 1, "context": True}, "length of the context"),
        ({"trial": 0}, "trial"),
        ({"context": "yes"}, "True or False"),
    ],
)
def test_what_cannot_work_is_refused(keywords, cause):
    with pytest.raises(InvalidArgument, match=cause):
        CoevoEnv(**keywords)


def test_other_tasks_are_refused_where_they_cannot_fit():
    endless, described = CoevoEnv(task=STREAMS[0]), CoevoEnv(context=True)
    with pytest.raises(InvalidArgument, match="takes no others"):
        endless.reset(options={"task": "pendulum"})
    with pytest.raises(InvalidArgument, match="up to 3 factors"):
        described.task = Distribution(degree=9).sample(0)
    with pytest.raises(InvalidArgument, match="not the name"):
        STREAMS[0].task("test-4")
    assert described.reset(seed=0)[0][3:].tolist() == context_of(simulator_for(PENDULUM)).tolist()
