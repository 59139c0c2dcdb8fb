"""Every option and argument of every command, with values that a slip of the hand or of a script gives."""

import inspect
import sqlite3
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest
import typer

import coevo.server
from coevo.cli.main import COMMANDS, main
from coevo.client import MemberReport, RoundReport
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.taskfile import format_task
from coevo.loop.defaults import chosen_values
from coevo.teachers import TEACHERS

TASK, POLICY = replace(PENDULUM, steps=5), Population((3, 1), [[0.5] * 4])
# These are stopped as they open the database, by when they have checked their settings.
LONG = [
    *("evolve", "evolve --family bike", "teach --run new", "teach --run new --family walker"),
    *("search task.toml", "train task.toml", "audit run", "study rewards", "study curricula", "serve"),
    *(
        "task sample",
        "task sample --family walker",
        "task plot task.toml --champion",
        "report run",
        "compare",
        "dashboard",
        "study generalist",
    ),
]
SHORT = [
    *(f"task {verb} task.toml" for verb in ("add", "show", "equilibria")),
    *(f"history {kind}" for kind in ("runs", "rounds", "tasks", "scores", "episodes", "tic", "lineage")),
    *("history ancestors task.toml", "history descendants task.toml", "history leaderboard"),
    *("history trials --run run", "export tensorboard run -o events"),
    *("export task task.toml -o new.toml", f"export policy {POLICY.id} -o new.npz", "backup new.db"),
    *("replay --run run", "suite freeze run --count 1", "tic curves.csv", "token show 127.0.0.1:0"),
    *("token create ada", "token revoke ada", "token list", "contest cup task.toml", "prune", "compact"),
    *(
        "run rename none other",
        "run annotate none text",
        "run steer none ada",
        "run undo none",
        "run delete none",
    ),
]
# None of these has the form of an address.
WORDS = ["", "\udcff", "a\x1b[2J\nb", "x" * 5000]
VALUES = {
    int: ["-1", "0", "1.5", str(2**31), str(2**63), "9" * 400],
    float: ["-1", "nan", "inf", "1e308", "0,5"],
    Path: [*WORDS, ".", "curves.csv", "curves.csv/inside.png", "~nobody-at-all/file"],
    str: [*WORDS, "-1", "nan", "0001-01-01", "9999-12-31", "1,,2"],
}
SETTINGS = ["-1", "0", "0.5", "1e999", "nan", "true", "null", '"a"', "[]", "[1,0]", "[[1]]", "{}", "9" * 400]


class Started(BaseException):
    """The command has accepted its options."""


def start(*_, **__):
    raise Started


@pytest.fixture
def run(client, db, monkeypatch, capsys, outcomes, threads):
    """Run a command beside some records and files. Only a short message may come of it, and no loss."""
    monkeypatch.chdir(db.parent)
    files = {"task.toml": format_task(TASK), "curves.csv": "0.5\n" * 5}
    for name, text in files.items():
        Path(name).write_text(text)
    client.create_tasks([TASK])
    client.open_run("run", "evolve", {})
    member = MemberReport(key=1, task_id=TASK.id, status="kept", fitness=1, champion=POLICY)
    client.record_round(RoundReport(run="run", number=1, steps=1, members=[member]))
    before, faults = records(db), []

    def run(words):
        try:
            main(words)
        except Started:
            outcomes["accepted"] += 1
        except SystemExit as stop:
            outcomes["refused" if stop.code else "accepted"] += 1
            errors = capsys.readouterr().err
            if stop.code and (not errors or "\x1b[2J" in errors or "failed in the server" in errors):
                faults.append(f"{words!r:.300}: {errors!r:.300}")
        except Exception as error:
            faults.append(f"{words!r:.300}: {error!r:.300}")
        for made in Path().glob("new.*"):
            made.unlink()

    yield run
    assert not faults, "\n".join(faults)
    assert records(db) >= before
    assert {name: Path(name).read_text() for name in files} == files


def records(db):
    with closing(sqlite3.connect(db)) as connection:
        return set(connection.iterdump())


def slips(line, dice, count):
    """The line with one bad value, for `count` values of each option and argument."""
    [path] = [path for path in COMMANDS if line.startswith(path)]
    module, function = COMMANDS[path].split(":")
    application, words, at = typer.Typer(add_completion=False), line.split(), len(path.split())
    application.command()(command := getattr(import_module(f"coevo.cli.{module}"), function))
    for each in typer.main.get_command(application).params:
        declared = get_args(inspect.signature(command).parameters[each.name].annotation)[0]
        if (kind := (get_args(declared) or [declared])[0]) is bool:
            continue
        values = VALUES.get(kind, VALUES[str])
        for value in dice.sample(values, min(count, len(values))):
            if each.opts[0].startswith("-"):
                yield [*words, f"{each.opts[0]}={value}"]
            else:
                yield [*words[:at], value, *words[at + each.required :]]


def test_these_lines_cover_every_command():
    assert all(any(line.startswith(path) for line in LONG + SHORT) for path in COMMANDS)


def test_a_bad_value_for_a_short_command_gives_a_message(run, dice, scale, outcomes):
    for line in SHORT:
        for words in slips(line, dice, scale):
            run(words)
    assert outcomes["refused"] > outcomes["accepted"] > 0


def test_a_bad_value_for_a_long_command_gives_a_message(run, dice, scale, outcomes, monkeypatch, caplog):
    # What `coevo serve` sets for its process must not outlast this test.
    caplog.set_level("WARNING", "coevo")
    monkeypatch.setattr(coevo.server, "serve", start)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("sys.setswitchinterval", lambda _: None)
    for line in LONG:
        for words in slips(line, dice, scale):
            run(words)
    assert outcomes["refused"] > outcomes["accepted"] > 0


def test_a_bad_setting_for_a_teacher_gives_a_message(run, dice, scale, outcomes, monkeypatch):
    monkeypatch.setattr(coevo.server, "serve", start)
    cases = [
        ("bike", teacher, "ppo", name)
        for teacher, recipe in TEACHERS.items()
        for name in recipe.defaults_for("bike")
    ]
    for family, learner in (("bike", "ppo"), ("dynamics", "elitist"), ("dynamics", "remote")):
        cases += [(family, "neat", learner, name) for name in chosen_values(family, "neat", learner, {})]
    for family, teacher, learner, name in cases:
        for value in dice.sample(SETTINGS, min(scale, len(SETTINGS))):
            line = f"evolve --family {family} --teacher {teacher} --learner {learner} --set"
            run([*line.split(), f"{name}={value}"])
    assert outcomes["refused"] > outcomes["accepted"]
