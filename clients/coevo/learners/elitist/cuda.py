"""Many elitist searches in one launch, with selection and mutation on the GPU."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numba import cuda

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.breeding import Keys
from coevo.core.jit import cuda_kernel
from coevo.core.policy import Population, parameter_count, parameter_scales
from coevo.core.tiles import fma, rows
from coevo.core.vecmath import normal
from coevo.dynamics.cuda.scoring import CudaScorer
from coevo.dynamics.cuda.turns import gpu_turn
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.starts import search_starts
from coevo.learners.elitist.settings import SearchJob, SearchResult, SearchSettings

_BATCH_BYTES = 2**30
_THREADS = 128
_REPORTS = 10  # Waits for the GPU in a batch, to show progress and to notice cancellation.


def search_on_cuda(
    jobs: Sequence[SearchJob], settings: SearchSettings, keep_champions: bool, advance: Callable[[int], None]
) -> list[SearchResult]:
    """`run_searches` for checked jobs, in batches of one shape."""
    by_shape: dict[tuple[Shape, bool, tuple[float, ...]], list[int]] = defaultdict(list)
    for index, job in enumerate(jobs):
        task = job.simulator.task
        by_shape[task.shape, bool(task.system), task.observation_sizes].append(index)
    results: dict[int, SearchResult] = {}
    for (shape, _, _), indices in by_shape.items():
        policies = settings.population + keep_champions * settings.generations
        words = policies * parameter_count(settings.layers(shape))
        words += settings.population * (3 * settings.episodes + settings.generations)
        size = max(1, _BATCH_BYTES // (4 * words))
        for first in range(0, len(indices), size):
            batch = indices[first : first + size]
            found = _search_batch([jobs[index] for index in batch], settings, keep_champions, advance)
            results.update(zip(batch, found, strict=True))
    return [results[index] for index in range(len(jobs))]


@gpu_turn()
def _search_batch(
    jobs: list[SearchJob], settings: SearchSettings, keep_champions: bool, advance: Callable[[int], None]
) -> list[SearchResult]:
    count, size, elites, generations = len(jobs), settings.population, settings.elites, settings.generations
    layers = settings.layers(jobs[0].simulator.task.shape)
    starts = np.stack([search_starts(job.simulator.task, settings.episodes) for job in jobs])
    scorer = CudaScorer([job.simulator for job in jobs], starts, layers, size)
    draws = [job.draws(settings) for job in jobs]
    keys, parents = (cuda.to_device(np.stack(each)) for each in zip(*draws, strict=True))
    scales = parameter_scales(layers, jobs[0].simulator.task.observation_sizes)
    fresh_scales, noise_scales = (
        cuda.to_device(scales),
        cuda.to_device(scales * np.float32(settings.mutation)),
    )
    weights = cuda.device_array((count, size, len(scales)), np.float32)
    ranking, next_ranking = (
        cuda.to_device(np.tile(np.arange(size, dtype=np.int32), (count, 1))) for _ in range(2)
    )
    means, curves = (
        cuda.device_array((count, size), np.float64),
        cuda.device_array((count, generations), np.float64),
    )
    kept = cuda.device_array((count, elites + keep_champions * generations, len(scales)), np.float32)
    reported = 0
    for generation in range(generations):
        first = elites if generation else 0
        _breed[count * (size - first), _THREADS](
            weights, ranking, parents, keys, noise_scales if generation else fresh_scales, generation, first
        )
        for index, job in enumerate(jobs if not generation else []):
            if job.inherited:
                weights[index, : len(job.inherited)].copy_to_device(job.inherited.weights)
        scorer.launch(weights, ranking, first, size - first)
        _select[count, _THREADS](scorer.returns, means, ranking, next_ranking, curves, generation)
        ranking, next_ranking = next_ranking, ranking
        if keep_champions:
            _keep[count, _THREADS](weights, ranking, kept, elites + generation, 1)
        if (generation + 1) * _REPORTS // generations > reported * _REPORTS // generations:
            cuda.synchronize()
            pool.check_cancelled()
            advance(count * (generation + 1 - reported))
            reported = generation + 1
    _keep[count, _THREADS](weights, ranking, kept, 0, elites)
    return [
        SearchResult(
            curve,
            Population(layers, policies[:elites]),
            settings.steps(job.simulator.task.steps),
            Population(layers, policies[elites:]) if keep_champions else None,
        )
        for job, curve, policies in zip(jobs, curves.copy_to_host(), kept.copy_to_host(), strict=True)
    ]


@cuda_kernel
def _breed(
    weights: Floats, ranking: Ints, parents: Ints, keys: Keys, scales: Floats, generation: int, first: int
) -> None:
    """A block for each policy from rank `first` down. In generation 0 they have no parents."""
    counter = cuda.local.array(1, np.uint32)
    newcomers = ranking.shape[1] - first
    job, place = cuda.blockIdx.x // newcomers, cuda.blockIdx.x % newcomers
    child = rows(weights[job, ranking[job, first + place]], 1, 1)
    parent = rows(weights[job, ranking[job, parents[job, generation, place] if generation else 0]], 1, 1)
    for column in range(cuda.threadIdx.x, len(scales), _THREADS):
        counter[0] = place * len(scales) + column
        noise = normal(rows(counter, 1, 1)[0], keys[job, generation, 0], keys[job, generation, 1])
        child[column] = fma(noise, scales[column], parent[column]) if generation else noise * scales[column]


@cuda_kernel
def _select(
    returns: Doubles, means: Doubles, ranking: Ints, next_ranking: Ints, curves: Doubles, generation: int
) -> None:
    """A block for each search: a stable sort by mean return, in which each policy counts its betters."""
    job, size, episodes = cuda.blockIdx.x, ranking.shape[1], returns.shape[2]
    for place in range(cuda.threadIdx.x, size, _THREADS):
        total = 0.0
        for episode in range(episodes):
            total += returns[job, ranking[job, place], episode]
        means[job, place] = total / episodes
    cuda.syncthreads()
    for place in range(cuda.threadIdx.x, size, _THREADS):
        mean, rank = means[job, place], 0
        for other in range(size):
            if means[job, other] > mean or (means[job, other] == mean and other < place):
                rank += 1
        next_ranking[job, rank] = ranking[job, place]
        if rank == 0:
            curves[job, generation] = mean


@cuda_kernel
def _keep(weights: Floats, ranking: Ints, kept: Floats, first: int, count: int) -> None:
    """A block for each search: copy its best policies."""
    job = cuda.blockIdx.x
    for rank in range(count):
        for column in range(cuda.threadIdx.x, weights.shape[2], _THREADS):
            kept[job, first + rank, column] = weights[job, ranking[job, rank], column]
