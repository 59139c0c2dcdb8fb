"""Scoring on the CPU, beside JAX, torch, NumPy and the core's multiply-add peak."""

from dataclasses import replace
from itertools import pairwise

import peers
from harness import best_times, header, on_cores, row

from coevo.core.breeding import random_population
from coevo.core.jit import kernel
from coevo.core.tiles import DEPTH, LANES, aligned_zeros, fma, put, rows, take
from coevo.dynamics.builtin import TASK15
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.scoring import score
from coevo.dynamics.starts import search_starts
from coevo.dynamics.task import Reward

PEAK_ROUNDS = 10**6


@kernel
def multiply_add(memory):
    tiles = rows(memory, LANES, DEPTH)
    sums, factor = take(tiles, 0, 4), rows(memory, LANES, 1)[0]
    for _ in range(PEAK_ROUNDS):
        sums = fma(factor, factor, sums)
    put(tiles, 4, sums)


def cases():
    """Name, task, hidden layers, policies, episodes."""
    uniform = replace(TASK15, reward=Reward())
    yield "The paper's generation", uniform, (50, 20), 200, 25
    yield "Ten times the policies, a sampled task", Distribution().sample(2027), (50, 20), 2000, 25
    yield "2 cyclic, 3 bounded, 2 actions", Distribution(Shape(2, 3, 2)).sample(2027), (50, 20), 200, 25
    yield "Layers 64-64", uniform, (64, 64), 200, 25
    yield "7 episodes", uniform, (50, 20), 200, 7
    yield "10 policies", uniform, (50, 20), 10, 25
    yield "One policy, 1,000 episodes", uniform, (50, 20), 1, 1000
    for treatment in ("analytic-stable", "analytic-saddle", "empirical-stable", "empirical-median"):
        yield f"Reward {treatment}", replace(TASK15, reward=Reward(treatment)), (50, 20), 200, 25


def measure(cores, name, task, hidden, size, episodes):
    layers = (task.shape.observations, *hidden, task.shape.actions)
    inputs = (simulator_for(task), random_population(layers, size, 1), search_starts(task, episodes))
    everyone = name.startswith("The paper")
    forms, expected = {}, score(*inputs).returns
    for make in (peers.jax_forms, peers.torch_forms, peers.numpy_forms) if everyone else (peers.jax_forms,):
        split = peers.split_over_threads(make, *inputs, cores) if 1 < cores <= size else {}
        forms |= peers.shortlist(make(*inputs) | split, expected)
    memory = aligned_zeros((8, DEPTH, LANES))
    memory[:] = 1e-3
    times = best_times({"coevo": lambda: score(*inputs), "peak": lambda: multiply_add(memory), **forms}, 0.4)
    steps, ours = size * episodes * task.steps / 1e6, times.pop("coevo")
    peak = (
        cores
        * PEAK_ROUNDS
        * 4
        * DEPTH
        * LANES
        / times.pop("peak")
        / sum(a * b for a, b in pairwise(layers))
        / 1e6
    )
    others = [steps / peers.fastest(times, library) if everyone else "" for library in ("torch", "NumPy")]
    jax = steps / peers.fastest(times, "JAX")
    row(name, cores, steps / ours, jax, *others, min(times.values()) / ours, f"{steps / ours / peak:.0%}")


def main(cores):
    header(
        "Million steps/s", "Cores", "coevo", "JAX", "torch", "NumPy", "Ratio to the fastest", "Share of peak"
    )
    for case in cases():
        measure(cores, *case)


if __name__ == "__main__":
    on_cores(main)
