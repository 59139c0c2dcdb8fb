"""What each kind of token may do."""

from datetime import UTC, datetime

import grpc
import numpy as np
import pytest
from serving import ATTEND, BACK_UP, METHODS, PLAY, plain_channel

from coevo.client import (
    AssessmentReport,
    Credentials,
    MemberReport,
    Offer,
    PermissionDenied,
    RoundReport,
    Unauthenticated,
    connect,
)
from coevo.core.errors import Conflict, InvalidArgument
from coevo.core.policy import Population
from coevo.dynamics.sampling import Distribution
from coevo.server import serve
from coevo.wire.secrets import authorization, new_named_token

TASK = Distribution(treatment="polynomial", steps=20).sample(1)
POLICY, SECRET = (Population((3, 1), [[weight] * 4]) for weight in (0.1, 0.2))
SPACE = {"space": {"parameters": {"x": {"low": 0, "high": 1}}}}
EVERYONE = {"ada", "grace", "other teacher", "server"}
# The teacher grace owns the runs. ada is a learner.
OWNER, MANAGERS, SERVER = {"grace"}, {"grace", "server"}, {"server"}
AS_ADA = {"ada", "server"}


def assessment(learner, **fields):
    return AssessmentReport(task_id=TASK.id, learner=learner, seeds=[1], steps=1, curves=[range(6)], **fields)


def calls(evaluation):
    """Each call, its fields, and who may make it."""
    task, evaluated = {"task_id": TASK.id}, {"policy": POLICY, "learner": "ada"}
    lists = ("runs", "tasks", "rounds", "members", "evaluations", "assessments", "episode_logs", "learners")
    return [
        *((f"list_{kind}", {}, EVERYONE) for kind in lists),
        *((name, task, EVERYONE) for name in ("get_task", "list_ancestors", "list_descendants")),
        *((name, {"task_ids": [TASK.id]}, EVERYONE) for name in ("resolve_rewards", "resolve_baselines")),
        ("generate_tasks", {"distribution": Distribution(), "count": 1}, EVERYONE),
        ("create_tasks", {"tasks": [TASK]}, EVERYONE),
        ("advise", task | {"states": np.zeros((1, 2))}, EVERYONE),
        ("score_population", task | {"population": POLICY}, EVERYONE),
        ("rank_learners", {"run": "evolved"}, EVERYONE),
        ("replay_evaluation", {"evaluation_id": evaluation.id}, EVERYONE),
        ("get_run", {"name": "evolved"}, EVERYONE),
        *((name, {"run": "own", "count": 1}, EVERYONE) for name in ("ask_trials", "list_trials")),
        ("tell_trials", {"run": "own"}, EVERYONE),
        ("evaluate_policy", task | evaluated, AS_ADA),
        ("evaluate_policy", task | evaluated | {"run": "taught"}, AS_ADA),
        ("evaluate_policy", task | evaluated | {"run": "evolved"}, set()),
        ("evaluate_policy", task | evaluated | {"learner": "ppo", "run": "evolved"}, OWNER),
        ("evaluate_policy", task | evaluated | {"learner": "nobody's"}, EVERYONE - {"ada"}),
        ("report_episodes", {"stream": "s", "number": 1, "learner": "ada"}, AS_ADA),
        ("evaluate_on_tasks", {"task_ids": [TASK.id]} | evaluated, AS_ADA),
        ("record_assessments", {"reports": [assessment("ada")]}, AS_ADA),
        ("record_assessments", {"reports": [assessment("ppo", run="evolved")]}, OWNER),
        *(
            (name, {"run": "taught", "learner": "ada"}, AS_ADA)
            for name in ("request_assignment", "send_heartbeat")
        ),
        ("get_policy", {"policy_id": POLICY.id}, AS_ADA | OWNER),
        ("get_policy", {"policy_id": SECRET.id}, MANAGERS),
        ("get_checkpoint", {"name": "evolved"}, MANAGERS),
        ("open_run", {"name": "evolved", "kind": "evolve", "settings": {}}, OWNER),
        ("record_round", {"report": RoundReport(run="evolved", number=2, steps=1)}, OWNER),
        ("offer_tasks", {"offer": Offer(run="taught", round=1, task_ids=[TASK.id], steps=1)}, OWNER),
        ("offer_points", {"run": "own", "round": 1, "points": [[0.5]]}, OWNER),
        ("update_run", {"name": "evolved", "note": "Seen."}, MANAGERS),
        ("undo_round", {"name": "evolved", "round": 2}, MANAGERS),
        ("delete_runs", {"names": ["evolved"], "preview": True}, MANAGERS),
        ("prune", {"before": datetime(2020, 1, 1, tzinfo=UTC), "run": "evolved"}, MANAGERS),
        ("prune", {"before": datetime(2020, 1, 1, tzinfo=UTC)}, SERVER),
        ("create_token", {"name": "new", "role": "learner", "token_hash": "a" * 64}, SERVER),
        ("revoke_token", {"name": "new"}, SERVER),
        *((name, {}, SERVER) for name in ("list_tokens", "compact")),
        ("back_up", {}, SERVER),
        ("attend", {}, EVERYONE),
        ("play", {"training": {"task_ids": [TASK.id], "slots": 1, "learner": "ada"}}, AS_ADA),
        ("play", {"examination": task | {"learner": "ada"}}, AS_ADA),
    ]


def status(address, token, name, fields):
    method = (METHODS | {"attend": ATTEND, "back_up": BACK_UP, "play": PLAY})[name]
    metadata = None if token == "own" else authorization(token) if token else ()
    with plain_channel(address, metadata) as channel:
        try:
            responses = channel.stream_stream(method.path)(iter([method.write_request(fields)]))
            next(responses) if method is ATTEND else list(responses)
        except grpc.RpcError as error:
            return error.code().name
    return "OK"


def test_every_call_with_every_kind_of_token(client, address):
    tokens = {"ada": client.create_token("ada"), "server": "own"}
    tokens |= {name: client.create_token(name, "teacher") for name in ("grace", "other teacher")}
    strangers = {"none": None, "unknown": new_named_token(), "revoked": client.create_token("gone")}
    client.revoke_token("gone")
    with connect(address, Credentials(tokens["grace"])) as grace:
        grace.create_tasks([TASK])
        for name, kind in [("evolved", "evolve"), ("taught", "teach")]:
            grace.open_run(name, kind, {})
        grace.open_run("own", "curriculum", SPACE)
        grace.offer_points("own", 1, [[0.5]])
        champion = MemberReport(key=1, task_id=TASK.id, status="kept", fitness=1, champion=SECRET)
        grace.record_round(RoundReport(run="evolved", number=1, steps=1, members=[champion]))
    table = calls(next(client.list_evaluations()))

    assert {name for name, _, _ in table} == {*METHODS, "attend", "back_up", "play"}
    for name, fields, allowed in table:
        found = {who: status(address, token, name, fields) for who, token in (tokens | strangers).items()}
        expected = {who: "OK" if who in allowed else "PERMISSION_DENIED" for who in tokens}
        assert found == expected | dict.fromkeys(strangers, "UNAUTHENTICATED"), (name, fields)


def test_a_learner_cannot_submit_under_another_name(client, member):
    ada = member("ada")
    for policy in (POLICY, lambda observations: np.zeros((len(observations), 1))):
        with pytest.raises(PermissionDenied, match="acts only as 'ada', not as 'bob'"):
            ada.evaluate(TASK, policy, "bob")

    assert not list(client.leaderboard([TASK]))


def test_a_stray_round_cannot_overwrite_the_checkpoint_of_another(client, member):
    grace = member("grace", "teacher")
    assert grace.open_run("mine", "evolve", {}).owner == "grace"
    grace.record_round(RoundReport(run="mine", number=1, steps=1, checkpoint=b"good"))

    for other in (client, member("alan", "teacher"), member("ada")):
        with pytest.raises(PermissionDenied):
            other.record_round(RoundReport(run="mine", number=2, steps=1, checkpoint=b"stray"))
    assert grace.get_checkpoint("mine") == b"good"


def test_a_teacher_cannot_read_the_policies_of_its_learners(member):
    grace, ada = member("grace", "teacher"), member("ada")
    grace.open_run("taught", "teach", {})
    policy_id = ada.evaluate(TASK, POLICY, "ada", run="taught").policy_id

    with pytest.raises(PermissionDenied, match="another learner's"):
        grace.get_policy(policy_id)


def test_a_learner_cannot_add_a_task_to_a_run(client, member):
    client.open_run("taught", "teach", {})
    client.create_tasks([TASK])

    with pytest.raises(InvalidArgument, match="is no task of run 'taught'"):
        member("ada").record_assessments([assessment("ada", run="taught")])


def test_revoking_ends_a_token_and_its_streams_and_frees_the_name_for_a_new_one(client, member):
    ada = member("ada")
    with pytest.raises(Conflict, match="already has a token"):
        client.create_token("ada")
    batch = ada.play([TASK], 1, "ada")

    assert client.revoke_token("ada").revoked
    for call in (lambda: batch.step([[0.0]]), lambda: ada.get_task(TASK.id)):
        with pytest.raises(Unauthenticated, match="revoked"):
            call()
    assert member("ada").get_task(TASK.id) == TASK
    assert [(each.name, each.role, each.revoked) for each in client.list_tokens()] == [
        ("ada", "learner", False)
    ]


def test_a_token_outlasts_its_server_and_only_its_hash_is_stored(db, monkeypatch):
    with serve(db) as address, connect(address) as client:
        token = client.create_token("ada")
    assert token.removeprefix("coevo_").encode() not in db.read_bytes()

    # It goes before the token that this user's own server made.
    monkeypatch.setenv("COEVO_TOKEN", token)
    with serve(db) as address, connect(address) as ada:
        assert ada.evaluate(TASK, POLICY, "ada").learner == "ada"
        with pytest.raises(PermissionDenied, match="needs a teacher's token"):
            ada.open_run("mine", "evolve", {})


def test_the_learners_at_work_are_listed_from_the_latest(client, member):
    client.open_run("taught", "teach", {})
    with member("ada").play([TASK], 1, "ada", run="taught"):
        client.evaluate(TASK, POLICY, "bob")
        listed = client.list_learners()

    assert [(each.learner, each.run, each.streams) for each in listed] == [
        ("bob", None, 0),
        ("ada", "taught", 1),
    ]
    assert 0 <= listed[0].idle_seconds <= listed[1].idle_seconds
