"""Version 0.2.0 stopped a run of every kind and teacher in this database. Never regenerate it.

The JSON file beside it holds each run's command. The taught runs stopped in the middle of a round.
"""

import json
import lzma
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coevo.cli.main import main
from coevo.client import connect
from coevo.core.breeding import random_population
from coevo.core.scale import SCALE_VERSION

DATA = Path(__file__).parent / "data"
STOPPED = {each["run"]: each for each in json.loads((DATA / "runs-0.2.0.json").read_text())}


@pytest.fixture(scope="module")
def released():
    return lzma.decompress((DATA / "runs-0.2.0.db.xz").read_bytes())


@pytest.fixture
def db(db, released):
    db.write_bytes(released)
    return db


@pytest.fixture
def coevo(client, capsys, threads):
    def run(line):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), "--server", client.address, "--json"])
        out, err = capsys.readouterr()
        assert stop.value.code == 0, err
        return json.loads(out)

    return run


def work(client, run):
    def learn(assignment):
        task = client.get_task(assignment.task_id)
        return random_population((task.observations, task.actions), 1, assignment.round)

    return list(client.work(run, "early", learn))


def records(client, run):
    lists = (client.list_rounds, client.list_members, client.list_evaluations, client.list_assessments)
    return [list(each(run)) for each in lists]


@pytest.mark.parametrize("run", STOPPED)
def test_the_command_that_began_a_run_continues_it(client, coevo, run):
    stopped, before = STOPPED[run], records(client, run)
    assert client.get_run(run).rounds == stopped["rounds"]
    with ThreadPoolExecutor(1) as pool, connect(client.address) as learner:
        if stopped["kind"] == "teach":
            pool.submit(work, learner, run)
        summary = coevo(stopped["command"] + " --measure 0" * (stopped["kind"] == "evolve"))
    assert summary.get("audit", summary["run"]) == run
    after = records(client, run)
    if stopped["kind"] == "study":
        redone = {each.task_id for each in after[3] if each.scale_version == SCALE_VERSION}
        assert redone == {each.task_id for each in after[3]}
    assert [now[: len(earlier)] for now, earlier in zip(after, before, strict=True)] == before
    assert sum(map(len, after)) > sum(map(len, before))
    if run.endswith(("neat", "neat-paper", "mutation", "plr", "accel")) and before[1]:
        stored, later = {each.key for each in before[1]}, after[1][len(before[1]) :]
        kept = any(each.status in ("kept", "played") for each in before[1] if each.round == stopped["rounds"])
        assert any(stored & {each.key, *each.parent_keys} for each in later) or not kept


@pytest.mark.parametrize("run", ["dynamics-plr", "taught-dynamics-accel"])
def test_a_stored_run_is_audited(coevo, run):
    assert len(coevo(f"audit {run} --tasks 1 --runs 2 --generations 6")["evolved"]["tasks"]) == 1


def test_a_stored_audit_shows_under_its_run_before_and_after_it_is_finished(client, coevo):
    run, audit = "dynamics-neat", "dynamics-neat-audit-ee9f73"
    own = {each.task_id for each in client.list_members(run)}
    for finish in (False, True):
        if finish:
            coevo(STOPPED[audit]["command"])
        listed = coevo(f"history tic --run {run}")
        assert listed == coevo(f"history tic --run {audit}") != []
        measured = {each["task_id"]: each["tic"] for each in listed if each["group"] == "evolved"}
        assert {
            each["id"]: each["tic"] for each in coevo(f"history tasks --run {run} --sort tic")
        } == measured
        assert {each["id"] for each in coevo(f"history tasks --run {run}")} == own
    assert {each["group"] for each in listed} == {"evolved", "sampled"}


@pytest.mark.parametrize("run", ["dynamics-mutation", "bike-gan", "taught-bike-plr", "trained"])
def test_a_stored_run_is_reported_with_its_command_and_replayed(client, coevo, run, tmp_path):
    coevo(f"report {run} -o {tmp_path / 'page.html'}")
    assert f"--run={run}" in (tmp_path / "page.html").read_text()
    assert all(client.replay(each).matches for each in client.list_evaluations(run))
