"""Spaces of parameters: their files, their values and their tasks."""

import re
from collections import Counter

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.families.catalog import family_of, parse_task
from coevo.spaces import ParameterSpace

LANDER = """family = "parameters"
name = "lander"

[parameters]
gravity = { low = -11.9, high = -1, easy = -3 }
engine = { low = 0.1, high = 10, log = true }
rocks = { low = 0, high = 8, integer = true, easy = 0 }
ground = { choices = ["sand", "ice", 3] }

[score]
low = -200
high = 250
"""


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (tmp_path / "space.toml").write_text(text, **options)
        return ParameterSpace.from_file(tmp_path / "space.toml")

    return from_text


def test_samples_have_each_kind_of_value_in_even_shares(read):
    space = read(LANDER)
    drawn = space.values(space.sample_points(np.random.default_rng(0), 9000))
    assert all(-11.9 <= each["gravity"] <= -1 and type(each["rocks"]) is int for each in drawn)
    assert np.mean([each["engine"] < 1 for each in drawn]) == pytest.approx(0.5, abs=0.02)
    assert Counter(each["rocks"] for each in drawn) == pytest.approx(dict.fromkeys(range(9), 1000), rel=0.1)
    assert Counter(each["ground"] for each in drawn) == pytest.approx(
        {"sand": 3000, "ice": 3000, 3: 3000}, rel=0.1
    )


def test_corners_and_easy_values_are_exact(read):
    space = read(LANDER)
    assert space.values([[0] * 4, [1] * 4, np.nan_to_num(space.easy)]) == [
        {"engine": 0.1, "gravity": -11.9, "ground": "sand", "rocks": 0},
        {"engine": 10, "gravity": -1, "ground": 3, "rocks": 8},
        {"engine": 0.1, "gravity": -3, "ground": "sand", "rocks": 0},
    ]


def test_a_file_as_people_save_it_gives_the_same_space(read):
    typed = LANDER.replace("[score]", "\n\n[Score]").replace("low =", "Low=").replace("family", "Family")
    assert read(typed, encoding="utf-8-sig", newline="\r\n").to_table() == read(LANDER).to_table()


def test_a_point_is_a_task_with_an_id_a_file_and_a_stored_form(read, client):
    space = read(LANDER)
    task = space.task(space.sample(np.random.default_rng(1)))
    assert parse_task(family_of(task).format(task)).id == task.id
    assert client.get_task(client.create_tasks([task])[0]) == task
    assert space.task_at(space.point_of(task)).id == task.id
    with pytest.raises(InvalidArgument, match="cannot simulate"):
        client.simulators([task])


def test_the_held_out_points_cover_each_side_and_never_change(read):
    points = read(LANDER).held_out
    assert ((np.arange(100) + 0.5) / 100 == np.sort(points, axis=0).T).all()
    assert points[0].tolist() == [0.205, 0.335, 0.915, 0.745]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("high = -1,", "high = -20,", "low of gravity (-11.9) is above its high"),
        ("easy = -3", "easy = 3", "easy of gravity"),
        ("low = 0.1", "low = 0", "above 0 on a log scale"),
        ("high = 8", "high = 8.5", "whole number"),
        ("high = 10", "high = inf", "high of engine"),
        ("log = true", "lgo = true", "lgo"),
        ('"ice"', '"sand"', "a choice twice"),
        ('["sand", "ice", 3]', "[]", "number of choices"),
        ('"ice"', "[1]", "each choice of ground"),
        ("{ low = 0.1, high = 10, log = true }", "[0.1, 10]", "needs a table"),
        ("high = 250", "high = -200", "must be under its high"),
        ("high = 250", "", "both low and high"),
        ('"parameters"', '"bike"', 'family = "parameters"'),
    ],
)
def test_a_bad_space_is_refused_with_its_file_and_the_cause(read, old, new, message):
    with pytest.raises(InvalidArgument, match=f"space.toml: .*{re.escape(message)}"):
        read(LANDER.replace(old, new))


def test_the_limit_on_parameters_is_stated():
    assert ParameterSpace({f"p{each}": {"low": 0, "high": 1} for each in range(256)}).dimensions == 256
    with pytest.raises(InvalidArgument, match="256"):
        ParameterSpace({f"p{each}": {"low": 0, "high": 1} for each in range(257)})
