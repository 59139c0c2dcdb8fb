import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.box2d.bipedal_walker import BipedalWalkerHeuristics

from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.studies.box2d import evaluate_on_box2d

FLAILING = Population((24, 4), np.random.default_rng(0).normal(size=(1, 100)))


def heuristic():
    walker = BipedalWalkerHeuristics()
    return lambda observations: walker.step_heuristic(observations[0])


@pytest.mark.parametrize(
    ("hardcore", "name"), [(False, "BipedalWalker-v3"), (True, "BipedalWalkerHardcore-v3")]
)
def test_results_are_those_that_gymnasium_records(hardcore, name):
    env, act = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(name)), heuristic()
    observation, info = env.reset(seed=3)
    while "episode" not in info:
        observation, *_, info = env.step(act(observation[None]).astype(np.float32))
    episodes = evaluate_on_box2d(heuristic(), [3], hardcore)
    assert episodes.returns[0] == pytest.approx(info["episode"]["r"], abs=1e-2)
    assert episodes.lengths[0] == info["episode"]["l"]


def test_an_episode_finishes_falls_or_runs_out_of_time():
    walks = [evaluate_on_box2d(heuristic(), [seed]) for seed in (5, 6)]
    assert [(each.fell[0], each.finished[0]) for each in walks] == [(True, False), (False, True)]
    limp = evaluate_on_box2d(lambda observations: np.zeros(4), [0])
    assert (limp.fell[0], limp.finished[0]) == (True, False)
    splits = evaluate_on_box2d(lambda observations: [1, 1, -1, 1], [0])
    assert (splits.fell[0], splits.finished[0], splits.lengths[0]) == (False, False, 1600)


def test_a_population_of_one_is_its_function_whatever_came_before():
    together = evaluate_on_box2d(FLAILING, [1, 2])
    alone = evaluate_on_box2d(lambda observations: FLAILING.act(observations)[0], [2])
    assert together.returns[0] != together.returns[1] == alone.returns[0]


@pytest.mark.parametrize(
    ("policy", "seeds", "message"),
    [
        (Population.join([FLAILING] * 2), [0], "one policy"),
        (Population((3, 1), np.zeros((1, 4))), [0], "24 observations"),
        (FLAILING, [], "number of episodes"),
        (FLAILING, [-1], "seeds"),
        (lambda observations: np.full(4, np.nan), [0], "finite"),
    ],
)
def test_bad_policies_and_seeds_are_refused(policy, seeds, message):
    with pytest.raises(InvalidArgument, match=message):
        evaluate_on_box2d(policy, seeds)


def test_without_box2d_the_message_names_the_extra():
    program = (
        "import sys; sys.modules['Box2D'] = None; "
        "from coevo.studies.box2d import evaluate_on_box2d; evaluate_on_box2d(print, [0])"
    )
    failed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert failed.stderr.strip().endswith("pip install '.[box2d]'")
