import multiprocessing
import threading
import time

import pytest

from coevo.core import pool
from coevo.core.errors import Cancelled, InvalidArgument


def test_nested_maps_keep_order_and_the_thread_limit(threads):
    threads(3)
    running, most, lock = set(), [0], threading.Lock()

    def leaf(item):
        with lock:
            running.add(item)
            most[0] = max(most[0], len(running))
        time.sleep(0.002)
        running.discard(item)
        return item

    results = pool.parallel_map(lambda row: pool.parallel_map(leaf, range(row, row + 5)), range(0, 40, 5))
    assert [item for row in results for item in row] == list(range(40))
    assert 2 <= most[0] <= 3


def test_a_failure_is_raised_and_stops_the_rest(threads):
    threads(2)
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.001)
        return 1 / (item - 3)

    with pytest.raises(ZeroDivisionError):
        pool.parallel_map(work, range(5000))
    assert len(started) < 5000


def test_cancelling_stops_work_at_the_next_item(threads):
    threads(1)
    stop, done = threading.Event(), []
    with pytest.raises(Cancelled), pool.cancellable(stop):
        pool.parallel_map(lambda item: (done.append(item), stop.set()), range(10))
    assert done == [0]
    assert pool.parallel_map(abs, [-1]) == [1]


def test_zero_threads_are_refused():
    with pytest.raises(InvalidArgument, match="threads"):
        pool.set_threads(0)


def test_a_forked_child_has_threads_of_its_own(threads):
    def meet():
        both = threading.Barrier(2)
        pool.parallel_map(lambda item: both.wait(10), range(2))

    threads(2)
    meet()
    child = multiprocessing.get_context("fork").Process(target=meet)
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
