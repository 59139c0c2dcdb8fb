import gc
import io
import logging
import subprocess
import sys
import time
import weakref
from dataclasses import replace

import grpc
import numpy as np
import pytest

from coevo.client import StreamLost, connect
from coevo.core.errors import Exhausted, InvalidArgument, NotFound
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.server import StreamLimits, recording, serve, streams
from coevo.v1.episodes_pb2 import PlayRequest, PlayResponse
from coevo.wire import codec, stream

BRIEF = replace(PENDULUM, steps=2)
TRAINING = {"training": {"task_ids": [BRIEF.id], "slots": 2, "learner": "x"}}
EXAMINATION = {"examination": {"task_id": BRIEF.id, "learner": "x"}}


def steps(batch, count):
    for _ in range(count):
        batch.step(np.zeros(len(batch.rewards)))


def stored(client):
    return sum(len(log.returns) for log in client.list_episode_logs())


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def play(client, channel):
    """Send some requests and close, as a client in another language would."""
    client.create_tasks([BRIEF])
    call = channel.stream_stream("/coevo.v1.EpisodeService/Play", None, PlayResponse.FromString)
    return lambda *requests: list(
        call(
            each if isinstance(each, bytes) else PlayRequest(**each).SerializeToString() for each in requests
        )
    )


def test_a_flush_or_a_clean_close_acknowledges_each_episode_once(client, monkeypatch):
    monkeypatch.setattr(recording, "COMMIT_SECONDS", 3600)
    with client.play([BRIEF], 3, "x", autoreset="same-step") as batch:
        steps(batch, 5)
        assert stored(client) == 0
        assert batch.flush() == batch.flush() == stored(client) == 6
        steps(batch, 1)
    assert stored(client) == 9
    assert len({log.stream for log in client.list_episode_logs()}) == 1


def test_episodes_are_committed_without_a_flush_after_a_while_or_when_there_are_many(client, monkeypatch):
    with client.play([BRIEF], 3, "x", autoreset="same-step") as batch:
        monkeypatch.setattr(recording, "COMMIT_SECONDS", 0.01)
        steps(batch, 2)
        eventually(lambda: stored(client) == 3)
        monkeypatch.setattr(recording, "COMMIT_SECONDS", 3600)
        monkeypatch.setattr(recording, "MAX_UNRECORDED", 5)
        steps(batch, 4)
        assert stored(client) == 9


def test_a_step_on_a_thread_gives_what_one_on_the_event_loop_does(play, monkeypatch):
    inline = play(TRAINING, *[{"actions": bytes(8)}] * 2)
    monkeypatch.setattr(streams, "INLINE_WORK", 0)
    assert play(TRAINING, *[{"actions": bytes(8)}] * 2) == inline
    assert inline[-1].ended.task_ids == [BRIEF.id] * 2


def test_a_streamed_evaluation_equals_the_servers_own_and_a_retry_adds_nothing(client, dump):
    network = Population((3, 1), [[0, 0, 1e9, 0]])
    own = client.evaluate(PENDULUM, network, "x")
    streamed = client.evaluate(PENDULUM, lambda observations: np.sign(observations[:, 2]), "x")
    assert streamed == replace(own, id=streamed.id, policy_id=None)
    [(_, blob)] = dump("actions")["actions"]
    recorded = iter(np.load(io.BytesIO(blob)))
    assert client.evaluate(PENDULUM, lambda _: next(recorded), "x") == streamed
    assert list(client.list_evaluations()) == [own, streamed]
    assert stored(client) == 0
    with pytest.raises(NotFound, match="streamed"):
        client.get_policy(streamed.policy_id)


def test_an_evaluation_counts_when_its_last_episode_ends_and_not_before(client, play):
    step = {"actions": bytes(400)}
    play(EXAMINATION, step)
    assert list(client.list_evaluations()) == []
    play(EXAMINATION, step, step, step)
    assert [len(each.returns) for each in client.list_evaluations()] == [100]


def opening(**changes):
    return [{"training": TRAINING["training"] | changes}]


REFUSED = {
    "first request": ("INVALID_ARGUMENT", [{"actions": bytes(8)}]),
    "not a valid PlayRequest": ("INVALID_ARGUMENT", [b"\xff"]),
    "an open stream takes": ("INVALID_ARGUMENT", [TRAINING, TRAINING]),
    "open stream": ("INVALID_ARGUMENT", [TRAINING, {}]),
    "take 8 bytes": ("INVALID_ARGUMENT", [TRAINING, {"actions": b""}]),
    "finite": ("INVALID_ARGUMENT", [TRAINING, {"actions": b"\xff" * 8}]),
    "slots must be": ("INVALID_ARGUMENT", [TRAINING, {"reset": {"slots": [-1]}}]),
    "number of tasks": ("INVALID_ARGUMENT", [TRAINING, {"use_tasks": {}}]),
    "65,536": ("INVALID_ARGUMENT", opening(slots=2**16 + 1)),
    "1,000": ("INVALID_ARGUMENT", opening(task_ids=[BRIEF.id] * 1001)),
    "autoreset": ("INVALID_ARGUMENT", opening(autoreset="always")),
    "learner's name": ("INVALID_ARGUMENT", opening(learner="")),
    "the seed": ("INVALID_ARGUMENT", opening(seed=-1)),
    "no stored task": ("NOT_FOUND", opening(task_ids=["nothing"])),
    "no run": ("NOT_FOUND", opening(run="typo")),
    "server's choice": ("FAILED_PRECONDITION", [EXAMINATION, {"reset": {}}]),
    "not complete": ("FAILED_PRECONDITION", [EXAMINATION, {"flush": {}}]),
}


def test_a_bad_request_ends_the_stream_with_its_cause(play):
    for message, (code, requests) in REFUSED.items():
        with pytest.raises(grpc.RpcError, match=message) as refusal:
            play(*requests)
        assert refusal.value.code().name == code


def test_a_large_task_gets_fewer_slots_and_no_endless_evaluation(client):
    wide = Distribution(Shape(20, 20, 20), steps=10_000).sample(0)
    with pytest.raises(InvalidArgument, match="so large a task"):
        client.play([wide], 2**16, "x")
    with pytest.raises(InvalidArgument, match="streamed evaluation"):
        client.evaluate(wide, np.zeros_like, "x")


def test_a_killed_client_frees_its_stream_and_its_ended_episodes_are_kept(db, caplog):
    script = f"""
import sys
from coevo.client import connect
batch = connect(sys.argv[1]).play(["{BRIEF.id}"], 1, "doomed")
batch.step([0]), batch.step([0])
print(flush=True)
input()
"""
    caplog.set_level(logging.INFO, "coevo.server")
    with serve(db, limits=StreamLimits(streams=1)) as address, connect(address) as client:
        client.create_tasks([BRIEF])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", script, address], **pipes) as learner:
            learner.stdout.readline()
            with pytest.raises(Exhausted, match="all in use"):
                client.play([BRIEF], 1, "x")
            learner.kill()
        eventually(lambda: stored(client) == 1)
        client.play([BRIEF], 1, "x").close()
    assert "opened by 'doomed'" in caplog.text
    assert {record.levelname for record in caplog.records} == {"INFO"}


def test_a_closed_streams_batch_is_freed_without_the_garbage_collector(client, monkeypatch):
    batches, write = weakref.WeakSet(), stream.write_batch
    monkeypatch.setattr(stream, "write_batch", lambda batch, *rest: batches.add(batch) or write(batch, *rest))
    gc.disable()
    try:
        with client.play([BRIEF], 2, "x") as batch:
            steps(batch, 2)
            assert len(batches) == 1
        eventually(lambda: not batches)
    finally:
        gc.enable()


def test_an_idle_stream_expires_and_a_reset_begins_a_new_one(db, monkeypatch):
    monkeypatch.setattr(recording, "COMMIT_SECONDS", 3600)
    with serve(db, limits=StreamLimits(1, idle_seconds=1)) as address, connect(address) as client:
        batch = client.play([BRIEF], 1, "x")
        steps(batch, 2)
        eventually(lambda: stored(client) == 1)
        with pytest.raises(StreamLost, match="expired"):
            steps(batch, 1)
        with pytest.raises(StreamLost, match="reset every slot"):
            steps(batch, 1)
        batch.reset()
        steps(batch, 2)
        assert batch.flush() == 1


def test_a_server_that_stops_records_the_episodes_of_open_streams(db, monkeypatch):
    monkeypatch.setattr(recording, "COMMIT_SECONDS", 3600)
    with serve(db) as address:
        client = connect(address)
        batch = client.play([BRIEF], 4, "x")
        steps(batch, 2)
    with pytest.raises(StreamLost):
        batch.close()
    with serve(db, address), client:
        assert stored(client) == 4


def test_a_rollout_gives_and_records_what_single_steps_with_its_actions_do(client, play):
    policy = Population((3, 1), [[0.3, -1, 2, 0]])
    opening = {"training": TRAINING["training"] | {"autoreset": "same-step"}}
    rollout = {"policy": codec.POPULATION.encode(policy), "steps": 400, "noise": 0.5}

    opened, rolled = play(opening, {"rollout": rollout})
    assert stored(client) == 400
    _, *single = play(opening, *({"actions": step.actions} for step in rolled.steps))

    seen = [stream.read_batch(each)[0] for each in (opened, *single[:-1])]
    noise = np.array([np.frombuffer(step.actions, "<f4") for step in rolled.steps]).ravel()
    noise -= policy.act(np.concatenate(seen)).ravel()
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.5), abs=0.06)
    for step in rolled.steps:
        step.ClearField("actions")
    assert list(rolled.steps) == single
    for spoilt in ({"steps": 10_001}, {"noise": float("nan")}, {"policy": {}}):
        with pytest.raises(grpc.RpcError) as refusal:
            play(opening, {"rollout": rollout | spoilt})
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
