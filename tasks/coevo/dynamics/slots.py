"""What a batch keeps of each slot, and how a slot's next episode begins."""

import math

import numpy as np

from coevo.core.draws import draw, uniform
from coevo.core.episodes import Longs
from coevo.core.jit import inlined
from coevo.core.tiles import Pointer, shifted
from coevo.dynamics.context import place_of
from coevo.dynamics.drawing import CONTEXT, DEGREE, POLYNOMIALS, TERMS, TRIAL, is_used, task_number
from coevo.dynamics.step import Program, start_range, with_drawn_terms

# A slot's counters. A task is the offset of its words, and PIN is -1 where each episode draws its own.
# An endless task has the words of its template, and a NUMBER. EPISODE counts within a trial.
PHASE, TASK, PIN, SEED, LENGTH, NUMBER, EPISODE, COUNTERS = range(8)
RUNNING, ENDED, DUE = range(3)


@inlined
def next_episode(counters: Longs, slot: int, drawn: Longs, recipe: Pointer) -> bool:
    """Choose the episode's seed and task, and say whether the task is drawn anew.

    A complement marks a seed that is to be used as it is. Such a seed begins a trial, and so does a new pin.
    """
    given, pin = counters[SEED, slot] < 0, counters[PIN, slot]
    seed = ~counters[SEED, slot] if given else draw(counters[SEED, slot], 0)
    fresh = given or counters[EPISODE, slot] + 1 >= recipe[TRIAL] or 0 <= pin != counters[TASK, slot]
    counters[PHASE, slot], counters[SEED, slot], counters[LENGTH, slot] = RUNNING, seed, 0
    counters[EPISODE, slot] = 0 if fresh else counters[EPISODE, slot] + 1
    if fresh:
        counters[TASK, slot] = pin if pin >= 0 else drawn[draw(seed, 1) % len(drawn)]
        counters[NUMBER, slot] = task_number(recipe, seed) if recipe[POLYNOMIALS] else -1
    return bool(fresh)


@inlined
def open_slot_program(program: Program, recipe: Pointer) -> Program:
    return with_drawn_terms(program, recipe[POLYNOMIALS], recipe[TERMS], recipe[DEGREE])


@inlined
def describe_task(
    program: Program, recipe: Pointer, listed: Pointer, size: int, terms: Pointer, context: Pointer
) -> None:
    """Fill a context from the one that lies before the task's words, and from any drawn terms."""
    for place in range(size):
        context[place] = listed[place]
    each, degree = size // (program.cyclic + program.bounded + 1), int(recipe[CONTEXT])
    for term in range(program.drawn * program.terms if size else 0):
        own = shifted(terms, term * (1 + program.degree))
        place = place_of(shifted(own, 1), program.degree, program.one_row, degree)
        context[term // program.terms * each + place] += own[0]


@inlined
def remember(actions: Pointer, count: int, reward: float, episode: int, memory: Pointer) -> None:
    """What a trial adds to an observation: the last actions and reward, and the episode's place."""
    for action in range(count):
        memory[action] = min(max(actions[action], -1.0), 1.0)
    memory[count], memory[count + 1] = reward, episode


@inlined
def start_of(program: Program, recipe: Pointer, number: int, seed: int, variable: int) -> float:
    if program.drawn and not is_used(recipe, number, variable):
        return 0.0
    share = np.float64(uniform(seed, 2 + variable, 0.0, 1.0))
    if program.is_system:
        low, high = start_range(program, variable)
        start = low + share * (high - low)
        return start - math.tau * math.floor(start / math.tau + 0.5) * (variable < program.cyclic)
    if variable < program.cyclic:
        return share * math.tau
    return 1.0 if variable - program.cyclic == program.viability else 2 * share - 1


@inlined
def observed(program: Program, row: int, value: float) -> float:
    """A sine may pass 1 in its last bit, which an observation space would not contain."""
    limit = np.float32(1 if row < 2 * program.cyclic else np.inf)
    return min(max(value, -limit), limit)  # type: ignore[return-value]
