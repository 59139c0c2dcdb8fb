"""A new learner. Run this file as you would `coevo`, with `search TASK --learner strategy`."""

import numpy as np

from coevo.cli.main import main
from coevo.core.policy import Population, parameter_scales
from coevo.families.catalog import family_of
from coevo.learners.catalog import LEARNERS, on_cpu
from coevo.learners.search import SearchResult


def strategy(job, settings):
    """An evolution strategy: each generation is drawn around the mean of the last one's elites."""
    task, random = job.simulator.task, np.random.default_rng(job.seed)
    family, layers = family_of(task), settings.layers(task)
    starts, scales = family.search_starts(task, settings.episodes), parameter_scales(layers)
    centre, spread, curve, steps = 0, scales, [], 0
    for _ in range(settings.generations):
        policies = Population(layers, random.normal(centre, spread, (settings.population, len(scales))))
        scores = family.score(job.simulator, policies, starts)
        elites = policies[np.argsort(-scores.mean_returns)[: settings.elites]]
        centre, spread = elites.weights.mean(axis=0), scales * settings.mutation
        curve.append(scores.mean_returns.max())
        steps += int(scores.lengths.sum())
    return SearchResult(np.array(curve), elites, steps)


LEARNERS["strategy"] = on_cpu(strategy)

if __name__ == "__main__":
    main()
