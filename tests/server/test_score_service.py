from dataclasses import replace

import numpy as np
import pytest

from coevo.client import AssessmentReport, channel
from coevo.core.errors import InvalidArgument, NotFound
from coevo.core.policy import Population
from coevo.core.tic import time_in_convergence
from coevo.dynamics.baselines import compute_scale
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score
from coevo.dynamics.starts import evaluation_starts, random_starts, search_starts
from coevo.dynamics.task import Reward


def report_on(client, task, champions, episodes=25):
    """Curves that rise by 1, 2 and 6 to the champions' true returns."""
    client.create_tasks([task])
    ends = client.score(task, champions, search_starts(task, episodes)).mean_returns
    curves = ends[:, None] - np.outer([1, 2, 6], [1, 0.5, 0.2, 0, 0, 0, 0, 0])
    return AssessmentReport(
        task_id=task.id,
        learner="mine",
        settings={"rate": 0.1},
        seeds=np.arange(3),
        steps=np.int64(2**40),
        curves=curves,
        episodes=episodes,
        champions=champions,
    )


def test_remote_scores_equal_local_ones_bit_for_bit_and_store_nothing(client, policies, dump):
    before = dump()
    for starts in (None, random_starts(PENDULUM, 3, 7)):
        remote = client.score(PENDULUM, policies, starts)
        local = score(
            simulator_for(PENDULUM), policies, search_starts(PENDULUM) if starts is None else starts
        )
        for field in ("returns", "lengths", "mean_returns"):
            np.testing.assert_array_equal(getattr(remote, field), getattr(local, field), strict=True)
    assert dump() == before


def test_a_stored_task_is_scored_by_its_id(client, tasks, policies):
    by_id = client.score(tasks[1].id[:8], policies)
    np.testing.assert_array_equal(by_id.returns, client.score(tasks[1], policies).returns)


def test_an_evaluation_can_be_replayed_from_the_record(client, policies):
    client.evaluate(PENDULUM, policies[1], "mine")
    [stored] = client.list_evaluations()
    task = client.get_task(stored.task_id)
    replayed = score(simulator_for(task), client.get_policy(stored.policy_id), evaluation_starts(task))
    np.testing.assert_array_equal(stored.returns, replayed.returns[0])
    assert stored.score == client.baselines([task])[0].evaluation.score(replayed.mean_returns[0])
    assert (stored.learner, stored.device, stored.run, stored.round) == ("mine", "cpu", None, None)


def test_a_repeated_evaluation_gives_the_stored_one(client, policies):
    first = client.evaluate(PENDULUM, policies[0], "mine")
    assert client.evaluate(PENDULUM.id[:6], policies[0], "mine").create_time == first.create_time
    other = client.evaluate(PENDULUM, policies[0], "yours")
    assert list(client.list_evaluations()) == [first, other]


@pytest.mark.parametrize("episodes", [25, 7])
def test_the_server_works_out_an_assessment_on_the_searchs_own_starts(client, policies, episodes):
    report = replace(
        report_on(client, PENDULUM, policies, episodes), group="evolved", metrics={"novelty": 0.5}
    )
    [assessment] = client.record_assessments([report])
    scale = compute_scale(simulator_for(PENDULUM), search_starts(PENDULUM, episodes))
    evaluations = list(client.list_evaluations())
    assert assessment.tic == time_in_convergence(report.curves)
    assert assessment.gain == pytest.approx(2 / (scale.reference_return - scale.random_return))
    assert assessment.final_score == np.median([each.score for each in evaluations])
    assert assessment.evaluation_ids == tuple(each.id for each in evaluations)
    assert [client.get_policy(each.policy_id) for each in evaluations] == [policies[row] for row in range(3)]
    assert (assessment.confirmed, assessment.reported, assessment.trivial) == (True, False, False)
    assert (assessment.seeds, assessment.steps, assessment.metrics) == ((0, 1, 2), 2**40, {"novelty": 0.5})
    assert list(client.list_assessments()) == [assessment]
    assert list(client.list_assessments(curves=True)) == [replace(assessment, curves=report.curves)]


def test_curves_are_reported_unless_every_champion_reproduces_its_end(client, policies):
    true = report_on(client, PENDULUM, policies)
    scale = client.baselines([PENDULUM])[0].search
    last_run = np.array([[0], [0], [scale.reference_return - scale.random_return]])
    reports = [
        replace(true, curves=true.curves + 0.0005 * last_run),
        replace(true, curves=true.curves + 0.002 * last_run),
        replace(true, champions=None),
        replace(true, episodes=None),
    ]
    assessments = client.record_assessments(reports)
    assert [each.confirmed for each in assessments] == [True, False, None, None]
    assert [each.reported for each in assessments] == [False, True, True, True]
    assert [each.final_score is None for each in assessments] == [False, False, True, False]


def test_a_trivial_task_gives_no_score_and_flat_curves_no_tic(client, policies):
    flat = replace(PENDULUM, reward=Reward("polynomial"))
    [assessment] = client.record_assessments(
        [replace(report_on(client, flat, policies), curves=np.zeros((3, 8)))]
    )
    assert assessment.trivial
    assert (assessment.tic, assessment.gain, assessment.final_score) == (None, None, None)
    assert [each.score for each in client.list_evaluations()] == [None] * 3


def test_repeating_assessments_in_any_batches_adds_no_row(client, policies, dump, monkeypatch):
    report = report_on(client, PENDULUM, policies)
    reports = [report, replace(report, learner="other"), replace(report, task_id=PENDULUM.id[:6])]
    first = client.record_assessments(reports)
    before = dump()
    monkeypatch.setattr(channel, "BATCH_BYTES", 1)
    assert client.record_assessments(reports) == first
    assert dump() == before
    assert list(client.list_assessments()) == first[:2]


def test_one_faulty_report_keeps_its_whole_batch_out(client, policies, dump):
    good = report_on(client, PENDULUM, policies)
    with pytest.raises(InvalidArgument, match="layers"):
        client.record_assessments([good, replace(good, champions=Population((2, 1), np.zeros((3, 3))))])
    with pytest.raises(NotFound, match="no run"):
        client.record_assessments([good, replace(good, run="unopened")])
    assert not any(dump("assessments", "curves", "evaluations", "policies").values())
