from contextlib import closing
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from coevo.records.results import Run
from coevo.storage import listing
from coevo.storage.columns import Array
from coevo.storage.store import Store


@pytest.fixture
def store(db):
    with closing(Store(db)) as opened:
        yield opened


def test_a_time_keeps_its_instant_and_a_zone(store):
    time = datetime(2030, 1, 2, 3, 4, 5, 6, timezone(timedelta(hours=9)))
    store.add_run(Run(name="a", kind="study", settings={}, create_time=time))
    assert store.run("a").create_time == time


def test_a_page_that_is_cut_short_leaves_no_snapshot_open(store):
    for name in "abcd":
        store.add_run(Run(name=name, kind="study", settings={"text": "x" * listing.PAGE_BYTES}))
    page, cursor = store.page(listing.RUNS, listing.Query(), None, 10)
    assert ([run.name for run in page], cursor.position) == (["a"], 1)
    with closing(store.database._connect()) as connection:
        assert connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)


@pytest.mark.parametrize(
    "array", [np.arange(6.0).reshape(2, 3).T, np.zeros((0, 3), np.int32), np.ones(10, np.float32)], ids=str
)
def test_an_array_comes_back_as_it_was_and_fit_for_kernels(array):
    loaded = Array().process_result_value(Array().process_bind_param(array, None), None)
    np.testing.assert_array_equal(loaded, array, strict=True)
    assert loaded.flags.carray
