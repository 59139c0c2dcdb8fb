"""Requests as a client in another language might send them, past the Python client's own checks."""

import grpc
import numpy as np
import pytest
from serving import METHODS

from coevo.core.errors import InvalidArgument
from coevo.dynamics import scoring
from coevo.dynamics.builtin import PENDULUM
from coevo.wire.transport import MAX_MESSAGE_BYTES

NAN = float("nan")


def array(values, dtype="<f4"):
    return {"shape": np.shape(values), "data": np.asarray(values, dtype).tobytes()}


def population(rows=1, value=0.0, layers=(3, 1)):
    return {"layers": layers, "weights": array(np.full((rows, layers[0] + 1), value))}


def task(coefficient=1, factors=(0,), **changes):
    rate = {"terms": [{"coefficient": coefficient, "factors": factors}]}
    return {"dynamics": {"shape": {"cyclic": 1, "bounded": 1, "actions": 1}, "rates": [rate] * 2} | changes}


def creating(faulty):
    return "create_tasks", {"tasks": [task(), faulty]}


def scoring_with(**changes):
    return "score_population", {"task": task(), "population": population()} | changes


def evaluating(**changes):
    return "evaluate_policy", {"task_id": PENDULUM.id, "policy": population(), "learner": "x"} | changes


def assessing(**changes):
    good = {"task_id": PENDULUM.id, "learner": "x", "seeds": [1], "curves": array([[0, 1]], "<f8")}
    return "record_assessments", {"reports": [good, good | changes]}


def round_with(copies=1, **changes):
    member = {"key": 1, "task_id": PENDULUM.id, "status": "kept"} | changes
    return "record_round", {"report": {"run": "run", "number": 1, "members": [member] * copies}}


REFUSED = {
    "factor index": creating(task(factors=[5])),
    "not -1": creating(task(factors=[-1])),
    "coefficient": creating(task(coefficient=NAN)),
    "degree": creating(task(factors=[0] * 33)),
    "number of factors": creating(task(factors=[4] * 100_001)),
    "as many rates": creating(task(rates=[])),
    "dt": creating(task(dt=NAN)),
    "steps": creating(task(steps=0)),
    "viability": creating(task(viability=1)),
    "did you mean 'uniform'": creating(task(reward={"treatment": "unifrom"})),
    "needs a genome": creating({}),
    "number of tasks": ("create_tasks", {"tasks": [task()] * 1001}),
    "to 1,000": ("generate_tasks", {"distribution": {}, "count": 10**9}),
    "seed": ("generate_tasks", {"distribution": {}, "count": 1, "seed": -1}),
    "cyclic": ("generate_tasks", {"distribution": {"shape": {"cyclic": 10**9}}, "count": 1}),
    "population is required": ("score_population", {"task": task()}),
    "task or a task_id": ("score_population", {"population": population()}),
    "weights must be finite": scoring_with(population=population(value=NAN)),
    "has 3 observations": scoring_with(population=population(layers=(2, 1))),
    "need weights of shape": scoring_with(population=population() | {"layers": [3, 9, 1]}),
    "no float32 array": scoring_with(starts={"shape": [5, 2], "data": b"abc"}),
    "starts must be finite": scoring_with(starts=array([[NAN, 0]])),
    "starts must have the shape": scoring_with(starts=array([[0, 0, 0]])),
    "within [-1, 1]": scoring_with(starts=array([[0, 2]])),
    "9,000,000": scoring_with(population=population(3000), starts=array(np.zeros((3000, 2)))),
    "1.3e+13; split it": scoring_with(
        task=task(steps=10_000),
        population={"layers": [3, 2000, 1], "weights": array(np.zeros((1, 10_001)))},
        starts=array(np.zeros((130_000, 2))),
    ),
    "one policy": evaluating(policy=population(2)),
    "learner's name": evaluating(learner="a\x1b[2J"),
    "round's run": evaluating(round=1),
    "curves must be finite": assessing(curves=array([[0, NAN]], "<f8")),
    "curves must have the shape": assessing(curves=array([0, 1], "<f8")),
    "size of a curve's value": assessing(curves=array([[-1e308, 1e308]], "<f8")),
    "as many seeds": assessing(seeds=[]),
    "as many champions": assessing(champions=population(2)),
    "episodes": assessing(episodes=10**9),
    "finite values": assessing(metrics={"text": '{"a": NaN}'}),
    "fitness": round_with(fitness=NAN),
    "difficulty": round_with(difficulty=float("inf")),
    "more than once": round_with(copies=2),
    "no earlier member": round_with(parent_keys=[1]),
    "run's name": ("open_run", {"name": "x" * 20_000, "kind": "study", "settings": {"text": "{}"}}),
    "kind of run": ("open_run", {"name": "x", "kind": "stduy", "settings": {"text": "{}"}}),
    "page token": ("list_runs", {"page_token": "9" * 30}),
    "page_size": ("list_runs", {"page_size": -1}),
}


def test_bad_requests_are_refused_before_a_kernel_and_change_nothing(client, raw, dump, monkeypatch):
    client.baselines([PENDULUM])
    run = client.open_run("run", "evolve", {})
    before = dump()
    monkeypatch.delattr(scoring, "_score")
    for message, (method, fields) in REFUSED.items():
        with pytest.raises(grpc.RpcError) as refusal:
            raw(method, **fields)
        assert message in refusal.value.details()
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert dump() == before
    assert client.get_run("run") == run


def test_the_requests_that_those_were_made_from_are_good(client, raw):
    client.create_tasks([PENDULUM])
    client.open_run("run", "evolve", {})
    for method, fields in (creating(task()), scoring_with(), evaluating(), assessing(), round_with()):
        assert raw(method, **fields).ByteSize()


@pytest.mark.parametrize(
    ("method", "fields", "code"),
    [
        ("get_policy", {"policy_id": "abc"}, grpc.StatusCode.NOT_FOUND),
        ("get_checkpoint", {"name": "other"}, grpc.StatusCode.NOT_FOUND),
        (*round_with(task_id="abc"), grpc.StatusCode.NOT_FOUND),
        ("record_round", {"report": {"run": "run", "number": 2}}, grpc.StatusCode.FAILED_PRECONDITION),
    ],
)
def test_other_refusals_have_their_own_codes(client, raw, method, fields, code):
    client.open_run("run", "evolve", {})
    with pytest.raises(grpc.RpcError) as refusal:
        raw(method, **fields)
    assert refusal.value.code() == code
    assert client.get_run("run").rounds == 0


def test_an_oversized_message_is_refused_and_the_server_stays_up(client, channel):
    with pytest.raises(grpc.RpcError) as refusal:
        channel.unary_unary(METHODS["record_round"].path)(bytes(MAX_MESSAGE_BYTES + 1))
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert list(client.list_runs()) == []


def test_bytes_that_are_no_message_are_an_invalid_argument(channel):
    for method in METHODS.values():
        with pytest.raises(grpc.RpcError) as refusal:
            channel.unary_unary(method.path)(b"\xff\xff\xff")
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_the_client_refuses_what_a_message_cannot_carry(client, policies):
    with pytest.raises(InvalidArgument, match="round cannot be"):
        list(client.list_members("run", round=2**63))
    with pytest.raises(InvalidArgument, match="name cannot be"):
        client.get_run("\udcff")
    with pytest.raises(InvalidArgument, match="starts cannot be"):
        client.score(PENDULUM, policies, [[0, 0], [0]])
    with pytest.raises(InvalidArgument, match="a request may take at most"):
        client.get_run("x" * MAX_MESSAGE_BYTES)
