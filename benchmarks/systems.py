"""The built-in systems: stepping beside EnvPool, scoring beside JAX, and the reference beside learners.

`systems.py speed` runs on one core, and `systems.py reference` on all.
"""

import sys
from functools import partial

import envpool
import gymnasium
import numpy as np
from harness import best_times, header, on_cores, row
from peers import jax_forms, observe

import coevo
from coevo.core.breeding import random_population
from coevo.core.policy import DEFAULT_HIDDEN
from coevo.dynamics.baselines import compute_baselines
from coevo.dynamics.builtin import BUILTIN
from coevo.dynamics.episodes import DynamicsBatch
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score
from coevo.dynamics.starts import evaluation_starts, search_starts
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import RacedSettings, SearchJob
from coevo.learners.ppo import Ppo, PpoSettings

PEERS = {"cart-pole": "CartPole-v1", "mountain-car": "MountainCar-v0", "acrobot": "Acrobot-v1"}
SLOTS, STEPS, PPO_STEPS = 1024, 200, 1_500_000


def stepping(name):
    """Millions of steps a second under random actions, with the resets that they cause."""
    ours = gymnasium.make_vec("coevo.envs:coevo/Dynamics-v0", SLOTS, task=name)
    theirs = envpool.make(PEERS[name], "gymnasium", num_envs=SLOTS, num_threads=1)
    choices = np.random.default_rng(0).integers(theirs.action_space.n, size=(STEPS, SLOTS), dtype=np.int32)
    forces = np.linspace(*BUILTIN[name].action_ranges[0], theirs.action_space.n, dtype=np.float32)[
        choices, None
    ]

    def run(envs, actions):
        for each in actions:
            envs.step(each)

    ours.reset(seed=0), theirs.reset()
    times = best_times({"ours": partial(run, ours, forces), "theirs": partial(run, theirs, choices)})
    return [SLOTS * STEPS / times[each] / 1e6 for each in ("ours", "theirs")]


def jax_step(step, xp, simulator, act, state, total):
    """XLA fuses `array_step` as it would the same equations by hand. The last variable is 1 while it runs."""
    *state, running = state
    task = simulator.task
    action = xp.stack(act(observe(xp, task.shape, state)), -1) * task.action_ranges[0][1]
    after, reward, terminated = step(xp.stack(state, -1), action)
    return [*after.T, running * ~terminated], total + running * reward


def scoring(name):
    """The paper's generation, with policies whose episodes last, so that ending early gains coevo nothing."""
    simulator = simulator_for(task := BUILTIN[name])
    population = random_population((task.observations, *DEFAULT_HIDDEN, 1), 200, 0)
    if name == "cart-pole":
        population = run_searches([SearchJob(simulator, 0)], RacedSettings(generations=10))[0].elites[
            [0] * 200
        ]
    starts = search_starts(task)
    running = np.column_stack([starts, np.ones(len(starts), np.float32)])
    forms = jax_forms(simulator, population, running, partial(jax_step, coevo.array_step(task)), (1,))
    episodes = score(simulator, population, starts)
    assert np.isclose(np.mean(next(iter(forms.values()))()), episodes.returns.mean(), rtol=0.01)
    times = best_times(forms | {"ours": partial(score, simulator, population, starts)}, 0)
    return [episodes.lengths.sum() / each / 1e6 for each in (times.pop("ours"), min(times.values()))]


def speed(_):
    header("Task", "Stepping, M/s", "EnvPool", "Ratio", "Scoring, M/s", "JAX", "Ratio")
    for name in PEERS:
        row(
            name,
            *(figure for pair in (stepping(name), scoring(name)) for figure in (*pair, pair[0] / pair[1])),
        )


def reference():
    header("Task", "Random", "Reference", "Best of two searches", "PPO")
    for name in PEERS:
        simulator = simulator_for(task := BUILTIN[name])
        scale, starts = compute_baselines(simulator).evaluation, evaluation_starts(task)
        searches = run_searches([SearchJob(simulator, seed) for seed in range(2)], RacedSettings())
        learner = Ppo(task.observations, 1, PpoSettings(anneal=PPO_STEPS, noise=2))
        learner.train(DynamicsBatch(lambda _, own=simulator: [own], [task.id], 64, "same-step"), PPO_STEPS)
        policies = [*(each.champion for each in searches), learner.policy()]
        *searched, trained = (score(simulator, each, starts).returns.mean() for each in policies)
        row(
            name,
            *(
                f"{each:.1f}"
                for each in (scale.random_return, scale.reference_return, max(searched), trained)
            ),
        )


if __name__ == "__main__":
    reference() if sys.argv[1:] == ["reference"] else on_cores(speed, (1,))
