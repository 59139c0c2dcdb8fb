import math

import numpy as np
import pytest
from scipy import stats

from coevo.core.breeding import mutate, random_population
from coevo.core.jit import kernel
from coevo.core.tiles import LANES, rows
from coevo.core.vecmath import scaled_exp, sin_cos, tanh, wrap


@kernel
def elementary(values, results):
    source, target = rows(values, LANES, 1), rows(results, LANES, 1)
    count = len(values) // LANES
    for index in range(count):
        angle = wrap(source[index])
        target[index] = angle
        target[count + index], target[2 * count + index] = sin_cos(angle)
        target[3 * count + index] = tanh(source[index])
        target[4 * count + index] = scaled_exp(angle, -1.0)


def evaluate(values):
    results = np.empty((5, len(values)), np.float32)
    elementary(values.astype(np.float32), results)
    return results.astype(np.float64)


def test_elementary_functions_keep_their_stated_error():
    values = np.linspace(-12, 12, 64_000, dtype=np.float32).astype(np.float64)
    angle, sine, cosine, tangent, exponential = evaluate(values)
    assert np.abs(np.exp(1j * angle) - np.exp(1j * values)).max() < 1e-6
    assert np.abs(sine - np.sin(angle)).max() < 3e-7
    assert np.abs(cosine - np.cos(angle)).max() < 3e-7
    assert np.abs(tangent - np.tanh(values)).max() < 3e-7
    assert np.abs(exponential / np.exp(-angle) - 1).max() < 6e-7


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 1e30, -1e-30])
def test_no_input_gives_an_angle_or_action_out_of_range(value):
    angle, _, _, tangent, _ = evaluate(np.full(16, value))
    assert ((angle >= 0) & (angle <= np.float32(math.tau))).all()
    assert (np.abs(tangent) <= 1).all()


def test_fresh_policies_are_independent_normals_of_the_stated_scales():
    population = random_population((3, 50, 20, 1), 400, seed=1)
    for matrix, biases in population.matrices():
        assert stats.kstest(matrix.ravel() * math.sqrt(matrix.shape[1]), "norm").pvalue > 0.001
        assert stats.kstest(biases.ravel() / 0.3, "norm").pvalue > 0.001
    weights = population.weights
    for first, second in ((weights[1:], weights[:-1]), (weights[:, 1:], weights[:, :-1])):
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.01
    assert (
        population
        == random_population((3, 50, 20, 1), 400, seed=1)
        != random_population((3, 50, 20, 1), 400, 2)
    )


def test_mutation_changes_every_weight_of_the_children_and_nothing_else():
    weights = random_population((3, 50, 1), 4, seed=0).weights
    before = weights.copy()
    scales = np.full(weights.shape[1], 0.01, np.float32)
    mutate(weights, np.array([3], np.int32), np.array([1], np.int32), scales, np.array([5, 6], np.uint32))
    assert (weights[[0, 2, 3]] == before[[0, 2, 3]]).all()
    assert (weights[1] != before[3]).all()
    assert np.std(weights[1] - before[3]) == pytest.approx(0.01, rel=0.2)
