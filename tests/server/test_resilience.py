import math
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import psutil
import pytest
import remote
from serving import server_process

from coevo.client import connect
from coevo.core.errors import CoevoError, Unavailable
from coevo.dynamics.builtin import PENDULUM
from coevo.server import serve
from coevo.storage.store import Store


def test_active_learners_idle_streams_and_a_reader_lose_and_double_nothing(db):
    figures = remote.load(db, learners=8, idle=40, seconds=1.5)
    assert (figures["Learners served"], figures["Lost"], figures["Doubled"]) == (8, 0, 0)
    assert figures["History rows read"]


def test_a_killed_server_keeps_what_it_acknowledged_and_its_learners_carry_on(db):
    figures = remote.kills(db, times=2, learners=3)
    assert (figures["Lost"], figures["Doubled"], figures["Integrity"]) == (0, 0, "ok")
    assert figures["Rounds"]


def test_a_client_gives_up_on_a_server_that_stays_away(db):
    with serve(db) as address:
        client = connect(address, patience=0.3)
        client.create_tasks([PENDULUM])
    with client, pytest.raises(Unavailable, match=address):
        client.get_task(PENDULUM.id)


def test_the_servers_own_refusal_is_not_retried(address, monkeypatch):
    def locked(*_):
        raise Unavailable("the file is locked")

    monkeypatch.setattr(Store, "policy", locked)
    with connect(address, patience=math.inf) as client:
        client.create_tasks([PENDULUM])
        with pytest.raises(Unavailable, match=r"^the file is locked$"):
            client.get_policy("abc")


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs limits on another process")
def test_a_full_disk_ends_a_stream_with_a_clear_error_and_no_damage(db):
    def fill(batch):
        for _ in range(100):
            batch.step(np.zeros(10_000))
            acknowledged.append(batch.flush())

    acknowledged = []
    with (
        server_process(db, "--quiet", stderr=subprocess.DEVNULL) as (process, address),
        connect(address) as client,
    ):
        batch = client.play([replace(PENDULUM, steps=1)], 10_000, "x", autoreset="same-step")
        server = psutil.Process(process.pid)
        limits = server.rlimit(psutil.RLIMIT_FSIZE)
        server.rlimit(psutil.RLIMIT_FSIZE, (2**20, limits[1]))
        with pytest.raises(CoevoError, match=r"coevo\.db.*(is full|have room)"):
            fill(batch)
        assert sum(len(log.returns) for log in client.list_episode_logs()) == acknowledged[-1] > 0
        server.rlimit(psutil.RLIMIT_FSIZE, limits)
        batch.reset()
        batch.step(np.zeros(10_000))
        assert batch.flush() == 10_000
    with closing(sqlite3.connect(db)) as file:
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
