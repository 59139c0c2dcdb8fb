"""The CPU's kernel for a batch of episodes."""

import math

import numpy as np

from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.episodes import NEXT_STEP, RESET, SAME_STEP, Bools, Longs
from coevo.core.jit import inlined, kernel
from coevo.core.tiles import LANES, address, clip, rows, shifted
from coevo.dynamics.drawing import TRIAL, draw_terms
from coevo.dynamics.slots import (
    DUE,
    ENDED,
    EPISODE,
    LENGTH,
    NUMBER,
    PHASE,
    RUNNING,
    SEED,
    TASK,
    describe_task,
    next_episode,
    observed,
    open_slot_program,
    remember,
    start_of,
)
from coevo.dynamics.step import Program, begin, open_program, running, state_row, step, term_row

# Like `RESET`, from given states.
FROM_STATES = RESET + 1


@kernel
def advance(
    mode: int,
    words: Floats,
    drawn: Longs,
    settings: Doubles,
    terms: Floats,
    actions: Floats,
    memory: Floats,
    counters: Longs,
    returns: Doubles,
    ended: Longs,
    finals: Floats,
    observations: Floats,
    rewards: Floats,
    flags: Bools,
    lists: Ints,
    variables: Floats,
) -> int:
    """Step the running slots, then begin the due ones. Gives how many episodes ended, or -1 for a bad action.

    Row 0 of `returns` is by slot. Row 1, `ended` and `finals` take the ended episodes in the order of slots.
    `terms` holds endless tasks as (blocks, rows, lanes), with a spare block at its end.
    """
    order, due, recipe = lists[0], lists[1], address(settings)
    shape, in_trials = (
        open_slot_program(open_program(shifted(address(words), drawn[0])), recipe),
        recipe[TRIAL] > 0,
    )
    seen, width = shape.one_row - shape.actions, observations.shape[1]
    context_size = width - seen - in_trials * (shape.actions + 2)
    stepping, beginning, count, mixed = 0, 0, 0, False
    if mode < RESET:
        for action in actions.flat:
            if not math.isfinite(action):
                return -1
    for slot in range(len(rewards)):
        phase = counters[PHASE, slot]
        if phase == RUNNING and mode < RESET:
            order[stepping] = slot
            mixed |= counters[TASK, slot] != counters[TASK, order[0]]
            stepping += 1
        elif phase == DUE or (phase == ENDED and mode == NEXT_STEP):
            rewards[slot] = flags[0, slot] = flags[1, slot] = 0
            due[beginning] = slot
            beginning += 1
        elif mode < RESET:
            rewards[slot] = 0
    # A tile runs one task, so the slots of each go together.
    grouped = order[:stepping]
    if mixed:
        grouped = grouped[np.argsort(counters[TASK][grouped], kind="mergesort")]
    x, extra = rows(variables, LANES, 1), len(variables) - 3
    first = 0
    while first < stepping:
        task, lanes = counters[TASK, grouped[first]], 1
        while lanes < min(LANES, stepping - first) and counters[TASK, grouped[first + lanes]] == task:
            lanes += 1
        program = open_slot_program(open_program(shifted(address(words), task)), recipe)
        if program.drawn:
            lanes = _load_terms(program, terms, grouped, first, lanes, variables)
        for row in range(program.actions):
            for lane in range(lanes):
                variables[row, lane] = actions[grouped[first + lane], row]
            x[row] = clip(x[row], -1.0, 1.0)
        for row in range(memory.shape[1]):
            for lane in range(lanes):
                variables[program.actions + row, lane] = memory[grouped[first + lane], row]
        x[extra] = running(program, x)
        x[extra + 1] = step(program, x)
        x[extra + 2] = running(program, x)
        _keep(program, variables, grouped, first, lanes, memory, observations)
        for lane in range(lanes):
            slot = grouped[first + lane]
            counters[LENGTH, slot] += int(variables[extra, lane])
            rewards[slot] = variables[extra + 1, lane]
            returns[0, slot] += variables[extra + 1, lane]
            flags[0, slot] = variables[extra + 2, lane] == 0
            flags[1, slot] = counters[LENGTH, slot] == program.steps
            if in_trials:
                taken = shifted(address(actions), slot * program.actions)
                told = shifted(address(observations), slot * width + seen + context_size)
                remember(taken, program.actions, rewards[slot], counters[EPISODE, slot], told)
        first += lanes
    for place in range(stepping):
        slot = order[place]
        if flags[0, slot] or flags[1, slot]:
            ended[0, count], ended[1, count] = slot, counters[LENGTH, slot]
            ended[2, count] = counters[NUMBER if shape.drawn else TASK, slot]
            ended[3, count] = counters[SEED, slot]
            returns[1, count], ended[4, count] = returns[0, slot], 1 - memory[slot, -1]
            for row in range(finals.shape[1]):
                finals[count, row] = observations[slot, row]
            count += 1
            counters[PHASE, slot] = ENDED
            if mode == SAME_STEP:
                due[beginning] = slot
                beginning += 1
    for first in range(0, beginning, LANES):
        lanes = min(LANES, beginning - first)
        for lane in range(lanes):
            slot = due[first + lane]
            fresh, returns[0, slot] = next_episode(counters, slot, drawn, recipe), 0
            seed, number = counters[SEED, slot], counters[NUMBER, slot]
            own = shifted(address(words), counters[TASK, slot])
            program = open_slot_program(open_program(own), recipe)
            new, context = (
                shifted(address(terms), terms.size - terms.shape[1]),
                shifted(address(observations), slot * width + seen),
            )
            if fresh and program.drawn:
                draw_terms(recipe, number, new)
                for row in range(terms.shape[1]):
                    terms[slot // LANES, row, slot % LANES] = new[row]
            if fresh:
                listed = shifted(address(words), counters[TASK, slot] - context_size)
                describe_task(program, recipe, listed, context_size, new, context)
            for row in range(context_size, width - seen):
                context[row] = counters[EPISODE, slot] if row == width - seen - 1 else 0
            for variable in range(program.cyclic + program.bounded):
                start = (
                    memory[slot, variable]
                    if mode == FROM_STATES
                    else start_of(program, recipe, number, seed, variable)
                )
                variables[state_row(program, variable), lane] = start
        begin(shape, x)
        _keep(shape, variables, due, first, lanes, memory, observations)
    return count


@inlined
def _load_terms(
    program: Program, terms: Floats, slots: Ints, first: int, lanes: int, variables: Floats
) -> int:
    """Load the terms of those of a tile's slots that lie in its first one's block, and give their number."""
    block, start = slots[first] // LANES, term_row(program)
    while slots[first + lanes - 1] // LANES != block:
        lanes -= 1
    if lanes == LANES:
        x, kept = rows(variables, LANES, 1), shifted(rows(terms, LANES, 1), block * terms.shape[1])
        for row in range(terms.shape[1]):
            x[start + row] = kept[row]
        return lanes
    for row in range(terms.shape[1]):
        for lane in range(lanes):
            variables[start + row, lane] = terms[block, row, slots[first + lane] % LANES]
    return lanes


@inlined
def _keep(
    program: Program,
    variables: Floats,
    slots: Ints,
    first: int,
    lanes: int,
    memory: Floats,
    observations: Floats,
) -> None:
    for row in range(memory.shape[1]):
        for lane in range(lanes):
            memory[slots[first + lane], row] = variables[program.actions + row, lane]
    for row in range(program.one_row - program.actions):
        for lane in range(lanes):
            observations[slots[first + lane], row] = observed(
                program, row, variables[program.actions + row, lane]
            )
