"""Policies as plain data: feed-forward networks with relu hidden layers and a tanh output."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import Floats, finite_array
from coevo.core.errors import InvalidArgument, check_count

DEFAULT_HIDDEN = (50, 20)
MAX_LAYERS = 16
MAX_UNITS = 2048
MAX_PARAMETERS = 2**21
MAX_WEIGHT = 1e9
BIAS_SCALE = 0.3
# Smaller inputs would need weights near the limit.
MIN_INPUT_SIZE = 1e-6


def parameter_count(layers: Sequence[int]) -> int:
    """The length of one policy's weight vector. Layer sizes past the limits are refused."""
    check_count("the number of layers, with input and output,", len(layers), 2, MAX_LAYERS)
    for size in layers:
        check_count("a layer's size", size, 1, MAX_UNITS)
    count = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(layers))
    check_count("the number of a policy's parameters", count, 1, MAX_PARAMETERS)
    return count


def parameter_scales(layers: Sequence[int], input_sizes: Sequence[float] = ()) -> Floats:
    """The standard deviation of each parameter in a fresh policy. Inputs have a size of 1 by default."""
    parts = []
    for fan_in, fan_out in pairwise(layers):
        parts += [np.full(fan_in * fan_out, fan_in**-0.5), np.full(fan_out, BIAS_SCALE)]
    if input_sizes:
        parts[0] /= np.repeat(np.maximum(input_sizes, MIN_INPUT_SIZE), layers[1])
    return np.concatenate(parts, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Population:
    """One or more policies of the same layer sizes, one to a row of `weights`.

    A row holds, for each layer in turn, its (inputs, outputs) matrix in row-major order and then its biases.
    """

    layers: tuple[int, ...]
    weights: Floats

    def __post_init__(self) -> None:
        count = parameter_count(self.layers)
        weights = finite_array("weights", self.weights, np.float32)
        if weights.ndim != 2 or weights.shape[1] != count or not len(weights):
            raise InvalidArgument(
                f"layers {tuple(self.layers)} need weights of shape (policies, {count}), not {weights.shape}"
            )
        if weights.max() > MAX_WEIGHT or weights.min() < -MAX_WEIGHT:
            raise InvalidArgument(f"weights must lie within +-{MAX_WEIGHT:g}")
        object.__setattr__(self, "layers", tuple(map(int, self.layers)))
        object.__setattr__(self, "weights", weights)

    @staticmethod
    def join(populations: Sequence[Population]) -> Population:
        """All the policies of several populations, in order."""
        if len({population.layers for population in populations}) != 1:
            raise InvalidArgument("only populations of the same layer sizes can be joined")
        return Population(populations[0].layers, np.concatenate([each.weights for each in populations]))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: int | slice | Sequence[int]) -> Population:
        return Population(self.layers, np.array(self.weights[rows], ndmin=2))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Population) and self.id == other.id

    @property
    def id(self) -> str:
        """A hash of the layer sizes and weights."""
        digest = hashlib.sha256(repr(self.layers).encode())
        digest.update(self.weights.astype("<f4", copy=False).data)
        return digest.hexdigest()[:32]

    def check_fit(self, observations: int, actions: int) -> None:
        """Refuse policies that do not fit a task."""
        if (self.layers[0], self.layers[-1]) != (observations, actions):
            raise InvalidArgument(
                f"this task has {observations} observations and {actions} actions, which must be the first "
                f"and last of a policy's layers; these are {self.layers}"
            )

    def matrices(self) -> list[tuple[Floats, Floats]]:
        """Each layer's weights (policies, inputs, outputs) and biases (policies, outputs), as views."""
        layers, start = [], 0
        for fan_in, fan_out in pairwise(self.layers):
            middle = start + fan_in * fan_out
            matrix = self.weights[:, start:middle].reshape(-1, fan_in, fan_out)
            start = middle + fan_out
            layers.append((matrix, self.weights[:, middle:start]))
        return layers

    def act(self, observations: ArrayLike) -> Floats:
        """Every policy's actions (policies, batch, outputs) for a batch of observations, in NumPy."""
        signal = np.array(observations, np.float32, ndmin=2)
        for depth, (matrix, biases) in enumerate(self.matrices()):
            signal = (np.maximum(signal, 0) if depth else signal) @ matrix + biases[:, None]
        return np.tanh(signal)
