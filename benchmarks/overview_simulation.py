"""The overview's parts that simulate. A peer is imported inside its function, after memory is measured."""

import itertools
import math
import warnings
from contextlib import closing
from functools import cache, partial

import gymnasium as gym
from echo import round_trips
from harness import command, stepper
from overview_bench import COMMAND, CORES, Case, seconds_of

from coevo.core.breeding import random_population
from coevo.dynamics.baselines import compute_baselines
from coevo.dynamics.equilibria import find_equilibria, treatment_actions
from coevo.dynamics.hitmaps import hitmap_grid
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.scoring import score
from coevo.dynamics.task import HitmapSettings
from coevo.families.catalog import family_of
from coevo.learners.elitist.settings import SearchSettings
from coevo.report.wording import counted
from coevo.studies.assessing import Protocol, search_tasks
from coevo.terrain import scoring as terrain_scoring
from coevo.terrain.builtin import WALKER
from coevo.terrain.sampling import TerrainDistribution

# A whole episode and the step that resets it, so that resets and recording are paid for.
STEPS = 201
TERRAIN_STEPS = 100


def scoring(bench):
    def jax(policies, _):
        return "JAX", bench.jax_generation(policies)[0]

    task_id = bench.client.create_tasks([bench.task])[0]
    for policies in (20, 200, 2000):
        inputs = bench.generation(policies)
        ways = {"Python": partial(score, *inputs), "gRPC": partial(bench.client.score, task_id, inputs[1])}
        for interface, run in ways.items():
            yield Case("Score", f"{policies:,} policies", interface, run, partial(jax, policies))

    seeds = itertools.count(bench.seed)

    def search(runs, generations, client=None):
        protocol = Protocol(SearchSettings(generations=generations), runs, next(seeds))
        reports = search_tasks([simulator_for(bench.task)], protocol)
        return (client.record_assessments(reports) if client else reports)[0].steps

    for runs, generations in ((1, 10), (1, 100), (10, 100)):
        size, once = f"{runs} x {generations} generations", runs > 1
        line = ("search", bench.file(bench.task), f"--runs={runs}", f"--generations={generations}", "--json")
        yield Case("Search", size, "Python", partial(search, runs, generations), bench.jax, once)
        yield Case("Search", size, "gRPC", partial(search, runs, generations, bench.client), bench.jax, once)
        yield Case("Search", size, COMMAND, partial(command, *line), bench.jax_process, generations > 10)


def rewards(bench):
    # Each call takes a new task, since results are kept.
    indices = itertools.count()

    def sampled(count=1, **settings):
        return [Distribution(**settings).sample(bench.seed, next(indices)) for _ in range(count)]

    @cache
    def jax_launch():
        """The seconds of one trajectory, from six of the 41 actions."""
        import hitmaps

        forms = {each: hitmaps.jax_hitmap(bench.task, each, CORES, 6) for each in (True, False)}
        return seconds_of(forms, 0) / (6 * hitmaps.ANGLES * hitmaps.LEVELS)

    def empirical(resolve, resolution):
        [task] = sampled(treatment="empirical-stable", hitmap=HitmapSettings(resolution))
        resolve(task)
        return math.prod(hitmap_grid(task, task.reward.hitmap).nodes) * (round(40 * resolution) + 1)

    ways = {"Python": simulator_for, "gRPC": lambda task: bench.client.simulators([task])}
    for resolution, (interface, resolve) in itertools.product((0.4, 1, 2), ways.items()):
        run, peer = partial(empirical, resolve, resolution), lambda launches: ("JAX", launches * jax_launch())
        yield Case("Empirical reward", f"resolution {resolution}", interface, run, peer, resolution > 1)

    def equilibria(count):
        for task in sampled(count):
            [find_equilibria(task, action) for action in treatment_actions(task.shape)]

    def analytic(count):
        bench.client.simulators(sampled(count, treatment="analytic-stable"))

    def baselines(count, client=None):
        tasks = sampled(count)
        return (
            client.baselines(tasks) if client else [compute_baselines(simulator_for(each)) for each in tasks]
        )

    for count in (1, 16, 160):
        size, once, files = counted(count, "task"), count > 16, map(bench.file, sampled(count))
        yield Case("Equilibria", size, "Python", partial(equilibria, count), once=once)
        yield Case("Equilibria", size, COMMAND, partial(command, "task", "equilibria", *files), once=once)
        yield Case("Analytic reward", size, "gRPC", partial(analytic, count), once=once)
        if not once:
            yield Case("Baselines", size, "Python", partial(baselines, count))
        yield Case("Baselines", size, "gRPC", partial(baselines, count, bench.client), once=once)


def steppers(bench, task, slots, steps):
    """By interface, a callable that steps so many slots with random actions."""
    family, name = family_of(task), f"coevo.envs:coevo/{task.family.title()}-v0"
    batches = {
        "Python": family.open_batch(
            lambda _: [family.simulator(task)], [task.id], slots, "next-step", bench.seed
        ),
        "Gymnasium": gym.make_vec(name, slots, task=task),
        "Gymnasium, recorded": gym.make_vec(name, slots, task=task, server=bench.client),
        "Gymnasium, gRPC": gym.make_vec(name, slots, task=task, server=bench.client, simulate="server"),
    }
    for interface, batch in batches.items():
        if bench.enter_context(closing(batch)) is not batches["Python"]:
            batch.reset(seed=bench.seed)
        yield interface, stepper(batch.step, task, slots, steps)[0]


def stepping(bench):
    @cache
    def pendulum(slots):
        import envpool

        warnings.filterwarnings("ignore", module="gymnasium.spaces")
        make = partial(envpool.make, "Pendulum-v1", "gymnasium", num_envs=slots)
        envs = [("EnvPool", make(num_threads=threads)) for threads in (1, CORES)]
        envs += [("Gymnasium", gym.make_vec("Pendulum-v1", 1))] * (slots == 1)
        for _, env in envs:
            env.reset()
        times = [
            (name, seconds_of({"": stepper(env.step, bench.task, slots, STEPS)[0]}, 0.3))
            for name, env in envs
        ]
        return min(times, key=lambda each: each[1])

    def case(slots, interface, run):
        return Case(
            f"Step {STEPS} times", counted(slots, "environment"), interface, run, lambda _: pendulum(slots)
        )

    trip = bench.enter_context(round_trips())
    yield case(64, "an empty stream", lambda: [trip() for _ in range(STEPS)])
    for slots in (1, 64, 640, 6400):
        for interface, run in steppers(bench, bench.task, slots, STEPS):
            yield case(slots, interface, run)

    from coevo.envs.sb3 import CoevoVecEnv

    for slots in (64, 640):
        (env := CoevoVecEnv(slots, task=bench.task)).reset()
        yield case(slots, "SB3 VecEnv", stepper(env.step, bench.task, slots, STEPS)[0])


def terrain(bench):
    @cache
    def peer_step(task):
        import terrain

        run, steps = terrain.peer(task, CORES)
        return seconds_of({"": run}) / steps

    def peer(task, steps, scored):
        steps = steps or scored.lengths.sum()
        return "pymunk" if task.body == "bike" else "EnvPool", steps * peer_step(task)

    # EnvPool's walker has only its own courses.
    for task in (WALKER, TerrainDistribution("bike", fixed=False).sample(bench.seed)):
        for slots in (1, 64, 640):
            feature, same = (
                f"Step the {task.body} {TERRAIN_STEPS} times",
                partial(peer, task, slots * TERRAIN_STEPS),
            )
            for interface, run in steppers(bench, task, slots, TERRAIN_STEPS):
                yield Case(feature, counted(slots, "environment"), interface, run, same)
        for policies in (4, 40, 400):
            population = random_population((task.observations, 50, 20, task.actions), policies, bench.seed)
            feature, same = f"Score on the {task.body}", partial(peer, task, None)
            for interface, way in {"Python": terrain_scoring.score, "gRPC": bench.client.score}.items():
                run = partial(way, task, population, seeds=range(bench.seed, bench.seed + 4))
                yield Case(feature, f"{policies} policies", interface, run, same, policies > 40)


def ppo(bench):
    from coevo.learners.ppo.algorithm import Ppo
    from coevo.learners.ppo.settings import PpoSettings

    family = family_of(WALKER)
    for slots in (4, 32, 320):
        batches = {
            "Python": family.open_batch(
                lambda _: [family.simulator(WALKER)], [WALKER.id], slots, "same-step"
            ),
            "gRPC": bench.enter_context(bench.client.play([WALKER], slots, "ppo", autoreset="same-step")),
        }
        for interface, batch in batches.items():
            learner = Ppo(WALKER.observations, WALKER.actions, seed=bench.seed)
            run = partial(learner.train, batch, PpoSettings.rollout // slots * slots, restart=False)
            yield Case(
                "PPO on the walker, a rollout",
                counted(slots, "environment"),
                interface,
                run,
                partial(bench.sb3, slots),
            )
    for steps in (10_000, 400_000, 4_000_000):
        run = partial(command, "train", "walker", f"--steps={steps}", f"--seed={bench.seed}", "--json")
        yield Case("PPO on the walker", f"{steps:,} steps", COMMAND, run, bench.sb3_process, steps > 10_000)
