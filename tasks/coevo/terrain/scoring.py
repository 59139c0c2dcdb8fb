"""Scoring whole populations: policy, physics and reward fused in one kernel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.episodes import Longs, whole_numbers
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.jit import kernel
from coevo.core.network import forward, reading_order
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED
from coevo.core.tiles import LANES, address, aligned_zeros, claim, rows, shifted
from coevo.terrain import state as s
from coevo.terrain.scene import Recording, scene_of
from coevo.terrain.state import lane_of
from coevo.terrain.step import begin, lay_out, progress, step, workspace
from coevo.terrain.task import CAUSES, TerrainTask

MAX_EPISODES = 10**7
# Weights read between checks for cancellation, and how many a step of physics counts as.
_CHUNK_WORK, _PHYSICS_WORK = 2e7, 2e4


@dataclass(frozen=True)
class Episodes:
    """Results by policy and seed.

    A return is the float64 sum of the episode's float32 rewards. `progress` is the share of the distance
    reached, and a cause is an index into `CAUSES`.
    """

    returns: Doubles
    lengths: Ints
    progress: Doubles
    causes: Ints

    @property
    def mean_returns(self) -> Doubles:
        return np.asarray(self.returns.mean(axis=1))


def score(task: TerrainTask, population: Population, seeds: ArrayLike) -> Episodes:
    """One episode of every policy from every seed."""
    job = _Job(task, population, seeds)
    steps = max(1, int(_CHUNK_WORK / (population.weights.shape[1] + _PHYSICS_WORK)))

    def work(_: int) -> None:
        memory = job.memory()
        while job.advance(steps, memory):
            pool.check_cancelled()

    pool.parallel_map(work, range(min(pool.threads(), -(-job.episodes.returns.size // LANES))))
    return job.episodes


def record(task: TerrainTask, policy: Population, seed: int = 0) -> Recording:
    """The very episode that `score` runs, with a scene after each step."""
    if len(policy) != 1:
        raise InvalidArgument(f"an episode is recorded of one policy, not {len(policy):,}")
    job = _Job(task, policy, [seed])
    memory, scenes = job.memory(), []
    while job.advance(1, memory):
        scenes.append(scene_of(task.body, memory.grounds[0], memory.state[:, 0]))
    result = job.episodes
    return Recording(scenes, result.returns.item(), result.progress.item(), CAUSES[result.causes.item()])


class _Memory(NamedTuple):
    owners: Longs
    state: Floats
    grounds: Floats
    network: Floats
    work: Floats
    rays: Floats


class _Job:
    """Episodes that any number of threads work through, each with its own memory."""

    def __init__(self, task: TerrainTask, population: Population, seeds: ArrayLike) -> None:
        population.check_fit(task.observations, task.actions)
        starts, layers = whole_numbers("seeds", seeds, MAX_SEED), population.layers
        shape = (len(population), len(starts))
        check_count("the number of episodes", shape[0] * shape[1], 1, MAX_EPISODES)
        results = np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape, np.int32)
        network = np.array(layers, np.int32), reading_order(layers), population.weights
        self.episodes = Episodes(*results)
        self._task, self._network_rows = task, population.weights.shape[1] + 2 * max(layers)
        self._arrays = (*lay_out([task]), *network, starts, np.zeros(1, np.int64), *results)

    def memory(self) -> _Memory:
        return _Memory(
            np.full((2, LANES), -1, np.int64),
            aligned_zeros((s.STATE_ROWS, LANES)),
            np.zeros((LANES, 2 * self._task.course.most_points), np.float32),
            aligned_zeros((self._network_rows, LANES)),
            *workspace(self._task.body),
        )

    def advance(self, steps: int, memory: _Memory) -> bool:
        return _score(self._task.body == "bike", steps, *self._arrays, *memory)


@kernel
def _score(
    is_bike: bool,
    steps: int,
    settings: Doubles,
    profiles: Floats,
    layers: Ints,
    order: Ints,
    population: Floats,
    seeds: Longs,
    claims: Longs,
    returns: Doubles,
    lengths: Ints,
    shares: Doubles,
    causes: Ints,
    owners: Longs,
    state: Floats,
    grounds: Floats,
    network: Floats,
    work: Floats,
    rays: Floats,
) -> bool:
    """Take some steps, and say whether more are needed. A lane whose episode ends claims the next.

    `owners` holds each lane's policy and the place of its seed, which is -1 while the lane is idle.
    """
    block, weights, stride = rows(state, LANES, 1), rows(network, LANES, 1), grounds.shape[1]
    hidden = shifted(weights, len(order))
    observed, actions, spare = (
        shifted(block, s.OBSERVATION),
        shifted(block, s.ACTION),
        shifted(hidden, layers.max()),
    )
    for _ in range(steps):
        running = False
        for place in range(LANES):
            episode = claim(claims) if owners[1, place] < 0 and claims[0] < returns.size else returns.size
            if episode < returns.size:
                policy, start = divmod(episode, len(seeds))
                if policy != owners[0, place]:
                    for row in range(len(order)):
                        network[row, place] = population[policy, order[row]]
                owners[0, place], owners[1, place] = policy, start
                lane, ground = lane_of(block, place), shifted(address(grounds), place * stride)
                begin(
                    is_bike, lane, ground, address(settings), address(profiles), seeds[start], address(rays)
                )
            running |= owners[1, place] >= 0
        if not running:
            return False
        forward(address(layers), len(layers), weights, observed, actions, hidden, spare)
        step(is_bike, block, address(grounds), stride, rows(work, LANES, 1), address(rays))
        for place in range(LANES):
            lane, at = lane_of(block, place), (owners[0, place], owners[1, place])
            if at[1] >= 0:
                returns[at] += lane[s.REWARD]
                if not lane[s.RUNNING]:
                    lengths[at], shares[at], causes[at] = lane[s.LENGTH], progress(lane), lane[s.CAUSE]
                    owners[1, place] = -1
    return True
