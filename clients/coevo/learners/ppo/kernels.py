"""PPO's networks, advantages, gradient and optimiser, compiled.

A network is a run of float32 weights: for each layer its (inputs, outputs) matrix, then its biases. Its
`sizes` are padded to whole vectors. The padding's weights are 0 and get no gradient. Samples pass through all
the layers, forth and back, in chunks that stay in the cache.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.core.episodes import Bools, Longs
from coevo.core.jit import inlined, kernel
from coevo.core.tiles import LANES, Rows, Tile, address, aligned_zeros, fma, maximum, rows, where_less

POLICY, VALUE = range(2)
MAX_LOG_RATIO = 20.0
_MEAN_DECAY, _SIZE_DECAY, _EPSILON, _NEGLIGIBLE = 0.9, 0.999, 1e-5, 1e-30
_CHUNK = 64
# Vectors across a block of four rows, such that its sums stay in registers.
_WIDE = 4 if LANES == 16 else 2
# How a product ends: plus biases, that through relu, added to the target, or back through the target's relu.
_LINEAR, _RELU, _ADD, _GATE = range(4)


class Samples(NamedTuple):
    """A rollout with a row per step. Actions are before tanh, and log probabilities lack their constant."""

    observations: Floats
    actions: Floats
    log_probabilities: Floats
    advantages: Floats
    targets: Floats


class Workspace(NamedTuple):
    """By layer: its padded size, where its weights start, a chunk of its signals, and its matrix turned."""

    sizes: Longs
    starts: Longs
    signals: Floats
    turned: Floats


def workspace(layers: Sequence[int]) -> Workspace:
    """The padding is the same on every CPU, so checkpoints can move between them."""
    sizes = np.array([layers[0] + -layers[0] % 4, *(size + -size % 16 for size in layers[1:])], np.int64)
    starts = np.cumsum([0, *((sizes[:-1] + 1) * sizes[1:])])
    signals = aligned_zeros((len(sizes), _CHUNK * int(sizes.max())))
    return Workspace(sizes, starts, signals, aligned_zeros((int(starts[-1]),)))


@kernel
def infer(
    weights: Floats, work: Workspace, normaliser: Floats, observations: Floats, outputs: Floats
) -> None:
    """One network's outputs for each observation."""
    for first in range(0, len(observations), _CHUNK):
        count = min(_CHUNK, len(observations) - first)
        for row in range(count):
            _take_in(work, normaliser, observations, first + row, row)
        last = _forward(weights, work, count)
        for row in range(count):
            for unit in range(outputs.shape[1]):
                outputs[first + row, unit] = last[row * work.sizes[-1] + unit]


@kernel
def estimate_advantages(
    rewards: Floats, values: Floats, ends: Bools, discount: float, gae_lambda: float
) -> Floats:
    """GAE by step and slot. `values` has one more row, for the observations after the last step."""
    advantages = np.zeros(values.shape, np.float32)
    for step in range(len(rewards) - 1, -1, -1):
        for slot in range(rewards.shape[1]):
            future = (
                0.0 if ends[step, slot] else values[step + 1, slot] + gae_lambda * advantages[step + 1, slot]
            )
            advantages[step, slot] = rewards[step, slot] + discount * future - values[step, slot]
    return advantages[:-1]


@kernel
def discounted_sums(rewards: Floats, ends: Bools, discount: float) -> Floats:
    """The running discounted sum of each episode's rewards, whose spread sets the scale of rewards."""
    sums = rewards.copy()
    for step in range(1, len(rewards)):
        for slot in range(rewards.shape[1]):
            if not ends[step - 1, slot]:
                sums[step, slot] += discount * sums[step - 1, slot]
    return sums


@kernel
def column_moments(values: Floats) -> tuple[Doubles, Doubles]:
    """Each column's mean and variance. Sums are taken about the first row, lest a large mean drown them."""
    first = values[0].astype(np.float64)
    sums, squares = np.zeros_like(first), np.zeros_like(first)
    for row in range(len(values)):
        for column in range(len(first)):
            apart = values[row, column] - first[column]
            sums[column] += apart
            squares[column] += apart * apart
    means = sums / len(values)
    return first + means, np.maximum(squares / len(values) - means * means, 0.0)


@kernel
def differentiate(
    parameters: Floats,
    work: Workspace,
    normaliser: Floats,
    samples: Samples,
    chosen: Longs,
    network: int,
    share: float,
    clip: float,
    value_weight: float,
    gradient: Floats,
) -> None:
    """One network's part of the gradient of `Ppo.loss`, from samples that each count for `share`.

    The parameters are the policy, the value network and the log noise, which goes with the policy.
    """
    size, width, actions = work.starts[-1], work.sizes[-1], samples.actions.shape[1]
    weights, log_noise = parameters[network * size :], parameters[2 * size :]
    precision, deviations = np.exp(-log_noise), np.zeros(actions, np.float32)
    normalising, noise_slopes = log_noise.sum(), np.zeros(actions, np.float32)
    gradient[network * size : (network + 1) * size] = 0
    _turn(weights, work)
    for first in range(0, len(chosen), _CHUNK):
        count = min(_CHUNK, len(chosen) - first)
        for row in range(count):
            _take_in(work, normaliser, samples.observations, chosen[first + row], row)
        # Each output is replaced by the loss's slope along it.
        last = _forward(weights, work, count)
        for row in range(count):
            sample, at = chosen[first + row], row * width
            if network == VALUE:
                last[at] = 2 * value_weight * share * (last[at] - samples.targets[sample])
                continue
            log_ratio = -normalising - samples.log_probabilities[sample]
            for unit in range(actions):
                deviations[unit] = (samples.actions[sample, unit] - last[at + unit]) * precision[unit]
                log_ratio -= np.float32(0.5) * deviations[unit] ** 2
            ratio, advantage = math.exp(log_ratio), samples.advantages[sample]
            held = (ratio - 1) * math.copysign(1, advantage) > clip or log_ratio > MAX_LOG_RATIO
            slope = np.float32(0 if held else -advantage * ratio * share)
            for unit in range(actions):
                last[at + unit] = slope * deviations[unit] * precision[unit]
                noise_slopes[unit] += slope * (deviations[unit] ** 2 - np.float32(1))
        _backward(work, count, 1 if network == VALUE else actions, gradient[network * size :])
    if network == POLICY:
        gradient[2 * size :] = noise_slopes


@kernel
def descend(
    parameters: Floats, gradient: Floats, moments: Floats, step: float, rate: float, max_gradient: float
) -> None:
    """Step number `step` of Adam (Kingma and Ba, 2015), on a gradient that is cut to the norm given."""
    vectors, lanes = rows(gradient, LANES, 1), np.zeros(LANES, np.float32)
    squares = rows(lanes, LANES, 1)[0]
    for place in range(len(gradient) // LANES):
        squares = fma(vectors[place], vectors[place], squares)
    rows(lanes, LANES, 1)[0] = squares
    norm = math.sqrt(lanes.sum() + np.square(gradient[len(gradient) // LANES * LANES :]).sum())
    cut, means, sizes = np.float32(min(1, max_gradient / norm)), moments[0], moments[1]
    pace = np.float32(rate / (1 - _MEAN_DECAY**step))
    unbias = np.float32((1 - _SIZE_DECAY**step) ** -0.5)
    for place in range(len(parameters)):
        slope = cut * gradient[place]
        mean = means[place] + np.float32(1 - _MEAN_DECAY) * (slope - means[place])
        size = sizes[place] + np.float32(1 - _SIZE_DECAY) * (slope * slope - sizes[place])
        # A dead unit's moments would decay into subnormal numbers, which are slow.
        means[place] = mean if abs(mean) > np.float32(_NEGLIGIBLE) else np.float32(0)
        sizes[place] = max(size, np.float32(_NEGLIGIBLE))
        parameters[place] -= pace * mean / (np.sqrt(size) * unbias + np.float32(_EPSILON))


@inlined
def _take_in(work: Workspace, normaliser: Floats, observations: Floats, sample: int, row: int) -> None:
    inputs, first = address(work.signals), row * work.sizes[0]
    for unit in range(observations.shape[1]):
        inputs[first + unit] = (observations[sample, unit] - normaliser[0, unit]) * normaliser[1, unit]


@kernel
def _forward(weights: Floats, work: Workspace, count: int) -> Floats:
    sizes, signals, depth = work.sizes, work.signals, len(work.sizes) - 1
    for layer in range(depth):
        fan_in, fan_out, matrix = sizes[layer], sizes[layer + 1], weights[work.starts[layer] :]
        ending = _RELU if layer < depth - 1 else _LINEAR
        _product(signals[layer], fan_in, 1, matrix, signals[layer + 1], count, fan_in, fan_out, ending)
    return signals[depth]  # type: ignore[no-any-return]


@kernel
def _backward(work: Workspace, count: int, outputs: int, gradient: Floats) -> None:
    """Add a chunk's share to a network's gradient. Each layer's signals give way to their slopes."""
    sizes, signals = work.sizes, work.signals
    for layer in range(len(sizes) - 2, -1, -1):
        fan_in, fan_out, start, slopes = (
            sizes[layer],
            sizes[layer + 1],
            work.starts[layer],
            signals[layer + 1],
        )
        _product(signals[layer], 1, fan_in, slopes, gradient[start:], fan_in, count, fan_out, _ADD)
        biases, vectors = rows(gradient[start + fan_in * fan_out :], LANES, 1), rows(slopes, LANES, 1)
        for column in range(fan_out // LANES):
            total = biases[column]
            for row in range(count):
                total = total + vectors[row * (fan_out // LANES) + column]
            biases[column] = total
        if layer:
            used = outputs if layer == len(sizes) - 2 else fan_out
            _product(slopes, fan_out, 1, work.turned[start:], signals[layer], count, used, fan_in, _GATE)


@inlined
def _turn(weights: Floats, work: Workspace) -> None:
    """Transpose the matrices that slopes pass back through."""
    source, turned = address(weights), address(work.turned)
    for layer in range(1, len(work.sizes) - 1):
        fan_in, fan_out, start = work.sizes[layer], work.sizes[layer + 1], work.starts[layer]
        for unit in range(fan_out):
            for other in range(fan_in):
                turned[start + unit * fan_in + other] = source[start + other * fan_out + unit]


@kernel
def _product(
    a: Floats,
    down: int,
    along: int,
    b: Floats,
    target: Floats,
    height: int,
    inner: int,
    width: int,
    ending: int,
) -> None:
    """(height, inner) times (inner, width). `down` and `along` are the strides of `a`.

    Rows go four at a time, so up to three past `height` are written too.
    """
    if width % (_WIDE * LANES):
        _narrow_product(a, down, along, b, target, height, inner, width, ending)
    else:
        _wide_product(a, down, along, b, target, height, inner, width, ending)


def _multiplier(depth: int) -> Callable[..., None]:
    @inlined
    def multiply(
        a: Floats,
        down: int,
        along: int,
        b: Floats,
        target: Floats,
        height: int,
        inner: int,
        width: int,
        ending: int,
    ) -> None:
        left, right, out = address(a), rows(b, LANES, depth), rows(target, LANES, depth)
        columns = width // (depth * LANES)
        for column in range(columns):
            start = (
                right[inner * columns + column] if ending <= _RELU else where_less(right[0], 0.0, 0.0, 0.0)
            )
            for row in range(0, height, 4):
                first = second = third = fourth = start
                for term in range(inner):
                    vectors, at = right[term * columns + column], row * down + term * along
                    first, second = fma(left[at], vectors, first), fma(left[at + down], vectors, second)
                    third = fma(left[at + 2 * down], vectors, third)
                    fourth = fma(left[at + 3 * down], vectors, fourth)
                _finish(out, row * columns + column, first, ending)
                _finish(out, (row + 1) * columns + column, second, ending)
                _finish(out, (row + 2) * columns + column, third, ending)
                _finish(out, (row + 3) * columns + column, fourth, ending)

    return multiply


_narrow_product, _wide_product = _multiplier(1), _multiplier(_WIDE)


@inlined
def _finish(out: Rows, place: int, sums: Tile, ending: int) -> None:
    if ending == _RELU:
        out[place] = maximum(sums, 0.0)
    elif ending == _ADD:
        out[place] = out[place] + sums
    elif ending == _GATE:
        out[place] = where_less(0.0, out[place], sums, 0.0)
    else:
        out[place] = sums
