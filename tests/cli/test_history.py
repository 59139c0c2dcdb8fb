import csv
import io
import json
import shutil
import sqlite3
import tracemalloc
from contextlib import closing, redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from coevo.cli import output
from coevo.cli.main import main
from coevo.client import AssessmentReport, MemberReport, RoundReport
from coevo.client.export import torch_module
from coevo.core.policy import Population, parameter_count
from coevo.dynamics.builtin import PENDULUM
from coevo.families.catalog import BUILTIN, read_task
from coevo.studies.suites.scoring import load_suite
from coevo.terrain.course import Profile
from coevo.terrain.task import TerrainTask

DATA = Path(__file__).parents[1] / "storage" / "data"
LISTS = ("runs", "rounds", "tasks", "scores", "episodes", "tic", "lineage")
POLICY = Population((3, 5, 4, 1), np.random.default_rng(0).normal(size=(1, parameter_count((3, 5, 4, 1)))))


@pytest.fixture
def stored(db):
    shutil.copy(DATA / "format2.db", db)


def parsed(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_csv_holds_the_same_exact_values_as_json(coevo, stored):
    hardest = coevo("history tasks --sort -difficulty --json")[0]["id"]
    for query in (*LISTS, f"ancestors {hardest}", "leaderboard --run audit"):
        rows, objects = parsed(coevo(f"history {query} --csv")), coevo(f"history {query} --json")
        assert len(rows) == len(objects) > 0
        for row, whole in zip(rows, objects, strict=True):
            shared = row.keys() & whole.keys()
            assert len(shared) >= 5
            for name in shared:
                value = whole[name]
                cell = json.loads(row[name]) if isinstance(value, list | dict) else row[name]
                assert cell == (
                    value if isinstance(value, list | dict) else "" if value is None else str(value)
                )
    assert coevo("history scores --learner nobody --csv").startswith("id,task_id,")
    assert coevo("history scores --learner nobody --json") == []


def test_options_sort_and_bound_as_the_client_does(coevo, stored):
    assert [each["difficulty"] for each in coevo("history tasks --sort -difficulty --limit 2 --json")] == [
        0.5,
        0.25,
    ]
    assert [each["round"] for each in coevo("history lineage --max-difficulty 0.3 --sort -time --json")] == [
        2,
        1,
    ]
    times = [each["create_time"] for each in coevo("history rounds --json")]
    assert [
        each["number"] for each in coevo(f"history rounds --since {times[1]} --until {times[2]} --json")
    ] == [2]
    assert coevo("history rounds --until 5000w --json") == []
    founder = coevo("history tasks --json")[0]["id"]
    assert "course.gaps" in coevo(f"history descendants {founder[:8]}")


@pytest.mark.parametrize("kind", ["tasks", "lineage"])
def test_estimates_of_tic_are_in_every_format(coevo, client, kind):
    ids = client.create_tasks(replace(PENDULUM, steps=steps) for steps in range(20, 24))
    client.open_run("run", "evolve", {})
    members = [
        MemberReport(key=key, task_id=ids[key], status="kept", fitness=0, estimated_tic=estimate)
        for key, estimate in enumerate([0.75, None, 0.25, 1])
    ]
    client.record_round(RoundReport(run="run", number=1, steps=1, members=members))
    query = f"history {kind} --run run --sort estimated_tic --max-estimated-tic 0.8"
    assert [each["estimated_tic"] for each in coevo(f"{query} --json")] == [0.25, 0.75]
    assert [each["estimated_tic"] for each in parsed(coevo(f"{query} --csv"))] == ["0.25", "0.75"]
    header, lowest, _ = coevo(query).splitlines()
    assert "estimated TIC" in header
    assert "0.25" in lowest


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("history tasks --since soon", "a time is a local date"),
        ("history tasks --sort dificulty --csv", "did you mean 'difficulty'"),
        ("history tic --curves --csv", "cannot be combined"),
        ("history leaderboard pendulum --run audit", "one suite"),
        ("history leaderboard --suite coevo.db", "not UTF-8 text"),
        ("history ancestors abcdef", "no stored task"),
        ("replay", "name some evaluations"),
        ("export policy abcdef -o p.npz", "no stored policy"),
        ("export task pendulum -o coevo.db", "already exists"),
        ("backup coevo.db", "already exists"),
    ],
)
def test_a_mistake_is_explained_and_prints_no_result(coevo, stored, line, message):
    assert message in coevo(line, status=1)


@pytest.mark.parametrize(
    "name",
    ["=1+1", " @SUM(A1)", "+1", "-1", "<script>alert(1)</script>", 'a","=1', "x'; DROP TABLE runs; --", "%"],
)
def test_a_name_stays_text_in_queries_and_csv(client, capsys, name):
    def history(*arguments):
        with pytest.raises(SystemExit, match="0"):
            main(["history", *arguments, "--server", client.address])
        return capsys.readouterr().out

    task = replace(PENDULUM, steps=20, name=f"{name}\n=2")
    client.create_tasks([task])
    for each in (name, "other"):
        client.open_run(each, "evolve", {each: each})
        member = MemberReport(key=0, task_id=task.id, status=each, fitness=-1, champion=POLICY)
        client.record_round(RoundReport(run=each, number=1, steps=1, members=[member], learner=each))
        report = AssessmentReport(
            task_id=task.id, learner=each, seeds=[0], steps=1, curves=[[0]], run=each, group=each
        )
        client.record_assessments([report])
    guarded = f"'{name}" if name.strip()[0] in "=@+-" else name
    for kind, column in {"runs": "name", "scores": "learner", "tic": "group", "lineage": "status"}.items():
        assert [row[column] for row in json.loads(history(kind, f"--run={name}", "--json"))] == [name]
        assert [row[column] for row in parsed(history(kind, f"--run={name}", "--csv"))] == [guarded]
    assert [row["name"] for row in parsed(history("tasks", f"--learner={name}", "--csv"))] == [
        rf"{guarded}\n=2"
    ]
    assert parsed(history("lineage", "--csv"))[0]["fitness"] == "-1.0"
    assert name in history("leaderboard", task.id)


@pytest.mark.parametrize(
    "write",
    [
        output.print_json_list,
        output.print_table,
        lambda rows: output.print_csv(["a"], map(dict.values, rows)),
    ],
)
def test_output_takes_no_more_memory_for_ten_times_the_rows(write, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "BLOCK_ROWS", 100)

    def peak(count):
        with (tmp_path / "out").open("w") as file, redirect_stdout(file):
            tracemalloc.start()
            try:
                write({"a": f"{number:0200}"} for number in range(count))
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    assert peak(500) * 1.5 > peak(5000)
    assert (tmp_path / "out").read_text().count("0" * 190) == 5000


def test_a_long_json_list_is_one_value(capsys):
    output.print_json_list(range(2500))
    assert json.loads(capsys.readouterr().out) == list(range(2500))


def test_the_leaderboard_takes_the_shipped_suite_by_default(coevo, client):
    suite = load_suite()
    client.evaluate(suite[0].task, POLICY, "mine")
    [standing] = coevo("history leaderboard --json")
    assert (standing["learner"], standing["tasks"], standing["skipped"]) == ("mine", 1, len(suite) - 1)


def test_replay_fails_once_a_record_is_changed(coevo, client, db, capsys):
    id = client.evaluate(replace(PENDULUM, steps=20), POLICY, "mine").id
    assert coevo(f"replay {id[:10]}").split()[-1] == "identical"
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("UPDATE evaluations SET score = 7")
    with pytest.raises(SystemExit, match="1"):
        main(["replay", id, "--json"])
    assert [(each["id"], each["matches"]) for each in json.loads(capsys.readouterr().out)] == [(id, False)]


def test_an_exported_task_loads_to_the_same_id(coevo, client):
    drawn = TerrainTask("walker", Profile(((0, 0), (20 / 3, 0.1), (40, 0))), name='"é"\n[x]')
    for task in (*BUILTIN.values(), drawn):
        client.create_tasks([task])
        coevo(f"export task {task.id[:10]} -o {task.id}.toml --server {client.address}")
        assert read_task(f"{task.id}.toml").id == task.id


def test_an_exported_policy_acts_as_the_stored_one(coevo, client):
    id = client.evaluate(replace(PENDULUM, steps=20), POLICY, "mine").policy_id
    for ending in ("npz", "json", "pt2"):
        assert coevo(f"export policy {id[:10]} -o policy.{ending} --json")["id"] == id
    assert "choose from" in coevo(f"export policy {id} -o policy.bin", status=1)
    seen = np.random.default_rng(1).normal(size=(7, 3)).astype(np.float32)
    [expected] = POLICY.act(seen)
    with np.load("policy.npz") as arrays:
        for weights in (arrays, json.loads(Path("policy.json").read_text())):
            signal = seen
            for depth in range(3):
                signal = (signal.clip(0) if depth else signal) @ weights[f"weight{depth}"] + weights[
                    f"bias{depth}"
                ]
            np.testing.assert_allclose(np.tanh(signal), expected, atol=1e-5)
    for module in (torch_module(POLICY), torch.export.load("policy.pt2").module()):
        for rows in (1, 7):
            np.testing.assert_allclose(module(torch.tensor(seen[:rows])).detach(), expected[:rows], atol=1e-5)


def test_a_backup_answers_as_its_source(coevo, client):
    client.create_tasks([PENDULUM])
    coevo("backup here.db")
    coevo(f"backup there.db --server {client.address}")
    for copy in ("here.db", "there.db"):
        assert coevo(f"history tasks --db {copy} --json") == coevo("history tasks --json") != []
