from contextlib import closing
from datetime import datetime, timedelta, timezone
from itertools import combinations

import pytest

from coevo.records.results import Run
from coevo.storage import listing
from coevo.storage.store import Store

FILTERS = {
    "RUNS": ["kind"],
    "TASKS": ["treatment"],
    "RUN_TASKS": ["run", "treatment"],
    "ROUNDS": ["run"],
    "MEMBERS": ["run", "round", "key", "task_id"],
    "EVALUATIONS": ["run", "round", "task_id", "learner", "treatment"],
    "EPISODE_LOGS": ["run", "task_id", "learner"],
    "ASSESSMENTS": ["run", "task_id", "learner", "treatment", "group"],
    "ASSESSMENTS_WITH_CURVES": ["run", "task_id", "learner", "treatment", "group"],
}


@pytest.fixture
def store(db):
    with closing(Store(db)) as opened:
        yield opened


@pytest.mark.parametrize("name", FILTERS)
def test_every_page_is_read_in_order_from_an_index(store, name):
    choices = [set(each) for count in range(6) for each in combinations(FILTERS[name], count)]
    for chosen in choices:
        if "run" not in chosen and (name == "RUN_TASKS" or chosen & {"round", "key"}):
            continue
        statement = getattr(listing, name).statement(dict.fromkeys(chosen, 1), after=5, limit=10)
        with store.database.read() as connection:
            compiled = statement.compile(connection)
            values = tuple(compiled.params[each] for each in compiled.positiontup)
            plan = [
                row.detail for row in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {compiled}", values)
            ]
        assert not [step for step in plan if "SCAN" in step or "TEMP" in step], (chosen, plan)
        assert "rowid>?" in plan[0], (chosen, plan)
        assert not chosen or "USING INDEX" in plan[0], (chosen, plan)


def test_a_time_keeps_its_instant_and_a_zone(store):
    time = datetime(2030, 1, 2, 3, 4, 5, 6, timezone(timedelta(hours=9)))
    store.add_run(Run(name="a", kind="study", settings={}, create_time=time))
    assert store.run("a").create_time == time


def test_a_page_that_is_cut_short_leaves_no_snapshot_open(store):
    for name in "abcd":
        store.add_run(Run(name=name, kind="study", settings={"text": "x" * listing.PAGE_BYTES}))
    page, position = store.page(listing.RUNS, {}, 0, 10)
    assert ([run.name for run in page], position) == (["a"], 1)
    with closing(store.database._connect()) as connection:
        assert connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
