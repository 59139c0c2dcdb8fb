"""Other users cannot read the record, and a killed copy does not stay."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from coevo.client import connect
from coevo.client.export import save_task
from coevo.dynamics.builtin import PENDULUM
from coevo.records.files import new_file
from coevo.server import back_up, backups, serve
from coevo.storage.store import Store

FORMAT2 = Path(__file__).parent / "data" / "format2.db"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(folder):
    return {each.name: each.stat().st_mode & 0o777 for each in folder.iterdir()}


def test_the_database_its_logs_and_its_backups_are_private_but_an_export_is_not(db, tmp_path):
    with serve(db) as address, connect(address) as client:
        client.create_tasks([PENDULUM])
        client.back_up(tmp_path / "remote.db")
        back_up(db, tmp_path / "local.db")
        save_task(PENDULUM, tmp_path / "task.toml")
        private = ("coevo.db", "coevo.db-wal", "coevo.db-shm", "remote.db", "local.db")
        assert modes(tmp_path) == dict.fromkeys(private, 0o600) | {"task.toml": 0o644}


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o664, 0o660)])
def test_an_upgrade_closes_an_older_file_once_and_its_owner_may_open_it_again(db, before, after):
    shutil.copy(FORMAT2, db)
    db.chmod(before)
    for expected in (after, before):
        with closing(Store(db)) as store:
            store.run("bikes")
            assert set(modes(db.parent).values()) == {expected}
        db.chmod(before)


KILLED = """
import os, signal, sys
from coevo.records.files import new_file
with new_file(sys.argv[1]) as draft:
    draft.write_text("the whole record")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize(
    "next_use", [lambda db: Store(db).close(), lambda db: save_task(PENDULUM, f"{db}.toml")]
)
def test_a_killed_copy_is_removed_at_the_next_use_of_its_folder(db, next_use):
    subprocess.run([sys.executable, "-c", KILLED, db.with_name("copy.db")], check=False)
    [(left, mode)] = modes(db.parent).items()
    assert (left.startswith("coevo-unfinished-"), mode) == (True, 0o700)
    next_use(db)
    assert left not in modes(db.parent)


def test_a_copy_that_is_being_written_and_a_users_own_folder_are_left_alone(db):
    notes = db.with_name("coevo-unfinished-ideas") / "draft.txt"
    notes.parent.mkdir()
    notes.write_text("mine")
    with new_file(db.with_name("copy.db")) as draft:
        draft.write_text("whole")
        Store(db).close()
    assert (db.with_name("copy.db").read_text(), list(notes.parent.iterdir())) == ("whole", [notes])


def test_a_server_keeps_no_named_copy_while_it_sends_one(db, client, tmp_path_factory, monkeypatch):
    response, seen = backups.BackUpResponse, set()
    monkeypatch.setattr(
        backups, "BackUpResponse", lambda data: seen.update(modes(db.parent)) or response(data=data)
    )
    client.back_up(tmp_path_factory.mktemp("elsewhere") / "copy.db")
    assert seen - {"coevo.db-wal", "coevo.db-shm"} == {"coevo.db"}
