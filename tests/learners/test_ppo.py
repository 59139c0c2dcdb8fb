import random
import subprocess
import sys
import threading
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from coevo.core import pool
from coevo.core.checkpoint import read_checkpoint, write_checkpoint
from coevo.core.episodes import EndedEpisodes, play_out
from coevo.core.errors import Cancelled, InvalidArgument
from coevo.dynamics.builtin import PENDULUM, TASK15
from coevo.dynamics.episodes import DynamicsBatch
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import trajectories
from coevo.dynamics.taskfile import parse_task
from coevo.learners.ppo import algorithm, kernels
from coevo.learners.ppo.algorithm import Ppo
from coevo.learners.ppo.settings import PpoSettings
from coevo.terrain.builtin import BIKE, WALKER
from coevo.terrain.episodes import TerrainBatch
from coevo.terrain.scoring import score

SMALL = PpoSettings(hidden=(20, 10), rollout=900, minibatch=250, epochs=2, anneal=8000)


def pendulums(slots=6, autoreset="same-step", task=PENDULUM):
    return DynamicsBatch(lambda ids: [simulator_for(task)], [task.id], slots, autoreset)


def trained(settings=SMALL, seed=0, batch=None, steps=2700):
    learner = Ppo(3, 1, settings, seed)
    learner.train(batch or pendulums(), steps)
    return learner


class Treadmill:
    """A batch in which nothing changes: each step pays `reward`, and every fifth ends the episode.

    The slots report episodes of different lengths, and the last step pays `last`.
    """

    action_size = 1

    def __init__(self, reward, terminal, last, slots=8):
        self.observations, self.rewards = np.ones((slots, 1), np.float32), np.full(slots, reward, np.float32)
        self.terminated, self.steps = np.full(slots, terminal), 0
        self.reward, self.last = reward, last

    def reset(self, slots=None, seeds=None):
        pass

    def step(self, actions):
        self.steps += 1
        self.rewards[:] = self.reward if self.steps % 5 else self.last
        if self.steps % 5:
            return None
        slots = np.arange(len(self.rewards))
        return EndedEpisodes(slots, [], slots, slots + 1, 5.0 * self.rewards, self.observations)


def test_ppo_swings_the_pendulum_up_and_balances_it():
    learner = trained(PpoSettings(rollout=4096, minibatch=256), batch=pendulums(16), steps=250_000)
    path = trajectories(simulator_for(PENDULUM), learner.policy(), [[1.5 * np.pi + 0.1, 0]])[0]
    assert np.sin(path[0, -40:, 0]).min() > 0.9


def test_ppo_finishes_the_smooth_bike_course():
    learner = Ppo(BIKE.observations, BIKE.actions, PpoSettings(anneal=200_000))
    assert score(BIKE, learner.policy(), range(16)).progress.max() < 0.5
    training = learner.train(TerrainBatch(lambda ids: [BIKE], [BIKE.id], 32), 200_000)
    assert training.ended[-1].progress.max() > 0.5
    assert score(BIKE, learner.policy(), range(16)).progress.mean() > 0.9


@pytest.mark.parametrize(
    ("layers", "count"),
    [((24, 64, 64, 4), 200), ((3, 50, 20, 1), 67), ((5, 2), 1), ((14, 128, 7, 64, 18), 130)],
)
def test_the_compiled_gradient_is_that_of_the_loss(layers, count, monkeypatch):
    settings = PpoSettings(hidden=layers[1:-1], entropy_weight=0.02, value_weight=0.7, clip=0.3)
    learner, draw = Ppo(layers[0], layers[-1], settings), np.random.default_rng(0)
    for network in (0, 1):
        for matrix, biases in learner._matrices(learner._weights, network):
            matrix += draw.normal(0, 0.05, matrix.shape)
            biases += draw.normal(0, 0.1, biases.shape)
    normaliser = draw.uniform(0.5, 1.5, (2, layers[0])).astype(np.float32)
    observations, deviations, (drift, advantages, targets) = (
        draw.standard_normal(shape, np.float32) for shape in ((300, layers[0]), (300, layers[-1]), (3, 300))
    )
    actions = (
        learner._player()._replace(normaliser=normaliser).infer(0, observations)
        + learner._noise() * deviations
    )
    # Ratios fall on both sides of both clips, and one is large enough to overflow.
    old = learner._log_probabilities(deviations) + 0.4 * drift
    chosen = draw.permutation(300)[:count]
    old[chosen[1:2]], advantages[chosen[1:2]] = -500, -1
    samples = kernels.Samples(observations, actions, old, advantages, targets)
    (expected,) = torch.autograd.grad(learner.loss(samples, normaliser, chosen), learner.parameters)
    for shard in (300, 50):
        monkeypatch.setattr(algorithm, "SHARD", shard)
        gradient = learner._differentiate(samples, normaliser, chosen)
        np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=1e-5)


def test_the_compiled_optimiser_is_torchs_adam_on_a_clipped_gradient():
    draw, ours, moments = np.random.default_rng(0), np.ones(37, np.float32), np.zeros((2, 37), np.float32)
    theirs = torch.ones(37, requires_grad=True)
    adam = torch.optim.Adam([theirs], lr=0.01, eps=1e-5)
    for step, size in enumerate([0.01, 3, 0, 0.05, 20], 1):
        gradient = size * draw.standard_normal(37, np.float32)
        kernels.descend(ours, gradient, moments, float(step), 0.01, 0.5)
        theirs.grad = torch.tensor(gradient)
        torch.nn.utils.clip_grad_norm_([theirs], 0.5)
        adam.step()
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-6)


def test_the_slots_of_several_batches_are_numbered_in_turn():
    training = Ppo(3, 1, SMALL).train([pendulums(3), pendulums(5)], 8 * 200)
    assert sorted(slot for each in training.ended for slot in each.slots) == list(range(8))
    assert training.positive_value_loss.shape == (8,)


def test_autograd_trains_as_the_kernel_does():
    compiled, plain = (trained(replace(SMALL, autograd=each)).policy() for each in (False, True))
    assert np.abs(compiled.weights - Ppo(3, 1, SMALL).policy().weights).max() > 0.01
    np.testing.assert_allclose(plain.weights, compiled.weights, atol=1e-4)


def test_advantages_are_discounted_sums_of_errors_that_stop_at_an_episodes_end():
    rewards, values = np.float32([[1], [2], [3], [4]]), np.float32([[5], [6], [7], [8], [9]])
    ends = np.array([[False], [True], [False], [False]])
    errors = [1 + 0.9 * 6 - 5, 2 - 6, 3 + 0.9 * 8 - 7, 4 + 0.9 * 9 - 8]
    expected = [errors[0] + 0.45 * errors[1], errors[1], errors[2] + 0.45 * errors[3], errors[3]]
    assert kernels.estimate_advantages(rewards, values, ends, 0.9, 0.5)[:, 0] == pytest.approx(expected)
    assert kernels.discounted_sums(rewards, ends, 0.5)[:, 0] == pytest.approx([1, 2.5, 3, 5.5])


@pytest.mark.parametrize(
    ("reward", "terminal", "last", "value"),
    [
        (1, False, 2, 6.45),
        (-100, False, -200, -645),
        (1, True, 1, 2.31),
        (-100, True, -100, -231),
        (0, True, -100, -6.72),
        (0, True, -0.01, -6.72e-4),
    ],
)
@pytest.mark.parametrize("rollout", [80, 16], ids=["ends at once", "ends in a later rollout"])
def test_values_go_on_past_a_truncation_and_a_charge_for_failing_is_softened(
    reward, terminal, last, value, rollout
):
    settings = PpoSettings(hidden=(), rollout=80, discount=0.8, gae_lambda=1, learning_rate=0.1, anneal=8000)
    learner, batch = Ppo(1, 1, settings), Treadmill(reward, terminal, last)
    learner.train(batch, rollout)
    learner.train(batch, 80 - rollout + 80)
    assert learner.train(batch, 12_000).returns == pytest.approx(5 * last)
    scaled = learner._player().infer(1, batch.observations)[0, 0]
    centred = scaled * learner._earned[1, 0] ** 0.5
    assert centred + learner._centre.offset / (1 - 0.8) == pytest.approx(value, rel=0.03)


def rewarded(rate, dynamics='C1 = "8*B1"\nB1 = "6/8*A1 - 15/8*cos(C1)"', top=""):
    return parse_task(f'{top}\n[dynamics]\n{dynamics}\n[reward]\nrate = "{rate}"')


def assert_learns_alike(batch, other):
    """Through an appraisal before any training, a few updates, and a checkpoint."""
    changes, surprises = [], []
    for make in (batch, other):
        first = make("disabled")
        learner = Ppo(first.observations.shape[1], first.action_size, SMALL)
        before = learner.policy().weights
        surprises.append(learner.appraise(first, 200).positive_value_loss)
        learner.train(make("same-step"), 1800)
        learner = Ppo.restore(learner.save())
        learner.train(make("same-step"), 900)
        changes.append(learner.policy().weights - before)
    np.testing.assert_allclose(*surprises, rtol=0.01, atol=1e-3)
    np.testing.assert_allclose(*changes, atol=1e-3)


@pytest.mark.parametrize("change", ["* 1e-4", "* 1e4", "- 300", "+ 1000"])
def test_learning_does_not_depend_on_the_scale_or_the_offset_of_rewards(change):
    task = rewarded(f"sin(C1) * (1 - B1^2) {change}")
    assert_learns_alike(lambda mode: pendulums(6, mode), lambda mode: pendulums(6, mode, task))


def test_an_offset_does_not_matter_where_every_episode_terminates_at_one_step():
    def batch(rate):
        task = rewarded(rate, 'B1 = "-0.45"\nB2 = "A1"', 'viability = "B1"')
        return lambda mode: pendulums(6, mode, task)

    assert_learns_alike(batch("B2"), batch("B2 - 300"))


@pytest.mark.parametrize("scale", [2**-13, 2**6])
@pytest.mark.parametrize("task", [BIKE, WALKER], ids=["bike", "walker"])
def test_the_floor_follows_the_scale_of_rewards(task, scale):
    weights = {name: scale * weight for name, weight in asdict(task.reward).items()}
    scaled = replace(task, reward=replace(task.reward, **weights))
    assert_learns_alike(
        lambda mode: TerrainBatch(lambda ids: [task], [task.id], 3, mode),
        lambda mode: TerrainBatch(lambda ids: [scaled], [scaled.id], 3, mode),
    )


@pytest.mark.parametrize("slots", [4, 128], ids=["ends at once", "ends in a later rollout"])
@pytest.mark.parametrize(("offset", "shortest", "longest"), [(1000, 150, 200), (-300, 1, 25)])
def test_an_offset_keeps_its_meaning_where_episodes_can_end_early(offset, shortest, longest, slots):
    task = rewarded(offset, 'B1 = "-1 - 1.2*A1"', 'viability = "B1"')
    learner = Ppo(1, 1, PpoSettings(hidden=(8,), rollout=1024, minibatch=256, learning_rate=0.01))
    learner.train(pendulums(slots, task=task), 40_000)
    returns = play_out(pendulums(1, "disabled", task), lambda seen: learner.policy().act(seen)[0])
    assert shortest <= round(returns[0] / (offset * task.dt)) <= longest


def test_a_checkpoint_without_a_mean_reward_goes_on_without_one():
    state, arrays = read_checkpoint(trained().save())
    del state["reward_centre"]
    learner = Ppo.restore(write_checkpoint(state, arrays))
    learner.train(pendulums(), 1800)
    assert read_checkpoint(learner.save())[0]["reward_centre"]["offset"] == 0


def test_the_policy_holds_the_normaliser():
    learner, observations = trained(), pendulums(50).observations
    normaliser = learner._normaliser()
    assert normaliser[1].min() > 1.2
    own = np.tanh(learner._player().infer(0, observations))
    np.testing.assert_allclose(learner.policy().act(observations)[0], own, atol=1e-6)


def test_the_normaliser_has_the_moments_of_all_the_observations():
    batch, seen = pendulums(), []
    step = batch.step
    batch.step = lambda actions: (seen.append(batch.observations.astype(float)), step(actions))[1]
    moments = read_checkpoint(trained(batch=batch).save())[1]["observation_moments"]
    np.testing.assert_allclose(moments, [np.mean(seen, axis=(0, 1)), np.var(seen, axis=(0, 1))], atol=1e-6)


def test_a_restored_learner_goes_on_bit_for_bit_on_another_task():
    learner, other = trained(), replace(TASK15, reward=PENDULUM.reward)
    restored = Ppo.restore(learner.save())
    assert restored.policy() == learner.policy()
    used = pendulums(task=other)
    used.step(np.ones(6))
    learner.train(used, 2000)
    restored.train(pendulums(task=other), 2000)
    assert restored.save() == learner.save()


def test_without_a_restart_two_calls_train_as_one():
    batch = pendulums()
    learner = trained(batch=batch, steps=900)
    learner.train(batch, 1800, restart=False)
    assert learner.save() == trained().save()


def test_a_seed_fixes_the_result_and_global_state_is_left_alone():
    def state():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before, threads = state(), torch.get_num_threads()
    first = trained().policy()
    assert (state(), torch.get_num_threads()) == (before, threads)
    assert trained().policy() == first != trained(seed=1).policy()


def test_every_autoreset_gives_the_same_learner():
    saved = {
        trained(batch=pendulums(autoreset=each)).save() for each in ("disabled", "same-step", "next-step")
    }
    assert len(saved) == 1


def test_a_remote_batch_trains_as_a_local_one_and_the_server_scores_the_policy(client):
    batch = client.play([PENDULUM], 6, "ppo", autoreset="same-step")
    remote = trained(batch=batch, steps=1500)
    batch.close()
    assert remote.save() == trained(steps=1500).save()
    assert np.isfinite(client.score(PENDULUM, remote.policy()).returns).all()


def test_training_reports_its_steps_and_episodes():
    learner = Ppo(3, 1, SMALL)
    training = learner.train(pendulums(7), 7 * 400 - 3)
    assert training.steps == learner.steps == 7 * 400
    assert len(training.returns) == 14
    assert 0 < training.divergence < 0.1
    assert training.value_error > 0
    assert len(learner.train(pendulums(1), 1).returns) == 0


def test_annealing_takes_the_learning_rate_and_the_noise_down_to_a_tenth(monkeypatch):
    rates, descend = [], kernels.descend
    monkeypatch.setattr(kernels, "descend", lambda *given: rates.append(given[4]) or descend(*given))
    assert [SMALL.share_after(steps) for steps in (0, 4000, 8000, 10**9)] == pytest.approx(
        [1, 0.55, 0.1, 0.1]
    )
    for anneal, share in ((900, 0.1), (0, 1)):
        learner = Ppo(3, 1, replace(SMALL, anneal=anneal))
        assert learner.train(pendulums(), 1800).noise == pytest.approx(share * SMALL.noise, rel=0.02)
        assert rates[-1] == pytest.approx(share * SMALL.learning_rate)


def test_a_longer_schedule_gives_the_noise_back():
    saved = trained(replace(SMALL, anneal=900), steps=1800).save()
    learner = Ppo.restore(saved, replace(SMALL, anneal=18_000))
    assert learner.train(pendulums(), 900).noise == pytest.approx(0.91 * SMALL.noise, rel=0.02)


def test_a_restored_learner_takes_new_settings_but_no_new_layers():
    saved = trained().save()
    assert Ppo.restore(saved, replace(SMALL, epochs=7)).settings.epochs == 7
    with pytest.raises(InvalidArgument, match="hidden layers"):
        Ppo.restore(saved, PpoSettings())


def test_training_can_be_cancelled():
    stop = threading.Event()
    stop.set()
    with pool.cancellable(stop), pytest.raises(Cancelled):
        trained(steps=10**12)


@pytest.mark.parametrize(
    "wrong",
    [
        {"hidden": 64},
        {"hidden": (0,)},
        {"epochs": 0},
        {"rollout": 10**9},
        {"discount": np.nan},
        {"autograd": "no"},
    ],
)
def test_bad_settings_are_refused(wrong):
    with pytest.raises(InvalidArgument):
        PpoSettings(**wrong)


def test_a_batch_of_another_shape_is_refused():
    with pytest.raises(InvalidArgument, match="number 24 and 4, but the batch's tasks have 3 and 1"):
        Ppo(24, 4).train(pendulums(), 100)


def test_damaged_checkpoints_are_refused():
    saved = Ppo(3, 1, SMALL).save()
    state, arrays = read_checkpoint(saved)
    for damaged, message in [
        (saved[:-100], "damaged"),
        (write_checkpoint({}, {}), "does not hold a PPO learner"),
        (write_checkpoint(state, arrays | {"weights": arrays["weights"][1:]}), "do not fit"),
        (write_checkpoint(state, arrays | {"weights": arrays["weights"] * np.nan}), "finite"),
        (write_checkpoint(state, arrays | {"reward_moments": -arrays["reward_moments"]}), "negative"),
        (write_checkpoint(state | {"steps": -1}, arrays), "steps"),
        (write_checkpoint(state | {"reward_centre": {"offset": "1"}}, arrays), "mean reward"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            Ppo.restore(damaged)


def test_only_autograd_needs_torch_and_the_message_names_the_extra():
    program = """import sys; sys.modules["torch"] = None
from coevo.learners.ppo import Ppo
from coevo.terrain.builtin import BIKE
from coevo.terrain.episodes import TerrainBatch
learner = Ppo(BIKE.observations, BIKE.actions)
print(learner.train(TerrainBatch(lambda ids: [BIKE], [BIKE.id], 4), 64).steps)
learner.parameters"""
    failed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert failed.stdout == "64\n"
    assert failed.stderr.strip().endswith("pip install '.[torch]'")


def test_a_bonus_for_entropy_cannot_raise_the_noise_without_end():
    batch = TerrainBatch(lambda ids: [BIKE], [BIKE.id], 16, "same-step")
    settings = PpoSettings(hidden=(16,), rollout=256, entropy_weight=1, learning_rate=0.01, noise=0.5)
    assert Ppo(BIKE.observations, BIKE.actions, settings).train(batch, 8192).noise < 0.55
