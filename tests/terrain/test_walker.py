import numpy as np
import pytest
from gymnasium.envs.box2d.bipedal_walker import BipedalWalker, BipedalWalkerHeuristics
from terrain_checks import paired_steps

from coevo.terrain.builtin import WALKER
from coevo.terrain.step import ground_of
from coevo.terrain.task import CAUSES


def test_the_walker_starts_as_in_gymnasium(batch_of):
    env, batch = BipedalWalker(), batch_of(WALKER, slots=64)
    theirs = np.array([env.reset(seed=seed)[0] for seed in range(64)])
    assert batch.observations.mean(axis=0) == pytest.approx(theirs.mean(axis=0), abs=3e-3)
    assert batch.observations[:, 2].std() == pytest.approx(theirs[:, 2].std(), rel=0.25)


@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_step_from_the_same_state_agrees_with_box2d(noise):
    errors = np.concatenate([paired_steps(seed, noise, 400) for seed in range(6)])
    assert len(errors) > 500
    assert np.quantile(errors, 0.9, axis=0).max() < 1e-3
    assert errors.mean(axis=0).max() < 0.02


def test_gymnasiums_own_controller_walks_the_course_for_its_usual_return(batch_of):
    batch, results = batch_of(WALKER, slots=32), []
    controllers = [BipedalWalkerHeuristics() for _ in batch.rewards]
    while len(results) < len(controllers):
        ended = batch.step(
            [each.step_heuristic(seen) for each, seen in zip(controllers, batch.observations, strict=True)]
        )
        results += zip(ended.returns, ended.progress, ended.causes, strict=True) if ended else []
    total, progress, _ = max(results)
    assert progress > 0.95
    assert 300 < total < 330
    assert "fell" in {CAUSES[cause] for *_, cause in results}


def test_a_fall_costs_100(batch_of):
    batch = batch_of(WALKER)
    while not (ended := batch.step([0, 0, 0, 0])):
        pass
    assert (batch.rewards[0], CAUSES[ended.causes[0]]) == (-100, "fell")


def test_the_ground_is_as_rough_as_gymnasiums():
    env, theirs = BipedalWalker(), []
    for seed in range(100):
        env.reset(seed=seed)
        theirs.append(np.subtract(env.terrain_y, env.terrain_y[0]))
    ours = [ground_of(WALKER, seed)[:, 1] for seed in range(100)]
    assert np.std(ours) == pytest.approx(np.std(theirs), rel=0.1)
    assert np.diff(ours).std() == pytest.approx(np.diff(theirs).std(), rel=0.05)
