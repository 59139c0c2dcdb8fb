"""Good requests with a few fields spoilt, sent to a real server: it answers or refuses, and never fails."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import grpc
import numpy as np
import pytest
from google.protobuf.descriptor import FieldDescriptor
from serving import METHODS, PLAY, plain_channel

from coevo.client import AssessmentReport, MemberReport, Offer, RoundReport
from coevo.core.policy import Population, parameter_count
from coevo.dynamics.builtin import BUILTIN
from coevo.dynamics.sampling import Distribution
from coevo.terrain.course import Profile
from coevo.terrain.sampling import TerrainDistribution
from coevo.terrain.task import TerrainTask
from coevo.v1.episodes_pb2 import PlayRequest
from coevo.wire.codec import encode

# The cap on one call's time. A call that is cut off must stop, or leaving the server would hang.
DEADLINE_SECONDS = 60
REFUSALS = {"INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION"}
DYNAMICS = Distribution(treatment="polynomial", steps=5)
TASK, BIKE = DYNAMICS.sample(1), TerrainTask("bike", Profile(((0, 0), (40, 1))), steps=5)
STATES = np.zeros((2, 2), np.float32)
EPISODES = {"task_id": TASK.id, "seeds": [1], "lengths": [2], "returns": [0.5], "causes": [0]}

INTEGERS = [0, 1, 2, -1, 65, 2**31 - 1, -(2**31), 2**53 + 1, 2**63 - 1, -(2**63), 253402300799, -62135596800]
FLOATS = [0.0, -0.0, -1.0, 0.5, 5e-324, 1e9, 1e30, 3e38, 1e308, -1e308, np.inf, -np.inf, np.nan]
TEXTS = [
    *("", " ", "\0", "a\nb", "%", "_", "'", "\U0010ffff", "\u0130", "x" * 201, "\u00e9" * 20_000, "0", "-"),
    *("run", "taught", "walker", "teach", "same-step", "-score", "tic", "first", TASK.id, BIKE.id, "f" * 32),
    *("{}", "[]", "null", '{"a": 1e999}', '{"a": "\\ud800"}', '{"a": ' + "9" * 5000 + "}"),
    *('{"a":' * depth + "1" + "}" * depth for depth in (300, 950, 5000)),
]


def policy(task, count=1):
    layers = (task.observations, 2, task.actions)
    return Population(layers, np.full((count, parameter_count(layers)), 0.1))


def assessment(task):
    fields = {"learner": "x", "seeds": [1], "steps": 1, "episodes": 2, "run": "run", "group": "g"}
    return AssessmentReport(task_id=task.id, curves=[range(6)], champions=policy(task), **fields)


def next_round(number):
    fields = {"status": "kept", "fitness": 1, "difficulty": 1}
    members = [
        MemberReport(key=2 * number, task_id=TASK.id, champion=policy(TASK), **fields),
        MemberReport(key=2 * number + 1, task_id=BIKE.id, parent_keys=[2 * number], **fields),
    ]
    return RoundReport(run="run", number=number, steps=1, members=members, checkpoint=b"state")


@pytest.fixture
def evaluation(client):
    """One of the records that the requests name."""
    client.create_tasks([TASK, BIKE])
    client.open_run("run", "evolve", {})
    client.open_run("taught", "teach", {})
    client.open_run("own", "curriculum", {"space": {"parameters": {"x": {"low": 0, "high": 1}}}})
    client.record_round(next_round(1))
    client.record_assessments([assessment(TASK), assessment(BIKE)])
    return client.evaluate(TASK, policy(TASK), "x")


@pytest.fixture
def channel(address, db):
    with plain_channel(address) as opened:
        yield opened
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []


def good_requests(evaluation, rounds):
    return [
        ("generate_tasks", {"distribution": DYNAMICS, "count": 2}),
        ("generate_tasks", {"terrain": TerrainDistribution("walker"), "count": 2}),
        ("create_tasks", {"tasks": [TASK, BIKE, TerrainDistribution("walker").sample(0)]}),
        ("create_tasks", {"tasks": [BUILTIN["mountain-car"]]}),
        ("score_population", {"task": TASK, "population": policy(TASK, 2), "starts": STATES}),
        ("score_population", {"task": BIKE, "population": policy(BIKE, 2), "seeds": [1, 2]}),
        ("evaluate_policy", {"task_id": TASK.id, "policy": policy(TASK), "learner": "x", "run": "run"}),
        ("evaluate_policy", {"task_id": BIKE.id, "policy": policy(BIKE), "learner": "x"}),
        ("evaluate_on_tasks", {"task_ids": [TASK.id] * 2, "policy": policy(TASK), "learner": "x"}),
        ("advise", {"task_id": TASK.id, "states": STATES, "actions": STATES[:, :1], "steps_left": [3]}),
        ("record_assessments", {"reports": [assessment(TASK), assessment(BIKE)]}),
        ("record_round", {"report": next_round(rounds + 1)}),
        ("open_run", {"name": "other", "kind": "study", "settings": {"a": {"b": 1}}}),
        ("offer_tasks", {"offer": Offer(run="taught", round=1, task_ids=[TASK.id], steps=1)}),
        ("request_assignment", {"run": "taught", "learner": "x", "max_tasks": 2}),
        ("send_heartbeat", {"run": "taught", "learner": "x"}),
        ("offer_points", {"run": "own", "round": 1, "points": [[0.5], [1]]}),
        ("ask_trials", {"run": "own", "count": 2}),
        ("tell_trials", {"run": "own", "reports": [{"id": 10**9, "episode_return": 1, "steps": 3}]}),
        ("list_trials", {"run": "own", "count": 2}),
        ("get_policy", {"policy_id": evaluation.policy_id}),
        ("replay_evaluation", {"evaluation_id": evaluation.id}),
        ("rank_learners", {"run": "run"}),
        ("create_token", {"name": "ada", "role": "learner", "token_hash": "a" * 64}),
        ("report_episodes", {"stream": "s", "number": rounds, "learner": "x", "episodes": [EPISODES]}),
        ("revoke_token", {"name": "ada"}),
        *((name, {}) for name in ("list_tokens", "list_learners", "compact")),
        ("open_run", {"name": "spare", "kind": "contest", "settings": {"tasks": [TASK.id]}}),
        ("evaluate_policy", {"task_id": TASK.id, "policy": policy(TASK), "learner": "x", "run": "spare"}),
        ("update_run", {"name": "spare", "new_name": "moved", "note": "Soon gone."}),
        ("update_run", {"name": "taught", "steered_by": {"names": ["x"]}}),
        ("undo_round", {"name": "other", "round": 1}),
        ("delete_runs", {"names": ["moved"]}),
        ("prune", {"before": datetime(2020, 1, 1, tzinfo=UTC), "run": "other"}),
        *((name, {"name": "run"}) for name in ("get_run", "get_checkpoint")),
        *((name, {"task_ids": [TASK.id]}) for name in ("resolve_rewards", "resolve_baselines")),
        *((name, {"task_id": TASK.id}) for name in ("get_task", "list_ancestors", "list_descendants")),
        *((f"list_{kind}", {"page_size": 2}) for kind in ("runs", "tasks", "evaluations", "assessments")),
        *((f"list_{kind}", {"run": "run", "page_size": 2}) for kind in ("rounds", "members", "episode_logs")),
    ]


def odd_value(dice, field, old):
    match field.type:
        case FieldDescriptor.TYPE_STRING:
            return dice.choice(TEXTS)
        case FieldDescriptor.TYPE_BOOL:
            return not old
        case FieldDescriptor.TYPE_DOUBLE | FieldDescriptor.TYPE_FLOAT:
            return dice.choice(FLOATS)
        case FieldDescriptor.TYPE_BYTES:
            with np.errstate(over="ignore"):
                filler = np.array(dice.choice(FLOATS), dice.choice(("<f4", "<f8"))).tobytes()
            return dice.choice((old[1:], old * 2, dice.randbytes(len(old)), (filler * len(old))[: len(old)]))
    return dice.choice(
        [each for each in INTEGERS if field.type == field.TYPE_INT64 or -(2**31) <= each < 2**31]
    )


def spoil(dice, message):
    """Change, clear or repeat one field, at any depth."""
    if message.DESCRIPTOR.name == "Task" and dice.random() < 0.9:
        message.id = ""  # Or the server would only see that it no longer fits.
    filled = [field for field, _ in message.ListFields() if field.message_type]
    if not (fields := [*message.DESCRIPTOR.fields, *filled * 3]):
        return
    field = dice.choice(fields)
    old, action = getattr(message, field.name), dice.random()
    if action < 0.1:
        message.ClearField(field.name)
    elif field.is_repeated and old and action < 0.3:
        old.extend(list(old))
    elif field.is_repeated and field.message_type:
        spoil(dice, dice.choice(old) if old else old.add())
    elif field.is_repeated:
        at = dice.randrange(len(old) + 1)
        old[at : at + 1] = [odd_value(dice, field, None)]
    elif field.message_type:
        spoil(dice, old)
    else:
        setattr(message, field.name, odd_value(dice, field, old))


def spoilt(dice, message):
    for _ in range(dice.choice((1, 1, 1, 2, 3))):
        spoil(dice, message)
    data = bytearray(message.SerializeToString())
    if data and dice.random() < 0.05:
        data[dice.randrange(len(data))] = dice.randrange(256)
    return bytes(data)


def status(call):
    try:
        call()
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def test_the_requests_are_good_before_they_are_spoilt_and_cover_every_method(channel, evaluation):
    requests = good_requests(evaluation, 1)
    assert {name for name, _ in requests} == set(METHODS)
    for name, fields in requests:
        channel.unary_unary(METHODS[name].path)(METHODS[name].write_request(fields))


def test_a_spoilt_call_is_answered_or_refused(client, channel, evaluation, dice, outcomes, scale):
    faults = []
    for _ in range(20 * scale):
        for name, fields in good_requests(evaluation, client.get_run("run").rounds):
            method = METHODS[name]
            data = spoilt(dice, request := encode(method.request(), fields))
            call = channel.unary_unary(method.path)
            outcomes[code := status(call.future(data, DEADLINE_SECONDS).result)] += 1
            faults += [] if code in {"OK", *REFUSALS} else [f"{code} from {name}: {str(request)[:1000]}"]
    assert not faults
    assert set(outcomes) == {"OK", *REFUSALS}
    # Whatever was accepted can be read back.
    for kind in ("runs", "tasks", "evaluations", "assessments", "rounds", "members", "episode_logs"):
        assert list(getattr(client, f"list_{kind}")())
    assert client.replay(evaluation).identical


def test_a_spoilt_stream_is_answered_or_refused(channel, evaluation, dice, outcomes, scale):
    play, faults = channel.stream_stream(PLAY.path), []
    for _ in range(150 * scale):
        task = dice.choice((TASK, BIKE))
        if dice.random() < 0.8:
            starts = {"states": STATES} if task is TASK else {"seeds": [1, 2]}
            commands = [
                {"training": {"task_ids": [task.id], "slots": 2, "learner": "x", "autoreset": "same-step"}},
                {"reset": {"slots": [0, 1], "task_ids": [task.id] * 2, **starts}},
                {"use_tasks": {"task_ids": [task.id]}},
                *[{"look": 1}] * (task is BIKE),
                *[{"actions": bytes(8 * task.actions)}] * task.steps,
            ]
        else:
            commands = [{"examination": {"task_id": task.id, "learner": "x", "run": "run", "round": 1}}]
            commands += [{"actions": bytes(400 * task.actions)}] * task.steps
        requests = [encode(PlayRequest(), command) for command in [*commands, {"flush": {}}]]
        data = [each.SerializeToString() for each in requests]
        at = dice.choice((0, 1, dice.randrange(len(data))))
        data[at] = spoilt(dice, requests[at])
        responses = play(iter(data), DEADLINE_SECONDS)
        outcomes[code := status(lambda: list(responses))] += 1  # noqa: B023 (called at once)
        faults += [] if code in {"OK", *REFUSALS} else [f"{code}: {str(requests[at])[:1000]}"]
    assert not faults
    assert min(outcomes["OK"], outcomes["INVALID_ARGUMENT"]) > 10
