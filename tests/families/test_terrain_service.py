from dataclasses import replace

import grpc
import numpy as np
import pytest
from serving import METHODS, plain_channel

from coevo.client import MemberReport, Offer, RoundReport
from coevo.core.errors import InvalidArgument
from coevo.dynamics.builtin import PENDULUM
from coevo.families.catalog import BUILTIN, family_of, parse_task
from coevo.learners.elitist.settings import SearchSettings
from coevo.server.judge import Judge, Origin
from coevo.studies.assessing import Protocol, search_tasks
from coevo.terrain.course import Course, Profile
from coevo.terrain.sampling import TerrainDistribution
from coevo.terrain.scoring import score
from coevo.terrain.task import RewardWeights, TerrainTask, Variation

RESULTS = ("returns", "progress", "causes")


def points(*values):
    array = np.array(values, "<f8")
    return {"profile": {"points": {"shape": array.shape, "data": array.tobytes()}}}


def test_files_keep_their_ids_through_the_server(client):
    tasks = [
        *BUILTIN.values(),
        TerrainTask("bike", Profile(((0, 0), (30, 0.1), (30, -1), (60, 2))), RewardWeights(), 77),
        TerrainTask("walker", Course(stair_steps=(1, 1), seed=0), variation=Variation(mass=0.1)),
    ]
    ids = client.create_tasks([parse_task(family_of(each).format(each)) for each in tasks])
    assert ids == [each.id for each in tasks]
    assert [client.get_task(id).definition for id in ids] == [each.definition for each in tasks]
    for family in ("dynamics", "bike", "walker"):
        listed = [each.task for each in client.list_tasks(family=family)]
        assert listed == [each for each in tasks if each.family == family]


@pytest.mark.parametrize(
    "distribution",
    [TerrainDistribution(), TerrainDistribution("walker", (0, 0), False, RewardWeights(1), 50)],
)
def test_the_server_generates_what_the_distribution_samples(client, distribution):
    assert client.generate_tasks(distribution, 4, 3) == [distribution.sample(4, index) for index in range(3)]


def test_served_scores_equal_fused_ones(client, task, policies):
    for seeds in (None, [2**53 - 1, 5]):
        served, fused = client.score(task, policies, seeds=seeds), score(task, policies, seeds or range(25))
        for name in (*RESULTS, "lengths"):
            np.testing.assert_array_equal(getattr(served, name), getattr(fused, name))


def test_an_evaluation_scores_progress_on_fixed_seeds(client, task, policies):
    evaluation = client.evaluate(task, policies[0], "me")
    fused = score(task, policies[0], family_of(task).evaluation_starts(task))
    for name in RESULTS:
        np.testing.assert_array_equal(getattr(evaluation, name), getattr(fused, name)[0])
    assert evaluation.score == pytest.approx(fused.progress.mean())
    assert (evaluation.family, evaluation.treatment) == (task.body, None)
    assert client.evaluate(task, policies[0], "me") == evaluation
    assert list(client.list_evaluations(family=task.body)) == [evaluation]
    assert not list(client.list_evaluations(family="dynamics"))


def test_a_streamed_evaluation_equals_that_of_the_same_network(client, task, policies):
    # Saturated outputs leave no rounding for NumPy and the kernel to differ in.
    constant = replace(policies[0], weights=np.zeros_like(policies[0].weights))
    constant.weights[0, -task.actions :] = 100
    streamed = client.evaluate(task, lambda seen: constant.act(seen)[0].round(), "me")
    sent = client.evaluate(task, constant, "me")
    assert (streamed.policy_id, streamed.score) == (None, sent.score)
    for name in RESULTS:
        np.testing.assert_array_equal(getattr(streamed, name), getattr(sent, name))


def test_logged_episodes_hold_the_served_rewards_progress_and_causes(client, task):
    sums, totals, endings, random = np.zeros(3), [], [], np.random.default_rng(0)
    with client.play([task], 3, "me", autoreset="same-step") as batch:
        for _ in range(2 * task.steps):
            ended = batch.step(random.uniform(-1, 1, (3, task.actions)))
            sums += batch.rewards
            if ended:
                totals += sums[ended.slots].tolist()
                sums[ended.slots] = 0
                endings.append(ended)
    logs = list(client.list_episode_logs())
    assert np.concatenate([each.returns for each in logs]).tolist() == totals
    for name in RESULTS:
        logged, served = (np.concatenate([getattr(each, name) for each in side]) for side in (logs, endings))
        np.testing.assert_array_equal(logged, served)


def test_a_search_is_assessed_and_confirmed(client, task):
    protocol = Protocol(SearchSettings(12, 3, 6, episodes=2, hidden=(4,)), runs=2)
    [assessment] = client.record_assessments(search_tasks(client.simulators([task]), protocol))
    assert (assessment.confirmed, assessment.trivial, assessment.gain) == (True, False, None)
    progress = [each.progress.mean() for each in client.list_evaluations()]
    assert assessment.final_score == pytest.approx(np.median(progress))
    assert 0 < assessment.steps <= 2 * protocol.search.steps(task.steps)
    assert list(client.list_assessments(family=task.body)) == [assessment]


def test_terrain_is_assigned_and_its_champions_are_evaluated(client, task, policies):
    client.open_run("run", "teach", {})
    offer = Offer(run="run", round=1, task_ids=client.create_tasks([task]), steps=10, last=True)
    assert client.offer_tasks(offer) == [task.id]
    work = client.work("run", "me", lambda assignment: policies[0])
    evaluation = next(work)
    member = MemberReport(key=0, task_id=task.id, status="kept", fitness=0, champion=policies[0])
    client.record_round(RoundReport(run="run", number=1, steps=1, members=[member]))
    assert [each.score for each in client.list_evaluations("run")] == [evaluation.score] * 2
    assert list(work) == []


def test_a_cuda_server_scores_terrain_on_the_cpu(task, policies):
    simulator = family_of(task).simulator(task)
    cuda, cpu = (
        Judge(device).evaluate(simulator, None, policies[0], Origin("me")) for device in ("cuda", "cpu")
    )
    assert cuda == cpu
    assert cuda[0][0].device == "cpu"


def test_what_belongs_to_another_family_is_refused(client, task, policies):
    def look_at_dynamics():
        with client.play([PENDULUM], 1, "me") as batch:
            batch.scene(0)

    refusals = {
        "no resolved reward or reference return": lambda: client.baselines([task]),
        "start from seeds, not states": lambda: client.score(task, policies, [[0, 0]]),
        "start from states, not seeds": lambda: client.score(PENDULUM, policies, seeds=[0]),
        "whole numbers": lambda: client.score(task, policies, seeds=[0.5]),
        "number of episodes": lambda: client.score(task, policies, seeds=[]),
        "is for dynamics tasks": lambda: client.play([PENDULUM, task], 1, "me"),
        "is a dynamics task": lambda: client.play([task, PENDULUM], 1, "me"),
        "did you mean 'bike'": lambda: list(client.list_tasks(family="bkie")),
        "only terrain has scenes": look_at_dynamics,
    }
    for message, call in refusals.items():
        with pytest.raises(InvalidArgument, match=message):
            call()


def test_degenerate_courses_are_refused_on_the_wire(address, client):
    faults = {
        "within 0.01 m": points([0, 0], [20, 0], [20, 0], [40, 0]),
        "finite": points([0, 0], [20, np.nan]),
        "length in metres": points([0, 0], [1e5, 0]),
        "cells": {"course": {"cells": 2**31 - 1}},
        "noise": {"course": {"noise": np.nan}},
        "low to high": {"course": {"gaps": {"low": 2, "high": 1}}},
        "`course` or a `profile`": {},
    }
    method = METHODS["create_tasks"]
    with plain_channel(address) as channel:
        for message, ground in faults.items():
            request = method.request(tasks=[{"terrain": {"body": "bike", **ground}}])
            with pytest.raises(grpc.RpcError, match=message) as refusal:
                channel.unary_unary(method.path)(request.SerializeToString())
            assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert not list(client.list_tasks())
