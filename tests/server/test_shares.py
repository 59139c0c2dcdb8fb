"""No caller can take the whole server. Times are in benchmarks/sharing.py."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import copy_context

import numpy as np
import pytest

from coevo.client import Credentials, StreamLost, connect
from coevo.core import pool
from coevo.core.errors import Exhausted
from coevo.core.policy import Population, parameter_count
from coevo.dynamics.sampling import Distribution
from coevo.server import StreamLimits, serve
from coevo.server.judge import Judge

TASK = Distribution(treatment="polynomial").sample(1)
LAYERS = (3, 16, 1)
SMALL, LARGE = (Population(LAYERS, np.zeros((count, parameter_count(LAYERS)))) for count in (1, 1000))
PATIENCE = 60


def test_small_calls_pass_large_ones_and_another_caller_gets_its_turn(client, member, threads, monkeypatch):
    threads(1)
    ada, bob, score = member("ada"), member("bob"), Judge.score
    started, release = threading.Semaphore(0), threading.Event()

    def held(self, simulator, population, starts):
        if len(population) > 1:
            started.release()
            release.wait(PATIENCE)
        return score(self, simulator, population, starts)

    monkeypatch.setattr(Judge, "score", held)
    with ThreadPoolExecutor(8) as calls:
        large = [calls.submit(ada.score, TASK, LARGE) for _ in range(6)]
        assert all(started.acquire(timeout=PATIENCE) for _ in range(2))
        for caller in (bob, ada):
            assert caller.score(TASK, SMALL).returns.shape == (1, 25)
        assert not started.acquire(blocking=False), "a third of one caller's large calls is running"
        large.append(calls.submit(bob.score, TASK, LARGE))
        assert started.acquire(timeout=PATIENCE)
        assert not any(each.done() for each in large)
        release.set()
    assert all(each.result().returns.shape == (1000, 25) for each in large)


def test_a_party_hands_threads_over_to_another_and_takes_them_back(threads):
    threads(4)
    inside, steps = {"first": set(), "second": set()}, threading.Condition()
    stop = {party: threading.Event() for party in inside}

    def item(party):
        with steps:
            inside[party].add(threading.get_ident())
            steps.notify_all()
        stop[party].wait(0.005)
        with steps:
            inside[party].discard(threading.get_ident())

    def work(party):
        pool.work_for(party)
        pool.parallel_map(item, [party] * 20_000)

    def reaches(*counts):
        with steps:
            return steps.wait_for(lambda: tuple(map(len, inside.values())) == counts, PATIENCE)

    with ThreadPoolExecutor(2) as calls:
        calls.submit(copy_context().run, work, "first")
        assert reaches(4, 0)
        calls.submit(copy_context().run, work, "second")
        assert reaches(2, 2)
        stop["first"].set()
        assert reaches(0, 4)
        stop["second"].set()


def test_leaked_streams_do_not_lock_others_out(db):
    with (
        serve(db, limits=StreamLimits(streams=4)) as address,
        connect(address) as leaky,
        ExitStack() as stack,
    ):
        ada = stack.enter_context(connect(address, Credentials(leaky.create_token("ada"))))
        leaked = [leaky.play([TASK], 1, "leaky") for _ in range(4)]
        leaked[0].step([[0.0]])
        own = [ada.play([TASK], 1, "ada") for _ in range(2)]

        for caller, name in [(ada, "ada"), (leaky, "leaky")]:
            with pytest.raises(Exhausted, match="all in use"):
                caller.play([TASK], 1, name)
        for silent in leaked[1:3]:
            with pytest.raises(StreamLost, match="held the most"):
                silent.step([[0.0]])
        for batch in (*own, leaked[0], leaked[3]):
            batch.step([[0.0]])
            batch.close()


def test_memory_is_limited_for_each_caller_and_comes_back(db):
    with (
        serve(db, limits=StreamLimits(mebibytes=1)) as address,
        connect(address) as one,
        connect(address) as two,
    ):
        with ExitStack() as stack:
            with pytest.raises(Exhausted, match="over 1 MiB"):
                [stack.enter_context(one.play([TASK], 2000, "one")) for _ in range(20)]
            two.play([TASK], 2000, "two").close()
        one.play([TASK], 2000, "one").close()
        with pytest.raises(Exhausted, match="over 1 MiB"):
            one.score(TASK, Population.join([LARGE] * 4))
