"""The walker beside EnvPool's and the bike beside pymunk's, and how near both stay to Box2D.

Stepping uses random actions, and pays for observations, resets and new courses.
"""

import itertools
from functools import partial

import envpool
import numpy as np
from harness import best_times, header, on_cores, row, stepper
from terrain_checks import paired_steps, shaken
from terrain_peers import Box2DBike, OurBike, PymunkBike, clears, obstacle_cases, ride

from coevo.core.breeding import random_population
from coevo.terrain.builtin import BIKE, WALKER, WALKER_HARDCORE
from coevo.terrain.course import START
from coevo.terrain.episodes import TerrainBatch
from coevo.terrain.sampling import course_at
from coevo.terrain.scoring import score
from coevo.terrain.step import ground_of
from coevo.terrain.task import BODIES, TerrainTask

HARD_BIKE = TerrainTask("bike", course_at("bike", 1), name="bike, difficulty 1")
PEERS = {WALKER: "BipedalWalker-v3", WALKER_HARDCORE: "BipedalWalkerHardcore-v3", BIKE: None, HARD_BIKE: None}
SLOTS = (1, 32, 256, 4096)


def peer(task, cores):
    if task.body == "bike":
        # pymunk is given its courses ready made, and is credited with perfect scaling over processes.
        bike = PymunkBike(itertools.cycle([ground_of(task, seed).tolist() for seed in range(8)]))
        run, steps = stepper(lambda actions: bike.step(*actions[0].tolist()), task, 1, 2000)
        return run, steps * cores
    walkers = envpool.make(PEERS[task], "gymnasium", num_envs=64, num_threads=cores)
    walkers.reset()
    return stepper(walkers.step, task, 64, 50)


def stepping(cores):
    header(
        f"Thousand steps/s, {cores} core(s)", "peer", *(f"{each:,} slots" for each in SLOTS), "best / peer"
    )
    for task in PEERS:
        runs = {"peer": peer(task, cores)}
        for slots in SLOTS:
            batch = TerrainBatch(lambda ids, task=task: [task], [task.id], slots, "same-step")
            runs[slots] = stepper(batch.step, task, slots, 250 if task.body == "bike" else 50)
        times = best_times({name: run for name, (run, _) in runs.items()}, 0.4)
        theirs, *ours = (steps / times[name] / 1e3 for name, (_, steps) in runs.items())
        row(task.name, theirs, *ours, max(ours) / theirs)


def scoring(cores):
    header(f"Fused scoring, {cores} core(s)", "thousand steps/s")
    for task in (WALKER, BIKE):
        run = partial(
            score, task, random_population((task.observations, 50, 20, task.actions), 200, 0), range(5)
        )
        row(task.name, run().lengths.sum() / best_times({"": run}, 0.1, 2)[""] / 1e3)


def fidelity():
    header("Check", "result")
    apart = []
    for seed, speed in itertools.product(range(5), (4, 8, 12)):
        a, b = (ride(rider(ground_of(BIKE, seed)), speed, 0, START + 100) for rider in (OurBike, Box2DBike))
        apart.append(np.hypot(*(a[: len(b)] - b[: len(a)]).T[:2]).max())
    row(f"bike: farthest from Box2D in {len(apart)} rides of 100 m, mm", 1000 * float(max(apart)))
    agreed = [clears(OurBike, *case) == clears(Box2DBike, *case) for case in obstacle_cases()]
    row("bike: gap and stump cases that agree with Box2D", f"{sum(agreed)} of {len(agreed)}")
    errors = np.concatenate([paired_steps(seed, 0.3 * (seed % 2), 1000) for seed in range(16)]).max(axis=1)
    row(
        f"walker: of {len(errors):,} single steps, % within 0.001 of Box2D's",
        100 * float(np.mean(errors < 1e-3)),
    )
    for body in BODIES:
        depth, finite, _ = shaken(body, 10**6)
        row(
            f"{body}: a million random steps",
            f"{'finite' if finite else 'NOT finite'}, least clearance {-depth:.3f} m",
        )


def main(cores):
    stepping(cores)
    scoring(cores)
    if cores == 1:
        fidelity()


if __name__ == "__main__":
    on_cores(main)
