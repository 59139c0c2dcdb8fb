from dataclasses import replace

import pytest

from coevo.client import MemberReport, RoundReport
from coevo.dynamics.taskfile import parse_task
from coevo.records.changes import changes
from coevo.terrain.course import Course, Profile
from coevo.terrain.task import TerrainTask

BIKES = [TerrainTask("bike", Course(seed=seed)) for seed in range(7)]


def breed(client, run, *rounds):
    """Record rounds of (key, task, parent keys)."""
    client.create_tasks(BIKES)
    done = client.open_run(run, "evolve", {}).rounds
    for number, genomes in enumerate(rounds, done + 1):
        members = [
            MemberReport(key=key, task_id=BIKES[task].id, parent_keys=parents, status="kept", fitness=0)
            for key, task, parents in genomes
        ]
        client.record_round(RoundReport(run=run, number=number, steps=1, members=members))


def steps(descents):
    return [(each.parent_key, each.key) for each in descents]


@pytest.fixture
def family(client):
    """Genome 3 has two parents with one founder. Genomes 1 and 5 are unrelated, but decode to one task."""
    breed(
        client,
        "run",
        [(0, 0, []), (4, 4, [])],
        [(1, 1, [0]), (2, 2, [0]), (5, 1, [4])],
        [(1, 1, [0]), (3, 3, [1, 2]), (6, 6, [5])],
    )


def test_relatives_follow_genomes_and_give_each_step_once(client, family):
    assert steps(client.list_ancestors(BIKES[3])) == [(2, 3), (1, 3), (0, 2), (0, 1)]
    assert steps(client.list_descendants(BIKES[0].id[:8])) == [(0, 1), (0, 2), (1, 3), (2, 3)]
    assert steps(client.list_descendants(BIKES[1])) == [(1, 3), (5, 6)]
    assert steps(client.list_ancestors(BIKES[0])) == []
    [first] = client.list_descendants(BIKES[0], limit=1)
    assert (first.round, first.parent_id, first.task_id) == (2, BIKES[0].id, BIKES[1].id)
    assert [tuple(vars(each).values()) for each in first.changes] == [("course.seed", "0", "1")]


def test_runs_keep_their_lineages_apart_and_a_return_to_a_task_ends(client, family):
    breed(client, "other", [(0, 3, []), (1, 5, [0]), (2, 3, [1]), (3, 3, [2])])
    found = list(client.list_ancestors(BIKES[3], "other"))
    assert steps(found) == [(2, 3), (1, 2), (0, 1)]
    assert found[0].changes == ()
    assert [each.run for each in client.list_ancestors(BIKES[3])] == ["other"] * 3 + ["run"] * 4


@pytest.mark.parametrize(("method", "task"), [("list_ancestors", 3), ("list_descendants", 0)])
def test_paging_through_relatives_while_more_are_born_skips_and_repeats_nothing(
    client, family, raw, method, task
):
    seen, token = [], ""
    while not seen or token:
        page = raw(method, task_id=BIKES[task].id, page_size=2, page_token=token)
        seen, token = seen + steps(page.descents), page.next_page_token
        if token:
            breed(client, "run", [(10 + len(seen), 5, [2])])
    assert seen == steps(getattr(client, method)(BIKES[task]))
    assert len(seen) == len(set(seen)) >= 4


def described(parent, child):
    return {each.part: (each.before, each.after) for each in changes(parent, child)}


def test_changes_to_dynamics_name_terms_and_settings():
    def task(rate, reward):
        return parse_task(f'[dynamics]\nC1 = "B1"\nB1 = "{rate}"\n[reward]\n{reward}')

    parent = task("2*A1 - sin(C1) + B1", 'treatment = "uniform"')
    child = replace(task("2.5*A1 + B1 + 0.5*A1*B1^2 - 3", 'rate = "cos(C1)"'), steps=100)
    assert described(parent, child) == {
        "B1'[A1]": ("2.0", "2.5"),
        "B1'[sin(C1)]": ("-1.0", None),
        "B1'[A1*B1^2]": (None, "0.5"),
        "B1'[1]": (None, "-3.0"),
        "reward[cos(C1)]": (None, "1.0"),
        "reward.treatment": ("uniform", "polynomial"),
        "steps": ("200", "100"),
    }


def test_changes_to_terrain_name_parameters_and_stretches_of_ground():
    def walker(points):
        return TerrainTask("walker", Profile(tuple(points)))

    flat = [(x, 0) for x in range(20)]
    assert described(BIKES[0], TerrainTask("bike", Course(seed=0, gaps=(1, 2)))) == {
        "course.gaps": ("[0.0, 0.0]", "[1.0, 2.0]")
    }
    assert described(walker(flat), walker([*flat[:5], (5, 1), *flat[6:]])) == {
        "course.points[5:6]": ("[[5.0, 0.0]]", "[[5.0, 1.0]]")
    }
    assert described(walker(flat), walker([*flat, (20, 2)])) == {
        "course.points[20:20]": (None, "[[20.0, 2.0]]")
    }
    assert described(walker(flat), walker((x, x / 10) for x in range(20))) == {
        "course.points[1:20]": ("19 points, x 1 to 19, y 0 to 0", "19 points, x 1 to 19, y 0.1 to 1.9")
    }
