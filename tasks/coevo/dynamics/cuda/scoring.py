"""Scoring on CUDA. One launch takes many populations, each on its own task."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numba import cuda

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.errors import InvalidArgument
from coevo.core.jit import cuda_kernel
from coevo.core.policy import Population
from coevo.core.tiles import address, rows, shifted, take, widen
from coevo.core.vecmath import tanh
from coevo.dynamics.cuda.network import build_network, padded, reading_order
from coevo.dynamics.cuda.turns import gpu_turn
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.step import begin, ending, open_program_of_shape, running, state_row, step

MAX_UNITS = 256
_SHARED_WORDS = 12 * 1024  # What a block may declare.
_ALIGNMENT = None if cuda.config.ENABLE_CUDASIM else 16
_SUM_REGISTERS = 128
_FULL_LAUNCH = 20_000  # Episodes, below which a GPU needs more threads rather than fewer loads.
_CHUNK_WORK = 1e12  # Multiply-adds between checks for cancellation.

DeviceArray = Any


@dataclass(frozen=True)
class Tiling:
    """A thread runs `depth` episodes of one policy. A block of `threads` holds up to `slots` policies."""

    depth: int
    threads: int
    slots: int
    unroll: int


def choose_tiling(layers: tuple[int, ...], episodes: int, policies: int) -> Tiling:
    """The tiling changes the speed alone, never a result."""
    held = max(map(padded, layers[::2]))
    depth = min(4, episodes, max(1, _SUM_REGISTERS // held)) if episodes * policies >= _FULL_LAUNCH else 1
    threads, unroll = (32, 10) if depth == 1 else (64, 2)
    wanted = max(1, threads // -(-episodes // depth))
    return Tiling(depth, threads, min(wanted, _SHARED_WORDS // _slot_words(layers)), unroll)


class CudaScorer:
    """Like tasks with their starts (tasks, episodes, variables), and room for their results."""

    def __init__(
        self, simulators: Sequence[Simulator], starts: Floats, layers: tuple[int, ...], size: int
    ) -> None:
        if max(layers) > MAX_UNITS or _slot_words(layers) > _SHARED_WORDS:
            raise InvalidArgument(
                f"CUDA allows {MAX_UNITS} units a layer and about {_SHARED_WORDS:,} parameters a policy, "
                f"and the layers {layers} pass that; use the CPU"
            )
        distinct = list(dict.fromkeys(simulators))
        offsets = dict(zip(distinct, np.cumsum([0] + [len(each.words) for each in distinct]), strict=False))
        self._inputs = [
            cuda.to_device(array)
            for array in (
                np.concatenate([simulator.words for simulator in distinct]),
                np.array([offsets[simulator] for simulator in simulators]),
                starts,
                reading_order(layers),
            )
        ]
        self._tasks, self._episodes = starts.shape[:2]
        self._tiling = choose_tiling(layers, self._episodes, self._tasks * size)
        task, size_of_rows = simulators[0].task, max(each.rows for each in distinct)
        if task.system:
            # In coarse steps, so that few systems need a kernel of their own.
            size_of_rows = 1 << max(size_of_rows - 1, 63).bit_length()
        self._kernel = _compile(task.shape, int(bool(task.system)), size_of_rows, layers, self._tiling)
        self.returns: DeviceArray = cuda.device_array((self._tasks, size, self._episodes), np.float64)
        self.lengths: DeviceArray = cuda.device_array((self._tasks, size, self._episodes), np.int32)

    def launch(self, weights: DeviceArray, policies: DeviceArray, first: int, count: int) -> None:
        """For each task t, score the rows `policies[t, first : first + count]` of `weights[t]`."""
        tiling = self._tiling
        groups = -(-self._episodes // tiling.depth)
        team = min(groups, tiling.threads)
        blocks = -(-self._tasks * count // tiling.slots) * -(-groups // team)
        arguments = (weights, policies, first, count, team, self.returns, self.lengths)
        self._kernel[blocks, tiling.threads](*self._inputs, *arguments)


@gpu_turn()
def score_on_cuda(simulator: Simulator, population: Population, starts: Floats) -> tuple[Doubles, Ints]:
    """Returns and tallies of steps by policy and start, of inputs that `scoring.score` has checked."""
    size = len(population)
    scorer = CudaScorer([simulator], np.stack([starts]), population.layers, size)
    weights, everyone = (
        cuda.to_device(population.weights.reshape(1, size, -1)),
        cuda.to_device(np.arange(size, dtype=np.int32).reshape(1, size)),
    )
    chunk = max(1, int(_CHUNK_WORK / (len(starts) * simulator.task.steps * population.weights.shape[1])))
    for first in range(0, size, chunk):
        if first:
            cuda.synchronize()
        pool.check_cancelled()
        scorer.launch(weights, everyone, first, min(chunk, size - first))
    return scorer.returns.copy_to_host()[0], scorer.lengths.copy_to_host()[0]


def _slot_words(layers: tuple[int, ...]) -> int:
    # An odd number of 16-byte loads apart, neighbouring policies lie in different banks.
    return len(reading_order(layers)) | 4


@lru_cache(maxsize=64)
def _compile(shape: Shape, is_system: int, row_count: int, layers: tuple[int, ...], tiling: Tiling) -> Any:
    depth, threads, slots = tiling.depth, tiling.threads, tiling.slots
    network, slot_words = build_network(layers, tiling.unroll), _slot_words(layers)
    shared_words = slots * slot_words
    observations, actions, states = shape.observations, shape.actions, shape.states
    cyclic, bounded = shape.cyclic, shape.bounded
    variable_words, output_words, sum_words = row_count * depth, padded(actions) * depth, 2 * depth

    def score(
        words: Floats,
        offsets: Ints,
        starts: Floats,
        order: Ints,
        population: Floats,
        policies: Ints,
        first: int,
        count: int,
        team: int,
        returns: Doubles,
        lengths: Ints,
    ) -> None:
        shared = cuda.shared.array(shared_words, np.float32, alignment=_ALIGNMENT)
        variables = cuda.local.array(variable_words, np.float32)
        outputs = cuda.local.array(output_words, np.float32)
        sums = cuda.local.array(sum_words, np.float64)
        episodes, everyone = starts.shape[1], len(starts) * count
        parts = (episodes + team * depth - 1) // (team * depth)
        leader, part = cuda.blockIdx.x // parts * slots, cuda.blockIdx.x % parts
        for number in range(leader, min(leader + slots, everyone)):
            source = population[number // count, policies[number // count, first + number % count]]
            for place in range(cuda.threadIdx.x, len(order), threads):
                shared[(number - leader) * slot_words + place] = source[order[place]]
        cuda.syncthreads()
        slot, episode = cuda.threadIdx.x // team, (part * team + cuda.threadIdx.x % team) * depth
        if slot >= slots or leader + slot >= everyone or episode >= episodes:
            return
        task = (leader + slot) // count
        program = open_program_of_shape(
            shifted(address(words), offsets[task]), cyclic, bounded, actions, is_system
        )
        weights = shifted(rows(shared, 1, 1), slot * slot_words)
        x, raw, totals = rows(variables, 1, depth), rows(outputs, 1, depth), rows(sums, 1, depth)
        for place in range(depth):
            for variable in range(states):
                start = starts[task, min(episode + place, episodes - 1), variable]
                variables[state_row(program, variable) * depth + place] = start
        begin(program, x)
        totals[0] = totals[1] = 0.0
        for time in range(program.steps):
            # The shift is always 0. Without it the compiler hoists weights out of this loop, and spills them.
            network(
                shifted(weights, time >> 28 << 2),
                take(x, actions, observations),
                x[actions + observations] - 1.0,
                raw,
            )
            for action in range(actions):
                x[action] = tanh(raw[action])
            totals[1] = totals[1] + widen(running(program, x))
            totals[0] = totals[0] + widen(step(program, x))
        if is_system:
            totals[1] = totals[1] + widen(ending(program, x))
        policy = policies[task, first + (leader + slot) % count]
        for place in range(depth):
            if episode + place < episodes:
                returns[task, policy, episode + place] = sums[place]
                lengths[task, policy, episode + place] = sums[depth + place]

    return cuda_kernel(score)
