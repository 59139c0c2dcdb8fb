"""What users expect of any environment. Gymnasium's own pendulum goes through the same checks as ours."""

import copy
import pickle
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from coevo.client import connect
from coevo.core.errors import InvalidArgument
from coevo.envs.sb3 import CoevoVecEnv
from coevo.families.catalog import SIMULATED
from coevo.server import serve

STEPS, SLOTS = 12, 3
KINDS = ["single", "vector", "sb3"]
OURS = [f"{family}-{where}" for family in SIMULATED for where in ("local", "remote")]
LOCAL, REMOTE = OURS[::2], OURS[1::2]


def only(names):
    return pytest.mark.parametrize("subject", names, indirect=True)


class Subject:
    """Makes environments whose episodes last STEPS steps, and closes them after the test."""

    def __init__(self, stack, env_id, keywords):
        self.stack, self.id, self.keywords = stack, env_id, keywords
        self.ours = "task" in keywords

    def single(self, **keywords):
        return self._kept(gym.make(self.id, **self.keywords | keywords))

    def vector(self, mode=AutoresetMode.NEXT_STEP, **keywords):
        keywords |= {"autoreset_mode": mode} if self.ours else {"vector_kwargs": {"autoreset_mode": mode}}
        return self._kept(gym.make_vec(self.id, SLOTS, **self.keywords | keywords))

    def sync(self):
        return self._kept(gym.vector.SyncVectorEnv([partial(gym.make, self.id, **self.keywords)] * SLOTS))

    def sb3(self, **keywords):
        if self.ours:
            return self._kept(CoevoVecEnv(SLOTS, **self.keywords | keywords))
        return DummyVecEnv([lambda: Monitor(self.single(**keywords))] * SLOTS)

    def _kept(self, env):
        self.stack.callback(env.close)
        return env


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("contract") / "coevo.db") as address, connect(address) as client:
        yield client


@pytest.fixture(params=["gymnasium", *OURS])
def subject(request):
    family, _, where = request.param.partition("-")
    with ExitStack() as stack:
        if family == "gymnasium":
            yield Subject(stack, "Pendulum-v1", {"max_episode_steps": STEPS})
            return
        keywords = {"task": replace(SIMULATED[family].default_task, steps=STEPS)}
        if where == "remote":
            keywords |= {"server": request.getfixturevalue("server"), "learner": request.node.name}
        yield Subject(stack, f"coevo.envs:coevo/{family.title()}-v0", keywords)


def start(env, seed=0):
    if not hasattr(env, "step_wait"):
        return env.reset(seed=seed)[0]
    env.seed(seed)
    return env.reset()


def play(env, steps, seed=0):
    """Each step's observations, rewards and flags under seeded actions, across the ends of episodes."""
    shape = (SLOTS, *env.action_space.shape) if hasattr(env, "step_wait") else env.action_space.shape
    results = []
    for action in np.random.default_rng(seed).uniform(-1, 1, (steps, *shape)).astype(np.float32):
        *result, _ = env.step(action)
        results.append(result)
        if isinstance(env, gym.Env) and (result[2] or result[3]):
            env.reset()
    return results


def ends(results):
    """The numbers of the steps at which the first environment's episodes ended."""
    return [number for number, each in enumerate(results, 1) if any(np.ravel(flag)[0] for flag in each[2:])]


def recorded(subject):
    """Close the environments, and give the length and the return of each episode on the server."""
    subject.stack.close()
    logs = subject.keywords["server"].list_episode_logs(learner=subject.keywords["learner"])
    return sorted(each for log in logs for each in zip(log.lengths, log.returns, strict=True))


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_gymnasiums_checker_passes(subject):
    check_env(subject.single().unwrapped, skip_render_check=True)


def through_read_only_buffers(env):
    """As Ray's object store hands arrays over."""
    buffers = []
    data = pickle.dumps(env, 5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(each) for each in buffers])


COPIERS = [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))]


@only(["gymnasium", *LOCAL])
@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_goes_on_identically_and_independently(subject, kind):
    env = getattr(subject, kind if subject.ours or kind != "vector" else "sync")()
    start(env)
    play(env, 5)
    copiers = [*COPIERS, through_read_only_buffers] if subject.ours else COPIERS
    copies = [copier(env) for copier in copiers]
    play(copy.deepcopy(env), 3, seed=9)
    expected = play(env, 3 * STEPS, seed=1)
    assert ends(expected)[0] == STEPS - 5
    env.close()
    for each in copies:
        np.testing.assert_equal(play(each, 3 * STEPS, seed=1), expected)


@only(LOCAL)
def test_a_copy_takes_new_tasks_alone(subject):
    env = subject.single()
    other = COPIERS[1](env)
    other.reset(seed=0, options={"task": replace(subject.keywords["task"], steps=2)})
    start(env)
    assert (ends(play(other, 3)), ends(play(env, STEPS))) == ([2], [STEPS])


@only(REMOTE[:1])
@pytest.mark.parametrize("kind", KINDS)
def test_an_environment_on_a_server_refuses_to_be_copied_and_goes_on(subject, kind):
    env = getattr(subject, kind)()
    start(env)
    for copier in COPIERS:
        with pytest.raises(InvalidArgument, match="server= cannot be copied"):
            copier(env)
    assert ends(play(env, STEPS)) == [STEPS]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_the_spec_has_the_length_of_episodes_and_makes_the_same_environment(subject, kind):
    env = getattr(subject, kind)()
    if subject.ours or kind == "single":
        assert env.spec.max_episode_steps == STEPS
    again = (gym.make if kind == "single" else gym.make_vec)(env.spec)
    subject.stack.callback(again.close)
    np.testing.assert_equal(*([start(each), play(each, STEPS + 2)] for each in (env, again)))


def test_a_list_gives_each_environment_its_seed_and_none_leaves_one_to_its_sequence(subject):
    envs, single = subject.vector(), subject.single()
    first = {seed: start(single, seed) for seed in (7, 1, 2**60, 4)}
    following = single.reset()[0]
    np.testing.assert_equal(start(envs, [7, 4, 2**60]), [first[7], first[4], first[2**60]])
    np.testing.assert_equal(start(envs, [1, None, 7]), [first[1], following, first[7]])
    with pytest.raises((ValueError, AssertionError), match=r"seeds"):
        envs.reset(seed=[1])
    with pytest.raises((ValueError, gym.error.Error), match=r"(?i)seed"):
        envs.reset(seed=[1, -1, 2])


def test_environments_without_a_seed_start_differently(subject):
    first, second = (subject.vector() for _ in range(2))
    seen = [play(envs, 3)[-1][0] for envs in (first, second) if start(envs, [1, None, None]) is not None]
    assert len({each.tobytes() for each in np.concatenate(seen)[[1, 2, 4, 5]]}) == 4
    np.testing.assert_equal(seen[0][0], seen[1][0])


@only(OURS)
@pytest.mark.parametrize("kind", KINDS)
def test_numpy_seeds_are_seeds_and_other_things_are_refused(subject, kind):
    env = getattr(subject, kind)()
    expected = start(env, 5)
    seeds = [np.int64(5), np.uint8(5), np.array(5), torch.tensor(5)]
    for seed in seeds + [np.arange(5, 8), (5, np.int32(6), 7), range(5, 8)] * (kind == "vector"):
        np.testing.assert_equal(start(env, seed), expected)
    for seed in [-1, 1.5] + ["5", [[1, 2, 3]], []] * (kind != "sb3"):
        with pytest.raises(InvalidArgument, match="seed"):
            start(env, seed)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_vectors_time_limit_is_that_of_single_environments(subject, mode):
    envs = subject.vector(mode, max_episode_steps=5)
    keywords = subject.keywords | {"max_episode_steps": 5}
    singles = gym.make_vec(subject.id, SLOTS, "sync", {"autoreset_mode": mode}, **keywords)
    subject.stack.callback(singles.close)
    np.testing.assert_equal(start(envs), start(singles))
    results = play(envs, 11)
    np.testing.assert_equal(results, play(singles, 11))
    assert ends(results) == ([5, 11] if mode == AutoresetMode.NEXT_STEP else [5, 10])


@only(OURS)
def test_a_time_limit_never_lengthens_episodes_and_must_be_a_count(subject):
    for limit, length in [(np.int64(5), 5), (STEPS + 1, STEPS), (-1, STEPS), (None, STEPS)]:
        envs = subject.vector(max_episode_steps=limit)
        start(envs)
        assert ends(play(envs, length)) == [length] == [envs.spec.max_episode_steps]
    for limit in (0, 2.5, "5"):
        with pytest.raises(InvalidArgument, match="max_episode_steps"):
            subject.vector(max_episode_steps=limit)


@only(REMOTE)
@pytest.mark.parametrize("kind", KINDS)
def test_episodes_that_a_time_limit_cuts_are_recorded_and_abandoned_ones_are_not(subject, kind):
    env = getattr(subject, kind)(max_episode_steps=5)
    start(env)
    results = play(env, 13)
    rewards = np.array([np.ravel(each[1]) for each in results], np.float64)
    returns = [rewards[end - 5 : end].cumsum(axis=0)[-1] for end in ends(results)]
    start(env)
    play(env, 2)
    assert len(returns) == 2
    assert recorded(subject) == sorted((5, each) for each in np.ravel(returns))


@only(REMOTE)
def test_a_cut_episode_is_recorded_on_closing_as_a_task_of_its_length_would_record_it(subject):
    task = subject.keywords["task"]
    for env in (wrappers.TimeLimit(subject.single(), 5), subject.single(task=replace(task, steps=5))):
        start(env, 3)
        for _ in range(5):
            env.step(np.ones(env.action_space.shape, np.float32))
        env.close()
    cut, whole = subject.keywords["server"].list_episode_logs(learner=subject.keywords["learner"])
    for name in ("seeds", "lengths", "returns", "progress", "causes"):
        np.testing.assert_equal(getattr(cut, name), getattr(whole, name))
    assert task.id in (cut.task_id, whole.task_id)


@only(OURS)
@pytest.mark.parametrize("kind", [*KINDS, "sync"])
def test_a_task_that_is_set_runs_from_the_next_episode(subject, kind):
    task = subject.keywords["task"]
    env = getattr(subject, kind)()
    start(env)
    play(env, STEPS - 1)
    brief = replace(task, steps=2)
    if hasattr(env, "set_attr"):
        env.set_attr("task", brief)
        assert list(env.get_attr("task")) == [brief] * SLOTS
    else:
        env.unwrapped.task = brief
        assert env.unwrapped.spec.max_episode_steps == 2
    assert ends(play(env, 4)) == ([1, 3] if kind in ("single", "sb3") else [1, 4])


class Still:
    def __init__(self, space):
        self.actions = np.zeros((SLOTS, *space.shape), np.float32)

    def predict(self, observations, **keywords):
        return self.actions, None


@pytest.mark.filterwarnings("error")
def test_evaluate_policy_reports_true_returns_under_normalisation(subject):
    plain, normalised = subject.sb3(), VecFrameStack(VecNormalize(subject.sb3()), 2)
    policy = Still(plain.action_space)
    start(plain)
    true = np.sum([plain.step(policy.actions)[1] for _ in range(STEPS)], axis=0, dtype=np.float64)
    normalised.seed(0)
    returns, lengths = evaluate_policy(policy, normalised, SLOTS, return_episode_rewards=True)
    np.testing.assert_allclose(returns, true, atol=1e-4)
    assert lengths == [STEPS] * SLOTS


SINGLE_WRAPPERS = [
    wrappers.RecordEpisodeStatistics,
    wrappers.TimeAwareObservation,
    wrappers.NormalizeObservation,
    wrappers.NormalizeReward,
    lambda env: wrappers.RescaleAction(env, np.float32(-3), np.float32(3)),
    wrappers.ClipAction,
    lambda env: wrappers.FrameStackObservation(env, 2),
    wrappers.FlattenObservation,
    wrappers.Autoreset,
]
VECTOR_WRAPPERS = [
    wrappers.vector.RecordEpisodeStatistics,
    wrappers.vector.NormalizeObservation,
    wrappers.vector.NormalizeReward,
    lambda envs: wrappers.vector.RescaleAction(envs, np.float32(-3), np.float32(3)),
    wrappers.vector.ClipAction,
    wrappers.vector.FlattenObservation,
]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_stack_of_standard_wrappers_reports_each_true_return(subject, kind):
    plain, wrapped = getattr(subject, kind)(), getattr(subject, kind)()
    for wrapper in SINGLE_WRAPPERS if kind == "single" else VECTOR_WRAPPERS:
        wrapped = wrapper(wrapped)
    start(plain)
    start(wrapped)
    still = np.zeros(plain.action_space.shape, np.float32)
    true = np.sum([plain.step(still)[1] for _ in range(STEPS)], axis=0, dtype=np.float64)
    infos = [wrapped.step(still)[4] for _ in range(2 * STEPS + 1)]
    first, second = (infos[end]["episode"] for end in (STEPS - 1, 2 * STEPS))
    np.testing.assert_allclose(first["r"], true, atol=1e-4)
    assert set(np.ravel([first["l"], second["l"]])) == {STEPS}


def test_a_vectors_last_infos_convert_to_those_of_single_environments(subject):
    envs, single = wrappers.vector.DictInfoToList(subject.vector()), subject.single()
    for env in (envs, single):
        start(env)
    infos, info = (
        [env.step(np.zeros(env.action_space.shape, np.float32))[4] for _ in range(STEPS)][-1]
        for env in (envs, single)
    )
    assert (len(infos), infos[0]) == (SLOTS, info)


@pytest.mark.parametrize("kind", ["single", "sync", *AutoresetMode])
def test_numpy_to_torch_carries_the_end_of_an_episode(subject, kind):
    pytest.importorskip("array_api_compat")
    if kind == "single":
        env = wrappers.NumpyToTorch(subject.single())
    else:
        env = wrappers.vector.NumpyToTorch(subject.sync() if kind == "sync" else subject.vector(kind))
    env.reset(seed=0, options={"task": subject.keywords["task"]} if subject.ours else None)
    for _ in range(STEPS):
        observation, _, _, truncated, info = env.step(torch.zeros(env.action_space.shape))
    assert isinstance(observation, torch.Tensor)
    assert torch.as_tensor(truncated).all()
    if kind == AutoresetMode.SAME_STEP:
        assert all(isinstance(each, torch.Tensor) for each in info["final_obs"])
    if subject.ours:
        assert set(np.ravel(info.get("final_info", info)["task_id"])) == {subject.keywords["task"].id}
