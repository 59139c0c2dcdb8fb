"""Checks of the physics that the tests and the benchmark share."""

import numba
import numpy as np
from gymnasium.envs.box2d.bipedal_walker import TERRAIN_HEIGHT, BipedalWalker, BipedalWalkerHeuristics

from coevo.core.tiles import LANES, address, rows
from coevo.terrain import state as s
from coevo.terrain import walker
from coevo.terrain.contacts import find_contacts
from coevo.terrain.course import CELL, Course, Profile
from coevo.terrain.episodes import TerrainBatch
from coevo.terrain.ground import span
from coevo.terrain.step import ground_of
from coevo.terrain.task import TerrainTask

# POET's whole ranges, and far past the hardest course that is sampled.
ROUGHEST = Course(
    noise=10,
    amplitude=10,
    gaps=(0, 10),
    stumps=(0, 5),
    stairs=(0, 5),
    stair_steps=(1, 9),
    structures=(0, 5),
    spacing=(1, 9),
)


def paired_steps(seed, noise, steps):
    """Errors in the observations and the reward, when each step starts from the state of Box2D's walker."""
    env, controller, random = BipedalWalker(), BipedalWalkerHeuristics(), np.random.default_rng(seed)
    seen, _ = env.reset(seed=seed)
    task = TerrainTask("walker", Profile(np.transpose([env.terrain_x, env.terrain_y])))
    batch, errors = TerrainBatch(lambda ids: [task], [task.id], 1), []
    lane = batch._blocks[0, :, 0]
    for _ in range(steps):
        for part, body in zip(lane[s.PARTS :].reshape(5, -1), [env.hull, *env.legs], strict=True):
            x, y = body.worldCenter
            part[: s.SPIN + 1] = x, y - TERRAIN_HEIGHT, body.angle, *body.linearVelocity, body.angularVelocity
            part[s.COS], part[s.SIN] = np.cos(body.angle), np.sin(body.angle)
        lane[s.LAST_X], lane[s.LAST_TILT] = env.hull.position[0], abs(env.hull.angle)
        _renew_contacts(batch._blocks, batch._grounds)
        action = np.float32(controller.step_heuristic(seen) + noise * random.normal(size=4))
        seen, reward, ended, *_ = env.step(action)
        if batch.step(action) or ended:
            break
        errors.append(abs(np.append(seen - batch.observations[0], reward - batch.rewards[0])))
    return np.array(errors)


@numba.njit
def _renew_contacts(blocks, ground):
    lane = s.lane_of(rows(blocks, LANES, 1), 0)
    for index in range(1, 5):
        part = s.part(lane, index)
        first, stop = span(lane, address(ground), part[s.X] - 1, part[s.X] + 1)
        find_contacts(part, walker.THIGH if index % 2 else walker.SHIN, address(ground), first, stop)


def shaken(body, steps, courses=10, slots=200):
    """Random actions on the roughest ground, begun in the midst of its obstacles.

    Gives how far under the ground the centre of a wheel or limb came (negative if it never did), whether all
    values stayed finite, and how many episodes there were.
    """
    random, depth, finite, episodes = np.random.default_rng(0), -np.inf, True, 0
    for seed in range(courses):
        whole = ground_of(TerrainTask(body, ROUGHEST), seed)
        task = TerrainTask(body, Profile(whole[whole[:, 0] > (12 + 5 * seed) * CELL]), steps=250)
        batch, ground = (
            TerrainBatch(lambda ids, task=task: [task], [task.id], slots, "same-step"),
            ground_of(task),
        )
        actions = np.zeros((slots, task.actions))
        for _ in range(steps // (courses * slots)):
            # Actions that are held for a while build up more speed than white noise does.
            fresh = random.random(slots) < np.linspace(0.02, 1, slots) ** 2 + 0.02
            actions[fresh] = random.uniform(-1, 1, (fresh.sum(), task.actions))
            ended = batch.step(actions + ([0.6, 0] if body == "bike" else 0))
            poses = batch.poses()
            under = np.interp(poses[:, 1:, 0], *ground.T, left=-np.inf, right=-np.inf) - poses[:, 1:, 1]
            depth = max(depth, under.max())
            finite &= all(np.isfinite(each).all() for each in (poses, batch.observations, batch.rewards))
            finite &= not ended or np.isfinite(ended.final_observations).all()
            episodes += len(ended.slots) if ended else 0
    return depth, finite, episodes
