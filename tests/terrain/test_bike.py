from dataclasses import replace

import numpy as np
import pytest
from terrain_peers import Box2DBike, OurBike, clears, obstacle_cases, ride

from coevo.terrain import bike
from coevo.terrain.builtin import BIKE
from coevo.terrain.course import RUN_OUT, START, Profile
from coevo.terrain.state import DT
from coevo.terrain.step import ground_of
from coevo.terrain.task import CAUSES, RewardWeights, TerrainTask

FLAT = Profile([(0, 0), (60, 0)])
DISTANCE = 60 - START - RUN_OUT
CLIFF = Profile([(0, 0), (30, 0), (36, 2.5), (36, -1), (55, -5), (90, -5)])


def run(batch, driver):
    ended = None
    while not ended:
        ended = batch.step(driver(batch.scene(0)))
    return ended


def holding(speed, tilt):
    def driver(scene):
        vx, _, spin = scene.velocities[0]
        return [speed - vx, 3 * (tilt - scene.poses[0, 2]) - 0.8 * spin]

    return driver


def rearing(scene):
    return [4 * (0.9 - scene.poses[0, 2]) - scene.velocities[0, 2]] * 2


@pytest.mark.parametrize(("seed", "speed"), [(0, 4), (1, 8), (2, 12)])
def test_the_bike_stays_with_box2d_over_100_metres(seed, speed):
    ours, theirs = (
        ride(rider(ground_of(BIKE, seed)), speed, 0, START + 100) for rider in (OurBike, Box2DBike)
    )
    assert ours[-1, 0] >= START + 100
    assert np.hypot(*(ours[: len(theirs)] - theirs[: len(ours)]).T[:2]).max() < 0.05


def test_the_bike_clears_the_gaps_and_stumps_that_it_does_in_box2d():
    ours, theirs = np.array(
        [[clears(rider, *case) for case in obstacle_cases()] for rider in (OurBike, Box2DBike)]
    )
    assert 0.15 < theirs.mean() < 0.85
    assert (ours == theirs).mean() >= 0.95


def test_a_gap_needs_momentum():
    gap = [(0, 0), (30, 0), (30, -2), (32, -2), (32, 0), (50, 0)]
    assert [clears(OurBike, gap, speed, 0) for speed in (3, 10)] == [False, True]


def test_a_stump_needs_lean():
    stump = [(0, 0), (30, 0), (30, 0.4), (30.6, 0.4), (30.6, 0), (50, 0)]
    assert [clears(OurBike, stump, 4, tilt) for tilt in (0, 0.6)] == [False, True]


def test_the_bike_rests_without_jitter_and_then_counts_as_stuck(batch_of):
    batch, poses = batch_of(BIKE), []
    ended = run(batch, lambda scene: poses.append(scene.poses) or [0, 0])
    assert np.ptp(poses[150:], axis=0).max() < 1e-5
    assert (CAUSES[ended.causes[0]], ended.returns[0]) == (
        "stuck",
        pytest.approx(-BIKE.reward.fall, abs=1e-3),
    )


@pytest.mark.parametrize(
    ("driver", "cause", "progress"),
    [(holding(8, 0), "finished", 1), (holding(-3, 0), "reversed", 0), (lambda scene: [1, 1], "fell", 0.1)],
)
def test_an_episode_says_why_it_ended(batch_of, driver, cause, progress):
    batch = batch_of(TerrainTask("bike", FLAT))
    ended = run(batch, driver)
    assert (CAUSES[ended.causes[0]], ended.progress[0]) == (cause, pytest.approx(progress, abs=0.05))
    assert (batch.terminated[0], batch.truncated[0]) == (True, False)


@pytest.mark.parametrize(
    ("term", "driver", "expected"),
    [
        ("distance", holding(4, 0), DISTANCE),
        ("speed", holding(4, 0), 4),
        ("wheelies", holding(4, 0), 0),
        ("one_wheel", holding(4, 0), 0),
        ("air_time", holding(4, 0), 0),
        ("wheelies", rearing, DISTANCE),
        ("one_wheel", rearing, DISTANCE),
    ],
)
def test_each_term_pays_for_what_it_names(batch_of, term, driver, expected):
    ended = run(batch_of(TerrainTask("bike", FLAT, RewardWeights(**{term: 1}))), driver)
    assert ended.returns[0] == pytest.approx(expected, rel=0.1, abs=0.1)


def test_a_jump_earns_air_time_and_a_landed_turn_earns_a_flip(batch_of):
    def flipping(scene):
        return holding(12, 2 * np.pi - 0.2 if scene.poses[0, 0] > 37 else 0.4 * (scene.poses[0, 0] > 30))(
            scene
        )

    task = TerrainTask("bike", CLIFF, RewardWeights(flips=1))
    assert run(batch_of(task), flipping).returns[0] == 1
    assert run(batch_of(task), holding(12, 0)).returns[0] == 0
    assert 1 < run(batch_of(replace(task, reward=RewardWeights(air_time=1))), flipping).returns[0] < 150 * DT


def test_rays_measure_the_ground_and_a_wall(batch_of):
    batch = batch_of(TerrainTask("bike", Profile([(0, 0), (START + 5, 0), (START + 5, 9), (60, 9)])))
    angles, height = np.array(bike.RAY_ANGLES) + 1e-12, batch.scene(0).eye[1]
    lengths = np.minimum(height / abs(np.cos(angles)), 5 / np.sin(angles))
    assert batch.observations[0, 4:] == pytest.approx(lengths / bike.REACH, abs=1e-5)
