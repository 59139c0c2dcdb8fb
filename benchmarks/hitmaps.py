"""A full hitmap on the CPU, beside JAX and beside one search."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import peers
from harness import best_times, header, on_cores, row

from coevo.dynamics.builtin import TASK15
from coevo.dynamics.grid import Grid
from coevo.dynamics.hitmaps import hitmap
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.task import HitmapSettings
from coevo.learners.elitist.search import run_searches
from coevo.learners.elitist.settings import SearchJob, SearchSettings

ANGLES, LEVELS, ACTIONS, STEPS = 300, 151, 41, 400


def jax_hitmap(task, count_each_step, cores, levels=ACTIONS):
    """One action at a time, so that the state stays in cache. Hits are added at each step or at the end."""
    starts = list(jnp.asarray(Grid(1, (ANGLES, LEVELS)).states().reshape(-1, 2).T))

    @jax.jit
    def count(action):
        def step(carry, _):
            state, counts = carry
            state = peers.advance(jnp, task, state, [action, *peers.observe(jnp, task.shape, state)])
            around = (state[0] * (ANGLES / math.tau) + 0.5).astype("int32")
            node = jnp.where(around < ANGLES, around, 0) * LEVELS + (state[1] * 75 + 75.5).astype("int32")
            if count_each_step:
                return (state, counts.at[node].add(1, mode="promise_in_bounds")), None
            return (state, counts), node

        (_, counts), nodes = jax.lax.scan(step, (starts, jnp.zeros(ANGLES * LEVELS, "int32")), length=STEPS)
        return counts if count_each_step else counts.at[nodes.ravel()].add(1, mode="promise_in_bounds")

    executor, actions = ThreadPoolExecutor(cores), np.linspace(-1, 1, levels, dtype=np.float32)
    return lambda: sum(executor.map(lambda action: np.asarray(count(action)), actions)).reshape(
        ANGLES, LEVELS
    )


def main(cores):
    header("Seconds", "Cores", "coevo", "JAX", "Ratio", "One search", "Share of a search")
    for name, task in (("Task 15", TASK15), ("A sampled task", Distribution().sample(2027))):
        ours = functools.partial(hitmap, task, HitmapSettings())
        forms = {f"JAX {each}": jax_hitmap(task, each, cores) for each in (True, False)}
        counts = ours()
        assert np.abs(forms["JAX True"]() - counts).sum() < 0.02 * counts.sum()
        search = functools.partial(run_searches, [SearchJob(simulator_for(task), 0)], SearchSettings())
        times = best_times({"coevo": ours, "search": search})
        seconds, peer = times["coevo"], peers.fastest(best_times(forms, rounds=1), "JAX")
        row(name, cores, seconds, peer, peer / seconds, times["search"], f"{seconds / times['search']:.0%}")


if __name__ == "__main__":
    on_cores(main)
