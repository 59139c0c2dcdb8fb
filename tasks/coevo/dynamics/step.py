"""One step of a task, for a tile of episodes. Every kernel, on the CPU and on CUDA, steps through here.

A tile of episodes lives in rows: the factors (A, sin C, cos C, B, 1), the angles C, and a spare row for each
state variable. A system has its status after the angles, and then its reward and what its instructions need.
"""

from typing import NamedTuple

from coevo.core.jit import inlined
from coevo.core.tiles import (
    Pointer,
    Rows,
    Tile,
    clip,
    floor,
    fma,
    gather_pair,
    integer,
    maximum,
    minimum,
    shifted,
    to_integer,
    where_less,
)
from coevo.core.vecmath import scaled_exp, sin_cos, wrap
from coevo.dynamics.systems.graph import RUNNING
from coevo.dynamics.systems.machine import run

_BUMPS, _TABLE, _SYSTEM, _FIRST_POLYNOMIAL = range(10, 14)
# A system's tally of steps also holds how the episode ended, in multiples of this.
ENDING = 2**20


class Program(NamedTuple):
    """The header of `Simulator.words`, and the rows that follow from it."""

    words: Pointer
    cyclic: int
    bounded: int
    actions: int
    steps: int
    semi_implicit: int
    viability: int
    bumps: int
    has_table: int
    is_system: int
    dt: float
    bounded_row: int
    one_row: int
    angle_row: int
    spare_row: int
    # So many polynomials differ from lane to lane. Their terms follow the spare rows.
    drawn: int
    terms: int
    degree: int


@inlined
def open_program(words: Pointer) -> Program:
    return open_program_of_shape(
        words, integer(words, 0), integer(words, 1), integer(words, 2), integer(words, 8)
    )


@inlined
def open_program_of_shape(words: Pointer, cyclic: int, bounded: int, actions: int, is_system: int) -> Program:
    """For a kernel that is compiled for one shape, and gains from knowing it."""
    one_row = actions + 2 * cyclic + bounded
    return Program(
        words, int(cyclic), int(bounded), int(actions), integer(words, 3), integer(words, 4),
        integer(words, 5), integer(words, 6), integer(words, 7), int(is_system), words[9],
        one_row - bounded, one_row, one_row + 1, one_row + 1 + cyclic + is_system, 0, 0, 0,
    )  # fmt: skip


@inlined
def with_drawn_terms(program: Program, polynomials: int, terms: int, degree: int) -> Program:
    """Each term takes a row for its coefficient, and one for the index of each factor."""
    return Program(*program[:-3], int(polynomials), int(terms), int(degree))


@inlined
def term_row(program: Program) -> int:
    return program.spare_row + program.cyclic + program.bounded


@inlined
def state_row(program: Program, variable: int) -> int:
    if variable < program.cyclic:
        return program.angle_row + variable
    return program.bounded_row + variable - program.cyclic


@inlined
def begin(program: Program, x: Rows) -> None:
    """Fill the other rows, once the state's rows are set."""
    x[program.one_row] = 1.0
    if program.is_system:
        x[program.spare_row - 1] = RUNNING
    for variable in range(program.cyclic):
        _turn_to(program, x, variable, x[program.angle_row + variable])


@inlined
def load_state(program: Program, x: Rows, states: Rows) -> None:
    """Set the state's rows from one row per variable."""
    for variable in range(program.cyclic + program.bounded):
        x[state_row(program, variable)] = states[variable]


@inlined
def store_state(program: Program, x: Rows, states: Rows) -> None:
    for variable in range(program.cyclic + program.bounded):
        states[variable] = x[state_row(program, variable)]


@inlined
def advance(program: Program, x: Rows, dt: float) -> None:
    """Integrate the state over `dt`, under the actions in the first rows."""
    cyclic, states = program.cyclic, program.cyclic + program.bounded
    for variable in range(cyclic if program.semi_implicit else 0, states):
        x[program.spare_row + variable] = _polynomial(program, x, variable)
    for variable in range(program.bounded):
        rate = x[program.spare_row + cyclic + variable]
        if variable == program.viability:
            rate = minimum(rate, 0.0)
        x[program.bounded_row + variable] = clip(fma(rate, dt, x[program.bounded_row + variable]), -1.0, 1.0)
    for variable in range(cyclic if program.semi_implicit else 0):
        x[program.spare_row + variable] = _polynomial(program, x, variable)
    for variable in range(cyclic):
        _turn_to(
            program, x, variable, fma(x[program.spare_row + variable], dt, x[program.angle_row + variable])
        )


@inlined
def running(program: Program, x: Rows) -> Tile:
    """1 where the episode goes on, and 0 where it has ended."""
    if program.is_system:
        return maximum(x[program.spare_row - 1], 0.0)
    if program.viability < 0:
        ones: Tile = x[program.one_row]
        return ones
    return where_less(-1.0, x[program.bounded_row + program.viability], 1.0, 0.0)


@inlined
def ending(program: Program, x: Rows) -> Tile:
    """What a system adds to its tally of steps: `ENDING` if it terminated, and twice that if it failed."""
    status: Tile = x[program.spare_row - 1]
    return (1.0 - status) * ENDING


@inlined
def start_range(program: Program, variable: int) -> tuple[float, float]:
    """Of a system's variable."""
    ends = shifted(program.words, integer(program.words, _SYSTEM) + 2 * variable)
    return ends[0], ends[1]


@inlined
def reward_rate(program: Program, x: Rows) -> Tile:
    states, observations = program.cyclic + program.bounded, 2 * program.cyclic + program.bounded
    total = _polynomial(program, x, states)
    bump = shifted(program.words, integer(program.words, _BUMPS))
    for _ in range(program.bumps):
        gap = x[program.actions] - bump[0]
        distance = gap * gap
        for axis in range(1, observations):
            gap = x[program.actions + axis] - bump[axis]
            distance = fma(gap, gap, distance)
        total = fma(scaled_exp(minimum(distance, 80.0), -1.0), bump[observations], total)
        bump = shifted(bump, observations + 1)
    if program.has_table:
        grid = shifted(program.words, integer(program.words, _TABLE))
        total = total + interpolate(program, x, grid, shifted(grid, 3 * states))
    return total


@inlined
def step(program: Program, x: Rows) -> Tile:
    """Take a step and give its reward, which is 0 where the episode had already ended."""
    if program.is_system:
        run(
            shifted(program.words, integer(program.words, _SYSTEM) + 2 * (program.cyclic + program.bounded)),
            x,
        )
        earned: Tile = x[program.spare_row] + 0.0
        return earned
    reward = reward_rate(program, x) * program.dt
    if program.viability >= 0:
        reward = reward * running(program, x)
    advance(program, x, program.dt)
    return reward


@inlined
def hold(program: Program, x: Rows, steps: int) -> Tile:
    """Take some steps under the same actions, and give their total reward."""
    # Minus zero leaves the bits of a single reward as they are.
    total: Tile = x[program.one_row] * -0.0
    for _ in range(steps):
        total = total + step(program, x)
    return total


@inlined
def interpolate(program: Program, x: Rows, grid: Pointer, table: Pointer) -> Tile:
    """The multilinear value at the state, of a table over a closed grid (see `Grid.words`)."""
    last = program.cyclic + program.bounded - 1
    total: Tile = x[program.one_row] - 1.0
    node = total
    for axis in range(last + 1):
        position = fma(x[state_row(program, axis)], grid[3 * axis], grid[3 * axis + 1])
        cell = minimum(floor(position), grid[3 * axis + 2] - 2.0)
        x[program.spare_row + axis] = position - cell
        node = fma(node, grid[3 * axis + 2], cell)
    index = to_integer(node)
    # Neighbours along the last axis are adjacent in memory, so corners come in pairs.
    for corner in range(1 << last):
        weight, offset = x[program.one_row], 0
        for axis in range(last):
            upper = (corner >> axis) & 1
            share = x[program.spare_row + axis]
            weight = weight * (share if upper else 1.0 - share)
            offset = (offset + upper) * int(grid[3 * axis + 5])
        low, high = gather_pair(shifted(table, offset), index)
        total = fma(weight, fma(x[program.spare_row + last], high - low, low), total)
    return total


@inlined
def nearest_node(program: Program, x: Rows, grid: Pointer) -> Tile:
    """The index of the node of a closed grid that is nearest to the state."""
    node = x[program.one_row] - 1.0
    for axis in range(program.cyclic + program.bounded):
        position = fma(x[state_row(program, axis)], grid[3 * axis], grid[3 * axis + 1] + 0.5)
        node = fma(node, grid[3 * axis + 2], floor(position))
    return to_integer(node)


@inlined
def _turn_to(program: Program, x: Rows, variable: int, angle: Tile) -> None:
    # A system's angles are wrapped already, and to either side of 0.
    wrapped = angle if program.is_system else wrap(angle)
    sine, cosine = sin_cos(wrapped)
    x[program.angle_row + variable] = wrapped
    x[program.actions + variable] = sine
    x[program.actions + program.cyclic + variable] = cosine


@inlined
def _polynomial(program: Program, x: Rows, number: int) -> Tile:
    if program.drawn and number < program.drawn:
        return _drawn_polynomial(program, x, number)
    term = shifted(program.words, integer(program.words, _FIRST_POLYNOMIAL + number) + 1)
    total: Tile = x[program.one_row] - 1.0
    for _ in range(integer(program.words, integer(program.words, _FIRST_POLYNOMIAL + number))):
        product, size = x[integer(term, 2)], integer(term, 1)
        if size > 3:
            product = product * x[integer(term, 3)] * x[integer(term, 4)]
        if size > 5:
            for place in range(5, size):
                product = product * x[integer(term, place)]
        total = fma(product, term[0], total)
        term = shifted(term, size)
    return total


@inlined
def _drawn_polynomial(program: Program, x: Rows, number: int) -> Tile:
    term = shifted(x, term_row(program) + number * program.terms * (1 + program.degree))
    total: Tile = x[program.one_row] - 1.0
    for _ in range(program.terms):
        product = _pick(x, program.one_row + 1, term[1])
        for place in range(2, 1 + program.degree):
            product = product * _pick(x, program.one_row + 1, term[place])
        total = fma(product, term[0], total)
        term = shifted(term, 1 + program.degree)
    return total


@inlined
def _pick(x: Rows, count: int, index: Tile) -> Tile:
    """Each lane's own choice among the first rows."""
    chosen: Tile = x[0]
    threshold = index * 0.0
    for row in range(1, count):
        chosen, threshold = where_less(threshold, index, x[row], chosen), threshold + 1.0
    return chosen
