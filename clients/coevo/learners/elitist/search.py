"""The elitist search: each generation keeps its best policies, and fills up with their mutated copies."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from coevo.core import pool
from coevo.core.breeding import check_size, mutate
from coevo.core.devices import DEVICES, device_name
from coevo.core.episodes import mean_in_order
from coevo.core.errors import InvalidArgument
from coevo.core.innovation import champion_generations
from coevo.core.policy import Population, parameter_scales
from coevo.families.base import AnySimulator, Task
from coevo.families.catalog import simulation_of
from coevo.learners.elitist.racing import Race
from coevo.learners.elitist.settings import SearchJob, SearchResult, SearchSettings


def check_device(task: Task, device: str, executor: Executor | None = None) -> None:
    """Refuse a device that the task's family has no kernels for, or that an executor's workers do not use."""
    if device in DEVICES and device not in simulation_of(task).devices:
        raise InvalidArgument(f"a {task.family} task is searched on the CPU; {device} is for dynamics tasks")
    if executor and device != "cpu":
        raise InvalidArgument("an executor's workers search on their CPUs; give it or a device, not both")


def run_searches(
    jobs: Sequence[SearchJob[AnySimulator]],
    settings: SearchSettings,
    device: str = "cpu",
    *,
    keep_champions: bool = False,
    advance: Callable[[int], None] = lambda generations: None,
    executor: Executor | None = None,
) -> list[SearchResult]:
    """Each job's result, which depends on neither the other jobs, the thread count nor the executor.

    `advance` is told, from any thread, of generations as they finish.
    """
    for job in jobs:
        check_device(job.simulator.task, device, executor)
        job.check(settings)
        check_size(settings.layers(job.simulator.task), settings.population)
    if device_name(device) != "cpu" and not settings.race:
        from coevo.learners.elitist.cuda import search_on_cuda

        results = search_on_cuda(cast(Sequence[SearchJob], jobs), settings, keep_champions, advance)
        return [_without_repeats(each) for each in results]
    search = partial(_search, settings=settings, keep_champions=keep_champions)
    if not executor:
        return pool.parallel_map(partial(search, advance=advance), jobs)
    results = []
    for result in executor.map(search, jobs):
        results.append(result)
        advance(settings.generations)
    return results


def _without_repeats(result: SearchResult) -> SearchResult:
    """The GPU keeps a champion for every generation, new or not."""
    if result.champions is None:
        return result
    return replace(result, champions=result.champions[champion_generations(result.curve).tolist()])


def _search(
    job: SearchJob[AnySimulator],
    settings: SearchSettings,
    keep_champions: bool,
    advance: Callable[[int], None] = lambda generations: None,
) -> SearchResult:
    task, elites = job.simulator.task, settings.elites
    layers, draws = settings.layers(task), job.draws(settings)
    family, steps = simulation_of(task), 0
    score = family.row_scorer(job.simulator, layers, family.search_starts(task, settings.episodes))
    scales = parameter_scales(layers, family.observation_sizes(task))
    noise_scales = scales * np.float32(settings.mutation)
    # Policies never move: `ranking` lists their rows from the best down.
    weights = np.zeros((settings.population, len(scales)), np.float32)
    ranking = np.arange(settings.population, dtype=np.int32)
    mutate(weights, ranking, ranking, scales, draws.keys[0])
    if job.inherited:
        weights[: len(job.inherited)] = job.inherited.weights
    returns, curve, champions = np.empty((settings.population, settings.episodes)), [], []
    racing = Race(score, returns)
    for generation in range(settings.generations):
        newcomers, parents = ranking[elites if generation else 0 :], ranking[draws.parents[generation]]
        if generation:
            mutate(weights, parents, newcomers, noise_scales, draws.keys[generation])
        if generation and settings.race:
            simulated = racing.run(weights, ranking[:elites], newcomers, parents)
        else:
            returns[newcomers], simulated = score(weights, newcomers, None)
        steps += simulated
        means = mean_in_order(returns)
        ranking = ranking[np.argsort(-means[ranking], kind="stable")]
        curve.append(means[ranking[0]])
        if keep_champions and (not generation or curve[generation] > curve[generation - 1]):
            champions.append(weights[ranking[0]].copy())
        advance(1)
    history = Population(layers, np.array(champions)) if champions else None
    return SearchResult(np.array(curve), Population(layers, weights[ranking[:elites]]), steps, history)
