import json
import math
import random
from dataclasses import replace

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.loop import RunSettings
from coevo.spaces import EquationSpace
from coevo.teachers import CRITERIA, Outcome

every_teacher = pytest.mark.parametrize("name", ["neat", "neat-paper", "mutation", "random", "plr", "accel"])


def make(name, distribution, tasks, seed):
    return RunSettings.of(teacher=name, seed=seed, distribution=distribution, tasks=tasks).make_teacher()


def noisy(candidates, generation):
    """A fitness that prunes some, and falls over time as it does when agents learn."""
    draws = random.Random(generation)
    return {each.key: draws.random() / (1 + generation) for each in candidates if draws.random() > 0.2}


def size(task):
    return sum(abs(term.coefficient) for rate in task.rates for term in rate)


@pytest.mark.parametrize("count", [2, 3, 10, 16])
def test_neat_keeps_its_size_and_unique_keys_for_500_generations(count):
    teacher, seen = make("neat", Distribution(), count, seed=count), {}
    for generation in range(500):
        candidates = teacher.ask()
        assert len({each.key for each in candidates}) == len(candidates) == count
        assert all(parent in seen for each in candidates for parent in each.parents)
        for each in candidates:
            assert seen.setdefault(each.key, (each.task, each.parents)) == (each.task, each.parents)
        teacher.tell(noisy(candidates, generation))


@every_teacher
def test_a_round_in_which_every_task_is_pruned_brings_new_ones(name):
    teacher = make(name, Distribution(), 10, 0)
    teacher.tell(noisy(teacher.ask(), 0))
    pruned = {each.key for each in teacher.ask()}
    teacher.tell({})
    assert len({each.key for each in teacher.ask()} - pruned) == 10


@every_teacher
def test_pruned_tasks_neither_survive_nor_breed(name):
    teacher, kept = make(name, Distribution(), 12, 0), {}
    for generation in range(30):
        candidates = teacher.ask()
        fitness = noisy(candidates, generation)
        teacher.tell(fitness)
        kept |= {each.key: each.key in fitness for each in candidates}
        for each in teacher.ask():
            assert kept.get(each.key, set(each.parents) <= set(fitness))


@every_teacher
def test_order_restoring_and_the_global_generator_change_nothing(name):
    distribution = Distribution(Shape(2, 1, 2), treatment="polynomial")
    steady, disturbed = make(name, distribution, 12, 5), make(name, distribution, 12, 5)
    for generation in range(25):
        fitness = noisy(steady.ask(), generation)
        steady.tell(fitness)
        random.seed(generation)
        before = random.getstate()
        disturbed.tell(dict(random.Random(generation).sample(list(fitness.items()), len(fitness))))
        assert random.getstate() == before
        saved = json.loads(json.dumps(disturbed.save()))
        disturbed = make(name, distribution, 12, 5)
        disturbed.restore(saved)
        assert disturbed.ask() == steady.ask()


@every_teacher
@pytest.mark.parametrize("fitness", [{1: math.nan}, {1: -1}, {999: 1}])
def test_a_bad_fitness_is_refused(name, fitness):
    with pytest.raises(InvalidArgument, match=r"fitness|key"):
        make(name, Distribution(), 4, 0).tell(fitness)


def test_neat_complexifies_crosses_over_and_speciates_within_the_distribution():
    teacher = make("neat", Distribution(treatment="polynomial"), 24, 0)
    first, history = teacher.ask(), []
    for _ in range(40):
        teacher.tell({each.key: size(each.task) for each in teacher.ask()})
        history += teacher.ask()
    assert max(len(rate) for each in first for rate in each.task.rates) == 2
    assert max(len(rate) for each in history for rate in each.task.rates) == 4
    assert np.mean([size(each.task) for each in teacher.ask()]) > 3 * np.mean(
        [size(each.task) for each in first]
    )
    assert any(len(each.parents) == 2 for each in history)
    assert 2 <= len({each.species for each in teacher.ask()}) <= 12
    assert len({each.task.reward for each in history}) > 100
    assert all(0 not in term.factors for each in history for term in each.task.reward.rate)


def test_crossover_aligns_like_terms():
    fitter, other = [[0, 1.0, [0]], [1, 1.0, [1]]], [[0, 2.0, [0]], [1, 2.0, [2]]]
    draws = np.random.default_rng(0)
    children = {json.dumps(EquationSpace().crossover(fitter, other, draws)) for _ in range(20)}
    assert children == {json.dumps([[0, shared, [0]], [1, 1.0, [1]]]) for shared in (1.0, 2.0)}


def test_difficulty_rises_as_the_score_falls_until_the_floor_and_regret_has_no_floor():
    outcomes = [Outcome(score) for score in (1.25, 0.75, 0.25, 0.125)]
    assert [CRITERIA["difficulty"].fitness(each) for each in outcomes] == [0, 0.25, 0.75, None]
    assert [CRITERIA["regret"].fitness(each) for each in outcomes] == [0, 0.25, 0.75, 0.875]


def test_the_tic_criterion_wants_a_slow_climb_and_not_a_quick_one_or_none():
    def fitness(first, last):
        return CRITERIA["tic"].fitness(Outcome(last, curves=np.linspace([first], [last], 10, axis=1)))

    assert fitness(0.2, 0.62) > 2 * max(fitness(0.2, 0.98), fitness(0.6, 0.65), fitness(0.3, 0.3))


def test_long_probes_tell_a_plateau_from_a_steady_climb():
    steady = Outcome(0.75, curves=np.linspace([0.2] * 4, [0.75] * 4, 50, axis=1))
    plateau = replace(steady, curves=np.minimum(0.2 + 10 * (steady.curves - 0.2), 0.75))
    assert CRITERIA["tic"].fitness(steady) > 1.5 * CRITERIA["tic"].fitness(plateau)
