from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest

from coevo.client import AssessmentReport, MemberReport, RoundReport
from coevo.core.errors import InvalidArgument, NotFound
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM

SUITE = [replace(PENDULUM, steps=steps) for steps in (60, 61)]
POLICIES = Population((3, 1), 5 * np.random.default_rng(0).normal(size=(40, 4)))


@pytest.fixture
def ranked(client):
    """The best, a middling and the worst of the policies."""
    order = np.argsort(-client.score(SUITE[0], POLICIES).mean_returns)
    return [POLICIES[int(order[place])] for place in (0, 20, -1)]


def board(client, *suite, **options):
    return {each.learner: each for each in client.leaderboard(*suite, **options)}


def test_skipping_a_task_never_beats_trying_it(client, ranked):
    best, _, worst = ranked
    good, bad = (client.evaluate(*each, "tries").score for each in zip(SUITE, (best, worst), strict=True))
    client.evaluate(SUITE[0], best, "skips")
    for task in SUITE:
        client.evaluate(task, best, "steady")
    found = board(client, SUITE)
    assert bad < 0 < good
    assert found["skips"].score == found["tries"].score == pytest.approx((good + bad) / 2)
    assert [(each.learner, each.rank, each.tasks, each.skipped) for each in found.values()] == [
        ("steady", 1, 2, 0),
        ("skips", 2, 1, 1),
        ("tries", 2, 2, 0),
    ]
    assert board(client, [SUITE[0], "f" * 32])["skips"].score == pytest.approx(good / 2)


def test_many_tries_do_not_count_as_the_best_of_them_and_a_retry_counts_once(client, ranked):
    best, middle, worst = ranked
    scores = [client.evaluate(SUITE[0], policy, "many").score for policy in (worst, best, middle)]
    client.evaluate(SUITE[0], best, "many")
    client.evaluate(SUITE[0], best, "once")
    for attempt, score in {"mean": fmean(scores), "first": scores[0], "last": scores[2]}.items():
        found = board(client, SUITE[:1], attempt=attempt)
        assert list(found) == ["once", "many"]
        assert (found["many"].score, found["many"].evaluations) == (pytest.approx(score), 3)


def test_reported_figures_and_trivial_tasks_count_for_nothing(client):
    still = replace(PENDULUM, rates=((), ()), steps=5)
    client.create_tasks([still, *SUITE])
    client.open_run("run", "evolve", {})
    members = [
        MemberReport(key=key, task_id=task.id, status="kept", fitness=9, score=9)
        for key, task in enumerate([still, SUITE[0]])
    ]
    client.record_round(RoundReport(run="run", number=1, steps=1, members=members, learner="boasts"))
    report = AssessmentReport(task_id=SUITE[0].id, learner="boasts", seeds=[0], steps=1, curves=[[0, 1e9]])
    client.record_assessments([report])
    assert client.evaluate(still, POLICIES[0], "boasts").score is None
    score = client.evaluate(SUITE[0], POLICIES[0], "honest").score
    assert [(each.learner, each.score, each.skipped) for each in client.leaderboard(run="run")] == [
        ("honest", score, 0)
    ]


def test_a_leaderboard_needs_one_suite_and_a_fair_rule(client):
    with pytest.raises(InvalidArgument, match="needs one suite"):
        client.leaderboard()
    with pytest.raises(InvalidArgument, match="unknown attempt 'best'"):
        client.leaderboard(SUITE, attempt="best")
    with pytest.raises(NotFound, match="no stored task 'abc'"):
        client.leaderboard(["abc"])
