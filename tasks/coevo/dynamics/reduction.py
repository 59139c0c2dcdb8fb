"""Smaller forms of a task: without what cannot affect its return, or without what hardly does."""

from dataclasses import replace
from typing import NamedTuple

from coevo.dynamics.polynomial import Polynomial, Shape, Term
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.task import Reward

# A variable is weak in a polynomial if its terms hold under this share of the coefficients' sizes.
WEAK_SHARE = 0.2


class Reduced(NamedTuple):
    """A smaller task, and which of the original state variables and actions it has."""

    simulator: Simulator
    states: list[int]
    actions: list[int]


def without_idle(simulator: Simulator) -> Reduced:
    """The part of a task that can affect the reward. It gives the same returns."""
    return _keeping(simulator, _needed(simulator, least_share=0))


def without_weak(simulator: Simulator) -> Reduced:
    """An approximation of a task, which leaves out the terms of its weakly coupled variables."""
    return _keeping(simulator, _needed(simulator, WEAK_SHARE))


def _needed(simulator: Simulator, least_share: float) -> set[int]:
    """The state variables that the reward reads, those that their rates read, and so on."""
    task, shape, reward = simulator.task, simulator.task.shape, simulator.reward
    if reward.bumps is not None or reward.table is not None:
        return set(range(shape.states))
    pending = _read_by(reward.rate, shape, least_share)
    if task.viability is not None:
        pending.add(shape.cyclic + task.viability)
    # A task needs a state variable, even if its reward reads none.
    pending, needed = pending or {0}, set()
    while pending:
        needed.add(state := pending.pop())
        pending |= _read_by(task.rates[state], shape, least_share) - needed
    return needed


def _read_by(polynomial: Polynomial, shape: Shape, least_share: float) -> set[int]:
    weights = dict.fromkeys(shape.states_in(polynomial), 0.0)
    for term in polynomial:
        for state in shape.states_in((term,)):
            weights[state] += abs(term.coefficient)
    total = sum(abs(term.coefficient) for term in polynomial if term.factors)
    return {state for state, weight in weights.items() if weight >= least_share * total}


def _keeping(simulator: Simulator, kept: set[int]) -> Reduced:
    """The task with these state variables, the terms that read no others, and those terms' actions."""
    task, shape, states = simulator.task, simulator.task.shape, sorted(kept)
    polynomials = [
        [term for term in polynomial if shape.states_in((term,)) <= kept]
        for polynomial in (*(task.rates[state] for state in states), simulator.reward.rate)
    ]
    used = {factor for polynomial in polynomials for term in polynomial for factor in term.factors}
    actions = [action for action in range(shape.actions) if action in used] or [0]
    cyclic = sum(state < shape.cyclic for state in states)
    smaller = Shape(cyclic, len(states) - cyclic, len(actions))
    if smaller == shape:
        return Reduced(simulator, states, actions)
    observed = [factor for factor in range(shape.actions, shape.factors) if shape.state_of(factor) in kept]
    places = {factor: place for place, factor in enumerate(actions + observed)}
    *rates, reward_rate = (
        tuple(Term(coefficient, tuple(places[each] for each in factors)) for coefficient, factors in terms)
        for terms in polynomials
    )
    viability = None if task.viability is None else states.index(shape.cyclic + task.viability) - cyclic
    core = replace(task, shape=smaller, rates=tuple(rates), reward=Reward(), viability=viability)
    return Reduced(Simulator(core, replace(simulator.reward, rate=reward_rate)), states, actions)
