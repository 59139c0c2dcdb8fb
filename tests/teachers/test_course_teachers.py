"""Teachers of courses, with a made-up agent that fails as the gaps grow."""

import json
from collections import Counter

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.loop import RunSettings
from coevo.spaces import CourseSpace
from coevo.teachers import CRITERIA, TEACHERS, Outcome
from coevo.teachers.generative.cnn import ProgressCnn, pictures_of
from coevo.teachers.generative.labelling import choose, sample_picks, thirds
from coevo.terrain.course import Profile
from coevo.terrain.generator import lay_ground
from coevo.terrain.sampling import course_at
from coevo.terrain.sketch import METRES_PER_ROW, sketch
from coevo.terrain.step import ground_of
from coevo.terrain.task import USUAL_REWARDS, TerrainTask


def make(teacher, body="bike", seed=3, **changes):
    return RunSettings.of(body, teacher, seed=seed, **changes).make_teacher()


def gaps(candidate):
    return candidate.task.course.gaps[1]


def progress(candidate):
    return 1 - gaps(candidate) / 20


def arbitrary(candidate):
    return int(candidate.task.id[:4], 16) / 2**16


def run(teacher, generations, fitness=arbitrary):
    asked = []
    for _ in range(generations):
        asked.append(list(teacher.ask()))
        teacher.tell({each.key: fitness(each) for each in asked[-1]})
    return asked


@pytest.mark.parametrize("name", TEACHERS)
def test_a_restored_teacher_goes_on_as_the_saved_one(name):
    first, second = make(name), make(name)
    run(first, 5)
    second.restore(json.loads(json.dumps(first.save())))
    assert first.ask() == first.ask()
    assert run(first, 4) == run(second, 4)
    assert json.dumps(first.save()) == json.dumps(second.save())


@pytest.mark.parametrize("name", TEACHERS)
def test_a_key_keeps_its_task_and_parents_come_first(name):
    known = {}
    for generation in run(make(name, "walker"), 4):
        assert len({each.key for each in generation}) == len(generation)
        assert all(parent in known for each in generation for parent in each.parents)
        for each in generation:
            assert known.setdefault(each.key, (each.task, each.parents)) == (each.task, each.parents)


@pytest.mark.parametrize("name", TEACHERS)
def test_a_teacher_survives_pruning_of_everything_and_refuses_nan(name):
    teacher = make(name)
    for _ in range(2):
        teacher.ask()
        teacher.tell({})
    with pytest.raises(InvalidArgument, match="a fitness"):
        teacher.tell({teacher.ask()[0].key: float("nan")})


def test_the_box_is_that_of_accels_paper():
    course = CourseSpace("walker").task_at(np.array([1, 1, 0.2, 0, 1, 1, 1, 1])).course
    assert (course.noise, course.gaps, course.stumps) == (10, (2, 10), (0, 5))
    assert (course.stairs, course.stair_steps) == ((5, 5), (1, 8))
    assert 9 < max(map(gaps, make("random", "walker").ask())) <= 10
    assert 5 < max(map(gaps, make("random-tuned", "walker").ask())) <= 6


def kinds(candidate):
    course = candidate.task.course
    return tuple(size > 0 for size in (course.noise, course.gaps[1], course.stumps[1], course.stairs[1]))


def test_neat_grows_from_flat_ground_to_a_species_for_each_set_of_obstacles():
    asked = run(make("neat", "walker"), 30)
    assert {sum(kinds(each)) for each in asked[0]} == {0, 1}
    species = {(kinds(each), each.species) for generation in asked for each in generation}
    assert len(species) == len(dict(species)) == 16
    assert np.mean([sum(kinds(each)) for each in asked[-1]]) > 2.5


def test_neat_follows_an_edge_out_and_back_and_replays_what_it_keeps():
    teacher = make("neat", "walker")
    for edge in (2, 6, 3):
        *earlier, last = run(teacher, 20, lambda each: np.exp(-abs(gaps(each) - edge)))  # noqa: B023
        assert np.median([gaps(each) for each in last if gaps(each)]) == pytest.approx(edge, rel=0.15)
    known = {each.key for generation in earlier for each in generation}
    assert 0.05 < np.mean([each.key in known for each in last]) < 0.4
    assert any(not gaps(each) for each in last)


def test_networks_start_from_ten_without_hidden_nodes_and_grows():
    teacher = make("neat", tasks=32, rehearsal=0)

    def hidden():
        return sum(target < 0 for genome in teacher.population.values() for _, target, _ in genome.genes[0])

    assert (len(teacher.ask()), hidden()) == (10, 0)
    run(teacher, 15)
    assert len(teacher.ask()) == 32
    assert hidden()


def test_networks_follow_their_fitness():
    first, *_, last = run(make("neat", fresh=True, growth=0, rehearsal=0), 15, gaps)
    assert np.mean([gaps(each) for each in last]) > 2.5 * np.mean([gaps(each) for each in first])


def test_networks_rehearse_easier_copies_that_never_breed():
    asked = run(make("neat", tasks=16, rehearsal=0.5), 10, gaps)
    copies = [each for generation in asked for each in generation if not each.species]
    members = [each for generation in asked for each in generation if each.species]
    assert len(copies) == 80
    assert np.mean([gaps(each) for each in copies]) < 0.6 * np.mean([gaps(each) for each in members])
    assert not {each.key for each in copies} & {parent for each in members for parent in each.parents}


def test_the_papers_neat_lays_ground_and_sets_rewards():
    tasks = [each.task for each in run(make("neat-paper"), 5)[-1]]
    assert all(isinstance(task.course, Profile) for task in tasks)
    assert len({task.reward for task in tasks}) > 5
    assert {task.reward.distance for task in tasks} == {USUAL_REWARDS["bike"].distance}
    assert {each.task.reward for each in run(make("neat-paper", rewards=0), 3)[-1]} == {USUAL_REWARDS["bike"]}


def test_a_wall_wins_the_papers_fitness_and_no_other():
    def fitness(criterion, progress):
        return CRITERIA[criterion].fitness(Outcome(np.mean(progress), np.array(progress)))

    wall, frontier = [0.21] * 8, [1, 1, 0.4, 1, 0.7, 1, 0.2, 1]
    assert fitness("difficulty", wall) > fitness("difficulty", frontier)
    assert fitness("difficulty", [0.19] * 8) is None
    for name in ("spread", "learnability"):
        assert fitness(name, wall) == pytest.approx(0)
        assert fitness(name, frontier) > 0.2


def test_plr_trains_only_on_levels_that_it_has_played_and_prefers_the_fittest():
    seen, asked = set(), run(make("plr", tasks=8, replay=0.5, staleness=0.0), 10, gaps)
    for generation in asked:
        assert all((each.key in seen) == each.train for each in generation)
        seen |= {each.key for each in generation}
    earlier = sorted({gaps(each) for generation in asked[:-1] for each in generation})
    assert np.median([gaps(each) for each in asked[-1] if each.train]) >= earlier[-8]


def test_staleness_brings_back_levels_that_rank_low():
    def replayed(staleness):
        teacher = make("plr", tasks=8, replay=0.5, staleness=staleness)
        return len({each.key for asked in run(teacher, 20, gaps)[10:] for each in asked if each.train})

    assert replayed(0.9) > 2 * replayed(0.0)


def test_accel_begins_simple_and_edits_its_way_up():
    first, *_, last = run(make("accel", tasks=16, stride=0.2, breed=1, staleness=0), 30, gaps)
    assert max(map(gaps, first)) <= 1.6
    assert np.median([gaps(each) for each in last if each.train]) > 8
    assert any(each.parents for each in last)


def test_alp_gmm_goes_where_results_change():
    random = np.random.default_rng(0)
    asked = run(
        make("alp-gmm", reach=1.0, tasks=64), 16, lambda each: random.random() if gaps(each) > 3.5 else 0.5
    )
    shares = [
        np.mean([gaps(each) > 3.5 for part in half for each in part]) for half in (asked[:4], asked[-4:])
    ]
    assert shares[1] > 1.5 * shares[0]


def test_thirds_go_by_rank_and_choices_come_from_the_wanted_one():
    measured = np.array([0.1, 1.0, 0.5, 0.9, 0.2, 0.6])
    assert thirds(measured).tolist() == [2, 0, 1, 0, 2, 1]
    chosen = choose(np.array([2, 2, 0]), measured, np.random.default_rng(0))
    assert sorted(chosen[:2]) == [0, 4]
    assert chosen[2] in (1, 3)


@pytest.mark.parametrize("name", ["labelling", "gan"])
def test_courses_have_the_requested_class_and_the_curriculum_starts_easy(name):
    asked = run(make(name, medium=0.33, hard=0.33), 12, progress)
    assert not any(each.train for each in asked[0])
    assert Counter(each.species for each in asked[1] if each.train).keys() == {1}
    easy, medium, hard = (
        np.median([gaps(each) for part in asked[-3:] for each in part if each.species == wanted])
        for wanted in (1, 2, 3)
    )
    assert 1.5 * easy < medium < hard / 1.2


def test_the_cnn_learns_where_the_first_pit_is():
    space, random = CourseSpace("bike", 1.0), np.random.default_rng(0)
    picks = sample_picks(space, random, 700)

    def first_pit(pick):
        x, y = ground_of(space.task_at(np.array(pick.point), pick.seed)).T
        return x[:-1][np.diff(y) < -1.8].min(initial=x[-1]) / x[-1]

    pictures, truth = pictures_of(space, picks), np.array([first_pit(pick) for pick in picks])
    network = ProgressCnn(0)
    network.fit(pictures[:500], truth[:500], 150, random)
    assert np.corrcoef(network.predict(pictures[500:]), truth[500:])[0, 1] > 0.8


def test_a_picture_shows_level_ground_as_half_solid_and_a_stump_at_its_place():
    level = sketch(np.array([[0, 3], [100, 3]], np.float32)).reshape(4, 16, 64)
    assert (level[:, :8] == 0).all()
    assert (level[:, 8:] == 255).all()
    stump = np.array([[0, 0], [60, 0], [60, 1], [61, 1], [61, 0], [100, 0]], np.float32)
    heights = (sketch(stump).reshape(4, 16, 64).sum(axis=1).ravel() / 255 - 8) * METRES_PER_ROW
    assert heights.argmax() == pytest.approx(256 * (60.3 - 4.67) / (100 - 4.67 - 4.2), abs=1.5)
    assert heights.max() == pytest.approx(1, abs=0.25)


def test_ground_from_a_row_for_each_cell_follows_each_row():
    smooth, hard = course_at("bike", 0), course_at("bike", 1.5, seed=5)
    whole = ground_of(TerrainTask("bike", hard))
    np.testing.assert_array_equal(lay_ground(np.tile(hard.parameters, (240, 1)), 5), whole)
    x, _ = lay_ground(np.array([smooth.parameters] * 120 + [hard.parameters] * 120), 5).T
    walls = x[1:][np.diff(x) == 0]
    assert len(walls)
    assert walls.min() > 55


@pytest.mark.parametrize(
    ("teacher", "changes", "message"),
    [
        ("neat", {"mutatoin": 0.1}, "did you mean 'mutation'"),
        ("neat", {"mutation": 7}, "mutation must be a number from"),
        ("neat", {"fresh": 1}, "fresh takes a value like"),
        ("neat", {"criterion": "tic"}, "needs the learning curves"),
        ("cnn", {"criterion": "spread"}, "goes by progress"),
        ("gan", {"medium": 0.8, "hard": 0.8}, "hard must be"),
        ("plr", {"reach": 3}, "reach must be"),
        ("plr", {"tasks": 10**6}, "tasks in a generation"),
        ("mutant", {}, "did you mean 'mutation'"),
    ],
)
def test_bad_settings_are_named(teacher, changes, message):
    with pytest.raises(InvalidArgument, match=message):
        make(teacher, **changes)
