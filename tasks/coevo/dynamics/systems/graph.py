"""One step of a system as a list of simple operations, which kernels and array libraries both carry out.

Equal operations are made once, and those on constants are done here. So an integrator costs no code in a
kernel, and nothing that a client sends needs compiling.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from coevo.core.errors import InvalidArgument
from coevo.dynamics.systems.expressions import Tree
from coevo.dynamics.systems.system import MAX_SIZE, System

MAX_OPERATIONS = 50_000
MAX_WHOLE_POWER = 64
FLOAT_MAX = float(np.finfo(np.float32).max)

# LESS gives 1 or 0. SELECT takes its second operand where the first is positive, and else its third.
# WITHIN gives its third where the first is no larger in size than the second, and else 0.
INPUT, CONSTANT, MULTIPLY, ADD, SUBTRACT, DIVIDE, MINIMUM, MAXIMUM, LESS, SELECT, WITHIN = range(11)
ABS, FLOOR, SQRT, SIN, COS, TANH, EXP, LOG = range(11, 19)
FUNCTIONS = {
    "abs": ABS,
    "floor": FLOOR,
    "sqrt": SQRT,
    "sin": SIN,
    "cos": COS,
    "tanh": TANH,
    "exp": EXP,
    "log": LOG,
}
# What an episode's status may be.
RUNNING, TERMINATED, FAILED = 1, 0, -1

_BINARY = {"+": ADD, "-": SUBTRACT, "*": MULTIPLY, "/": DIVIDE, "min": MINIMUM, "max": MAXIMUM}


class Operation(NamedTuple):
    """`operands` are the places of earlier operations. An input's `value` is its number."""

    kind: int
    operands: tuple[int, ...] = ()
    value: float = 0.0


class Graph(NamedTuple):
    """The inputs are the actions, sines, cosines, other variables, 1, angles and status.

    The `outputs` are the same from the sines on, and then the reward. An action runs from -1 to 1, unless the
    graph is built for its own units.
    """

    operations: list[Operation]
    outputs: list[int]


def meanings(xp: Any) -> dict[int, Callable[..., Any]]:
    """Each operation on the arrays of a library that follows the array API."""
    return {
        MULTIPLY: xp.multiply,
        ADD: xp.add,
        SUBTRACT: xp.subtract,
        DIVIDE: xp.divide,
        MINIMUM: xp.minimum,
        MAXIMUM: xp.maximum,
        LESS: lambda a, b: xp.where(a < b, xp.ones_like(a), xp.zeros_like(a)),
        SELECT: lambda condition, a, b: xp.where(condition > 0, a, b),
        WITHIN: lambda a, limit, b: xp.where(xp.abs(a) <= limit, b, xp.zeros_like(b)),
    } | {kind: getattr(xp, name) for name, kind in FUNCTIONS.items()}


_IN_NUMPY = meanings(np)


def step_graph(system: System, dt: float, integrator: str, own_units: bool = False) -> Graph:
    """An episode that has ended, or that fails in this step, keeps its state and earns nothing."""
    build, shape = _Builder(system), system.shape
    actions = [build.input() for _ in system.actions]
    sines, cosines, others, [one], angles, [status] = (
        [build.input() for _ in range(count)]
        for count in (shape.cyclic, shape.cyclic, shape.bounded, 1, shape.cyclic, 1)
    )
    for angle, sine, cosine in zip(angles, sines, cosines, strict=True):
        build.known |= {Operation(SIN, (angle,)): sine, Operation(COS, (angle,)): cosine}
    build.act(actions, own_units)
    before = [*angles, *others]
    earned = build.do(MULTIPLY, build.number(dt), build.value(system.reward_rate, before))
    moved = build.integrate(before, dt, integrator)
    after = [build.confine(place, value) for place, value in enumerate(moved)]
    ended = build.truth(build.value(system.terminate, after))
    reward = build.do(ADD, earned, build.do(SELECT, ended, build.value(system.end_reward, after), build.zero))
    sound = build.soundness([earned, *moved, ended], [reward, *moved])
    running = build.do(LESS, build.zero, status)
    taken = build.do(MULTIPLY, running, sound)
    state = [build.do(SELECT, taken, new, old) for new, old in zip(after, before, strict=True)]
    outcome = build.do(SELECT, sound, build.do(SUBTRACT, build.one, ended), build.number(FAILED))
    angles, others = state[: shape.cyclic], state[shape.cyclic :]
    waves = [build.do(wave, angle) for wave in (SIN, COS) for angle in angles]
    results = [build.do(SELECT, running, outcome, status), build.do(SELECT, taken, reward, build.zero)]
    return build.pruned([*waves, *others, one, *angles, *results])


class _Builder:
    """A value is the place of the operation that gives it."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._operations: list[Operation] = []
        self.known: dict[Operation, int] = {}
        self._inputs = 0
        self.zero, self.one = self.number(0), self.number(1)
        self._truths = {self.zero, self.one}
        self._fixed = {each.name: self.number(each.value) for each in system.parameters}
        self._fixed["pi"] = self.number(math.pi)
        self._scopes: dict[tuple[int, ...], dict[str, int]] = {}

    def input(self) -> int:
        self._inputs += 1
        return self._add(Operation(INPUT, (), self._inputs - 1))

    def number(self, value: float) -> int:
        return self._add(Operation(CONSTANT, (), float(value)))

    def do(self, kind: int, *operands: int) -> int:
        parts = [self._operations[each] for each in operands]
        if all(part.kind == CONSTANT for part in parts):
            with np.errstate(all="ignore"):
                value = float(_IN_NUMPY[kind](*(np.array([part.value]) for part in parts))[0])
            # A constant division by zero is left for the episode, which it must end.
            if math.isfinite(value):
                return self.number(value)
        if kind == SELECT and parts[0].kind == CONSTANT:
            return operands[1 if parts[0].value > 0 else 2]
        neutral = self.one if kind in (MULTIPLY, DIVIDE) else self.zero
        if kind in (MULTIPLY, DIVIDE, ADD, SUBTRACT) and operands[1] == neutral:
            return operands[0]
        if kind in (MULTIPLY, ADD) and operands[0] == neutral:
            return operands[1]
        return self._add(Operation(kind, operands))

    def act(self, inputs: Sequence[int], own_units: bool) -> None:
        for action, value in zip(self._system.actions, inputs, strict=True):
            low, high = action.range
            scaled = self.do(MULTIPLY, value, self.number((high - low) / 2))
            spanned = self.do(ADD, scaled, self.number((high + low) / 2))
            self._fixed[action.name] = self._clip(value, low, high) if own_units else spanned

    def value(self, expression: str, state: Sequence[int]) -> int:
        system = self._system
        if (scope := self._scopes.get(tuple(state))) is None:
            scope = self._fixed | {each.name: own for each, own in zip(system.states, state, strict=True)}
            for each in system.definitions:
                scope[each.name] = self._evaluate(system.tree(each.expression), scope)
            self._scopes[tuple(state)] = scope
        return self._evaluate(system.tree(expression), scope)

    def integrate(self, state: list[int], dt: float, integrator: str) -> list[int]:
        """The state a step later, before it is wrapped and clipped."""
        variables = self._system.states

        def rates(at: list[int]) -> list[int]:
            return [self.value(each.rate, at) for each in variables]

        def moved(slopes: list[int], time: float) -> list[int]:
            changes = (self.do(MULTIPLY, slope, self.number(time)) for slope in slopes)
            return [self.do(ADD, *pair) for pair in zip(state, changes, strict=True)]

        if integrator == "rk4":
            slopes = [rates(state)]
            for time in (dt / 2, dt / 2, dt):
                slopes.append(rates(moved(slopes[-1], time)))
            totals = [
                self.do(
                    ADD, self.do(ADD, first, last), self.do(MULTIPLY, self.do(ADD, *middle), self.number(2))
                )
                for first, *middle, last in zip(*slopes, strict=True)
            ]
            return moved(totals, dt / 6)
        first = moved(rates(state), dt)
        if integrator == "euler":
            return first
        names = {each.name for each in variables}
        late = [each.angle or each.rate in names - {each.name} for each in variables]
        halfway = [state[at] if late[at] else self.confine(at, first[at]) for at in range(len(state))]
        second = moved(rates(halfway), dt)
        return [second[at] if late[at] else first[at] for at in range(len(state))]

    def confine(self, place: int, value: int) -> int:
        variable = self._system.states[place]
        if not variable.angle:
            return self._clip(value, *variable.range) if variable.range else value
        turns = self.do(ADD, self.do(MULTIPLY, value, self.number(1 / math.tau)), self.number(0.5))
        whole = self.do(MULTIPLY, self.do(FLOOR, turns), self.number(math.tau))
        return self._clip(self.do(SUBTRACT, value, whole), -math.pi, math.pi)

    def truth(self, value: int) -> int:
        """1 for anything but 0."""
        return value if value in self._truths else self._true(self.do(LESS, self.zero, self.do(ABS, value)))

    def soundness(self, results: Sequence[int], bounded: Sequence[int]) -> int:
        """1 unless one of `bounded` overflows, or a division, root or logarithm behind `results` fails."""
        risky = [at for at in self._behind(results) if self._operations[at].kind in (DIVIDE, SQRT, LOG)]
        sound = self.one
        for values, limit in ((risky, FLOAT_MAX), (bounded, MAX_SIZE)):
            for value in values:
                sound = self.do(WITHIN, value, self.number(limit), sound)
        return sound

    def pruned(self, outputs: list[int]) -> Graph:
        places = {old: new for new, old in enumerate(self._behind(outputs))}
        kept = (self._operations[old] for old in places)
        operations = [each._replace(operands=tuple(places[at] for at in each.operands)) for each in kept]
        return Graph(operations, [places[each] for each in outputs])

    def _behind(self, values: Sequence[int]) -> list[int]:
        needed = set(values)
        for place in reversed(range(max(needed) + 1)):
            if place in needed:
                needed.update(self._operations[place].operands)
        return sorted(needed)

    def _add(self, operation: Operation) -> int:
        if operation not in self.known:
            if len(self._operations) == MAX_OPERATIONS:
                raise InvalidArgument(f"a step of this system takes more than {MAX_OPERATIONS:,} operations")
            self.known[operation] = len(self._operations)
            self._operations.append(operation)
        return self.known[operation]

    def _true(self, value: int) -> int:
        self._truths.add(value)
        return value

    def _not(self, truth: int) -> int:
        return self._true(self.do(SUBTRACT, self.one, truth))

    def _clip(self, value: int, low: float, high: float) -> int:
        return self.do(MINIMUM, self.do(MAXIMUM, value, self.number(low)), self.number(high))

    def _evaluate(self, tree: Tree, scope: Mapping[str, int]) -> int:
        head, parts = tree.head, [self._evaluate(part, scope) for part in tree.parts]
        if isinstance(head, float):
            return self.number(head)
        if isinstance(head, tuple):
            return self._chain(head, parts)
        if not parts:
            return scope[head]
        if head == "not":
            return self._not(self.truth(*parts))
        if head == "-":
            return self.do(SUBTRACT, self.zero, *parts)
        if head == "^":
            return self._power(*parts)
        if head in FUNCTIONS:
            return self.do(FUNCTIONS[head], *parts)
        return reduce(lambda a, b: self.do(_BINARY[head], a, b), parts)

    def _chain(self, operators: tuple[str, ...], parts: list[int]) -> int:
        if operators[0] in _BINARY:
            total = parts[0]
            for operator, part in zip(operators, parts[1:], strict=True):
                total = self.do(_BINARY[operator], total, part)
            return total
        if operators[0] in ("and", "or"):
            truths = [self.truth(part) for part in parts]
        else:
            truths = [self._compare(*each) for each in zip(operators, pairwise(parts), strict=True)]
        return self._true(
            reduce(lambda a, b: self.do(MAXIMUM if operators[0] == "or" else MINIMUM, a, b), truths)
        )

    def _compare(self, operator: str, pair: tuple[int, int]) -> int:
        below, above = self.do(LESS, *pair), self.do(LESS, *pair[::-1])
        holds = {"<": below, ">=": below, ">": above, "<=": above}.get(operator, self.do(ADD, below, above))
        return self._not(holds) if operator in (">=", "<=", "==") else holds

    def _power(self, base: int, exponent: int) -> int:
        kind, _, value = self._operations[exponent]
        if kind == CONSTANT and value.is_integer() and abs(value) <= MAX_WHOLE_POWER:
            result = self.one
            for bit in f"{abs(int(value)):b}":
                result = self.do(
                    MULTIPLY, self.do(MULTIPLY, result, result), base if bit == "1" else self.one
                )
            return self.do(DIVIDE, self.one, result) if value < 0 else result
        if kind == CONSTANT and value == 0.5:
            return self.do(SQRT, base)
        # The logarithm must not see a base of 0, whose powers are 0, 1 or a division by zero.
        nonzero = self.truth(base)
        general = self.do(
            EXP, self.do(MULTIPLY, exponent, self.do(LOG, self.do(SELECT, nonzero, base, self.one)))
        )
        defined = self.do(MAXIMUM, nonzero, self._compare(">=", (exponent, self.zero)))
        return self.do(SELECT, nonzero, general, self.do(DIVIDE, self._not(self.truth(exponent)), defined))
