"""What a release stored must open, whole, in every later one. Never regenerate these files."""

import shutil
from pathlib import Path

import pytest

from coevo.client import connect
from coevo.experiments.coevolution import evolve
from coevo.experiments.settings import EvolveSettings
from coevo.learners.search import SearchSettings
from coevo.server import serve


@pytest.fixture
def old(db):
    shutil.copy(Path(__file__).parent / "data" / "format1.db", db)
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
    (played,) = evolve(old, "old", EvolveSettings(tasks=4, agents=search, probe=search), 3)
    assert played.number == 3
    assert any(member.parent_keys for member in old.list_members("old", round=3))
