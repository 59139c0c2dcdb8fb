import math

import numpy as np
import pytest

from coevo.core.errors import InvalidArgument
from coevo.core.seeds import MAX_SEED
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.episodes import DynamicsBatch
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.taskfile import parse_task

SHORT = [Distribution(steps=3 + index).sample(0, index) for index in range(4)]
FALLING = parse_task('viability = "B1"\n[dynamics]\nB1 = "-10 + 10*A1"\n[reward]\nrate = "1"')
TASKS = {task.id: task for task in (PENDULUM, FALLING, *SHORT)}


def batch_of(tasks, slots, *options):
    return DynamicsBatch(
        lambda ids: [simulator_for(TASKS[id]) for id in ids], [each.id for each in tasks], slots, *options
    )


def endings(batch, steps):
    """Each slot's ended episodes, as (task, seed, return)."""
    slots = [[] for _ in batch.rewards]
    for _ in range(steps):
        if ended := batch.step(batch.observations[:, :1]):
            for slot, *episode in zip(ended.slots, ended.task_ids, ended.seeds, ended.returns, strict=True):
                slots[slot].append(tuple(episode))
    return slots


def test_starts_cover_the_state_space_evenly_and_independently():
    sine, cosine, level = batch_of([PENDULUM], 20_000).observations.T
    counts, *_ = np.histogram2d(np.arctan2(sine, cosine), level, 5, [(-math.pi, math.pi), (-1, 1)])
    assert np.abs(counts - 800).max() < 120


def test_a_recorded_seed_repeats_its_episode():
    for task_id, seed, total in endings(batch_of(SHORT, 1, "same-step", MAX_SEED), 30)[0]:
        assert endings(batch_of(SHORT, 1, "disabled", seed), 6) == [[(task_id, seed, total)]]


def test_slots_with_different_tasks_do_not_disturb_each_other():
    together = endings(batch_of(SHORT, 70, "same-step"), 20)
    assert {task_id for task_id, _, _ in together[0] + together[1] + together[2]} == {
        each.id for each in SHORT
    }
    assert together == [endings(batch_of(SHORT, 1, "same-step", slot), 20)[0] for slot in range(70)]


def test_a_slot_keeps_the_task_that_it_is_given_and_running_episodes_outlive_a_change_of_tasks():
    batch = batch_of(SHORT[:1], 2, "same-step")
    batch.reset([1], [7], [SHORT[1].id])
    batch.use_tasks([SHORT[2].id])
    batch.use_tasks([SHORT[3].id])
    drawing, pinned = endings(batch, 15)
    assert [each[0] for each in drawing] == [SHORT[0].id, SHORT[3].id, SHORT[3].id]
    assert pinned == endings(batch_of([SHORT[1]], 1, "same-step", 7), 15)[0]


def test_termination_is_told_from_truncation_and_an_ended_slot_earns_nothing():
    batch = batch_of([FALLING], 2)
    lengths = {}
    for _ in range(FALLING.steps):
        if ended := batch.step([0, 1]):
            lengths |= zip(ended.slots, ended.lengths, strict=True)
    assert lengths == {0: 4, 1: FALLING.steps}
    assert (batch.terminated.tolist(), batch.truncated.tolist()) == ([True, False], [False, True])
    assert batch.rewards.tolist() == [0, np.float32(FALLING.dt)]


def test_actions_are_clipped():
    large, unit = batch_of([PENDULUM], 2), batch_of([PENDULUM], 2)
    large.step([50, -50])
    unit.step([1, -1])
    assert np.array_equal(large.observations, unit.observations)


def test_observations_stay_within_one():
    batch = batch_of([PENDULUM], 4096)
    batch.reset(states=np.column_stack([math.pi / 2 + np.linspace(-1e-3, 1e-3, 4096), np.zeros(4096)]))
    assert batch.observations.max() == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda batch: batch.step(np.array([[0], [np.nan]], np.float32)), "finite"),
        (lambda batch: batch.step([1e300, 0]), "finite"),
        (lambda batch: batch.step(np.zeros((1, 2))), r"shape \(2, 1\)"),
        (lambda batch: batch.step(0.5), "shape"),
        (lambda batch: batch.reset([2]), "slots must be"),
        (lambda batch: batch.reset([0, 0]), "once"),
        (lambda batch: batch.reset(seeds=[1]), "as many seeds"),
        (lambda batch: batch.reset(seeds=[-1, 0]), "seeds must be"),
        (lambda batch: batch.reset(states=[[0, 2], [0, 0]]), "within"),
        (lambda batch: batch.reset([0], task_ids=[FALLING.id]), "one shape"),
        (lambda batch: batch.use_tasks([]), "number of tasks"),
    ],
)
def test_a_refused_call_changes_nothing(call, message):
    batch = batch_of(SHORT, 2, "same-step")
    with pytest.raises(InvalidArgument, match=message):
        call(batch)
    assert endings(batch, 10) == endings(batch_of(SHORT, 2, "same-step"), 10)
