import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from coevo.cli.main import main
from coevo.client import Returns, connect
from coevo.core.errors import Conflict, InvalidArgument
from coevo.core.policy import Population
from coevo.loop import Evolution, RunSettings
from coevo.report import report_html

SETTINGS = RunSettings.of(learner="remote", episode_steps=40, tasks=6, budget=100, random_policies=4)


def constant(bias):
    return lambda assignment: Population((3, 1), [[0, 0, 0, bias]])


def taught(address, name, rounds, learn=constant(1), settings=SETTINGS, max_tasks=1):  # noqa: B008
    """The members of a run, once one learner has worked through it."""
    with ThreadPoolExecutor(1) as pool, connect(address) as client:
        evolution = Evolution(settings, rounds).open(client, name)
        work = pool.submit(list, client.work(name, "learner", learn, max_tasks))
        list(evolution)
        work.result()
        return [replace(each, run="") for each in client.list_members(name)]


def test_tasks_adapt_to_the_learner(address):
    pushing, pulling = taught(address, "a", 3), taught(address, "b", 3, constant(-1))
    first, last = (
        [{each.task_id for each in run if each.round == number} for run in (pushing, pulling)]
        for number in (1, 3)
    )
    assert first[0] == first[1]
    assert last[0] != last[1]
    assert any(each.parent_keys for each in pushing)


def test_a_resumed_run_is_the_run_that_was_never_stopped(address):
    taught(address, "resumed", 1)
    assert taught(address, "resumed", 3) == taught(address, "whole", 3)


def test_one_generalist_drives_a_run_with_one_assignment_a_round(client):
    assignments, episodes = [], 60

    def learn(assignment):
        assignments.append(assignment)
        envs = gym.make_vec("coevo.envs:coevo/Dynamics-v0", episodes, task=assignment, server=client)
        envs.reset(seed=assignment.round)
        for _ in range(assignment.steps // episodes):
            envs.step(np.ones((episodes, 1)))
        envs.close()
        return constant(1)(assignment)

    settings = replace(SETTINGS, learner=replace(SETTINGS.learner, budget=40 * episodes))
    members = taught(client.address, "many", 3, learn, settings, "all")
    assert members == taught(client.address, "single", 3, settings=settings)
    assert [each.round for each in assignments] == [1, 2, 3]
    for each in assignments:
        offered = {own.task_id for own in members if own.round == each.round and own.status != "trivial"}
        assert set(each.task_ids) == offered
        assert len(offered) > 1
    assert set(assignments[0].task_ids) != set(assignments[2].task_ids)
    logs = list(client.list_episode_logs("many", learner="learner"))
    assert {log.task_id for log in logs} == {id for each in assignments for id in each.task_ids}
    assert sum(log.lengths.sum() for log in logs) == 3 * settings.learner.budget


def test_reported_returns_teach_as_evaluations_do_but_reach_no_leaderboard(client):
    expected = taught(client.address, "evaluated", 3)
    returns = {each.task_id: each.returns for each in client.list_evaluations("evaluated")}
    board = list(client.leaderboard(run="evaluated"))

    def learn(assignment):
        return Returns({id: returns[id] for id in assignment.task_ids})

    assert taught(client.address, "reported", 3, learn, max_tasks="all") == expected
    assert list(client.leaderboard(run="reported")) == board
    assert not list(client.list_evaluations("reported"))
    reports = list(client.list_assessments("reported"))
    assert all(each.reported for each in reports)
    assert sum(each.steps for each in reports) == 3 * SETTINGS.learner.budget
    page = report_html(client, "reported")
    assert "The results are those of learner." in page
    assert "measured TIC" not in page


def test_members_are_judged_by_their_evaluations_and_by_luck(client):
    members = taught(client.address, "run", 2, settings=replace(SETTINGS, tasks=16))
    scores = {(each.round, each.task_id): each.score for each in client.list_evaluations("run")}
    assert {each.status for each in members} == {"kept", "trivial", "below-floor"}
    for each in members:
        assert each.score == pytest.approx(scores.get((each.round, each.task_id)))
        assert (each.status == "trivial") == (each.score is None)
        if each.score is not None:
            assert each.difficulty <= 1 - each.score
            assert each.fitness == (max(each.difficulty, 0) if each.score >= 0.2 else 0)
    assert any(each.difficulty < 1 - each.score for each in members if each.score is not None)


def test_only_a_learners_first_evaluation_counts(client):
    expected = taught(client.address, "once", 1)
    client.open_run("retried", "teach", SETTINGS.to_json())
    for member in expected:
        for bias in (1, -1):
            client.evaluate(member.task_id, constant(bias)(None), "learner", run="retried", round=1)
    assert taught(client.address, "retried", 1) == expected


def test_a_learner_that_never_answers_holds_up_no_round(client):
    def learn(assignment):
        if assignment.round == 1 and not held:
            held.append(client.next_assignment("run", "stuck"))
        return constant(1)(assignment)

    held = []
    assert taught(client.address, "run", 2, learn)[-1].round == 2
    assert client.next_assignment("run", "stuck") == held[0]
    client.evaluate(held[0].task_id, constant(1)(None), "stuck", run="run", round=1)
    assert client.next_assignment("run", "stuck") is None


def test_other_settings_or_a_criterion_that_needs_probes_are_refused(client):
    client.open_run("run", "teach", SETTINGS.to_json())
    with pytest.raises(Conflict, match="budget was 100"):
        Evolution(replace(SETTINGS, learner=replace(SETTINGS.learner, budget=5))).open(client, "run")
    with pytest.raises(InvalidArgument, match="difficulty, regret"):
        RunSettings.of(learner="remote", criterion="tic")


def test_the_command_teaches_a_run_that_history_and_the_audit_can_read(client, capsys):
    def coevo(line):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), "--server", client.address, "--json"])
        out, err = capsys.readouterr()
        assert stop.value.code == 0, err
        return json.loads(out)

    def learn(assignment):
        with client.play([assignment.task_id], 1, "mine", run="run") as batch:
            while not batch.step([1]):
                pass
        return lambda observations: np.ones(len(observations))

    client.open_run("run", "teach", SETTINGS.to_json())
    with ThreadPoolExecutor(1) as pool:
        evaluations = pool.submit(lambda: list(client.work("run", "mine", learn)))
        summary = coevo(
            "teach --run run --rounds 2 --tasks 6 --budget 100 --random-policies 4 --episode-steps 40"
        )
    assert (summary["rounds"], summary["learners"]) == (2, 1)
    assert [row["id"] for row in coevo("history scores --run run")] == [
        each.id for each in evaluations.result()
    ]
    assert [row["lengths"] for row in coevo("history episodes --learner mine")] == [[40]] * len(
        evaluations.result()
    )
    assert len(coevo("audit run --tasks 1 --runs 2 --generations 6")["evolved"]["tasks"]) == 1
