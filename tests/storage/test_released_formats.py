"""What a release stored must open, whole, in every later one. Never regenerate these files."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from coevo.client import connect
from coevo.learners.elitist.settings import SearchSettings
from coevo.loop import Evolution, RunSettings
from coevo.server import back_up, serve
from coevo.storage import schema

DATA = Path(__file__).parent / "data"


@pytest.fixture
def old(db):
    shutil.copy(DATA / "format1.db", db)
    with serve(db) as address, connect(address) as client:
        yield client


def test_every_record_of_the_first_format_is_listed(old):
    lists = (old.list_runs, old.list_rounds, old.list_members, old.list_tasks, old.list_evaluations)
    assert [len(list(each())) for each in lists] == [1, 2, 8, 11, 13]
    assert [each.tic for each in old.list_assessments()] == pytest.approx([1 / 2, 5 / 12])


def test_its_tasks_and_policies_earn_what_they_earned(old):
    for stored in list(old.list_evaluations()):
        if stored.policy_id:
            again = old.evaluate(stored.task_id, old.get_policy(stored.policy_id), "again")
            assert again.mean_return == pytest.approx(stored.mean_return, abs=0.05)


def test_its_run_resumes(old):
    search = SearchSettings(8, 2, 6, hidden=(4,))
    (played,) = Evolution(RunSettings.of(tasks=4, agents=search, probe=search), 3).open(old, "old")
    assert played.number == 3
    assert any(member.parent_keys for member in old.list_members("old", round=3))


def rows(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in tables}


def test_a_backup_keeps_the_first_format_and_the_upgrade_changes_no_stored_row(db, tmp_path):
    shutil.copy(DATA / "format1.db", db)
    back_up(db, tmp_path / "copy.db")
    before = rows(DATA / "format1.db")
    assert rows(tmp_path / "copy.db") == rows(db) == before
    with serve(db):
        pass
    after = rows(db)
    assert before.pop("alembic_version") != after["alembic_version"]
    for name, stored in before.items():
        # Columns are added at the end.
        assert [row[: len(stored[0])] for row in after[name]] == stored


def test_the_upgrade_finds_the_lineage_and_standings_of_the_first_format(old):
    children = [each for each in old.list_members() if each.parent_keys]
    assert children
    for member in children:
        found = {(each.key, each.parent_key, each.parent_id) for each in old.list_ancestors(member.task_id)}
        assert {
            (member.key, *each) for each in zip(member.parent_keys, member.parent_ids, strict=True)
        } <= found
    for learner, task in {(each.learner, each.task_id) for each in old.list_evaluations(min_score=-1e9)}:
        scores = [each.score for each in old.list_evaluations(task=task, learner=learner)]
        assert task in [each.id for each in old.list_tasks(learner=learner)]
        means, firsts, lasts = (
            [each for each in old.leaderboard([task], attempt=attempt) if each.learner == learner]
            for attempt in ("mean", "first", "last")
        )
        assert sum(each.evaluations for each in means) == len(scores)
        assert sum(each.score * each.evaluations for each in means) == pytest.approx(sum(scores))
        assert scores[0] in [each.score for each in firsts]
        assert scores[-1] in [each.score for each in lasts]


@pytest.fixture
def second(db):
    shutil.copy(DATA / "format2.db", db)
    with serve(db) as address, connect(address) as client:
        yield client


def test_the_second_format_answers_every_kind_of_query(second):
    lists = (second.list_runs, second.list_members, second.list_evaluations, second.list_episode_logs)
    assert [len(list(each())) for each in lists] == [2, 3, 4, 1]
    [hardest] = second.list_tasks("bikes", sort="-difficulty", limit=1)
    assert [each.changes[-1].part for each in second.list_ancestors(hardest.id)] == [
        "course.points[0:0]",
        "course.gaps",
    ]
    [assessed] = second.list_tasks(min_tic=0)
    assert assessed.tic == 0.875
    assert [(each.learner, each.evaluations) for each in second.leaderboard([assessed.id])] == [
        ("network", 2),
        ("stream", 1),
    ]
    for stored in second.list_evaluations(family="dynamics"):
        assert second.replay(stored).matches


def test_the_manual_names_every_column_and_its_sql_runs(db):
    manual = (DATA.parents[2] / "docs" / "storage.md").read_text()
    for table in schema.metadata.tables.values():
        [line] = re.findall(rf"^\| `{table.name}` .*", manual, re.MULTILINE)
        assert {*table.c.keys()} - {"position", "create_time"} <= {*re.findall(r"`(\w+)`", line)}
    shutil.copy(DATA / "format1.db", db)
    with serve(db), closing(sqlite3.connect(db)) as connection:
        answers = [
            connection.execute(each).fetchall() for each in re.findall(r"```sql(.*?)```", manual, re.DOTALL)
        ]
    assert [bool(each) for each in answers[1:]] == [True] * 3
