"""Lists that go on, statistics as columns, and events for TensorBoard."""

import csv
import io
import json
import subprocess
import sys
from dataclasses import replace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from coevo.cli import following, statistic_columns
from coevo.cli.main import main
from coevo.client import AssessmentReport, MemberReport, RoundReport
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM

TASK, POLICY = replace(PENDULUM, steps=20), Population((3, 1), [[0.5] * 4])


def record(client, number, run="run", **report):
    client.open_run(run, "evolve", {})
    return client.record_round(RoundReport(run=run, number=number, steps=10, **report))


@pytest.fixture
def meanwhile(monkeypatch):
    """Do one of these things each time that a followed list would wait."""

    def plan(*steps):
        waiting = iter(steps)
        monkeypatch.setattr(following, "sleep", lambda _: next(waiting)())

    return plan


def test_a_followed_list_shows_each_round_at_once_through_a_pipe(client):
    record(client, 1, statistics={"loss": 0.5})
    line = f"-m coevo.cli history rounds --follow --limit 3 --server {client.address}"
    with subprocess.Popen([sys.executable, *line.split()], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline().split() == ["time", "run", "round", "steps", "loss"]
            assert process.stdout.readline().split()[2:] == ["run", "1", "10", "0.5"]
            record(client, 2, statistics={"loss": 1e-5})
            assert process.stdout.readline().split()[3:] == ["2", "10", "1e-05"]
            record(client, 3, statistics={"new": 7})
            assert process.stdout.readline().split()[-2:] == ["loss", "new"]
            assert process.stdout.readline().split()[3:] == ["3", "10", "-", "7"]
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("kind", ["runs", "rounds", "tasks", "scores", "tic", "lineage", "episodes"])
def test_following_gives_what_a_later_list_gives(client, coevo, meanwhile, capsys, kind):
    def grow(*numbers):
        for number in numbers:
            run, [id] = f"run{number}", client.create_tasks([replace(TASK, name="", steps=20 + number)])
            members = [MemberReport(key=key, task_id=id, status="kept", fitness=1) for key in range(3)]
            record(client, 1, run, members=members)
            if kind == "scores":
                client.evaluate(TASK, POLICY, run)
            if kind == "tic":
                report = AssessmentReport(
                    task_id=client.create_tasks([TASK])[0], learner=run, seeds=[0], steps=1, curves=[[0, 1]]
                )
                client.record_assessments([report])
            if kind == "episodes":
                with client.play([TASK], 1, run, max_episode_steps=1) as batch:
                    batch.reset()
                    batch.step([[0]])

    grow(0)
    meanwhile(lambda: None, lambda: grow(1), lambda: None, lambda: grow(*range(2, 6)))
    with pytest.raises(SystemExit, match="0"):
        main(["history", kind, "--follow", "--json", f"--limit={18 if kind == 'lineage' else 6}"])
    followed = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert followed == coevo(f"history {kind} --json")


def test_following_keeps_to_its_filters_from_an_empty_start(client, coevo, meanwhile):
    since = record(client, 1).create_time.isoformat()
    record(client, 2)
    client.open_run("late", "evolve", {})
    meanwhile(
        lambda: record(client, 3), lambda: [record(client, n, "late", statistics={"a": n}) for n in (1, 2)]
    )
    [row] = csv.DictReader(
        io.StringIO(coevo(f"history rounds --run late --since {since} -f --limit 1 --csv"))
    )
    assert (row["run"], row["number"], row["statistics.a"]) == ("late", "1", "1")
    meanwhile(lambda: record(client, 4))
    since = record(client, 3, "late").create_time.isoformat()
    rows = coevo(f"history rounds --since {since} -f --limit 2").splitlines()[1:]
    assert [row.split()[2:4] for row in rows] == [["late", "3"], ["run", "4"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("history scores -f --sort -score", "no --sort or --until"),
        ("history rounds -f --until 1h", "no --sort or --until"),
        ("history tasks -f --min-tic 0", "figures change"),
        ("history rounds -f --run typo --csv", "'typo'"),
        ("export tensorboard typo -o events", "'typo'"),
        ("export tensorboard empty -o events", "no round yet"),
    ],
)
def test_a_mistake_is_explained(client, coevo, tmp_path, line, message):
    client.open_run("empty", "evolve", {})
    assert message in coevo(line, status=1)
    assert not (tmp_path / "events").exists()


def test_each_statistic_has_a_column(client, coevo, monkeypatch):
    monkeypatch.setattr("coevo.cli.output.BLOCK_ROWS", 1)
    first = {"test": {"mean": 1 / 3, "levels": [1, 2]}, "steps": 3}
    record(client, 1, statistics=first)
    record(client, 2, statistics={'a,"b"\x1b': "=1+1"})
    rows = list(csv.DictReader(io.StringIO(coevo("history rounds --csv"))))
    assert json.loads(rows[0]["statistics"]) == first
    assert [{name: cell for name, cell in row.items() if "." in name} for row in rows] == [
        {"statistics.steps": "3", "statistics.test.mean": str(1 / 3), 'statistics.a,"b"\\x1b': ""},
        {"statistics.steps": "", "statistics.test.mean": "", 'statistics.a,"b"\\x1b': "'=1+1"},
    ]
    header, row, later, _ = map(str.split, coevo("history rounds").splitlines())
    assert (header[3:], row[4:]) == (["steps", "statistics.steps", "test.mean"], ["10", "3", "0.3333"])
    assert later[-1] == 'a,"b"\\x1b'
    monkeypatch.setattr(statistic_columns, "MAX_COLUMNS", 1)
    assert coevo("history rounds --csv").splitlines()[0].endswith("create_time,statistics.steps")


def test_tensorboard_reads_a_runs_figures(client, coevo, tmp_path):
    client.create_tasks([TASK])
    for number in (1, 2):
        members = [
            MemberReport(key=key, task_id=TASK.id, status="kept", fitness=key * number, champion=POLICY)
            for key in (1, 2)
        ]
        statistics = {"own": {"loss": 1 / number}, "words": "no", "huge": 10**400}
        last = record(client, number, members=members, statistics=statistics, learner="mine")
    written = coevo("export tensorboard run -o logs/run --json")
    assert [str(each.relative_to(tmp_path)) for each in (tmp_path / "logs/run").iterdir()] == [
        written["file"]
    ]
    events = EventAccumulator(str(tmp_path / "logs/run")).Reload()
    scalars = {
        tag: {each.step: each.value for each in events.Scalars(tag)} for tag in events.Tags()["scalars"]
    }
    score = pytest.approx(next(client.list_evaluations("run")).score)
    assert scalars == {
        "steps": {1: 10, 2: 20},
        "statistics/own.loss": {1: 1, 2: 0.5},
        "tasks/fitness": {1: 1.5, 2: 3},
        "held_out/mine": {1: score, 2: score},
    }
    assert events.Scalars("steps")[-1].wall_time == last.create_time.timestamp()
    assert "already exists" in coevo("export tensorboard run -o logs/run", status=1)


def test_events_ask_for_their_extra(client, coevo, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.summary.writer.record_writer", None)
    assert "[tensorboard]" in coevo("export tensorboard run -o events", status=1)


def test_followed_trials_come_once_each_and_in_order(client, coevo, meanwhile):
    client.open_run("own", "curriculum", {"space": {"parameters": {"x": {"low": 0, "high": 1}}}})
    client.offer_points("own", 1, [[0.5]])

    def tell(*returns):
        trials = client.ask_trials("own", len(returns))
        client.tell_trials("own", [(trial.id, each, 1) for trial, each in zip(trials, returns, strict=True)])

    tell(1.0)
    meanwhile(lambda: tell(2.0, 3.0), lambda: None, lambda: tell(4.0, 5.0))
    rows = csv.DictReader(io.StringIO(coevo("history trials --run own --follow --limit 4 --csv")))

    assert [float(row["episode_return"]) for row in rows] == [1, 2, 3, 4]
