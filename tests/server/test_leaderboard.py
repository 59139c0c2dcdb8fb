import subprocess
import time
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from serving import server_process

from coevo.client import AssessmentReport, MemberReport, Offer, RoundReport, connect
from coevo.client.stream import RemoteBatch
from coevo.core.errors import InvalidArgument, NotFound
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM
from coevo.server import serve
from coevo.v1.episodes_pb2 import PlayRequest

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
    assert found["skips"].score == found["tries"].score == pytest.approx(good / 2)
    assert [(each.learner, each.rank, each.tasks, each.skipped) for each in found.values()] == [
        ("steady", 1, 2, 0),
        ("tries", 2, 2, 0),
        ("skips", 2, 1, 1),
    ]
    assert board(client, [SUITE[0], "f" * 32])["skips"].score == pytest.approx(good / 2)


def test_many_tries_do_not_count_as_the_best_of_them_and_a_retry_counts_once(client, ranked):
    best, middle, worst = ranked
    scores = [client.evaluate(SUITE[0], policy, "many").score for policy in (worst, best, middle)]
    client.evaluate(SUITE[0], middle, "many")
    client.evaluate(SUITE[0], best, "once")
    for attempt, score in {"mean": fmean(scores), "first": scores[0], "last": scores[2]}.items():
        found = board(client, SUITE[:1], attempt=attempt)
        assert list(found) == ["once", "many"]
        assert (found["many"].score, found["many"].evaluations) == (pytest.approx(score), 3)


def test_a_newcomer_changes_no_other_learners_score(client, ranked):
    best, _, worst = ranked
    client.evaluate(SUITE[0], best, "first task")
    client.evaluate(SUITE[1], best, "second task")
    before = list(client.leaderboard(SUITE))
    for task in SUITE:
        assert client.evaluate(task, worst, "newcomer").score < 0
        assert list(client.leaderboard(SUITE))[:2] == before


@pytest.mark.parametrize("streamed", [False, True])
def test_the_last_attempt_is_the_last_also_where_it_repeats_an_earlier_one(client, ranked, streamed):
    one, other = (push(1), push(0.2)) if streamed else ranked[:2]
    first, second, again = (client.evaluate(SUITE[0], policy, "x") for policy in (one, other, one))
    assert again == first
    for _retry in range(2):
        scores = [board(client, SUITE[:1], attempt=each)["x"].score for each in ("first", "last", "mean")]
        assert scores == [first.score, first.score, pytest.approx((first.score + second.score) / 2)]
        client.evaluate(SUITE[0], one, "x")
    assert list(client.list_evaluations()) == [first, second]


def test_a_repeat_is_also_the_last_after_another_run_or_an_unfinished_evaluation(client, ranked):
    client.open_run("run", "evolve", {})
    score = client.evaluate(SUITE[0], ranked[0], "x").score
    for between in (
        lambda: client.evaluate(SUITE[0], ranked[1], "x", run="run"),
        lambda: opened(client, "x").close(),
    ):
        between()
        assert board(client, SUITE[:1], attempt="last")["x"].score != score
        client.evaluate(SUITE[0], ranked[0], "x")
        assert board(client, SUITE[:1], attempt="last")["x"].score == score


def push(force):
    return lambda observations: force * np.sign(observations[:, 2])


def opened(client, learner, policy=None, steps=0, **origin):
    """A streamed evaluation that is some steps along."""
    client.create_tasks(SUITE)
    examination = {"task_id": SUITE[0].id, "learner": learner, **origin}
    batch = RemoteBatch(client._channel, PlayRequest(examination=examination))
    for _ in range(steps):
        batch.step(policy(batch.observations))
    return batch


def resting_after(steps, policy):
    forces = iter([1] * steps)
    return lambda observations: next(forces, 0) * policy(observations)


@pytest.mark.parametrize("steps", [0, 30, 59])
def test_a_dropped_evaluation_earns_what_resting_from_there_would(client, steps):
    for learner in ("honest", "drops"):
        client.evaluate(SUITE[0], push(1), learner)
    client.evaluate(SUITE[0], resting_after(steps, push(-1)), "honest")
    opened(client, "drops", push(-1), steps).close()
    for attempt in ("mean", "first", "last"):
        honest, drops = (board(client, SUITE[:1], attempt=attempt)[name] for name in ("honest", "drops"))
        assert drops == replace(honest, learner="drops", unfinished=1)
        assert honest.evaluations == 2


def test_an_evaluation_counts_while_it_is_open_and_in_the_order_of_opening(client):
    early = opened(client, "x", push(-1), 59)
    late = client.evaluate(SUITE[0], push(1), "x").score
    assert board(client, SUITE[:1])["x"].score == pytest.approx(late / 2)
    with early:
        early.step(push(-1)(early.observations))
        poor = early.evaluation().score
    assert [board(client, SUITE[:1], attempt=each)["x"].score for each in ("first", "last")] == [poor, late]
    assert board(client, SUITE[:1])["x"].unfinished == 0


def test_an_evaluation_counts_when_its_stream_is_cut_or_its_server_stops(db):
    with serve(db) as address, connect(address) as client:
        expected = client.evaluate(SUITE[0], resting_after(40, push(-1)), "honest").score
        with connect(address) as vanishing:
            held = [opened(vanishing, "cut", push(-1), 40)]
        deadline = time.monotonic() + 60
        while board(client, SUITE[:1])["cut"].score != expected:
            assert time.monotonic() < deadline
        staying = connect(address)
        held.append(opened(staying, "stopped", push(-1), 40))
    with staying, serve(db) as address, connect(address) as client:
        assert board(client, SUITE[:1])["stopped"].score == expected


def test_an_evaluation_counts_when_its_server_is_killed_and_completes_no_assignment(db):
    offer = Offer(run="run", round=1, task_ids=[SUITE[0].id], steps=1)
    with (
        server_process(db, "--quiet", stderr=subprocess.DEVNULL) as (server, address),
        connect(address) as client,
    ):
        client.open_run("run", "teach", {})
        opened(client, "x", run="run", round=1).close()
        client.offer_tasks(offer)
        assignment = client.next_assignment("run", "x")
        _held = opened(client, "x", push(1), 10, run="run", round=1)
        server.kill()
        server.wait()
    with serve(db) as address, connect(address) as client:
        assert (board(client, SUITE[:1])["x"].evaluations, board(client, SUITE[:1])["x"].unfinished) == (2, 2)
        assert client.next_assignment("run", "x") == assignment
        assert list(client.list_evaluations("run")) == []


def test_a_built_in_learner_has_a_row_for_each_run_and_any_other_keeps_one(client, ranked):
    runs = {"short": "train", "long": "train", "evolved": "evolve", "taught": "teach", "also taught": "teach"}
    for (run, kind), policy in zip(runs.items(), [*ranked, *ranked], strict=False):
        client.open_run(run, kind, {})
        for learner in ("ppo", "mine"):
            client.evaluate(SUITE[0], policy, learner, run=run)
    assert {(each.learner, each.variant): each.evaluations for each in client.leaderboard(SUITE)} == {
        **{("ppo", f"run {run}"): 1 for run in ("short", "long", "evolved")},
        ("ppo", None): 2,
        ("mine", None): 5,
    }


def test_unnamed_trainings_that_differ_only_in_their_task_share_a_row(client, ranked):
    for run, task, seed in (("train-aaaaaa", 0, 0), ("train-bbbbbb", 1, 0), ("train-cccccc", 1, 1)):
        client.open_run(run, "train", {"task": SUITE[task].id, "seed": seed})
        client.evaluate(SUITE[task], ranked[0], "ppo", run=run)
    assert [(each.variant, each.tasks) for each in client.leaderboard(SUITE)] == [
        ("run train-aaaaaa", 2),
        ("run train-cccccc", 1),
    ]


def test_searches_share_a_row_where_their_settings_are_the_same(client, ranked):
    client.create_tasks(SUITE)
    reports = [
        AssessmentReport(
            task_id=task.id,
            learner="elitist",
            settings={"generations": generations, "hidden": [4]},
            seeds=[0],
            steps=1,
            curves=[[0, 1]],
            champions=ranked[0],
        )
        for task, generations in ((SUITE[0], 5), (SUITE[1], 5), (SUITE[0], 6))
    ]
    for _retry in range(2):
        client.record_assessments(reports)
        assert [(each.variant, each.tasks, each.evaluations) for each in client.leaderboard(SUITE)] == [
            ("generations=5 hidden=[4]", 2, 2),
            ("generations=6 hidden=[4]", 1, 1),
        ]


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
