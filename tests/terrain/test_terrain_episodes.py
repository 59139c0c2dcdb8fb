import threading
from dataclasses import astuple, replace

import numpy as np
import pytest
from terrain_checks import shaken

from coevo.core import pool
from coevo.core.errors import Cancelled, InvalidArgument
from coevo.core.policy import Population, parameter_count
from coevo.terrain.builtin import BIKE, WALKER, WALKER_FLAT, WALKER_HARDCORE
from coevo.terrain.course import Course, Profile
from coevo.terrain.sampling import course_at
from coevo.terrain.scoring import record, score
from coevo.terrain.step import ground_of
from coevo.terrain.task import BODIES, CAUSES, TerrainTask, Variation

TASKS = [TerrainTask("bike", course_at("bike", 1), steps=200), replace(WALKER_HARDCORE, steps=120)]
SHORT = replace(WALKER, steps=3)
both = pytest.mark.parametrize("task", TASKS, ids=BODIES)


def policies(task, count):
    layers = (task.observations, 7, task.actions)
    return Population(layers, np.random.default_rng(0).normal(0, 0.5, (count, parameter_count(layers))))


def still(batch):
    return batch.step(np.zeros((len(batch.rewards), batch.action_size)))


@both
def test_scoring_and_stepping_agree_to_the_bit(batch_of, task):
    # Saturated outputs are exactly 1 or -1, however the network is rounded.
    signs = np.array([1, -1, -1, 1][: task.actions])
    policy = Population(
        (task.observations, task.actions), [[0] * (task.observations * task.actions) + [*50 * signs]]
    )
    scored, batch = score(task, policy, range(5, 25)), batch_of(task, slots=20, seed=5)
    stepped, sums = np.zeros((4, 20)), np.zeros(20)
    for _ in range(task.steps):
        if ended := batch.step(np.tile(signs, (20, 1))):
            stepped[:, ended.slots] = ended.returns, ended.lengths, ended.progress, ended.causes
        sums += batch.rewards
    assert np.array_equal(stepped, np.concatenate(astuple(scored)))
    assert np.array_equal(sums, scored.returns[0])


@both
def test_scoring_runs_the_policys_network(batch_of, task):
    task, population = replace(task, steps=4), policies(task, 5)
    for policy, expected in enumerate(score(task, population, [9]).returns):
        batch = batch_of(task, seed=9)
        while not (ended := batch.step(population[policy].act(batch.observations)[0])):
            pass
        assert ended.returns == pytest.approx(expected, abs=1e-3)


@both
def test_a_score_depends_on_neither_company_nor_threads(task, threads):
    population = policies(task, 12)
    threads(1)
    together = np.array(astuple(score(task, population, range(7))))
    threads(3)
    assert np.array_equal(together, astuple(score(task, population, range(7))))
    assert np.array_equal(together[:, 4:5, 5:6], astuple(score(task, population[4], [5])))


@both
def test_a_recording_is_the_scored_episode(task):
    policy = policies(task, 1)
    recording, scored = record(task, policy, 3), score(task, policy, [3])
    assert (recording.total, len(recording.scenes)) == (scored.returns.item(), scored.lengths.item())
    assert recording.cause == CAUSES[scored.causes.item()]
    assert np.array_equal(recording.scenes[0].ground, ground_of(task, 3))


def test_scoring_can_be_cancelled_within_an_episode():
    stop = threading.Event()
    threading.Timer(0.05, stop.set).start()
    with pool.cancellable(stop), pytest.raises(Cancelled):
        score(replace(WALKER, steps=100_000), policies(WALKER, 100), range(1000))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: score(BIKE, policies(WALKER, 1), [0]), "14 observations"),
        (lambda: score(BIKE, policies(BIKE, 1), [-1]), "seeds"),
        (lambda: score(BIKE, policies(BIKE, 1), []), "episodes"),
        (lambda: record(BIKE, policies(BIKE, 2)), "one policy"),
    ],
)
def test_bad_scoring_requests_are_refused(call, cause):
    with pytest.raises(InvalidArgument, match=cause):
        call()


@both
def test_a_slot_depends_on_neither_batch_size_nor_threads(batch_of, task, threads):
    threads(2)
    task = replace(task, steps=25)
    large = batch_of(task, slots=1100, autoreset="same-step")
    small = batch_of(task, slots=3, autoreset="same-step", seed=1097)
    for actions in np.random.default_rng(0).uniform(-1, 1, (60, 1100, task.actions)):
        large.step(actions)
        small.step(actions[-3:])
        assert np.array_equal(large.observations[-3:], small.observations)
        assert np.array_equal(large.rewards[-3:], small.rewards)


@pytest.mark.parametrize(
    ("autoreset", "ends"), [("disabled", [3]), ("same-step", [3, 6, 9]), ("next-step", [3, 7])]
)
def test_autoreset_decides_when_the_next_episode_begins(batch_of, autoreset, ends):
    batch, seen = batch_of(SHORT, autoreset=autoreset), {}
    for time in range(1, 10):
        if ended := still(batch):
            seen[time] = ended.seeds[0]
            assert (batch.truncated[0], batch.terminated[0], ended.lengths[0]) == (True, False, 3)
            assert np.array_equal(ended.final_observations, batch.observations) == (autoreset != "same-step")
        if time == 4:
            assert (batch.rewards[0] != 0) == (autoreset == "same-step")
    assert list(seen) == ends
    assert len(set(seen.values())) == len(ends)


def test_a_reset_touches_only_its_slots_and_replays_a_seed(batch_of):
    batch = batch_of(WALKER, slots=3)
    first = batch.observations.copy()
    still(batch)
    moved, rewards = batch.observations.copy(), batch.rewards.copy()
    batch.reset([2], [0])
    assert np.array_equal(batch.observations, [moved[0], moved[1], first[0]])
    assert np.array_equal(batch.rewards, [*rewards[:2], 0])


def test_running_and_pinned_episodes_outlive_a_change_of_tasks(batch_of):
    pinned, *later = [replace(SHORT, course=Course(cells=cells)) for cells in range(300, 900, 100)]
    later.append(replace(SHORT, course=Profile([(0, 0), (30, 1)])))
    batch, running = batch_of(SHORT, slots=2, others=[pinned, *later], autoreset="same-step"), SHORT
    batch.reset([0], task_ids=[pinned.id])
    for task in (*later, SHORT):
        batch.use_tasks([task.id])
        ended = [still(batch) for _ in range(3)][-1]
        assert ended.task_ids == [pinned.id, running.id]
        assert [len(batch.scene(slot).ground) for slot in (0, 1)] == [300, len(ground_of(task))]
        running = task


def test_episodes_draw_evenly_from_the_tasks(batch_of):
    tasks = [replace(task, steps=1) for task in (WALKER, WALKER_FLAT)]
    assert 160 < still(batch_of(*tasks, slots=400)).task_ids.count(tasks[0].id) < 240


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda batch: batch.step(np.full((2, 4), np.nan)), "finite"),
        (lambda batch: batch.step(np.zeros((2, 2))), "shape"),
        (lambda batch: batch.reset([0, 0]), "once"),
        (lambda batch: batch.reset(seeds=[1]), "as many seeds"),
        (lambda batch: batch.reset(states=[[0], [0]]), "state"),
        (lambda batch: batch.use_tasks([BIKE.id]), "is a bike task"),
        (lambda batch: batch.reset([0], task_ids=[BIKE.id]), "is a bike task"),
    ],
)
def test_a_refused_call_changes_nothing(batch_of, call, cause):
    batch, twin = (batch_of(SHORT, slots=2, others=[BIKE], autoreset="same-step") for _ in range(2))
    with pytest.raises(InvalidArgument, match=cause):
        call(batch)
    for _ in range(5):
        still(batch), still(twin)
    assert np.array_equal(batch.observations, twin.observations)


def test_too_much_ground_is_refused(batch_of):
    with pytest.raises(InvalidArgument, match="fewer slots"):
        batch_of(TerrainTask("bike", Course(cells=5000, spacing=1)), slots=8000)


@pytest.mark.parametrize("spread", ["pose", "friction", "mass", "motor"])
@both
def test_variation_makes_episodes_differ(batch_of, task, spread):
    def scatter(variation):
        batch = batch_of(TerrainTask(task.body, Course(), variation=variation), slots=32)
        for _ in range(15):
            batch.step(np.tile([-1, -0.8, 0.2, -0.2][: task.actions], (32, 1)))
        return batch.poses().std(axis=0).sum()

    assert scatter(Variation(**{spread: 0.5})) > 2 * scatter(Variation())


@pytest.mark.parametrize("body", BODIES)
def test_a_million_random_steps_on_the_hardest_ground_neither_tunnel_nor_overflow(body):
    depth, finite, episodes = shaken(body, 10**6)
    assert finite
    assert episodes > 500
    assert depth < 0
