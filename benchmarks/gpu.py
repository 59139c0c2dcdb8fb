"""Scoring and searching on a CUDA GPU, beside JAX on the same card. Needs JAX's CUDA build."""

import os
import sys
from dataclasses import replace

import numpy as np
import peers
from harness import best_times, header, row
from numba import cuda

from coevo.core.breeding import random_population
from coevo.core.devices import device_name
from coevo.dynamics.builtin import TASK15
from coevo.dynamics.cuda.scoring import CudaScorer
from coevo.dynamics.hitmaps import hitmap
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score
from coevo.dynamics.starts import search_starts
from coevo.dynamics.task import HitmapSettings, Reward
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import SearchJob, SearchSettings

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
LAYERS = (3, 50, 20, 1)


def measure(treatment, searches):
    """Both sides score weights that are already on the card. JAX keeps its default, TF32 products."""
    simulator = simulator_for(replace(TASK15, reward=Reward(treatment)), "cuda")
    population, starts = random_population(LAYERS, 200 * searches, 1), search_starts(TASK15)
    scorer = CudaScorer([simulator] * searches, np.stack([starts] * searches), LAYERS, 200)
    weights = cuda.to_device(population.weights.reshape(searches, 200, -1))
    everyone = cuda.to_device(np.tile(np.arange(200, dtype=np.int32), (searches, 1)))
    jobs, settings = [SearchJob(simulator, seed) for seed in range(searches)], SearchSettings()

    def launch():
        scorer.launch(weights, everyone, 0, 200)
        cuda.synchronize()

    launch()
    expected = scorer.returns.copy_to_host().reshape(-1, 25)
    forms = peers.shortlist(peers.jax_forms(simulator, population, starts), expected, tolerance=0.02)
    ours = {
        "kernel": launch,
        "score": lambda: score(simulator, population, starts, "cuda"),
        "search": lambda: run_searches(jobs, settings, "cuda"),
    }
    times, steps = best_times({**ours, **forms}, 0.1, rounds=2), searches / 1e3
    jax, searched = peers.fastest(times, "JAX"), searches * settings.steps(200) / 1e9 / times["search"]
    row(
        treatment,
        searches,
        steps / times["kernel"],
        steps / jax,
        jax / times["kernel"],
        steps / times["score"],
        searched,
    )


def main():
    print(device_name("cuda"))
    header("Billion steps/s", "Searches", "coevo", "JAX", "Ratio", "With transfers", "Whole searches")
    for treatment in sys.argv[1:] or ("uniform", "analytic-stable", "empirical-stable"):
        for searches in (1, 250):
            measure(treatment, searches)
    seconds = best_times({"hitmap": lambda: hitmap(TASK15, HitmapSettings(), device="cuda")})["hitmap"]
    print(f"\nA full hitmap takes {seconds * 1e3:.0f} ms.")


if __name__ == "__main__":
    main()
