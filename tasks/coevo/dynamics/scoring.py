"""Scoring whole populations: policy, dynamics and reward fused in one kernel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.devices import device_name
from coevo.core.episodes import SYSTEM_CAUSES, mean_in_order
from coevo.core.jit import kernel
from coevo.core.network import forward, load_weights, reading_order
from coevo.core.policy import Population
from coevo.core.tiles import DEPTH, LANES, address, aligned_zeros, claim, rows, shifted, widen
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import checked_starts
from coevo.dynamics.step import ENDING, begin, ending, open_program, running, state_row, step, store_state
from coevo.dynamics.task import DynamicsTask

# Multiply-adds for each thread between checks for cancellation: a few hundredths of a second.
_CHUNK_WORK = 4e9
# How often a system's block looks whether all its episodes have ended.
_LOOK_STEPS = 8
_NO_PATHS = np.empty((0, 0, 0, 0), np.float32)


@dataclass(frozen=True)
class Episodes:
    """Results by policy and start. A return is the float64 sum of the episode's float32 rewards.

    Only a system has `causes`.
    """

    returns: Doubles
    lengths: Ints
    causes: Ints | None = None

    @staticmethod
    def of(task: DynamicsTask, returns: Doubles, tallies: Ints) -> Episodes:
        if not task.system:
            return Episodes(returns, tallies)
        endings, lengths = np.divmod(tallies, ENDING)
        return Episodes(returns, lengths, SYSTEM_CAUSES[endings])

    @property
    def mean_returns(self) -> Doubles:
        return mean_in_order(self.returns)


def score(simulator: Simulator, population: Population, starts: ArrayLike, device: str = "cpu") -> Episodes:
    """One episode of every policy from every start."""
    population.check_fit(simulator.task.observations, simulator.task.actions)
    states = checked_starts(simulator.task, starts)
    if device_name(device) != "cpu":
        from coevo.dynamics.cuda.scoring import score_on_cuda

        return Episodes.of(simulator.task, *score_on_cuda(simulator, population, states))
    everyone = np.arange(len(population), dtype=np.int32)
    return Scorer(simulator, population.layers, states).score(population.weights, everyone)


def trajectories(simulator: Simulator, population: Population, starts: ArrayLike) -> Floats:
    """The state before each step, as (policies, starts, steps, variables). It runs on past an early end."""
    task = simulator.task
    population.check_fit(task.observations, task.actions)
    states = checked_starts(task, starts)
    size, groups = len(population), -(-len(states) // DEPTH)
    paths = aligned_zeros((-(-size * groups // LANES), task.steps * task.shape.states, DEPTH, LANES))
    Scorer(simulator, population.layers, states).score(
        population.weights, np.arange(size, dtype=np.int32), paths
    )
    lanes = paths.transpose(0, 3, 2, 1).reshape(-1, DEPTH, task.steps, task.shape.states)[: size * groups]
    return lanes.reshape(size, -1, task.steps, task.shape.states)[:, : len(states)]


class Scorer:
    """Scores checked inputs on the CPU, and keeps its buffers from one call to the next."""

    def __init__(self, simulator: Simulator, layers: tuple[int, ...], starts: Floats) -> None:
        order = reading_order(layers)
        self._inputs = (simulator.words, np.array(layers, np.int32), order)
        self._task, self._starts = simulator.task, starts
        self._rows = simulator.rows + 2 * max(layers)
        self._parameters = len(order)
        self._chunk = max(1, int(_CHUNK_WORK / (LANES * DEPTH * simulator.task.steps * (len(order) + 100))))
        self._idle_buffers: list[tuple[Floats, Floats, Doubles]] = []

    def score(
        self,
        weights: Floats,
        policies: Ints,
        paths: Floats = _NO_PATHS,
        chosen: NDArray[np.intp] | None = None,
    ) -> Episodes:
        """The episodes of some rows of `weights`, from the `chosen` starts or all. `paths` takes states."""
        starts = self._starts if chosen is None else self._starts[chosen]
        inputs, shape = (*self._inputs, starts, weights, policies), (len(policies), len(starts))
        episodes = Episodes(np.empty(shape, np.float64), np.empty(shape, np.int32))
        blocks = -(-len(policies) * -(-len(starts) // DEPTH) // LANES)
        workers = min(pool.threads(), blocks)

        def work(claims: NDArray[np.int64]) -> None:
            try:
                buffers = self._idle_buffers.pop()
            except IndexError:
                buffers = self._new_buffers()
            _score(*inputs, claims, episodes.returns, episodes.lengths, paths, *buffers)
            self._idle_buffers.append(buffers)

        for first in range(0, blocks, self._chunk * workers):
            pool.parallel_map(work, [np.array([first, min(first + self._chunk * workers, blocks)])] * workers)
        return Episodes.of(self._task, episodes.returns, episodes.lengths)

    def _new_buffers(self) -> tuple[Floats, Floats, Doubles]:
        return (
            aligned_zeros((self._parameters, LANES)),
            aligned_zeros((self._rows, DEPTH, LANES)),
            aligned_zeros((2, DEPTH, LANES), np.float64),
        )


@kernel
def _score(
    words: Floats,
    layers: Ints,
    order: Ints,
    starts: Floats,
    population: Floats,
    policies: Ints,
    claims: NDArray[np.int64],
    returns: Doubles,
    lengths: Ints,
    paths: Floats,
    packed: Floats,
    variables: Floats,
    sums: Doubles,
) -> None:
    """Run blocks from `claims[0]` up to `claims[1]`, sharing them with other threads.

    A lane holds one policy and DEPTH of its episodes, so a block is full whichever of the two is few.
    """
    program = open_program(address(words))
    weights, x, totals = rows(packed, LANES, 1), rows(variables, LANES, DEPTH), rows(sums, LANES, DEPTH)
    widest, episodes, sizes = layers.max(), len(starts), address(layers)
    hidden = shifted(x, len(variables) - 2 * widest)
    groups = (episodes + DEPTH - 1) // DEPTH
    last_lane = len(policies) * groups - 1
    loaded = -1
    while True:
        block = claim(claims)
        if block >= claims[1]:
            return
        first, last = block * LANES // groups, min(block * LANES + LANES - 1, last_lane) // groups
        for lane in range(LANES):
            policy, group = divmod(min(block * LANES + lane, last_lane), groups)
            variables[0, 0, lane] = policy - first  # An action row is free until the first step.
            for slot in range(DEPTH):
                episode = min(group * DEPTH + slot, episodes - 1)
                for variable in range(starts.shape[1]):
                    variables[state_row(program, variable), slot, lane] = starts[episode, variable]
        if first != loaded or last != loaded:
            load_weights(weights, population, policies[first : last + 1], order, rows(variables, LANES, 1)[0])
            loaded = first if first == last else -1
        begin(program, x)
        may_end = program.viability >= 0 or program.is_system > 0
        totals[0], totals[1] = 0.0, 0 if may_end else program.steps
        for time in range(program.steps):
            if len(paths):
                store_state(program, x, rows(paths[block, time * starts.shape[1] :], LANES, DEPTH))
            forward(
                sizes, len(layers), weights, shifted(x, program.actions), x, hidden, shifted(hidden, widest)
            )
            if may_end:
                totals[1] = totals[1] + widen(running(program, x))
            totals[0] = totals[0] + widen(step(program, x))
            looks = program.is_system and time % _LOOK_STEPS == _LOOK_STEPS - 1 and not len(paths)
            if looks and variables[program.spare_row - 1].max() <= 0:
                break
        if program.is_system:
            totals[1] = totals[1] + widen(ending(program, x))
        for lane in range(min(LANES, last_lane + 1 - block * LANES)):
            policy, group = divmod(block * LANES + lane, groups)
            for slot in range(min(DEPTH, episodes - group * DEPTH)):
                returns[policy, group * DEPTH + slot] = sums[0, slot, lane]
                lengths[policy, group * DEPTH + slot] = sums[1, slot, lane]
