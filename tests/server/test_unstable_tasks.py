import json
import tomllib
from contextlib import closing

import gymnasium
import pytest

import coevo.envs  # noqa: F401 (registers the environments)
from coevo.core.breeding import random_population
from coevo.core.errors import InvalidArgument, NotFound
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.stability import is_stable
from coevo.dynamics.taskfile import format_task, task_from_table
from coevo.storage.store import Store
from coevo.studies.suites.scoring import V1, load_suite

STIFF = task_from_table(tomllib.loads('[dynamics]\nB1 = "A1 - 50*B1"\n[reward]\nrate = "1 - B1^2"'))
POLICY = random_population((1, 4, 1), 1, seed=0)


def test_every_way_in_refuses_a_new_unstable_task_and_stores_nothing(client):
    for bring_in in (
        lambda: client.create_tasks([PENDULUM, STIFF]),
        lambda: client.score(STIFF, POLICY),
        lambda: gymnasium.make("coevo/Dynamics-v0", task=STIFF),
        lambda: gymnasium.make("coevo/Dynamics-v0", task=STIFF, server=client),
    ):
        with pytest.raises(InvalidArgument, match=r"dt = 0\.01"):
            bring_in()
    with pytest.raises(NotFound):
        client.get_task(PENDULUM.id)


def test_generated_unstable_tasks_are_stored_and_have_no_score(client):
    tasks = client.generate_tasks(Distribution(dt=0.5, steps=20), seed=0, count=20)
    unstable = [task for task in tasks if not is_stable(task)]
    assert client.create_tasks(tasks) == [task.id for task in tasks]
    assert unstable
    assert all(each.trivial for each in client.baselines(unstable))


def test_a_stored_unstable_task_is_still_served(client, db):
    with closing(Store(db)) as store:
        store.add_tasks([STIFF])
    assert client.create_tasks([STIFF]) == [STIFF.id]
    assert simulator_for(client.get_task(STIFF.id)).task == STIFF
    assert client.evaluate(STIFF, POLICY, "someone").score is None


def test_a_frozen_suite_with_an_unstable_task_opens(tmp_path):
    suite = json.loads(V1.read_text())
    suite["tasks"][0] |= {"id": STIFF.id, "file": format_task(STIFF)}
    (tmp_path / "suite.json").write_text(json.dumps(suite))
    assert simulator_for(load_suite(tmp_path / "suite.json")[0].task).task == STIFF
