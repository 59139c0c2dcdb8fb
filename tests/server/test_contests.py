"""Contests, and the leaderboard's intervals and steps."""

import numpy as np
import pytest

from coevo.client import AssessmentReport, RoundReport
from coevo.core.errors import Conflict, InvalidArgument
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM
from coevo.terrain.sampling import TerrainDistribution

POLICY = Population((3, 1), [[0.3, -1, 2, 0]])


def watching(seen):
    def act(observations):
        seen.append(observations)
        return np.zeros((len(observations), 1))

    return act


def test_no_start_of_a_contest_is_used_twice(client, member):
    client.open_contest("cup", [PENDULUM])
    ada, firsts = member("ada"), []
    for run in (None, "cup", "cup"):
        evaluation = ada.evaluate(PENDULUM, watching(seen := []), "ada", run=run)
        assert (evaluation.starts_seed is None) == (run is None)
        assert ada.replay(evaluation).identical
        firsts += map(tuple, seen[0])

    assert len(set(firsts)) == 300


@pytest.mark.parametrize("task", [PENDULUM, TerrainDistribution("bike", fixed=False, steps=60).sample(1)])
def test_one_policy_gets_one_draw_which_can_be_replayed(client, task):
    policy = Population(
        (task.observations, task.actions), np.ones((1, (task.observations + 1) * task.actions))
    )
    client.open_contest("cup", [task])
    public, entered = (client.evaluate(task, policy, "ada", run=run) for run in (None, "cup"))

    assert not np.array_equal(public.returns, entered.returns)
    assert client.evaluate(task, policy, "ada", run="cup") == entered
    assert client.replay(entered).identical
    [standing] = client.leaderboard(run="cup")
    assert (standing.score, standing.evaluations) == (pytest.approx(entered.score), 1)


def test_a_contest_takes_only_evaluations_on_its_tasks(client, tasks):
    client.open_contest("cup", [PENDULUM])
    report = AssessmentReport(
        task_id=PENDULUM.id, learner="ada", seeds=[1], steps=1, curves=[range(6)], champions=POLICY, run="cup"
    )

    with pytest.raises(InvalidArgument, match="is no task of run 'cup'"):
        client.evaluate(tasks[0], POLICY, "ada", run="cup")
    with pytest.raises(Conflict, match="only evaluations"):
        client.record_assessments([report])
    with pytest.raises(Conflict, match="no rounds"):
        client.record_round(RoundReport(run="cup", number=1, steps=1))
    assert not list(client.leaderboard(run="cup"))


def test_the_interval_is_as_wide_as_the_scores_of_new_draws_vary(client, tasks):
    client.open_contest("cup", [PENDULUM])
    for index in range(60):
        client.evaluate(PENDULUM, POLICY, f"twin {index}", run="cup")
    board = list(client.leaderboard(run="cup"))

    margin = np.mean([each.high - each.low for each in board]) / 2
    assert margin == pytest.approx(1.96 * np.std([each.score for each in board]), rel=0.5)
    assert all(each.low < each.score < each.high for each in board)


def test_the_errors_of_tasks_add_in_squares(client, tasks):
    evaluations = [client.evaluate(task, POLICY, "ada") for task in tasks]
    errors = []
    for evaluation, baselines in zip(evaluations, client.baselines(tasks), strict=True):
        if evaluation.score is not None:
            errors.append(baselines.evaluation.scores(evaluation.returns).std(ddof=1) / 10)

    for attempt in ("mean", "first", "last"):
        [standing] = client.leaderboard(tasks, attempt=attempt)
        assert standing.high - standing.score == pytest.approx(1.96 * np.linalg.norm(errors) / len(errors))


def test_steps_are_those_reported_unless_the_server_ran_more(client):
    client.evaluate(PENDULUM, POLICY, "silent")
    client.evaluate(PENDULUM, POLICY, "honest", training_steps=5000)
    client.evaluate(PENDULUM, POLICY, "modest", training_steps=10)
    with client.play([PENDULUM], 3, "modest") as batch:
        for _ in range(PENDULUM.steps):
            batch.step(np.zeros((3, 1)))

    steps = {each.learner: each.steps for each in client.leaderboard([PENDULUM])}
    assert steps == {"silent": None, "honest": 5000, "modest": 600}
