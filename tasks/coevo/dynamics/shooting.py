"""The reference of a task too large for a grid: an action sequence optimised for each start.

Edits shift one action over a window of time, and are kept where they raise the return. Time moves on after
every few edits, so that the plan is refined just before it is carried out, as feedback would do.
"""

import numpy as np

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.jit import inlined, kernel
from coevo.core.seeds import generator
from coevo.core.tiles import (
    DEPTH,
    LANES,
    Rows,
    Tile,
    address,
    aligned_zeros,
    clip,
    rows,
    shifted,
    where_less,
    widen,
)
from coevo.dynamics.layout import TILE, episode_rows, tiled
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.step import Program, begin, load_state, open_program, step, store_state

# Looking far ahead finds detours, and looking near holds unstable states. Each start takes the best.
HORIZONS = (200, 70, 25)
OPENING_EDITS = 1000
EDITS_PER_STEP = 30


def optimised_returns(simulator: Simulator, starts: Floats) -> Doubles:
    """What the best sequence found earns from each start."""
    return np.asarray(np.max([_returns(simulator, starts, horizon) for horizon in HORIZONS], axis=0))


def _returns(simulator: Simulator, starts: Floats, horizon: int) -> Doubles:
    task = simulator.task
    random = generator("shooting", horizon)
    counts = np.array([OPENING_EDITS] + [EDITS_PER_STEP] * (task.steps - 1))
    total = int(counts.sum())
    delays, lengths = (np.exp(random.uniform(0, np.log(2 * horizon), total)).astype(int) for _ in range(2))
    delays = (delays - 1) * random.integers(2, size=total) % horizon
    edits = np.stack(
        [delays, delays + lengths, random.integers(task.shape.actions, size=total)], 1, dtype=np.int32
    )
    shifts = (random.choice([-1, 1], total) * np.exp(random.uniform(np.log(0.1), np.log(4), total))).astype(
        np.float32
    )
    firsts = np.concatenate([[0], counts.cumsum()], dtype=np.int32)

    def optimise(states: Floats) -> Doubles:
        plan, variables = aligned_zeros((task.steps * task.shape.actions, TILE)), episode_rows(task.shape)
        returns = aligned_zeros((TILE,), np.float64)
        for now in range(task.steps):
            pool.check_cancelled()
            span = slice(firsts[now], firsts[now + 1])
            _refine_and_act(
                simulator.words,
                edits[span],
                shifts[span],
                plan[now * task.shape.actions : (now + horizon) * task.shape.actions],
                states,
                returns,
                variables,
            )
        return returns

    return np.concatenate(pool.parallel_map(optimise, list(tiled(starts))))[: len(starts)]


@kernel
def _refine_and_act(
    words: Floats,
    edits: Ints,
    shifts: Floats,
    remaining: Floats,
    states: Floats,
    returns: Doubles,
    variables: Floats,
) -> None:
    program, x = open_program(address(words)), rows(variables, LANES, DEPTH)
    plan, state, totals = (
        rows(remaining, LANES, DEPTH),
        rows(states, LANES, DEPTH),
        rows(returns, LANES, DEPTH),
    )
    horizon = len(remaining) // program.actions
    best = _try(program, x, state, plan, horizon, 0, 0, 0, shifts[0])
    for edit in range(len(edits)):
        first, end, action = edits[edit, 0], min(edits[edit, 1], horizon), edits[edit, 2]
        if first < end:
            worth = _try(program, x, state, plan, horizon, first, end, action, shifts[edit])
            for row in range(first * program.actions + action, end * program.actions, program.actions):
                plan[row] = where_less(best, worth, clip(plan[row] + shifts[edit], -1.0, 1.0), plan[row])
            best = where_less(best, worth, worth, best)
    totals[0] = totals[0] + widen(_try(program, x, state, plan, 1, 0, 0, 0, shifts[0]))
    store_state(program, x, state)


@inlined
def _try(
    program: Program,
    x: Rows,
    state: Rows,
    plan: Rows,
    horizon: int,
    first: int,
    end: int,
    edited: int,
    shift: float,
) -> Tile:
    load_state(program, x, state)
    begin(program, x)
    total: Tile = x[program.one_row] - 1.0
    for time in range(horizon):
        for action in range(program.actions):
            x[action] = plan[action]
        if first <= time < end:
            x[edited] = clip(x[edited] + shift, -1.0, 1.0)
        total = total + step(program, x)
        plan = shifted(plan, program.actions)
    return total
