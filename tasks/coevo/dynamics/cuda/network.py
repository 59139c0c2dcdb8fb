"""The policy network on CUDA, compiled for its layer sizes so that activations stay in registers.

Layers go in pairs: each unit of the first is added into the second's sums at once, and is never stored.
Sums run in the same order as on the CPU.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from coevo.core.arrays import Ints
from coevo.core.jit import inlined
from coevo.core.tiles import Rows, Tile, dot, fma, maximum, put, shifted, take_aligned

# (weights, inputs, a tile of zeros, outputs): writes the last layer's sums, before tanh.
Network = Callable[[Rows, Tile, Tile, Rows], None]
_Units = Callable[[Rows, Tile, Tile], Tile]


def padded(count: int) -> int:
    """Weights are loaded four at a time."""
    return -(-count // 4) * 4


def reading_order(layers: tuple[int, ...]) -> Ints:
    """A policy's parameter indices in the order in which the network reads them, padded with index 0."""
    matrices, start = [], 0
    for fan_in, fan_out in pairwise(layers):
        matrices.append(start + np.arange((fan_in + 1) * fan_out).reshape(fan_in + 1, fan_out))
        start += matrices[-1].size
    order = []
    for layer in range(0, len(matrices), 2):
        units = _pad(matrices[layer].T)
        if layer + 1 < len(matrices):
            following = _pad(matrices[layer + 1])
            order.append(following[-1])
            units = np.concatenate([units, following[:-1]], axis=1)
        order.append(units.ravel())
    return np.concatenate(order, dtype=np.int32)


def build_network(layers: tuple[int, ...], unroll: int) -> Network:
    """`unroll` units run without a branch between them, so that their loads overlap."""
    inputs, units = layers[:2]
    incoming = padded(inputs + 1)
    if len(layers) == 2:

        @inlined
        def last_layer(weights: Rows, signal: Tile, zero: Tile, outputs: Rows) -> None:
            for unit in range(units):
                outputs[unit] = dot(take_aligned(weights, unit * incoming, incoming), signal, inputs)

        return last_layer

    outgoing = padded(layers[2])
    following = _store if len(layers) == 3 else _after_relu(build_network(layers[2:], unroll))

    stride = incoming + outgoing

    @inlined
    def one_unit(weights: Rows, signal: Tile, sums: Tile) -> Tile:
        activation = maximum(dot(take_aligned(weights, 0, incoming), signal, inputs), 0.0)
        return fma(take_aligned(weights, incoming, outgoing), activation, sums)

    rounds, rest = divmod(units - 1, unroll)
    first_units, more_units = _repeated(one_unit, stride, rest + 1), _repeated(one_unit, stride, unroll)

    @inlined
    def two_layers(weights: Rows, signal: Tile, zero: Tile, outputs: Rows) -> None:
        sums = first_units(shifted(weights, outgoing), signal, take_aligned(weights, 0, outgoing) + zero)
        weights = shifted(weights, outgoing + (rest + 1) * stride)
        for _ in range(rounds):
            sums = more_units(weights, signal, sums)
            weights = shifted(weights, unroll * stride)
        following(weights, sums, zero, outputs)

    return two_layers


def _repeated(unit: _Units, stride: int, count: int) -> _Units:
    if count == 1:
        return unit
    half = _repeated(unit, stride, count // 2)
    offset, odd = count // 2 * stride, count % 2

    @inlined
    def units(weights: Rows, signal: Tile, sums: Tile) -> Tile:
        sums = half(shifted(weights, offset), signal, half(weights, signal, sums))
        return unit(shifted(weights, 2 * offset), signal, sums) if odd else sums

    return units


@inlined
def _store(weights: Rows, signal: Tile, zero: Tile, outputs: Rows) -> None:
    put(outputs, 0, signal)


def _after_relu(network: Network) -> Network:
    @inlined
    def rectified(weights: Rows, signal: Tile, zero: Tile, outputs: Rows) -> None:
        network(weights, maximum(signal, 0.0), zero, outputs)

    return rectified


def _pad(matrix: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % 4)])
