import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.exc import IntegrityError

from coevo.core.errors import CoevoError, Exhausted, InvalidArgument, Unavailable
from coevo.dynamics.sampling import Distribution
from coevo.records.results import Run
from coevo.storage import database, schema
from coevo.storage.database import Database
from coevo.storage.store import Store


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def fill(path):
    with closing(Store(path)) as store:
        store.add_tasks([Distribution().sample(0, index) for index in range(50)])
        store.add_run(Run(name="a", kind="evolve", settings={}))


def newer(path):
    fill(path)
    execute(path, "UPDATE alembic_version SET version_num = '9999'")


def truncated(path):
    fill(path)
    os.truncate(path, path.stat().st_size // 2)


def overwritten(path):
    fill(path)
    with path.open("r+b") as file:
        file.seek(-8192, os.SEEK_END)
        file.write(b"\xff" * 8192)


def foreign_with_a_leftover_log(path):
    live = path.with_name("live.db")
    with closing(sqlite3.connect(live)) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE notes(text)")
        for suffix in ("", "-wal", "-shm"):
            shutil.copy(f"{live}{suffix}", f"{path}{suffix}")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("my notes\n" * 100), "not a coevo database"),
        (lambda path: path.write_text("x"), "not a coevo database"),
        (lambda path: execute(path, "CREATE TABLE tasks(id)"), "not a coevo database"),
        (lambda path: execute(path, "PRAGMA journal_mode=WAL; CREATE TABLE t(a)"), "not a coevo database"),
        (foreign_with_a_leftover_log, "not a coevo database"),
        (newer, "newer coevo"),
        (truncated, "damaged"),
        (overwritten, "damaged"),
    ],
)
def test_a_foreign_damaged_or_newer_file_is_refused_and_left_untouched(db, make, message):
    def files():
        # The -shm file is only an index of the log, which any reader rebuilds.
        return {each.name: each.suffix == ".db-shm" or each.read_bytes() for each in db.parent.iterdir()}

    make(db)
    before = files()
    with pytest.raises(CoevoError, match=message):
        Database(db)
    assert files() == before


def test_a_path_that_cannot_hold_a_database_is_explained(tmp_path):
    with pytest.raises(InvalidArgument, match="not a file"):
        Database(tmp_path)
    with pytest.raises(Unavailable, match="folder must exist"):
        Database(tmp_path / "missing" / "coevo.db")


def test_uri_characters_in_a_path_are_plain_characters(tmp_path):
    name = "a b?mode=ro#%41é.db"
    fill(tmp_path / name)
    assert [each.name for each in tmp_path.iterdir()] == [name]


def test_migrations_build_the_declared_schema_in_an_empty_file(db):
    db.touch()
    with closing(Database(db)) as opened, opened.read() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_migration_runs_without_foreign_keys_and_rolls_back_if_it_fails(db, monkeypatch):
    upgrade = command.upgrade

    def failing(config, revision):
        upgrade(config, revision)
        assert config.attributes["connection"].exec_driver_sql("PRAGMA foreign_keys").scalar() == 0
        raise ZeroDivisionError

    monkeypatch.setattr(command, "upgrade", failing)
    with pytest.raises(ZeroDivisionError):
        Database(db)
    assert db.stat().st_size == 0


def test_writes_are_logged_ahead_synced_and_checked_for_foreign_keys(db):
    with closing(Database(db)) as opened, opened.write() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
        with pytest.raises(IntegrityError):
            connection.exec_driver_sql("INSERT INTO checkpoints VALUES ('no such run', x'00', NULL)")


def test_concurrent_read_then_write_updates_are_all_kept(db):
    def increment(opened):
        with opened.write() as connection:
            rounds = connection.exec_driver_sql("SELECT rounds FROM runs").scalar()
            connection.exec_driver_sql("UPDATE runs SET rounds = ?", (rounds + 1,))

    fill(db)
    with closing(Store(db)) as one, closing(Store(db)) as other, ThreadPoolExecutor(4) as threads:
        list(threads.map(increment, [one.database, other.database] * 40))
        assert one.run("a").rounds == 80


def test_processes_may_create_and_write_one_database_together(db):
    script = """
import sys
from coevo.records.results import Run
from coevo.storage import migrations
from coevo.storage.store import Store
print(flush=True), input()
store = Store(sys.argv[1])
for index in range(20):
    store.add_run(Run(name=f"{sys.argv[2]}{index}", kind="study", settings={}))
store.close()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    writers = [subprocess.Popen([sys.executable, "-c", script, db, name], **pipes) for name in "ab"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0]
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("SELECT count(*) FROM runs").fetchone() == (40,)


def test_reading_goes_on_during_a_write_and_a_held_lock_is_explained(db, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    fill(db)
    with closing(Database(db)) as holder, holder.write() as connection:
        connection.exec_driver_sql("UPDATE runs SET rounds = 7")
        with closing(Store(db)) as store:
            assert store.run("a").rounds == 0
            with pytest.raises(Unavailable, match="locked"):
                store.add_run(Run(name="b", kind="study", settings={}))


def test_the_log_is_folded_only_under_the_write_lock_and_stays_short(db, monkeypatch):
    """Older versions of SQLite can damage a file whose checkpoint starts while another process commits."""
    connect, locked = Database._connect, []

    def watch(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(db, timeout=0)) as rival:
                try:
                    rival.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError:
                    return locked.append(True)
            return locked.append(False)

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        assert connection.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
        connection.set_trace_callback(watch)
        return connection

    monkeypatch.setattr(Database, "_connect", watched)
    monkeypatch.setattr(database, "MAX_LOG_BYTES", 2**18)
    with closing(Store(db)) as one, closing(Store(db)) as other:
        for index, store in enumerate([one, other] * 20):
            store.add_run(Run(name=str(index), kind="study", settings={"text": "x" * 50_000}))
            assert os.path.getsize(f"{db}-wal") < 2**19
    assert len(locked) > 3
    assert all(locked)


def test_a_full_disk_is_explained_and_loses_nothing(db):
    fill(db)
    with closing(Store(db)) as store:
        with store.database.write() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count=1")
        with pytest.raises(Exhausted, match="is full"):
            store.add_tasks([Distribution().sample(1, index) for index in range(100)])
        with store.database.read() as connection:
            assert connection.exec_driver_sql("SELECT count(*) FROM tasks").scalar() == 50
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
