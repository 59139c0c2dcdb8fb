"""PPO beside Stable-Baselines3, and what it learns. Name some of the parts below, or none for all.

speed     steps a second with 32 walkers and equal settings (1 minute)
pendulum  steps a second on the pendulum, beside rejax, which compiles its whole training (1 minute)
cores     the walker's default curricula on one thread and on two; name it alone (1 minute)
race      time to a return of 250, then the peer's policies on coevo's walker (8 minutes)
solve     the smooth bike course and flat walker ground (4 minutes)
transfer  policies from coevo's walker on BipedalWalker-v3 (2 minutes)

All but `cores` run on one core, and their times are the process's CPU time.
"""

import sys
import time
from collections import deque
from dataclasses import replace
from functools import partial

import numpy as np
from harness import best_times, header, on_cores, row
from ppo_peer import Peer, compiled_rejax

from coevo.core import pool
from coevo.core.episodes import play_out
from coevo.dynamics.builtin import PENDULUM
from coevo.envs.sb3 import CoevoVecEnv
from coevo.families.catalog import DYNAMICS
from coevo.learners import Lesson, RunContext
from coevo.learners.ppo.algorithm import Ppo
from coevo.learners.ppo.settings import PpoSettings
from coevo.loop import RunSettings
from coevo.loop.run import Loop
from coevo.studies.box2d import evaluate_on_box2d
from coevo.terrain.builtin import BIKE, WALKER, WALKER_FLAT
from coevo.terrain.episodes import TerrainBatch
from coevo.terrain.scoring import score
from coevo.terrain.task import CAUSES

SLOTS, GOAL, RACE_SECONDS = 32, 250, 400
DEFAULTS = PpoSettings()
# For a walker that seldom falls. Chosen on the seeds 100 to 102.
STEADY = PpoSettings(rollout=32768, minibatch=2048, learning_rate=1e-3, discount=0.995, reward_floor=-100)
TEST_SEEDS = range(1000, 1050)


def batch_of(task, slots=SLOTS, autoreset="same-step", seed=0):
    return TerrainBatch(lambda ids: [task], [task.id], slots, autoreset, seed)


class Ours:
    """The same face as `Peer`."""

    def __init__(self, settings, slots, seed):
        self.learner = Ppo(WALKER.observations, WALKER.actions, settings, seed)
        self.batch, self.returns = batch_of(WALKER, slots), deque(maxlen=100)

    def train(self, steps):
        self.returns.extend(self.learner.train(self.batch, steps, restart=not self.learner.steps).returns)
        return self.returns

    def act(self, observations):
        return self.learner.policy().act(observations)[0]


def time_to_goal(runner):
    """Seconds and steps until the last 100 training episodes average `GOAL`, and that average."""
    start, steps = time.process_time(), 0
    while True:
        returns = runner.train(DEFAULTS.rollout)
        seconds, steps = time.process_time() - start, steps + DEFAULTS.rollout
        if (len(returns) == 100 and np.mean(returns) >= GOAL) or seconds > RACE_SECONDS:
            return seconds, steps, float(np.mean(returns))


def mean_return(act, task, episodes):
    """A function's mean return on coevo's physics."""
    return float(play_out(batch_of(task, episodes, "disabled", TEST_SEEDS[0]), act).mean())


def trained(task, steps, seed, settings=DEFAULTS):
    learner = Ppo(task.observations, task.actions, replace(settings, anneal=steps), seed)
    learner.train(batch_of(task), steps)
    return learner.policy()


def rates(steps, *rollouts):
    """Each one's steps a second. They take turns over the first steps of training, after two to warm up."""
    seconds = np.zeros((8, len(rollouts)))
    for turn, place in np.ndindex(seconds.shape):
        start = time.process_time()
        rollouts[place]()
        seconds[turn, place] = time.process_time() - start
    return (steps / np.median(seconds[2:], axis=0)).tolist()


def speed():
    header(
        "Epochs",
        "Stable-Baselines3, steps/s",
        "On coevo's walker",
        "coevo",
        "With autograd",
        "Ratio",
        "Learner alone",
    )
    for epochs in (DEFAULTS.epochs, 10):
        settings = replace(DEFAULTS, epochs=epochs)
        runners = [Peer(settings, SLOTS, 0), Peer(settings, SLOTS, 0, CoevoVecEnv(SLOTS, task=WALKER))]
        runners += [Ours(replace(settings, autograd=autograd), SLOTS, 0) for autograd in (False, True)]
        peer, same, ours, plain = rates(
            settings.rollout, *(partial(each.train, settings.rollout) for each in runners)
        )
        row(epochs, peer, same, ours, plain, ours / peer, ours / same)


def pendulum():
    header("Pendulums", "rejax, steps/s", "coevo", "Ratio")
    for slots in (SLOTS, 256):
        learner = Ppo(PENDULUM.observations, PENDULUM.actions, DEFAULTS, 0)
        batch = DYNAMICS.open_batch(
            lambda _: [DYNAMICS.simulator(PENDULUM)], [PENDULUM.id], slots, "same-step"
        )
        learner.train(batch, DEFAULTS.rollout)
        own = partial(learner.train, batch, DEFAULTS.rollout, restart=False)
        peer, ours = rates(DEFAULTS.rollout, compiled_rejax(DEFAULTS, slots), own)
        row(slots, peer, ours, ours / peer)


def cores():
    header("Budget", "Hidden layers", "One thread, steps/s", "Two threads", "Ratio")
    for steps in (30_000_000, 300_000_000):
        loop = Loop(RunSettings.of("walker", steps=steps), RunContext())
        loop.learner.attempt(lesson := Lesson(1, loop.teacher.ask(), {}, None, 0, steps))

        def generation(threads):
            pool.set_threads(threads)
            return loop.learner.attempt(lesson)[1]  # noqa: B023

        times = best_times({threads: partial(generation, threads) for threads in (1, 2)}, 0, warm_up=False)
        taken = generation(2)
        row(
            f"{steps:,}",
            loop.settings.learner.ppo.hidden,
            taken / times[1],
            taken / times[2],
            times[1] / times[2],
        )


def race():
    header("Seed", "Learner", "Seconds", "Steps", "Return", "Without noise: Box2D", "coevo's walker")
    Ours(DEFAULTS, SLOTS, 0).train(1)
    for seed in range(3):
        ours, peer = Ours(DEFAULTS, SLOTS, seed), Peer(DEFAULTS, SLOTS, seed)
        for name, runner in {"coevo": ours, "Stable-Baselines3": peer}.items():
            seconds, steps, reached = time_to_goal(runner)
            there = evaluate_on_box2d(runner.act, TEST_SEEDS).returns.mean()
            row(seed, name, seconds, f"{steps:,}", reached, there, mean_return(runner.act, WALKER, 1000))


def solve():
    header("Task", "Steps", "Seed", "Mean return", "Least", "Distance, %", "Finished, %")
    for task, steps, settings in ((BIKE, 300_000, DEFAULTS), (WALKER_FLAT, 10_000_000, STEADY)):
        for seed in range(5):
            result = score(task, trained(task, steps, seed, settings), range(1000, 1200))
            shares = 100 * result.progress.mean(), 100 * (result.causes == CAUSES.index("finished")).mean()
            row(task.name, f"{steps:,}", seed, result.returns.mean(), result.returns.min(), *shares)


def transfer():
    header("Seed", "coevo's walker", "BipedalWalker-v3", "Kept, %", "Finished there, %")
    for seed in range(5):
        policy = trained(WALKER, 4_000_000, seed)
        here, there = score(WALKER, policy, range(1000)).returns.mean(), evaluate_on_box2d(policy, TEST_SEEDS)
        row(seed, here, there.returns.mean(), 100 * there.returns.mean() / here, 100 * there.finished.mean())


PARTS = {part.__name__: part for part in (speed, pendulum, race, solve, transfer)}

if __name__ == "__main__":
    if sys.argv[1:] == ["cores"]:
        sys.exit(cores())
    if not PARTS.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    on_cores(lambda cores: [PARTS[name]() for name in sys.argv[1:] or PARTS], counts=(1,))
