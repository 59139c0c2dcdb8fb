"""Ctrl-C, commands that meet on one database, and a disk that takes no more."""

import errno
import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from coevo.cli.main import main
from coevo.client import connect
from coevo.client.channel import Channel
from coevo.compute.processes import open_processes
from coevo.core.errors import Exhausted
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.taskfile import format_task
from coevo.server import backups, serve

SMALL = "--episode-steps 20 --tasks 3"
EVOLVE = f"evolve --run run {SMALL} --rounds 2 --generations 1 --criterion difficulty"
TEACH = f"teach --run taught {SMALL} --rounds 2 --random-policies 2"
LINES = {
    "evolve": EVOLVE,
    "evolve on terrain": f"evolve --family bike {SMALL} --steps 2000 --rounds 2 --set pretraining=1",
    "teach": TEACH,
    "train": "train task.toml --steps 70000",
    "audit": "audit run --tasks 1 --runs 1 --generations 5",
    "study rewards": "study rewards --tasks 2 --treatments uniform --runs 1 --generations 5 --population 4",
    "study curricula": "study curricula --quick --teachers random --seeds 1 --steps 400000 --threads 1",
    "search": "search task.toml --runs 2 --generations 5 --population 4",
}


_INCIDENTAL = ("_time", "position", "worker")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, threads):
    monkeypatch.chdir(tmp_path)
    Path("task.toml").write_text(format_task(replace(PENDULUM, steps=20)))


def status(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


def record(db):
    """Every row of a sound database, without the time and order of its arrival, or a worker's random id."""
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        connection.row_factory = sqlite3.Row
        tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {
            (table, *(value for name, value in dict(row).items() if not name.endswith(_INCIDENTAL)))
            for (table,) in tables
            for row in connection.execute(f"SELECT * FROM {table}")
        }


@contextmanager
def prepared(line, db):
    """The line, for a new server on which there is what it needs: a run to audit, or a learner."""
    with serve(db) as address, connect(address) as client, ThreadPoolExecutor(1) as learner:
        if line.startswith("audit"):
            assert not status(f"{EVOLVE} --server {address}")
        done = threading.Event()

        def learn():
            while not done.wait(0.01) and not any(client.list_runs()):
                pass
            list(client.work("taught", "learner", lambda _: Population((3, 1), [[0, 0, 0, 1]])))

        if line == TEACH:
            learner.submit(learn)
        try:
            yield f"{line} --server {address} --json"
        finally:
            done.set()
            client.close()


def result(capsys):
    printed = json.loads(capsys.readouterr().out.splitlines()[-1])
    return {name: value for name, value in printed.items() if name != "create_time"}


@pytest.mark.parametrize("name", LINES)
def test_a_command_that_is_interrupted_again_and_again_ends_as_an_unbroken_one(
    name, capsys, monkeypatch, outcomes, scale
):
    if name == "study curricula" and scale == 1:
        pytest.skip("slow, and a study that is killed is tested with the curricula")
    with prepared(LINES[name], "whole.db") as line:
        assert not status(line)
    whole, call = result(capsys), Channel.call

    def call_and_interrupt(*arguments, **fields):
        answer = call(*arguments, **fields)
        if threading.current_thread() is threading.main_thread() and next(calls) == outcomes["interrupted"]:
            raise KeyboardInterrupt
        return answer

    with prepared(LINES[name], "broken.db") as line:
        monkeypatch.setattr(Channel, "call", call_and_interrupt)
        # Each attempt gets one call further than the last.
        while (calls := itertools.count()) and (code := status(line)):
            assert code == 130
            assert f"the same command {'repeats' if name == 'search' else 'resumes'}" in (
                errors := capsys.readouterr().err.partition("Interrupted.")[2]
            )
            assert errors.endswith(f"\n  coevo {line}\n")
            outcomes["interrupted"] += 1
    assert outcomes["interrupted"] > 2
    assert result(capsys) == whole
    assert record("broken.db") == record("whole.db")


@pytest.mark.parametrize(
    "mishap",
    [
        "interrupt()",
        "try: interrupt()\n    except KeyboardInterrupt: raise ImportError",
        "try: interrupt()\n    finally: interrupt()",
        "type('Finalised', (), {'__del__': interrupt})(); time.sleep(600)",
        "interrupts.GRACE_SECONDS = 0\n    try: interrupt()\n    except KeyboardInterrupt: time.sleep(600)",
    ],
    ids=["plain", "disguised", "twice", "in a finaliser", "ignored"],
)
def test_ctrl_c_ends_the_process_with_one_message_whatever_a_library_makes_of_it(mishap):
    script = f"""
import signal, sys, time
from coevo.cli import interrupts, main
assert not {{"numpy", "typer"}} & set(sys.modules)
def interrupt(*_):
    signal.raise_signal(signal.SIGINT)
def load(arguments):
    {mishap}
main._application = load
signal.signal(signal.SIGINT, signal.default_int_handler)
main.main()
"""
    ended = subprocess.run([sys.executable, "-c", script, "train", "my task"], capture_output=True, text=True)
    assert ended.returncode == 128 + signal.SIGINT
    assert ended.stderr.splitlines()[1:] == ["  coevo train 'my task'"]


def test_a_worker_that_is_still_loading_leaves_ctrl_c_to_its_parent(threads):
    threads(2)
    with open_processes() as executor:
        before = set(psutil.Process().children())
        job = executor.submit(os.getpid)
        [worker] = set(psutil.Process().children()) - before
        while not job.done():
            worker.send_signal(signal.SIGINT)
            wait([job], 0.01)
        assert job.result() == worker.pid


@pytest.mark.parametrize("name", ["evolve", "study rewards"])
def test_two_commands_on_one_run_both_end_it_as_one_would(name):
    with ThreadPoolExecutor(2) as commands:
        assert list(commands.map(status, [f"{LINES[name]} --db shared.db"] * 2)) == [0, 0]
    assert not status(f"{LINES[name]} --db alone.db")
    assert record("shared.db") == record("alone.db")


def test_two_commands_may_upgrade_one_database_together():
    for name in ("shared.db", "alone.db"):
        shutil.copy(Path(__file__).parents[1] / "storage" / "data" / "format1.db", name)
    with closing(sqlite3.connect("shared.db", isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        # Both have found the old format by the time that they load alembic, and neither can go on yet.
        script = "import coevo.storage.migrations as m, sys; from coevo.cli.main import main\n"
        script += "from coevo.storage.database import Database as D; migrate = D._migrate\n"
        script += "D._migrate = lambda self: (print(flush=True), migrate(self)); main()"
        commands = [
            subprocess.Popen(
                [sys.executable, "-c", script, "task", "add", task, "--db", "shared.db"],
                stdout=subprocess.PIPE,
            )
            for task in ("bike", "walker")
        ]
        for command in commands:
            command.stdout.readline()
    for command in commands:
        command.communicate()
        assert not command.returncode
    assert not status("task add bike walker --db alone.db")
    assert record("shared.db") == record("alone.db")


def test_output_that_does_not_fit_gives_one_line():
    script = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
    script += "from coevo.cli.main import main; main()"
    with open("out.toml", "w") as out:
        command = [sys.executable, "-EB", "-c", script, "task", "show", "pendulum"]
        ended = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (1, f"Error: {os.strerror(errno.EFBIG)}\n")


def test_a_server_without_room_for_a_backup_says_so(client, monkeypatch):
    def full(folder):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "folder")

    monkeypatch.setattr(backups, "draft_in", full)
    with pytest.raises(Exhausted, match="folder: No space left"):
        client.back_up("copy.db")
    assert not os.path.exists("copy.db")
