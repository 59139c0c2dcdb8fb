"""Every argument of every public method of the client, given values of other types."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from coevo.client import Assignment, Client, Offer, RoundReport, connect
from coevo.client.export import save_policy, save_task
from coevo.core.errors import InvalidArgument
from coevo.core.policy import Population
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.sampling import Distribution
from coevo.families.catalog import DYNAMICS

TASK = replace(PENDULUM, steps=2)
POLICY = Population((3, 1), [[0, 0, 1, 0]])
WRONG = [object(), {"a": 1}, [{}], [[1], []], 1.5, PENDULUM.shape, np.eye(2, dtype=complex).astype(object)]
SOUND = {
    **dict.fromkeys(("task_id", "policy_id", "evaluation"), TASK.id),
    **dict.fromkeys(("run", "name", "learner"), "run"),
    **dict.fromkeys(("seed", "count", "slots", "round"), 1),
    "names": ["run"],
    "before": datetime(2020, 1, 1),
    "batch": DYNAMICS.open_batch(lambda _: [DYNAMICS.simulator(TASK)], [TASK.id], 1),
    "points": [[0.5]],
    "states": [[0, 0]],
    **dict.fromkeys(("policy", "population", "result"), POLICY),
    "task": TASK,
    "tasks": [TASK],
    "distribution": Distribution(),
    "kind": "teach",
    "settings": {},
    "learn": lambda assignment: POLICY,
    "assignment": Assignment(run="run", round=1, learner="run", task_id=TASK.id, steps=1),
    "offer": Offer(run="run", round=1, task_ids=[], steps=1),
    "report": RoundReport(run="run", number=1, steps=0),
    "reports": [],
    "path": "new.json",
    "address": "127.0.0.1:1",
}
# What is no wrong type for these.
TAKEN = {"settings": dict, "patience": float}


def call(function, **arguments):
    result = function(**arguments)
    return list(result) if isinstance(result, Iterator) else result


def test_a_value_of_the_wrong_type_is_an_invalid_argument(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client.create_tasks([TASK])
    client.open_run("run", "teach", {})
    methods = [getattr(client, name) for name in dir(Client) if not name.startswith("_")]
    faults = []
    for function in (*methods, connect, save_task, save_policy):
        parameters = inspect.signature(function).parameters
        names = [name for name in parameters if name != "selection"]
        needed = {name: SOUND[name] for name in names if parameters[name].default is inspect.Parameter.empty}
        for name in (*names, *(("sort", "since", "limit") if "selection" in parameters else ())):
            for value in (*WRONG, *([None] if name in needed and name != "policy_id" else [])):
                if isinstance(value, TAKEN.get(name, ())):
                    continue
                try:
                    call(function, **needed | {name: value})
                except InvalidArgument:
                    continue
                except Exception as error:
                    faults.append(f"{function.__name__}({name}={value!r}): {error!r}")
                else:
                    faults.append(f"{function.__name__}({name}={value!r}) was accepted")
    assert not faults, "\n".join(faults)


def test_the_error_names_the_argument_and_what_it_takes(client):
    with pytest.raises(
        InvalidArgument, match=r"each of the tasks must be .*DynamicsTask or TerrainTask.*, not \{\}"
    ):
        client.create_tasks([{}])
    with pytest.raises(InvalidArgument, match="the tasks must be a list"):
        client.play(TASK.id, 1, "x")
