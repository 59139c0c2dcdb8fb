"""A new kind of search. Run this file as you would `coevo`, with `search TASK --learner differential`."""

import numpy as np

from coevo.cli.main import main
from coevo.core.policy import Population, parameter_scales
from coevo.families.catalog import family_of
from coevo.learners.elitist import SEARCHES, SearchResult, on_cpu


def differential(job, settings):
    """Differential evolution: a child is one elite, moved along the difference between two others."""
    task, random = job.simulator.task, np.random.default_rng(job.seed)
    family, layers = family_of(task), settings.layers(task)
    starts, scales = family.search_starts(task, settings.episodes), parameter_scales(layers)
    weights, curve, steps = random.normal(0, scales, (settings.population, len(scales))), [], 0
    for _ in range(settings.generations):
        policies = Population(layers, weights)
        scores = family.score(job.simulator, policies, starts)
        elites = policies[np.argsort(-scores.mean_returns)[: settings.elites]]
        parent, first, second = random.choice(elites.weights, (3, settings.population))
        weights = parent + settings.mutation * (first - second)
        weights[: len(elites)] = elites.weights
        curve.append(scores.mean_returns.max())
        steps += int(scores.lengths.sum())
    return SearchResult(np.array(curve), elites, steps)


SEARCHES["differential"] = on_cpu(differential)

if __name__ == "__main__":
    main()
