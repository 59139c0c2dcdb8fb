"""Feedback laws for the reference: small networks, found by the cross-entropy method.

Feedback pumps a weak pendulum and holds an unstable state for as long as an episode lasts, which a list of
actions is slow to learn.
"""

import numpy as np

from coevo.core.policy import Population, parameter_scales
from coevo.core.seeds import generator
from coevo.dynamics.scoring import Scorer
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import search_starts

HIDDEN = 8
GENERATIONS = 50
POPULATION = 64
ELITES = 8
STARTS = 15
# Noise that keeps the elites from closing in too soon, as a share of fresh weights' scales.
FIRST_SPREAD, LAST_SPREAD = 1.0, 0.1


def feedback_laws(simulator: Simulator) -> Population:
    """The best network of each generation. The last is the best of all on the search's own starts."""
    shape, random = simulator.task.shape, generator("feedback")
    layers = (shape.observations, HIDDEN, shape.actions)
    scorer = Scorer(simulator, layers, search_starts(simulator.task, STARTS))
    scales = parameter_scales(layers, simulator.task.observation_sizes)
    everyone = np.arange(POPULATION, dtype=np.int32)
    elites, champions = np.zeros((ELITES, len(scales)), np.float32), []
    for spread in np.linspace(FIRST_SPREAD, LAST_SPREAD, GENERATIONS, dtype=np.float32):
        noise = random.standard_normal((POPULATION, len(scales)), np.float32)
        weights = elites.mean(axis=0) + noise * (elites.std(axis=0) / 2 + spread * scales)
        weights[0] = elites[0]
        returns = scorer.score(weights, everyone).mean_returns
        elites = weights[np.argsort(-returns, kind="stable")[:ELITES]]
        champions.append(elites[0])
    return Population(layers, np.array(champions))
