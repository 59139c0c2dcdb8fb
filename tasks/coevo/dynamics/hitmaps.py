"""Hitmaps: where a task's state goes under fixed actions, forward or backward in time."""

import itertools
import math
import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, finite_array
from coevo.core.devices import device_name
from coevo.core.errors import InvalidArgument
from coevo.core.jit import inlined, kernel
from coevo.core.tiles import DEPTH, LANES, Pointer, address, aligned_zeros, rows, shifted
from coevo.dynamics.grid import Grid
from coevo.dynamics.layout import TILE, tiled
from coevo.dynamics.resolved import ResolvedReward
from coevo.dynamics.simulator import Simulator, row_count
from coevo.dynamics.starts import even_points
from coevo.dynamics.step import advance, begin, load_state, nearest_node, open_program
from coevo.dynamics.task import DynamicsTask, HitmapSettings

CYCLIC_NODES = 300
BOUNDED_NODES = 151
ACTION_LEVELS = 41
MAX_STATES = 6
MAX_NODES = 2**18
MAX_HITMAP_STEPS = 2 * 10**10
_CHUNK_STEPS = 2 * 10**7
_BURST = 16  # Steps whose nodes are gathered before they are counted.

Counts = NDArray[np.int64]


def hitmap_grid(task: DynamicsTask, settings: HitmapSettings) -> Grid:
    """The paper's grid times the resolution, made coarser if it would pass `MAX_NODES`."""
    task.need_polynomials("a hitmap")
    shape = task.shape
    if shape.states > MAX_STATES:
        raise InvalidArgument(
            f"hitmaps and empirical rewards allow {MAX_STATES} state variables, and this task has "
            f"{shape.states}; use an analytic, uniform or polynomial reward"
        )
    full = [CYCLIC_NODES] * shape.cyclic + [BOUNDED_NODES] * shape.bounded
    scale = min(settings.resolution, (MAX_NODES / math.prod(full)) ** (1 / shape.states))
    return Grid(shape.cyclic, tuple(max(2, int(count * scale + 1e-6)) for count in full))


def hitmap(
    task: DynamicsTask,
    settings: HitmapSettings,
    backward: bool = False,
    action: Sequence[float] | None = None,
    device: str = "cpu",
) -> Counts:
    """How many steps end nearest to each node of `hitmap_grid`, over all actions or under one."""
    grid = hitmap_grid(task, settings)
    steps = max(1, round(settings.duration / task.dt))
    launches = _launches(task, grid, settings, action)
    if len(launches) * steps > MAX_HITMAP_STEPS:
        raise InvalidArgument(
            f"this hitmap would take {len(launches) * steps:.2g} steps, past {MAX_HITMAP_STEPS:.2g}; "
            "lower its resolution or duration, or raise dt"
        )
    words, dt = Simulator(task, ResolvedReward()).words, -task.dt if backward else task.dt
    if device_name(device) == "cpu":
        counts = _count_on_cpu(task, words, grid, launches, steps, dt)
    else:
        from coevo.dynamics.cuda.hitmaps import count_on_cuda

        counts = count_on_cuda(task.shape, words, grid, launches, steps, dt)
    counts = counts.reshape(grid.closed_nodes)
    for axis in range(grid.cyclic):
        counts, closing = np.split(counts, [-1], axis)
        np.moveaxis(counts, axis, 0)[:1] += np.moveaxis(closing, axis, 0)
    return np.ascontiguousarray(counts)


def density(task: DynamicsTask, counts: Counts, blur: float) -> Doubles:
    """Counts blurred by `blur` cells of the paper's grid, and scaled so that an even spread is 1."""
    from scipy.ndimage import gaussian_filter

    cyclic = [axis < task.shape.cyclic for axis in range(counts.ndim)]
    full = [CYCLIC_NODES if wraps else BOUNDED_NODES for wraps in cyclic]
    widths = blur * np.array(counts.shape) / full
    return gaussian_filter(
        counts / counts.mean(), widths, mode=["wrap" if wraps else "reflect" for wraps in cyclic]
    )


def _launches(
    task: DynamicsTask, grid: Grid, settings: HitmapSettings, action: Sequence[float] | None
) -> Floats:
    """Rows of an action and then a start: every node under every action, or an even sample of as many."""
    shape = task.shape
    levels = np.linspace(-1, 1, max(3, round((ACTION_LEVELS - 1) * settings.resolution) + 1))
    budget = int(2 * CYCLIC_NODES * BOUNDED_NODES * ACTION_LEVELS * settings.resolution**3)
    if action is not None:
        actions = np.clip(finite_array("actions", [action], np.float32), -1, 1)
        if actions.shape != (1, shape.actions):
            raise InvalidArgument(f"this task takes {shape.actions} action values, not {len(action)}")
    elif math.prod(grid.nodes) * len(levels) ** shape.actions <= max(budget, 10**4):
        actions = np.array(list(itertools.product(levels, repeat=shape.actions)), np.float32)
    else:
        spans = np.array([2] * shape.actions + [math.tau] * shape.cyclic + [2] * shape.bounded)
        points = even_points(max(budget // 2, 10**4), len(spans))
        return np.asarray(points * spans - (spans == 2), np.float32)
    states = grid.states().reshape(-1, shape.states)
    launches = np.empty((len(actions), len(states), shape.actions + shape.states), np.float32)
    launches[..., : shape.actions], launches[..., shape.actions :] = actions[:, None], states
    return launches.reshape(-1, launches.shape[-1])


def _count_on_cpu(
    task: DynamicsTask, words: Floats, grid: Grid, launches: Floats, steps: int, dt: float
) -> Counts:
    # The lanes of a tile take launches far apart: increments of one node would wait for each other.
    tiles = len(launches) // TILE
    spread = launches[: tiles * TILE].reshape(TILE, tiles, launches.shape[1]).transpose(1, 2, 0)
    chunk = max(1, _CHUNK_STEPS // (steps * TILE))
    parts = [(spread[first : first + chunk], TILE) for first in range(0, tiles, chunk)]
    parts.append((tiled(launches[tiles * TILE :]), len(launches) % TILE))
    total, adding = np.zeros(math.prod(grid.closed_nodes), np.int64), threading.Lock()

    def work(part: tuple[Floats, int]) -> None:
        counts, nodes = np.zeros(len(total), np.uint32), aligned_zeros((_BURST, TILE), np.uint32)
        variables = aligned_zeros((row_count(task.shape), TILE))
        _count(words, grid.words(), part[0].copy(), part[1], steps, dt, counts, variables, nodes)
        with adding:
            np.add(total, counts, out=total)

    pool.parallel_map(work, parts)
    return total


@kernel
def _count(
    words: Floats,
    grid: Floats,
    launches: Floats,
    lanes: int,
    steps: int,
    dt: float,
    counts: NDArray[np.uint32],
    variables: Floats,
    nodes: NDArray[np.uint32],
) -> None:
    program, x, nearest = (
        open_program(address(words)),
        rows(variables, LANES, DEPTH),
        rows(nodes, LANES, DEPTH),
    )
    for tile in range(len(launches)):
        launch = rows(launches[tile], LANES, DEPTH)
        for action in range(program.actions):
            x[action] = launch[action]
        load_state(program, x, shifted(launch, program.actions))
        begin(program, x)
        for done in range(0, steps, _BURST):
            burst = min(_BURST, steps - done)
            for time in range(burst):
                advance(program, x, dt)
                nearest[time] = nearest_node(program, x, address(grid))
            for time in range(burst):
                if lanes == TILE:  # A constant count lets the compiler unroll the loop.
                    _tally(address(counts), address(nodes[time]), TILE)
                else:
                    _tally(address(counts), address(nodes[time]), lanes)


@inlined
def _tally(counts: Pointer, nodes: Pointer, lanes: int) -> None:
    for lane in range(lanes):
        counts[nodes[lane]] += 1
