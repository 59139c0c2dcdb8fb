"""The commands of a shared server."""

import io
from pathlib import Path

import pytest

from coevo.cli.main import main
from coevo.client import Credentials, RoundReport, connect
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM


@pytest.fixture
def run(client):
    client.open_run("first", "teach", {})
    for number in (1, 2):
        client.record_round(RoundReport(run="first", number=number, steps=1, checkpoint=b"state"))


def test_a_token_from_the_command_enters_a_contest_until_it_is_revoked(coevo, address, monkeypatch):
    token = coevo("token create ada").strip()
    assert "1 task" in coevo("contest cup pendulum")
    with connect(address, Credentials(token)) as ada:
        ada.evaluate(PENDULUM, Population((3, 1), [[0] * 4]), "ada", run="cup", training_steps=7)

    monkeypatch.setenv("COEVO_TOKEN", token)
    [standing] = coevo(f"history leaderboard --run cup --server {address} --json")
    assert (standing["learner"], standing["steps"]) == ("ada", 7)
    assert "server's own token" in coevo(f"backup copy.db --server {address}", 1)
    coevo(f"token revoke ada --server {address}", 1)
    coevo("token revoke ada")
    assert coevo("token list").split() == ["name", "role", "revoked", "ada", "learner", "yes"]


def test_a_teacher_runs_the_usual_commands_with_its_token(coevo, client, address, monkeypatch):
    monkeypatch.setenv("COEVO_TOKEN", coevo("token create grace --teacher").strip())
    small = "--tasks 4 --generations 2 --probe-generations 5 --probe-population 20 --measure 0"
    coevo(f"evolve --run hers --rounds 1 {small} --server {address}")
    coevo(f"audit hers --tasks 1 --runs 2 --generations 6 --server {address}")
    coevo(f"search pendulum --runs 1 --generations 5 --server {address}")

    monkeypatch.setenv("COEVO_TOKEN", coevo("token create ada").strip())
    coevo(f"report hers -o hers.html --server {address}")
    page = Path("hers.html").read_text("utf-8")
    assert "Estimated TIC" in page
    assert "policy by" not in page

    assert {each.owner for each in client.list_runs()} == {"grace"}
    assert coevo("run delete hers --yes --json")["runs"] == 1


@pytest.mark.usefixtures("run")
def test_a_run_is_renamed_annotated_steered_and_taken_back(coevo, client):
    for line in (
        "rename first second",
        "annotate second promising",
        "steer second bob ada",
        "undo second --yes",
    ):
        coevo(f"run {line}")

    [run] = client.list_runs()
    assert (run.name, run.note, run.steered_by, run.rounds) == ("second", "promising", ("ada", "bob"), 1)


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("answer", ["", "n\n"])
def test_deleting_says_what_will_go_and_asks_first(coevo, client, monkeypatch, capsys, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    with pytest.raises(SystemExit, match="1"):
        main(["run", "delete", "first"])
    assert "This deletes 1 run, 2 rounds." in capsys.readouterr().err
    assert client.get_run("first").rounds == 2

    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "Deleted 1 run, 2 rounds." in coevo("run delete first")
    assert not list(client.list_runs())
