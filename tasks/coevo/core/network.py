"""The policy network on the CPU. Each lane has its own weights, and a tile's depth holds episodes."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

import numpy as np

from coevo.core.arrays import Floats, Ints
from coevo.core.jit import inlined
from coevo.core.tiles import Pointer, Rows, Tile, address, dot, fma, maximum, put, shifted, take, where_less
from coevo.core.vecmath import tanh

# The default task's observations. So few inputs stay in registers while all the units are computed.
_THIN = 3
_THIN_UNIT = _THIN + 1


@lru_cache(maxsize=16)
def reading_order(layers: tuple[int, ...]) -> Ints:
    """A policy's parameter indices in the order in which `forward` reads them.

    A layer's units go four at a time, then two, then one: first their biases, then each input's weights.
    A thin layer's go one at a time, each with its bias last.
    """
    order, start = [], 0
    for fan_in, fan_out in pairwise(layers):
        indices = start + np.arange((fan_in + 1) * fan_out).reshape(fan_in + 1, fan_out)
        biases_first = np.roll(indices, 1, axis=0)
        edges = [*range(0, fan_out + 1, 4), fan_out - fan_out % 2, fan_out]
        blocks = [biases_first[:, low:high].ravel() for low, high in pairwise(edges)]
        order += [indices.T.ravel()] if fan_in == _THIN else blocks
        start += indices.size
    return np.concatenate(order, dtype=np.int32)


@inlined
def load_weights(weights: Rows, population: Floats, policies: Ints, order: Ints, owners: Tile) -> None:
    """Give each lane the weights of the policy `policies[owner]`. Owners start at 0 and do not fall."""
    last = len(policies) - 1
    for first in range(0, len(policies), 4):
        a, b = address(population[policies[first]]), address(population[policies[min(first + 1, last)]])
        c, d = (
            address(population[policies[min(first + 2, last)]]),
            address(population[policies[min(first + 3, last)]]),
        )
        for place in range(len(order)):
            column = np.uint32(order[place])
            lanes = where_less(owners, first + 1, a[column], b[column])
            lanes = where_less(owners, first + 2, lanes, where_less(owners, first + 3, c[column], d[column]))
            weights[place] = where_less(owners, first, weights[place], lanes) if first else lanes


@inlined
def forward(
    layers: Pointer, count: int, weights: Rows, inputs: Rows, outputs: Rows, a: Rows, b: Rows
) -> None:
    """Run a network of `count` layer sizes. `a` and `b` hold the hidden layers in turn."""
    for layer in range(1, count):
        fan_in, fan_out = layers[layer - 1], layers[layer]
        # tanh saturates long before this floor, which spares the last layer a branch.
        least = -100.0 if layer == count - 1 else 0.0
        target = outputs if layer == count - 1 else a
        unit = 0
        if fan_in == _THIN:
            signal = take(inputs, 0, _THIN)
            while unit < fan_out:
                target[unit] = maximum(dot(take(weights, 0, _THIN_UNIT), signal, _THIN), least)
                weights, unit = shifted(weights, _THIN_UNIT), unit + 1
        while unit + 4 <= fan_out:
            put(target, unit, maximum(_four_sums(weights, inputs, fan_in), least))
            weights, unit = shifted(weights, 4 * (fan_in + 1)), unit + 4
        if unit + 2 <= fan_out:
            put(target, unit, maximum(_two_sums(weights, inputs, fan_in), least))
            weights, unit = shifted(weights, 2 * (fan_in + 1)), unit + 2
        if unit < fan_out:
            put(target, unit, maximum(_one_sum(weights, inputs, fan_in), least))
            weights = shifted(weights, fan_in + 1)
        inputs, a, b = a, b, a
    for unit in range(layers[count - 1]):
        outputs[unit] = tanh(outputs[unit])


def _summer(units: int) -> Callable[[Rows, Rows, int], Tile]:
    @inlined
    def sums(weights: Rows, inputs: Rows, fan_in: int) -> Tile:
        total = fma(take(weights, units, units), inputs[0], take(weights, 0, units))
        for source in range(1, fan_in):
            total = fma(take(weights, (source + 1) * units, units), inputs[source], total)
        return total

    return sums


_four_sums, _two_sums, _one_sum = _summer(4), _summer(2), _summer(1)
