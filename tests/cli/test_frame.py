import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from serving import server_process

from coevo.cli import task as task_commands
from coevo.cli.main import COMMANDS
from coevo.client import AssessmentReport, MemberReport, RoundReport, connect
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM, TASK15
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import HitmapSettings
from coevo.dynamics.taskfile import format_task, parse_task


def served(db):
    return server_process(db, "--quiet", stderr=subprocess.PIPE)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(coevo, command):
    assert f"coevo {command}" in coevo(f"{command} --help")


def test_sampled_tasks_follow_the_options_and_are_stored(coevo):
    options = "--cyclic 2 --bounded 3 --actions 2 --terms 5 --degree 2 --treatment empirical-median"
    options += " --hitmap-resolution 0.5 --viability --dt 0.1 --episode-steps 50 --integrator semi-implicit"
    distribution = Distribution(
        Shape(2, 3, 2), 5, 2, "empirical-median", HitmapSettings(0.5), True, 0.1, 50, "semi-implicit"
    )
    expected = [distribution.sample(4, index).id for index in range(2)]
    assert [each["id"] for each in coevo(f"task sample -n 2 --seed 4 {options} --json")] == expected
    assert [each["id"] for each in coevo("history tasks --json")] == expected
    assert Distribution().sample(0).id in coevo("task sample")


def test_a_shown_task_is_a_file_that_loads_to_the_same_id(coevo):
    [sampled] = coevo("task sample --treatment polynomial --json")
    assert parse_task(coevo(f"task show {sampled['id'][:5]}")).id == sampled["id"]


def test_reading_creates_no_database(coevo, tmp_path):
    (tmp_path / "mine.toml").write_text(format_task(TASK15))
    assert coevo("task show mine.toml --json")["id"] == TASK15.id
    assert coevo("task show Pendulum --json")["dynamics"]["C1"] == "8*B1"
    assert "no database at coevo.db" in coevo("task show abc123", status=1)
    assert "no database at typo.db" in coevo("history runs --db typo.db", status=1)
    assert os.listdir() == ["mine.toml"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "task add pendulum unknown.toml",
            "unknown.toml: cannot read the equation 'B2': unknown variable 'B2'",
        ),
        ("task add pendulum misspelt.toml", "did you mean 'steps'?"),
        ("task show missing.toml", "not a file, a built-in task"),
        ("task sample --cyclic 1000", "cyclic variables"),
        ("task sample --seed -1", "the seed"),
        ("task sample --db misspelt.toml", "not a coevo database"),
        ("task sample --db a.db --server 127.0.0.1:1", "not both"),
        ("history runs --server nonsense", "HOST:PORT"),
        ("serve --threads 0", "threads"),
    ],
)
def test_a_mistake_gives_one_line_and_stores_nothing(coevo, tmp_path, line, message):
    (tmp_path / "unknown.toml").write_text('[dynamics]\nB1 = "B2"\n[reward]\nrate = "B1"')
    (tmp_path / "misspelt.toml").write_text("stesp = 10")
    [error] = coevo(line, status=1).splitlines()
    assert message in error
    assert sorted(os.listdir()) == ["misspelt.toml", "unknown.toml"]


def test_ctrl_c_gives_a_short_message(coevo, monkeypatch):
    monkeypatch.setattr(task_commands, "load_task", lambda *_: signal.default_int_handler(2, None))
    assert coevo("task show pendulum", status=130).strip() == "Interrupted."


def test_history_is_the_same_from_the_file_and_through_a_server(coevo, client):
    parent, child = Distribution().sample(1), replace(PENDULUM, name="[red]\x1b[2J")
    policy = Population((3, 1), np.ones((1, 4)))
    client.create_tasks([parent, child])
    client.open_run("[b]run", "evolve", {"seed": 1})
    members = [
        MemberReport(key=1, task_id=parent.id, status="trivial", fitness=0),
        MemberReport(key=2, task_id=child.id, parent_keys=[1], status="kept", fitness=1, champion=policy),
    ]
    client.record_round(RoundReport(run="[b]run", number=1, steps=5, members=members))
    curves = [[0, 1, 1, 1, 1, 1, 1, 1]]
    client.record_assessments(
        [AssessmentReport(task_id=child.id, learner="mine", seeds=[1], steps=5, curves=curves, run="[b]run")]
    )
    listed, tables = {}, {}
    for kind in ("runs", "tasks", "scores", "tic", "lineage"):
        listed[kind] = coevo(f"history {kind} --json")
        assert coevo(f"history {kind} --run [b]run --server {client.address} --json") == listed[kind]
        tables[kind] = coevo(f"history {kind}")
        assert len(tables[kind].splitlines()) == 1 + len(listed[kind]) > 1
        assert "no run named 'typo'" in coevo(f"history {kind} --run typo", status=1)
    assert [(row["id"], row["parents"]) for row in listed["tasks"]] == [
        (parent.id, []),
        (child.id, [parent.id]),
    ]
    assert (listed["tic"][0]["tic"], listed["tic"][0]["reported"]) == (0.875, True)
    assert listed["lineage"][1]["evaluation_id"] == listed["scores"][0]["id"]
    assert "[b]run" in tables["runs"]
    assert r"[red]\x1b[2J" in tables["tasks"]
    assert coevo("history tic --curves --json")[0]["curves"] == curves
    assert coevo("history lineage --task pendulum --json") == listed["lineage"][1:]
    assert coevo("history lineage --limit 1 --json") == listed["lineage"][:1]


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [("--help", {"grpc", "sqlalchemy"}), ("history tic", set()), ("task sample", set())],
)
def test_light_commands_import_nothing_heavy(address, db, line, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "coevo.cli", *line.split()]
    report = subprocess.run(command, cwd=db.parent, capture_output=True, text=True, check=True).stderr
    imported = {row.rpartition("|")[2].strip() for row in report.splitlines()}
    assert "typer" in imported
    assert not imported & (unwanted | {"alembic", "matplotlib", "numba", "scipy", "torch"})


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_serve_answers_other_commands_and_stops_cleanly(coevo, db, stop):
    with served(db) as (process, address):
        assert PENDULUM.id in coevo(f"task add pendulum --server {address}")
        process.send_signal(stop)
        assert (process.communicate(), process.returncode) == ((b"", b""), 0)
    assert os.listdir() == [db.name]


def test_an_acknowledged_write_survives_a_killed_server(coevo, db):
    with served(db) as (_, address), connect(address) as client:
        client.open_run("run", "evolve", {})
        client.record_round(RoundReport(run="run", number=1, steps=1))
    assert coevo("history runs --json")[0]["rounds"] == 1


def test_progress_shows_on_a_terminal_only_and_leaves_standard_output_alone():
    script = """
from coevo.cli.output import progress
with progress("[red]work", 2) as advance:
    advance(1, "[/half]")
    print("result")
"""
    command, environment = [sys.executable, "-c", script], {"TERM": "xterm", "COLUMNS": "100"}
    piped = subprocess.run(command, capture_output=True, env=environment)
    assert (piped.stdout, piped.stderr) == (b"result\n", b"")
    screen, terminal = pty.openpty()
    assert subprocess.check_output(command, stderr=terminal, env=environment) == b"result\n"
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while chunk := reader.read(4096):
            shown += chunk
    assert all(part in shown for part in (b"[red]work", b"50%", b"[/half]"))
