"""A planner for the reference: a list of actions, or of corrections to a feedback law, for each start.

Edits shift one action over a window of time, and are kept where they raise the return. Time moves on after
every few edits, so that the plan is refined just before it is carried out.
"""

import math
from typing import NamedTuple

import numpy as np

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.jit import inlined, kernel
from coevo.core.network import forward, reading_order
from coevo.core.policy import Population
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
from coevo.dynamics.step import Program, begin, load_state, open_program, running, step, store_state
from coevo.dynamics.transitions import Outcomes


class Effort(NamedTuple):
    """The most stages in an episode, how many to look ahead, and the edits before the first and the others.

    A plan has one value for each action and stage.
    """

    stages: int
    horizon: int
    opening_edits: int
    edits: int


class _Law(NamedTuple):
    """A network as `forward` reads it, and room for its hidden layer. Without layers, there is no law."""

    layers: Ints
    weights: Floats
    hidden: Floats


def optimised_outcomes(
    simulator: Simulator, starts: Floats, effort: Effort, law: Population | None = None
) -> Outcomes:
    """How the best plan found fares from each start. A `law` is one network with one hidden layer."""
    task, actions = simulator.task, simulator.task.actions
    stage = math.ceil(task.steps / effort.stages)
    stages = math.ceil(task.steps / stage)
    schedule = _draw_edits(effort, stages, actions)
    layers = np.array(law.layers if law else (), np.int32)
    weights = aligned_zeros((law.weights.shape[1] if law else 0, LANES))
    if law:
        weights[:] = law.weights[0, reading_order(law.layers), None]

    def optimise(states: Floats) -> Doubles:
        plans, variables = aligned_zeros((2, stages * actions, TILE)), episode_rows(simulator)
        feedback = _Law(layers, weights, aligned_zeros((layers.max(initial=0), TILE)))
        # Returns, lengths, and whether each episode goes on.
        totals = aligned_zeros((3, TILE), np.float64)
        totals[2] = 1
        for now, (windows, shifts) in enumerate(schedule):
            pool.check_cancelled()
            if not totals[2].any():
                break
            ahead = min(effort.horizon * stage, task.steps - now * stage)
            plan, draft = plans[:, now * actions : (now + effort.horizon) * actions]
            _refine_and_act(
                simulator.words,
                feedback,
                stage,
                ahead,
                windows,
                shifts,
                plan,
                draft,
                states,
                totals,
                variables,
            )
        return totals[:2]

    # The last tile is filled with real starts, so that it too stops once their episodes have ended.
    tiles = tiled(np.resize(starts, (len(starts) + -len(starts) % TILE, starts.shape[1])))
    return Outcomes.join(pool.parallel_map(optimise, list(tiles)), len(starts))


def _draw_edits(effort: Effort, stages: int, actions: int) -> list[tuple[Ints, Floats]]:
    """For each stage, its edits' windows (first stage, end and action) and their shifts."""
    random, horizon = generator("shooting", effort.horizon), min(effort.horizon, stages)
    edges = effort.opening_edits + effort.edits * np.arange(stages)
    total = int(edges[-1])

    def log_uniform(low: float, high: float) -> Doubles:
        return np.exp(random.uniform(math.log(low), math.log(high), total))

    delays, lengths = (log_uniform(1, 2 * horizon).astype(int) for _ in range(2))
    delays = (delays - 1) * random.integers(2, size=total) % horizon
    windows = np.stack([delays, delays + lengths, random.integers(actions, size=total)], 1, dtype=np.int32)
    shifts = (random.choice([-1, 1], total) * log_uniform(0.05, 4)).astype(np.float32)
    return list(zip(np.split(windows, edges[:-1]), np.split(shifts, edges[:-1]), strict=True))


@kernel
def _refine_and_act(
    words: Floats,
    law: _Law,
    stage: int,
    ahead: int,
    windows: Ints,
    shifts: Floats,
    best_plan: Floats,
    draft_plan: Floats,
    states: Floats,
    sums: Doubles,
    variables: Floats,
) -> None:
    """Try each edit over `ahead` steps, and then play the plan's first stage."""
    program, x = open_program(address(words)), rows(variables, LANES, DEPTH)
    plan, draft = rows(best_plan, LANES, DEPTH), rows(draft_plan, LANES, DEPTH)
    state, totals = rows(states, LANES, DEPTH), rows(sums, LANES, DEPTH)
    # A correction may have to undo the law's action first.
    limit = 2.0 if len(law.layers) else 1.0
    best, _ = _play(program, x, state, law, plan, stage, ahead)
    for edit in range(len(windows)):
        first = windows[edit, 0] * program.actions + windows[edit, 2]
        end = min(windows[edit, 1] * program.actions, len(best_plan))
        if first >= end:
            continue
        for row in range(len(best_plan)):
            draft[row] = plan[row]
        for row in range(first, end, program.actions):
            draft[row] = clip(plan[row] + shifts[edit], -limit, limit)
        worth, _ = _play(program, x, state, law, draft, stage, ahead)
        for row in range(first, end, program.actions):
            plan[row] = where_less(best, worth, draft[row], plan[row])
        best = where_less(best, worth, worth, best)
    reward, length = _play(program, x, state, law, plan, stage, min(stage, ahead))
    totals[0], totals[1] = totals[0] + totals[2] * widen(reward), totals[1] + totals[2] * widen(length)
    totals[2] = totals[2] * widen(running(program, x))
    store_state(program, x, state)


@inlined
def _play(
    program: Program, x: Rows, state: Rows, law: _Law, plan: Rows, stage: int, steps: int
) -> tuple[Tile, Tile]:
    """The reward of some steps from a state, and how many of them the episode lasts."""
    load_state(program, x, state)
    begin(program, x)
    weights, hidden = rows(law.weights, LANES, 1), rows(law.hidden, LANES, DEPTH)
    layers, depth, observations = address(law.layers), len(law.layers), shifted(x, program.actions)
    total: Tile = x[program.one_row] - 1.0
    length = total
    for first in range(0, steps, stage):
        for _ in range(min(stage, steps - first)):
            if depth:
                forward(layers, depth, weights, observations, x, hidden, hidden)
            for action in range(program.actions):
                x[action] = clip(x[action] + plan[action], -1.0, 1.0) if depth else plan[action]
            length = length + running(program, x)
            total = total + step(program, x)
        plan = shifted(plan, program.actions)
    return total, length
