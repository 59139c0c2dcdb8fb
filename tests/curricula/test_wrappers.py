"""The wrappers, on Gymnasium's own cart-pole."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv
from stable_baselines3.common.vec_env import SubprocVecEnv

import coevo
from coevo.core.errors import InvalidArgument
from coevo.envs import CurriculumWrapper, VectorCurriculumWrapper
from coevo.envs.sb3 import make_curriculum_env


@pytest.fixture
def space():
    return {"parameters": {"force_mag": {"low": 1, "high": 30}}, "score": {"low": 0, "high": 30}}


def falls_after(force):
    """The fewest and the most steps that a constant push lasts."""
    env, lengths = gymnasium.make("CartPole-v1").unwrapped, []
    env.force_mag = force
    for side in (-0.05, 0.05):
        env.reset()
        env.state, steps = np.full(4, side), 1
        while not env.step(1)[2]:
            steps += 1
        lengths.append(steps)
    return min(lengths), max(lengths)


def assert_true_to_their_parameters(results):
    assert len(results) >= 20
    for each in results:
        fewest, most = falls_after(each.parameters["force_mag"])
        assert fewest <= each.episode_return == each.steps <= most


def test_each_episode_has_its_trial_and_extra_resets_spoil_nothing(curriculum, client):
    env = CurriculumWrapper(gymnasium.make("CartPole-v1"), curriculum)
    env.reset(seed=0)
    unused = env.trial
    env.reset()
    assert env.trial == unused
    env.step(1)
    for _ in range(20):
        env.reset()
        while not env.step(1)[2]:
            pass
    env.close()
    results = list(client.list_trials("run"))
    assert len(results) == 20
    assert unused.id not in [each.id for each in results]
    assert_true_to_their_parameters(results)


def test_apply_may_give_options_or_reject_a_task(curriculum, client):
    def apply(env, parameters):
        return parameters["force_mag"] < 15.5 and {"low": 0.1, "high": 0.1}

    env = CurriculumWrapper(gymnasium.make("CartPole-v1"), curriculum, apply)
    assert np.isnan(env.evaluate(lambda _: 1)).sum() == 50
    assert sum(each.episode_return is None for each in client.list_trials("run")) == 50
    assert env.reset()[0] == pytest.approx([0.1] * 4)


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_a_vector_gives_each_slot_its_own_trial(curriculum, client, mode):
    envs = VectorCurriculumWrapper(gymnasium.make_vec("CartPole-v1", 4, vectorization_mode=mode), curriculum)
    envs.reset(seed=0)
    for _ in range(200):
        envs.step(np.ones(4, int))
    envs.close()
    assert_true_to_their_parameters(list(client.list_trials("run")))


def test_a_parameter_that_nothing_would_read_is_refused(address):
    with coevo.curriculum({"parameters": {"gravty": {"low": 1, "high": 2}}}, server=address) as curriculum:
        for env in (
            CurriculumWrapper(gymnasium.make("CartPole-v1"), curriculum),
            VectorCurriculumWrapper(gymnasium.make_vec("CartPole-v1", 2, "sync"), curriculum),
        ):
            with pytest.raises(InvalidArgument, match="no attribute 'gravty'"):
                env.reset()


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_subprocesses_share_one_curriculum(curriculum, client, start):
    def make():
        return CurriculumWrapper(gymnasium.make("CartPole-v1"), curriculum)

    envs = AsyncVectorEnv([make] * 2, context=start)
    envs.reset(seed=0)
    ended = sum(envs.step(np.ones(2, int))[2].sum() for _ in range(400))
    envs.close()
    results = list(client.list_trials("run"))
    assert len(results) == ended
    assert_true_to_their_parameters(results)


def test_stable_baselines_workers_report_what_its_monitor_does(curriculum, client):
    workers = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    envs = make_curriculum_env("CartPole-v1", curriculum, 2, **workers)
    envs.reset()
    infos = [info for _ in range(100) for info in envs.step(np.ones(2, int))[3] if "episode" in info]
    envs.close()
    assert sorted(each.episode_return for each in client.list_trials("run")) == sorted(
        info["episode"]["r"] for info in infos
    )
