import math
import subprocess
import sys
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coevo.core.errors import InvalidArgument
from coevo.terrain.builtin import BIKE, BUILTIN, WALKER
from coevo.terrain.course import CELL, NUMBER_LIMITS, RANGE_LIMITS, START, Course, Profile
from coevo.terrain.sampling import TerrainDistribution, course_at
from coevo.terrain.step import ground_of
from coevo.terrain.task import BODIES, RewardWeights, TerrainTask, Variation
from coevo.terrain.taskfile import format_task, task_from_table

RAMP = TerrainTask(
    "bike",
    Profile([(-5, 2), (20, 2), (25, 3.1), (25, 2), (60, 2)]),
    RewardWeights(distance=2, flips=7),
    300,
    Variation(mass=0.1),
    'a "ramp"\n\x7f\N{BICYCLE}',
)
COURSES = st.builds(
    Course,
    cells=st.integers(30, 400),
    **{name: st.floats(*limits) for name, limits in NUMBER_LIMITS.items()},
    **{
        name: st.lists(st.floats(low, min(high, 20)), min_size=2, max_size=2).map(sorted)
        for name, (low, high) in RANGE_LIMITS.items()
    },
)


def ground(course, seed=0):
    return ground_of(TerrainTask("walker", course), seed)


def walls(points):
    """The x and the rise of each vertical segment, in cells."""
    across, up = np.diff(points, axis=0).T
    return points[1:][across == 0, 0] / CELL, up[across == 0] / CELL


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([(0, 0), (20, 0), (20, 0), (40, 0)], "point 3 .* within 0.01 m"),
        ([(0, 0), (20, math.nan), (40, 0)], "finite"),
        ([(0, 0), (math.inf, 0)], "finite"),
        ([(0, 0), (1e5, 0)], "length in metres"),
        ([(0, 0), (1e308, 0), (-1e308, 0)], "largest coordinate"),
        ([(0, 0), (3, 0)], "length in metres"),
        ([(0, 0), (30, 900)], "height in metres"),
        ([(0, 0), (30, 0), (29, 1), (50, 0)], "point 3 .* overhang"),
        ([(0, 0), (30, 0), (30, 2), (30, 0), (50, 0)], "point 4 .* doubles back"),
        ([(0, 0)], "number of a profile's points"),
        ([(x / 10, 0) for x in range(20_001)], "number of a profile's points"),
        ([0, 1, 2], "pairs"),
        ([(0, 0), (1,)], "rectangular"),
    ],
)
def test_a_degenerate_profile_is_refused(points, cause):
    with pytest.raises(InvalidArgument, match=cause):
        Profile(points)


@pytest.mark.parametrize(
    "setting",
    [
        {"cells": 10**12},
        {"cells": 0},
        {"noise": math.nan},
        {"amplitude": -1},
        {"wavelength": 0},
        {"gaps": (3, 2)},
        {"stumps": (1, 2, 3)},
        {"stairs": "high"},
        {"spacing": 0},
        {"seed": -1},
    ],
)
def test_degenerate_parameters_are_refused_by_name(setting):
    with pytest.raises(InvalidArgument, match=next(iter(setting))):
        Course(**setting)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(COURSES, st.integers(0, 2**53 - 1))
def test_any_parameters_give_a_valid_profile_with_a_flat_start(course, seed):
    points = ground(course, seed)
    assert len(Profile(points).points) < course.most_points
    assert 0 <= round(points[-1, 0] / CELL - (course.cells - 1), 3) <= 1
    assert not points[points[:, 0] < START + 4, 1].any()


def test_the_most_crowded_course_fits_its_memory():
    course = Course(cells=5000, gaps=0.05, spacing=1)
    assert 0.9 * course.most_points < len(ground(course)) < course.most_points


def test_a_seeded_course_is_the_same_in_every_episode():
    assert np.array_equal(ground(Course(noise=1, seed=5), 1), ground(Course(noise=1, seed=5), 2))
    assert not np.array_equal(ground(Course(noise=1), 1), ground(Course(noise=1), 2))


def test_obstacles_have_the_sizes_asked_for():
    places, rises = walls(ground(Course(cells=1000, gaps=(2, 3), spacing=10)))
    assert rises == pytest.approx(np.resize([-4, 4], len(rises)), abs=1e-3)
    widths = places[1::2] - places[::2]
    assert 2 <= widths.min() < 2.1 < 2.9 < widths.max() <= 3
    assert places[2::2] - places[1:-1:2] == pytest.approx(10, abs=1e-3)
    assert abs(walls(ground(Course(stumps=1.5)))[1]) == pytest.approx(1.5, abs=1e-3)
    rises = walls(ground(Course(stairs=0.5, stair_steps=3)))[1].reshape(-1, 3)
    assert abs(rises.sum(axis=1)) == pytest.approx(1.5, abs=1e-3)
    assert 1.5 < ground(Course(structures=2))[:, 1].max() / CELL <= 2
    assert 2.5 < abs(ground(Course(cells=1000, amplitude=3))[:, 1]).max() / CELL <= 3


@pytest.mark.parametrize("body", BODIES)
def test_the_ground_roughens_in_even_steps_with_difficulty(body):
    def climb(difficulty):
        return np.mean(
            [abs(np.diff(ground(course_at(body, difficulty), seed)[:, 1])).sum() for seed in range(100)]
        )

    steps = np.diff([climb(difficulty) for difficulty in np.linspace(0.1, 1, 10)])
    assert 0 < steps.max() < 3 * steps.min()


def test_a_sampled_task_depends_only_on_its_seed_and_index():
    distribution = TerrainDistribution("walker", (0.2, 0.4))
    tasks = [distribution.sample(seed, index) for seed in range(3) for index in range(3)]
    assert len({task.id for task in tasks}) == 9
    assert tasks[5] == distribution.sample(1, 2)
    assert all(
        course_at("walker", 0.2).noise <= task.course.noise <= course_at("walker", 0.4).noise
        for task in tasks
    )
    assert TerrainDistribution("bike", 0, fixed=False, steps=BIKE.steps).sample(3) == BIKE


def test_an_id_follows_content_and_not_spelling_or_name():
    assert (
        TerrainTask("walker", Course(noise=np.int64(1), amplitude=-0.0, gaps=0), steps=1600).id == WALKER.id
    )
    changes = [
        {"steps": 5},
        {"course": Course()},
        {"reward": RewardWeights()},
        {"variation": Variation(pose=0.1)},
    ]
    changes += [{"body": "bike"}, {}]
    assert len({replace(WALKER, **change).id for change in changes}) == len(changes)


@pytest.mark.parametrize("task", [*BUILTIN.values(), RAMP, TerrainDistribution().sample(1)])
def test_a_task_survives_its_definition_and_its_file(task):
    for copy in (
        TerrainTask.from_definition(task.definition, task.name),
        task_from_table(tomllib.loads(format_task(task))),
    ):
        assert (copy, copy.id, copy.name) == (task, task.id, task.name)


def test_a_definition_of_another_revision_is_refused():
    with pytest.raises(InvalidArgument, match="revision"):
        TerrainTask.from_definition(BIKE.definition.replace('"revision":', '"revision":9'))


def test_a_file_may_use_any_case_and_leave_out_the_usual():
    task = task_from_table(tomllib.loads('Family = " Bike"\n[COURSE]\nGaps = 2\n[Reward]\nair-time = 3'))
    assert task == TerrainTask("bike", Course(gaps=(2, 2)), replace(BIKE.reward, air_time=3))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps = 5", "begins with family"),
        ('family = "bicke"', "did you mean 'bike'"),
        ('family = "bike"\n[course]\nstump = 1', "did you mean 'stumps'"),
        ('family = "bike"\nnoise = 1', r"noise belongs under \[course\]"),
        ('family = "bike"\n[reward]\nsteps = 1', "steps belongs at the top"),
        ('family = "bike"\n[course]\nnoise = 1\nNOISE = 2', "noise twice"),
        ('family = "bike"\ncourse = 3', "heading"),
        ('family = "bike"\nname = 3', "name"),
        ('family = "bike"\n[course]\nnoise = 1\npoints = [[0, 0], [50, 0]]', "not both"),
        ('family = "bike"\n[reward]\nfall = nan', "fall must be a number"),
        ('family = "walker"\n[reward]\nflips = 1', "only the bike"),
    ],
)
def test_a_mistake_in_a_file_is_named(text, cause):
    with pytest.raises(InvalidArgument, match=cause):
        task_from_table(tomllib.loads(text))


def test_task_data_loads_without_numba():
    code = "import sys, coevo.terrain.sampling, coevo.terrain.taskfile; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
