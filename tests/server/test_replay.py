import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from coevo.client import Credentials, RoundReport, Unauthenticated, connect
from coevo.core.errors import CoevoError, Conflict, NotFound, Unavailable
from coevo.core.policy import Population, parameter_count
from coevo.dynamics.builtin import PENDULUM
from coevo.server import Security, back_up, backups, serve
from coevo.storage import database
from coevo.storage.columns import Array
from coevo.terrain.course import Course
from coevo.terrain.task import TerrainTask

SHORT = replace(PENDULUM, steps=40)


def network(task):
    layers = (task.observations, 4, task.actions)
    return Population(layers, np.random.default_rng(0).normal(size=(1, parameter_count(layers))))


def edit(db, statement, *values):
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(statement, values)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "task", [SHORT, TerrainTask("walker", Course(), steps=60)], ids=["dynamics", "walker"]
)
def test_a_replay_is_identical_and_records_nothing(client, dump, task, streamed):
    policy = network(task)
    stored = client.evaluate(task, (lambda seen: policy.act(seen)[0]) if streamed else policy, "me")
    before = dump()
    replay = client.replay(stored.id[:10])
    assert (replay.identical, replay.matches) == (True, True)
    assert replay.stored == replay.again == stored
    assert dump() == before


@pytest.mark.parametrize(
    ("statement", "matches"),
    [
        ("UPDATE evaluations SET mean_return = mean_return + 1e-7", True),
        ("UPDATE evaluations SET mean_return = mean_return + 0.1", False),
        ("UPDATE evaluations SET score = score + 0.01", False),
        ("UPDATE evaluations SET score = NULL", False),
    ],
)
def test_a_replay_tells_rounding_from_a_changed_record(client, db, statement, matches):
    stored = client.evaluate(SHORT, network(SHORT), "me")
    edit(db, statement)
    replay = client.replay(stored)
    assert (replay.identical, replay.matches) == (False, matches)
    assert replay.again == stored


def test_a_replay_runs_the_stored_actions_even_if_they_end_too_soon(client, db):
    stored = client.evaluate(SHORT, lambda seen: -seen[:, :1], "me")
    edit(
        db,
        "UPDATE actions SET actions = ?",
        Array().process_bind_param(np.ones((3, 100, 1), np.float32), None),
    )
    assert not client.replay(stored).matches
    with pytest.raises(NotFound, match="no stored evaluation 'nothing'"):
        client.replay("nothing")


@pytest.mark.parametrize("remote", [False, True])
def test_a_backup_during_a_run_is_one_whole_moment(client, db, tmp_path, remote, monkeypatch):
    monkeypatch.setattr(backups, "CHUNK_BYTES", 50_000)
    client.open_run("run", "evolve", {})
    going, stop, copy = threading.Event(), threading.Event(), tmp_path / "copies" / "copy.db"
    copy.parent.mkdir()

    def run():
        while not stop.is_set():
            number = client.get_run("run").rounds + 1
            client.record_round(RoundReport(run="run", number=number, steps=1, checkpoint=b"%d" % number))
            going.set()

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        try:
            going.wait()
            acknowledged = client.get_run("run").rounds
            client.back_up(copy) if remote else back_up(db, copy)
        finally:
            stop.set()
        running.result()
    assert list(copy.parent.iterdir()) == [copy]
    with serve(copy) as address, connect(address) as restored:
        rounds = restored.get_run("run").rounds
        assert (
            len(list(restored.list_rounds())) == int(restored.get_checkpoint("run")) == rounds >= acknowledged
        )


def test_a_backup_overwrites_nothing(client, db, tmp_path):
    (tmp_path / "old.db-wal").touch()
    for taken in (db, tmp_path, tmp_path / "old.db"):
        with pytest.raises(Conflict, match="already exists"):
            client.back_up(taken)
    with pytest.raises(Unavailable, match="cannot write"):
        back_up(db, tmp_path / "missing" / "copy.db")
    with pytest.raises(NotFound, match="no database"):
        back_up(tmp_path / "typo.db", tmp_path / "copy.db")
    assert not (tmp_path / "typo.db").exists()


def test_a_backup_of_a_damaged_file_fails_and_leaves_nothing(db, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "MAX_CHECKED_BYTES", 0)
    with serve(db) as address, connect(address) as client:
        client.open_run("run", "study", {"text": "x" * 60_000})
    damaged = db.read_bytes()[:-8192] + b"\xff" * 8192
    db.write_bytes(damaged)
    with pytest.raises(CoevoError, match="is damaged"):
        back_up(db, tmp_path / "copy.db")
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == {db: damaged}


def test_a_backup_needs_the_servers_token(db, tmp_path):
    token, copy = "x" * 32, tmp_path / "copy.db"
    with serve(db, security=Security(token=token)) as address:
        with connect(address, Credentials()) as stranger, pytest.raises(Unauthenticated):
            stranger.back_up(copy)
        assert not copy.exists()
        with connect(address, Credentials(token)) as owner:
            owner.back_up(copy)
    assert copy.read_bytes().startswith(b"SQLite")
