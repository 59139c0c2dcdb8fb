"""A stored run's last walker on the six tests of ACCEL's paper: `accel_tests.py DATABASE...`.

BipedalWalker-v3 and Hardcore run in Box2D. The other four run on coevo's physics, with one kind of obstacle.
"""

import sys

import numpy as np
from harness import header, row

import coevo
from coevo.studies.box2d import evaluate_on_box2d
from coevo.terrain.course import CELL, Course, Profile
from coevo.terrain.scoring import score
from coevo.terrain.step import ground_of
from coevo.terrain.task import TerrainTask

EPISODES = range(100)
COURSES = {
    "Stairs": Course(stairs=(2, 2), stair_steps=(1, 4)),
    "Pits": Course(gaps=(5, 5)),
    "Roughness": Course(noise=5),
}


def stumps(seed):
    """Two cells high and one wide, where a course's own would be as wide as high."""
    ground = ground_of(TerrainTask("walker", Course(stumps=(2, 2))), seed).astype(np.float64)
    drops = np.flatnonzero(np.diff(ground[:, 1]) < -CELL)
    ground[[*drops, *(drops + 1)], 0] -= CELL
    return TerrainTask("walker", Profile(ground))


def returns(policy):
    means = [evaluate_on_box2d(policy, EPISODES, hardcore).returns.mean() for hardcore in (False, True)]
    means += [
        score(TerrainTask("walker", each), policy, EPISODES).returns.mean() for each in COURSES.values()
    ]
    return [*means, np.mean([score(stumps(seed), policy, [seed]).returns for seed in EPISODES])]


if __name__ == "__main__":
    header("Run", "BipedalWalker-v3", "Hardcore", *COURSES, "Stumps", "Mean")
    for database in sys.argv[1:]:
        with coevo.serve(database) as address, coevo.connect(address) as client:
            last = next(client.list_evaluations(family="walker", sort="-time", limit=1))
            means = returns(client.get_policy(last.policy_id))
        row(last.run, *map(float, means), float(np.mean(means)))
