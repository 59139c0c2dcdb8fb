"""Renaming, undoing, deleting and pruning."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from coevo.client import AssessmentReport, MemberReport, Removal, RoundReport, connect
from coevo.core.errors import Conflict, NotFound
from coevo.core.policy import Population, parameter_count
from coevo.dynamics.sampling import Distribution
from coevo.loop import Evolution
from coevo.loop.settings import RunSettings
from coevo.server import serve

TASKS = [Distribution(treatment="polynomial", steps=20).sample(1, index) for index in range(4)]
LAYERS = (3, 200, 200, 1)
POLICIES = Population(LAYERS, np.random.default_rng(0).normal(size=(4, parameter_count(LAYERS))))
SPACE = {"space": {"parameters": {"x": {"low": 0, "high": 1}}}}
KILLED = """
import os, signal, sys
from sqlalchemy import Engine, event
from coevo.cli.main import main

@event.listens_for(Engine, "after_cursor_execute")
def kill(connection, cursor, statement, *_):
    if statement.startswith("DELETE FROM policies"):
        os.kill(os.getpid(), signal.SIGKILL)

main(sys.argv[1:])
"""


def fill(client, run, places):
    """A run with a round for each of these tasks, an assessment, an episode log and a streamed evaluation."""
    client.open_run(run, "evolve", {})
    client.create_tasks(TASKS[place] for place in places)
    for number, place in enumerate(places, 1):
        member = MemberReport(
            key=number,
            task_id=TASKS[place].id,
            parent_keys=[number - 1] if number > 1 else [],
            status="kept",
            fitness=1,
            champion=POLICIES[place],
        )
        client.record_round(
            RoundReport(run=run, number=number, steps=1, members=[member], checkpoint=b"%d" % number)
        )
    assess(client, run, first := TASKS[places[0]])
    client.evaluate(first, lambda observations: observations[:, :1], "streamer", run=run, round=1)
    with client.play([first], 1, "streamer", run=run) as batch:
        for _ in range(first.steps):
            batch.step([[0.0]])


def assess(client, run, task):
    report = AssessmentReport(task_id=task.id, learner="x", seeds=[1], steps=1, curves=[range(6)], run=run)
    return client.record_assessments([report])[0]


def check_whole(db):
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []


@pytest.fixture(autouse=True)
def _stays_whole(db):
    yield
    check_whole(db)


def test_deleting_a_run_leaves_exactly_what_was_there_without_it(client, dump, db):
    fill(client, "kept", [0, 1])
    before = dump()
    fill(client, "gone", [1, 2, 3])
    client.open_run("own", "curriculum", SPACE)
    client.offer_points("own", 1, [[0.5]])
    client.tell_trials("own", [(client.ask_trials("own", 1)[0].id, 1.0, 1)])
    client.compact()
    whole, size = dump(), db.stat().st_size

    preview = client.delete_runs(["gone", "own"], preview=True)
    assert dump() == whole
    assert preview == client.delete_runs(["gone", "own"])
    assert preview == Removal(
        runs=2,
        rounds=3,
        tasks=2,
        evaluations=4,
        assessments=1,
        trials=1,
        episode_logs=1,
        policies=2,
        actions=1,
    )
    assert dump() == before
    assert db.stat().st_size < size - 2 * POLICIES[0].weights.nbytes
    assert db.with_name(f"{db.name}-wal").stat().st_size < 10_000
    fill(client, "gone", [1, 2, 3])
    assert all(client.replay(each).identical for each in client.list_evaluations("gone"))


def test_deleting_keeps_tasks_that_are_older_named_or_in_a_contest(client):
    client.create_tasks([TASKS[0]])
    fill(client, "gone", [0, 1, 2, 3])
    client.create_tasks([replace(TASKS[1], name="mine")])
    client.open_contest("cup", [TASKS[2]])

    client.delete_runs("gone")
    assert [each.id for each in client.list_tasks()] == [task.id for task in TASKS[:3]]


def test_an_audit_follows_a_rename_and_outlives_a_delete(client):
    fill(client, "old", [0])
    client.open_run("audit", "audit", {"audited": "old"})
    audited = assess(client, "audit", TASKS[0])

    client.update_run("old", new_name="new")
    assert audited in list(client.list_assessments("new"))
    assert client.get_run("audit").settings == {"audited": "new"}
    client.delete_runs("new")
    assert list(client.list_assessments("audit")) == [audited]


def test_a_part_of_a_study_goes_only_with_the_study(client):
    fill(client, "part", [0])
    client.open_run("study", "study", {"runs": {"neat": ["part"]}})

    for change in (lambda: client.delete_runs("part"), lambda: client.update_run("part", new_name="other")):
        with pytest.raises(Conflict, match="part of the study 'study'"):
            change()
    assert client.delete_runs(["part", "study"]).runs == 2


def test_a_renamed_run_keeps_its_records_and_its_old_name_starts_afresh(client):
    fill(client, "old", [0, 1])
    before = list(client.list_evaluations("old"))

    renamed = client.update_run("old", new_name="new", note="The first try.")
    assert (renamed.name, renamed.rounds, renamed.note) == ("new", 2, "The first try.")
    assert list(client.list_evaluations("new")) == [replace(each, run="new") for each in before]
    assess(client, "new", TASKS[0])
    assert len(list(client.list_assessments())) == 1
    with pytest.raises(NotFound):
        client.get_checkpoint("old")

    fill(client, "old", [0, 1])
    assert len(list(client.list_evaluations("old"))) == len(before)
    assert len(list(client.list_assessments("old"))) == 1
    with pytest.raises(Conflict, match="already is a run named 'new'"):
        client.update_run("old", new_name="new")


def test_a_curriculum_that_takes_a_deleted_name_has_its_own_space(client):
    for name in ("x", "y"):
        client.open_run("own", "curriculum", {"space": {"parameters": {name: {"low": 0, "high": 1}}}})
        client.offer_points("own", 1, [[0.5]])
        assert client.ask_trials("own", 1)[0].parameters == {name: 0.5}
        client.delete_runs("own")


def test_a_run_goes_on_unharmed_after_a_stray_round_is_undone_and_a_rename(client):
    small = {"tasks": 4, "generations": 2, "probe_generations": 5, "probe_population": 20}
    settings = RunSettings.of("dynamics", "neat", "elitist", 1, **small)
    list(Evolution(settings, 2).open(client, "straight"))
    list(Evolution(settings, 1).open(client, "hit"))
    client.create_tasks(TASKS)
    stray = MemberReport(key=10**6, task_id=TASKS[0].id, status="kept", fitness=1)
    client.record_round(RoundReport(run="hit", number=2, steps=1, members=[stray], checkpoint=b"stray"))

    for _ in range(2):
        assert client.undo_round("hit", 2).rounds == 1
    client.update_run("hit", new_name="mended")
    list(Evolution(settings, 2).open(client, "mended"))

    assert client.get_checkpoint("mended") == client.get_checkpoint("straight")
    assert [each.id for each in client.list_tasks("mended")] == [
        each.id for each in client.list_tasks("straight")
    ]


def test_only_one_round_can_be_taken_back(client):
    fill(client, "run", [0, 1, 2])
    with pytest.raises(Conflict, match="latest round of run 'run' is 3, not 2"):
        client.undo_round("run", 2)
    client.undo_round("run", 3)
    with pytest.raises(Conflict, match="no checkpoint from before round 2"):
        client.undo_round("run", 2)
    assert client.get_checkpoint("run") == b"2"


def test_pruning_keeps_every_score_and_the_policies_that_are_still_needed(client):
    start = datetime.now(UTC)
    fill(client, "run", [0, 1, 2])
    tries = [client.evaluate(TASKS[0], POLICIES[index], "ada") for index in (1, 3)]
    worst, best = sorted(tries, key=lambda each: each.mean_return)
    board, scores = list(client.leaderboard(TASKS)), [each.score for each in client.list_evaluations()]
    assert client.prune(start) == Removal()

    expected = Removal(episode_logs=1, policies=2, actions=1)
    assert client.prune(datetime.now(UTC), preview=True) == expected == client.prune(datetime.now(UTC))
    assert list(client.leaderboard(TASKS)) == board
    assert [each.score for each in client.list_evaluations()] == scores
    assert {each.policy_id for each in client.list_evaluations()} == {None, POLICIES[2].id, best.policy_id}
    assert client.replay(best).identical
    with pytest.raises(NotFound, match="pruned"):
        client.replay(worst)


@pytest.mark.parametrize("words", ["run delete run", "prune --older-than 0"])
def test_a_kill_in_the_middle_leaves_everything(db, dump, words):
    with serve(db) as address, connect(address) as client:
        fill(client, "run", [0, 1, 2])
    before = dump()

    killed = subprocess.run([sys.executable, "-c", KILLED, *words.split(), "--yes", "--db", db], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert dump() == before
