import os
import subprocess
import sys
import tomllib
from contextlib import closing

import pytest

from coevo.cli.main import COMMANDS
from coevo.core import pool
from coevo.dynamics.taskfile import parse_task, task_from_table
from coevo.families.catalog import read_task
from coevo.storage.store import Store

STIFF = '[dynamics]\nB1 = "A1 - 50*B1"\n[reward]\nrate = "1 - B1^2"\n'
EXCEPTIONS = {"tic": {"--db", "--server"}, "token show": {"--db", "--server"}, "serve": {"--server"}}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_the_common_options(coevo, command):
    words = coevo(f"{command} --help").split()
    for option in {"--db", "--server", "--seed", "--threads", "--json"} - EXCEPTIONS.get(command, set()):
        assert option in words


def test_threads_take_effect_in_a_command_that_does_not_declare_them(coevo, threads):
    [added] = coevo("task add pendulum --threads 3 --seed 1 --json")
    assert (added["name"], pool.threads()) == ("pendulum", 3)
    assert "threads must be" in coevo("task add pendulum --threads 0", status=1)


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_shown_task_loads_whatever_the_locale(tmp_path, encoding):
    name = "pêndulo 振り子 🙂"
    (tmp_path / "a.toml").write_text(f'name = "{name}"\n{STIFF.replace("50", "5")}', encoding="utf-8")
    with open(tmp_path / "b.toml", "wb") as shown:
        line = [sys.executable, "-m", "coevo.cli", "task", "show", tmp_path / "a.toml"]
        subprocess.run(line, stdout=shown, env={**os.environ, "PYTHONIOENCODING": encoding}, check=True)
    assert read_task(tmp_path / "b.toml").name == name


@pytest.mark.parametrize("command", ["task add pendulum", "task show"])
def test_an_unstable_file_is_refused_by_name_and_nothing_is_stored(coevo, tmp_path, db, command):
    (tmp_path / "stiff.toml").write_text(STIFF)
    error = coevo(f"{command} stiff.toml", status=1)
    assert "stiff.toml" in error
    assert "dt = 0.01" in error
    assert not db.exists()
    assert parse_task(f"dt = 0.01\n{STIFF}").dt == 0.01


def test_a_stored_unstable_task_still_opens_by_its_id_or_its_file(coevo, tmp_path, db):
    task = task_from_table(tomllib.loads(STIFF))
    with closing(Store(db)) as store:
        store.add_tasks([task])
    (tmp_path / "stiff.toml").write_text(STIFF)
    assert task.id in coevo(f"task show {task.id[:8]}")
    assert [each["id"] for each in coevo("task add stiff.toml --json")] == [task.id]
    assert [each["id"] for each in coevo("history tasks --json")] == [task.id]
    assert "no score" in coevo("search stiff.toml --runs 1 --generations 2 --population 10")
