import json
import math
import random
from dataclasses import replace

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.core.forecast import forecast
from coevo.dynamics import parse_task
from coevo.dynamics.distance import distances, field_of
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.loop import RunSettings
from coevo.loop.defaults import starting_from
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
def test_neat_keeps_its_size_and_unique_keys_for_50_generations(count):
    teacher, seen = make("neat", Distribution(), count, seed=count), {}
    for generation in range(50):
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
            assert kept.get(each.key, all(kept[parent] for parent in each.parents))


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


def test_neat_complexifies_speciates_and_mates_across_species():
    teacher = make("neat", Distribution(treatment="polynomial"), 16, 0)
    first, history = teacher.ask(), []
    for _ in range(24):
        teacher.tell({each.key: size(each.task) for each in teacher.ask()})
        history += teacher.ask()
    assert max(len(rate) for each in first for rate in each.task.rates) == 2
    assert max(len(rate) for each in history for rate in each.task.rates) == 8
    bred = [size(each.task) for each in teacher.ask() if each.parents]
    assert np.mean(bred) > 3 * np.mean([size(each.task) for each in first])
    assert any(len(each.parents) == 2 for each in history)
    species = {each.key: each.species for each in (*first, *history)}
    assert any(len({species[key] for key in each.parents}) == 2 for each in history)
    assert len({each.species for each in teacher.ask()}) >= 8
    assert len({each.task.reward for each in history}) > 100
    assert all(0 not in term.factors for each in history for term in each.task.reward.rate)


def test_crossover_keeps_both_parents_terms_and_merges_like_ones():
    fitter = [[0, 1.0, [0]], [0, 1.0, [3]], [1, 1.0, [1]]]
    other = [[0, 2.0, [0]], [1, -2.0, [2]]]
    child = EquationSpace().crossover(fitter, other, np.random.default_rng(0))
    terms = {(equation, *factors): coefficient for equation, coefficient, factors in child}
    assert len(child) == len(terms) == 4
    assert terms[0, 0] > terms[0, 3] > 0
    assert terms[1, 1] > 0 > terms[1, 2]


def test_a_child_lies_between_its_parents_however_unlike_their_speeds():
    space, draws = EquationSpace(), np.random.default_rng(0)
    slow, fast = [[0, 0.02, [1]], [1, 0.02, [1]]], [[0, 2.0, [2]], [1, 2.0, [2]]]
    for _ in range(10):
        sizes = [coefficient for _, coefficient, _ in space.crossover(slow, fast, draws)]
        assert 0.4 < min(sizes) <= max(sizes) < 1.1
    assert sorted(space.crossover(fast, fast, draws)) == fast


def test_crossover_survives_equations_that_are_empty_or_cancel():
    space, draws = EquationSpace(), np.random.default_rng(0)
    for fitter, other in ([], []), ([[0, 1.0, [1]]], []), ([[0, 1.0, [1]], [0, -1.0, [1]]], [[1, 0.0, [2]]]):
        child = space.crossover(fitter, other, draws)
        assert np.isfinite(space.distances(child, [fitter, other])).all()


def test_most_mutants_keep_their_parents_terms_and_signs():
    space, draws = EquationSpace(), np.random.default_rng(0)
    parent = space.sample(draws)

    def structure(genes):
        return [(equation, np.sign(coefficient), factors) for equation, coefficient, factors in genes]

    mutants = [space.mutate(parent, draws) for _ in range(200)]
    assert 0.5 < np.mean([structure(each) == structure(parent) for each in mutants]) < 0.8
    assert 0.2 < np.median(space.distances(parent, mutants)) < 0.5


@pytest.mark.parametrize("mating", [0, 1])
def test_scouts_are_distinct_from_each_other_where_plain_children_are_not(mating):
    def crowded(scouts):
        teacher = RunSettings.of(scouts=scouts, founders=0, mating=mating).make_teacher()
        teacher.tell(noisy(teacher.ask(), 0))
        fields = [field_of(each.task) for each in teacher.ask()]
        return sum(distances(own, fields[:place]).min(initial=1) < 0.5 for place, own in enumerate(fields))

    assert crowded(1) == 0 < crowded(0)


@pytest.mark.parametrize("name", ["neat", "neat-paper"])
@pytest.mark.parametrize("count", [2, 5, 64])
def test_neat_breeds_a_full_generation_whatever_the_fitness(name, count):
    teacher, draws = make(name, Distribution(), count, 0), random.Random(0)
    for values in ([0], [0, 0, 0, 1e-300], [1e30, 0], [0], [1], [5e-324]):
        teacher.tell({each.key: draws.choice(values) for each in teacher.ask()})
        assert len({each.key for each in teacher.ask()}) == count


def test_a_species_outlives_a_bad_round_and_its_champion_is_tried_again():
    teacher = make("neat", Distribution(), 16, 0)
    founders = teacher.ask()
    teacher.tell({each.key: each.key / 100 for each in founders})
    assert founders[-1] in teacher.ask()
    later = []
    for _ in range(4):
        teacher.tell({each.key: 0 for each in teacher.ask()})
        later += teacher.ask()
    assert len({parent for each in later for parent in each.parents} & {each.key for each in founders}) >= 10


@every_teacher
def test_a_space_around_a_task_keeps_its_reward_and_its_scales(name):
    slow = parse_task('steps = 900\n[dynamics]\nC1 = "8*B1"\nB1 = "0.0004*A1"\n[reward]\nrate = "B1^2"')
    teacher = RunSettings.of(teacher=name, **starting_from(slow, {"tasks": 8})).make_teacher()
    tasks = []
    for generation in range(6):
        tasks += [each.task for each in teacher.ask()]
        teacher.tell(noisy(teacher.ask(), generation))
    assert (slow in tasks) == (name not in ("random", "plr"))
    assert len(set(tasks)) > 10
    assert {(task.reward, task.steps) for task in tasks} == {(slow.reward, 900)}
    assert 0.0004 <= max(abs(term.coefficient) for task in tasks for term in task.rates[1]) < 0.002


def test_difficulty_rises_as_the_score_falls_until_the_floor_and_regret_has_no_floor():
    outcomes = [Outcome(score) for score in (1.25, 0.75, 0.25, 0.125)]
    assert [CRITERIA["difficulty"].fitness(each) for each in outcomes] == [0, 0.25, 0.75, None]
    assert [CRITERIA["regret"].fitness(each) for each in outcomes] == [0, 0.25, 0.75, 0.875]


def climbs(first, *lasts, generations=40):
    return Outcome(0, curves=np.linspace([first] * len(lasts), lasts, generations, axis=1))


def test_the_tic_criterion_wants_a_slow_long_climb_and_not_a_quick_one_or_none():
    fitness = CRITERIA["tic"].fitness
    quick = replace(climbs(0.2, 1), curves=np.minimum(0.99, 10 * climbs(0.02, 1).curves))
    assert fitness(climbs(0.2, 0.8)) > 3 * max(map(fitness, (quick, climbs(0.6, 0.8), climbs(0.3, 0.3))))


def test_the_tic_criterion_has_no_jump_and_trusts_more_evidence():
    fitness = CRITERIA["tic"].fitness
    assert fitness(climbs(0.3, 0.3001)) == pytest.approx(fitness(climbs(0.3, 0.3)), abs=0.001)
    probes = [climbs(0.15, 0.8, generations=2), climbs(0.15, 0.8), climbs(0.15, 0.8, 0.8, 0.8)]
    errors = [forecast(each.curves).errors for each in probes]
    assert (np.diff(errors, axis=0) <= 0).all()
    assert (np.diff(errors, axis=0)[:, 1:] < 0).all()
    assert all(0 <= fitness(climbs(first, last)) <= 1 for first in (-1e9, 1, 1e9) for last in (first, 1e9))


def test_a_first_generation_alone_promises_less_than_a_good_probe_and_little_if_it_scores_well():
    fitness = CRITERIA["tic"].fitness
    firsts = {first: fitness(climbs(first, first, generations=1)) for first in (0, 0.1, 0.2, 0.3, 0.5)}
    assert max(firsts.values()) < CRITERIA["tic"].notable < fitness(climbs(0.15, 0.8))
    assert firsts[0.5] < firsts[0.2] / 4


def test_a_learner_under_the_floor_prunes_a_task_even_where_luck_does_well():
    assert CRITERIA["difficulty"].fitness(Outcome(0.1, chance=0.6)) is None
    assert CRITERIA["difficulty"].fitness(Outcome(0.3, chance=0.75)) == 0.25
