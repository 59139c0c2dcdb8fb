"""A database with scores on the first scale, which goes on with the second."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import pytest

from coevo.client import AssessmentReport, MemberReport, Offer, RoundReport, connect
from coevo.core.errors import Conflict
from coevo.core.policy import Population
from coevo.core.scale import SCALE_VERSION
from coevo.dynamics.builtin import PENDULUM
from coevo.families.catalog import BUILTIN
from coevo.server import serve

DATA = Path(__file__).parent / "data"


@pytest.fixture
def old(db):
    shutil.copy(DATA / "format2.db", db)
    with serve(db) as address, connect(address) as client:
        yield client


@pytest.fixture
def stored(old):
    """An evaluation of a network on a dynamics task."""
    return next(each for each in old.list_evaluations(family="dynamics") if each.policy_id)


def again(client, stored, learner=None):
    policy = client.get_policy(stored.policy_id)
    return client.evaluate(
        stored.task_id, policy, learner or stored.learner, run=stored.run, round=stored.round
    )


def test_a_new_score_on_an_old_task_has_the_new_scale_and_the_old_records_stay(old, stored):
    before = list(old.list_evaluations())
    assert {(each.family, each.scale_version) for each in before} == {("dynamics", 1), ("bike", None)}
    new = again(old, stored)
    [baselines] = old.baselines([old.get_task(stored.task_id)])
    assert new.scale_version == baselines.version == SCALE_VERSION
    assert new.score == baselines.evaluation.score(new.mean_return)
    assert list(old.list_evaluations()) == [*before, new]
    assert list(old.list_evaluations(scale_version=1)) == [each for each in before if each.scale_version]
    for each in old.list_evaluations(family="dynamics"):
        replay = old.replay(each)
        assert (replay.matches, replay.again.scale_version) == (True, each.scale_version)


def test_each_scale_has_its_own_board_and_terrain_counts_on_both(old, stored):
    ridden = next(old.list_evaluations(family="bike"))
    suite = [stored.task_id, ridden.task_id]
    before = list(old.leaderboard(suite))
    assert {each.scale_version for each in before} == {1}
    new = again(old, stored)
    again(old, ridden, stored.learner)
    boards = list(old.leaderboard(suite))
    assert [each.scale_version for each in boards] == sorted(
        (each.scale_version for each in boards), reverse=True
    )
    [newer, older] = [each for each in boards if (each.learner, each.variant) == (stored.learner, None)]
    assert (newer.evaluations, newer.tasks, older.tasks) == (2, 2, 2)
    assert newer.score == pytest.approx((max(new.score, 0) + ridden.score) / 2, abs=0.01)
    assert {each.scale_version for each in boards if each.rank == 1} == {1, SCALE_VERSION}
    assert {each.scale_version for each in old.leaderboard([ridden.task_id])} == {None}


@pytest.mark.parametrize("sign", ["", "-"])
def test_a_sorted_list_gives_each_scale_in_turn_across_its_pages(db, sign, monkeypatch):
    shutil.copy(DATA / "format1.db", db)
    monkeypatch.setattr("coevo.client.history.MAX_BATCH", 2)
    with serve(db) as address, connect(address) as client:
        # Figures that would come last, if the two scales were sorted together.
        last = -1e3 if sign else 1e3
        ids = client.create_tasks([replace(PENDULUM, steps=60), BUILTIN["bike"]])
        members = [
            MemberReport(key=key, task_id=id, status="kept", fitness=0, difficulty=last + key)
            for key, id in enumerate(ids)
        ]
        client.open_run("new", "evolve", {})
        client.record_round(RoundReport(run="new", number=1, steps=0, members=members))
        report = AssessmentReport(task_id=ids[0], learner="x", seeds=[0], steps=1, curves=[[0, last]])
        client.record_assessments([report])
        for force in (-1e3, 0, 1e3):
            client.evaluate(ids[0], Population((3, 1), [[0, 0, force, 0]]), "x")
        for listed, figure, version in [
            (client.list_evaluations, "score", "scale_version"),
            (client.list_assessments, "gain", "scale_version"),
            (client.list_members, "difficulty", "scale_version"),
            (client.list_tasks, "gain", "gain_scale_version"),
            (client.list_tasks, "difficulty", "difficulty_scale_version"),
        ]:
            read = attrgetter(version, figure)
            found = list(map(read, listed(sort=sign + figure)))
            figures = [pair for pair in map(read, listed()) if pair[1] is not None]
            assert {version for version, _ in found} >= {1, SCALE_VERSION}
            assert found == sorted(figures, key=lambda pair: (pair[0] == 1, -pair[1] if sign else pair[1]))


def test_a_round_that_was_offered_on_the_first_scale_may_be_offered_with_other_tasks(db):
    shutil.copy(DATA / "format2.db", db)
    with closing(sqlite3.connect(db)) as connection, connection:
        ids = [id for (id,) in connection.execute("SELECT id FROM tasks LIMIT 2")]
        connection.execute(
            "INSERT INTO runs VALUES (9, 'taught', 'teach', '{}', 0, '2030-01-01T00:00:00+00:00')"
        )
        connection.execute("INSERT INTO offers VALUES ('taught', 1, json_array(?), 5, 0)", ids[:1])
    with serve(db) as address, connect(address) as client:
        assert client.offer_tasks(Offer(run="taught", round=1, task_ids=ids, steps=5)) == ids
        with pytest.raises(Conflict, match="another teacher"):
            client.offer_tasks(Offer(run="taught", round=1, task_ids=ids[:1], steps=5))
