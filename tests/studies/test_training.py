from dataclasses import replace

import pytest

from coevo.core.errors import Conflict
from coevo.dynamics.builtin import PENDULUM
from coevo.learners.ppo.algorithm import Ppo
from coevo.learners.ppo.settings import PpoSettings
from coevo.studies.training.run import train
from coevo.studies.training.settings import TrainSettings
from coevo.terrain.course import Course
from coevo.terrain.task import TerrainTask

# A round is 512 steps.
SMALL = TrainSettings(PpoSettings(hidden=(8,), rollout=128, minibatch=64, anneal=1000), num_envs=4, updates=4)
BIKE = TerrainTask("bike", Course(cells=40, noise=1), steps=50)


@pytest.mark.parametrize("task", [BIKE, replace(PENDULUM, steps=50)], ids=["bike", "pendulum"])
def test_a_stopped_run_ends_as_an_unbroken_one(client, task):
    def stop(steps, statistics):
        if steps > 1100:
            raise KeyboardInterrupt

    whole, steps = train(client, "whole", task, SMALL, 1700)
    assert steps == 1792
    early, _ = train(client, "broken", task, SMALL, 300)
    with pytest.raises(KeyboardInterrupt):
        train(client, "broken", task, SMALL, 1700, stop)
    heard = []
    resumed, _ = train(client, "broken", task, SMALL, 1700, lambda steps, statistics: heard.append(steps))
    assert resumed == whole != early
    assert heard[0] == 1024 + 128
    assert client.get_checkpoint("broken") == client.get_checkpoint("whole")
    first, second = ([each.statistics for each in client.list_rounds(run)] for run in ("whole", "broken"))
    assert first == second
    assert [each["episodes"] >= 8 for each in first] == [True] * 3


def test_a_short_run_that_is_extended_ends_as_a_fresh_one(client):
    def annealed(steps):
        return replace(SMALL, ppo=replace(SMALL.ppo, anneal=steps))

    train(client, "extended", BIKE, annealed(100), 100)
    extended = train(client, "extended", BIKE, annealed(100), 1700)
    assert extended == train(client, "fresh", BIKE, annealed(1700), 1700)


def test_an_extension_anneals_over_all_its_steps_and_resumes_exactly(client):
    def stop(steps, statistics):
        if steps > 1600:
            raise KeyboardInterrupt

    for name in ("whole", "broken"):
        train(client, name, BIKE, SMALL, 1024)
    with pytest.raises(KeyboardInterrupt):
        train(client, "broken", BIKE, SMALL, 4096, stop)
    noise = Ppo.restore(client.get_checkpoint("broken"))._noise()
    assert noise == pytest.approx((1 - 0.9 * 1408 / 4096) * SMALL.ppo.noise, rel=0.05)
    assert train(client, "broken", BIKE, SMALL, 4096) == train(client, "whole", BIKE, SMALL, 4096)


def test_a_run_keeps_its_task_and_cannot_shrink(client):
    train(client, "run", BIKE, SMALL, 512)
    with pytest.raises(Conflict, match="already taken 512 steps"):
        train(client, "run", BIKE, SMALL, 100)
    with pytest.raises(Conflict, match="task was"):
        train(client, "run", PENDULUM, SMALL, 512)
