"""The generalist's policy, from a state and its task's context to a preference among a few actions.

It never simulates. It sees the equations as they look from the present state: turned to its angle, mirrored
into one of eight equivalent forms, and in units of the task's own rates and reward.
"""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from coevo.compute.tensors import torch
from coevo.core.arrays import Doubles
from coevo.dynamics.context import LEAST_DEGREE, context_size, monomials
from coevo.dynamics.polynomial import Shape

Tensor = torch.Tensor

SHAPE, DEGREE = Shape(), LEAST_DEGREE
ACTIONS = np.linspace(-1, 1, 9)
# Any polynomial is a sum of waves cos(k C) or sin(k C), times A^i B^j. These are (k, whether a sine, i, j).
_WAVES = [
    (k, sine, i, j)
    for k, sine, i, j in itertools.product(range(DEGREE + 1), (0, 1), range(DEGREE + 1), range(DEGREE + 1))
    if k + i + j <= DEGREE and (k or not sine)
]
_K, _SINE, _I, _J = np.transpose(_WAVES)
_PARTNERS = [_WAVES.index((k, 1 - sine if k else 0, i, j)) for k, sine, i, j in _WAVES]
_ANGLES = np.linspace(0, math.tau, 8, endpoint=False)
_TINY = 1e-6


def _waves_at(*axes: ArrayLike) -> Doubles:
    """Each wave's value, as (waves, points), on a grid of angles, levels of B and actions."""
    angle, level, action = (each.ravel()[:, None] for each in np.meshgrid(*axes, indexing="ij"))
    return np.asarray(np.cos(_K * angle - _SINE * math.pi / 2) * level**_J * action**_I).T


def _waves_of_monomials() -> Doubles:
    axes = _ANGLES, np.linspace(-1, 1, DEGREE + 1), np.linspace(-1, 1, DEGREE + 1)
    angle, level, action = (each.ravel() for each in np.meshgrid(*axes, indexing="ij"))
    factors = np.array([action, np.sin(angle), np.cos(angle), level, np.ones_like(angle)])
    values = np.array([factors[list(each)].prod(axis=0) for each in monomials(SHAPE, DEGREE)])
    return np.asarray(values @ np.linalg.pinv(_waves_at(*axes)))


class View(torch.nn.Module):
    """What the network is shown. It has nothing to learn."""

    to_waves: Tensor
    squares: Tensor
    means: Tensor
    here: Tensor
    turning: Tensor
    around: Tensor
    orders: Tensor
    signs: Tensor
    odd: Tensor
    powers: Tensor
    unacted: Tensor

    def __init__(self) -> None:
        super().__init__()
        everywhere = _waves_at(_ANGLES, np.linspace(-0.875, 0.875, 8), np.linspace(-1, 1, 5))
        tables: dict[str, ArrayLike] = {
            "to_waves": _waves_of_monomials(),
            "squares": everywhere @ everywhere.T / everywhere.shape[1],
            "means": everywhere.mean(axis=1),
            "here": _waves_at([0.0], [1.0], ACTIONS),
            "turning": (_K * _SINE * (_I == 0))[:, None],
            "around": _waves_at(_ANGLES, [1.0], [-1.0, 0.0, 1.0]),
            "orders": _K,
            "signs": 1 - 2 * _SINE,
            "odd": np.array([_SINE, _J % 2, _I % 2]),
            "powers": _J,
            "unacted": _I == 0,
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32), persistent=False)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The features, both rates under each action, and whether the actions are mirrored."""
        sine, cosine, level = observations[:, : SHAPE.observations].T
        waves, sizes = self._normalised(observations[:, SHAPE.observations :])
        turns = torch.atan2(sine, cosine)[:, None, None] * self.orders
        waves = waves * turns.cos() + waves[:, :, _PARTNERS] * (turns.sin() * self.signs)
        waves, mirrored = self._mirrored(waves, level)
        level = level.abs()[:, None]
        local, at_wall = waves * _powers(level), level >= 1
        turning, rising = (local[:, :2] @ self.here).unbind(1)
        rates = torch.stack([turning, torch.where(at_wall, rising.clamp(max=0), rising)], 1)
        around = torch.unflatten(local @ self.around, 2, (len(_ANGLES), -1))
        slopes = waves * self.powers * _powers(level, less=1)
        parts = [
            *(2 * waves[:, :2], 2 * waves[:, 2, _I == 0], sizes[:, :2].clamp(min=0.03).log()),
            *(rates, around[:, :2], around[:, 2, :, 0], local @ self.turning, slopes @ self.here[:, ::4]),
            *(2 * level - 1, at_wall.float(), ((level - 1) * 8).exp()),
        ]
        return torch.cat([part.flatten(1) for part in parts], 1), rates, mirrored

    def _normalised(self, contexts: Tensor) -> tuple[Tensor, Tensor]:
        """Both rates and the centred reward as waves whose root mean square is 1, and what it was."""
        waves = torch.unflatten(contexts, 1, (3, -1)) @ self.to_waves
        waves[:, 2] *= self.unacted
        waves[:, 2, 0] -= waves[:, 2] @ self.means
        sizes = ((waves @ self.squares) * waves).sum(2).clamp(min=_TINY).sqrt()
        return waves / sizes[:, :, None], sizes

    def _mirrored(self, waves: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
        """Mirror C, B and A so that the angle rises, B is positive, and a larger action pushes it up."""
        rates = (waves[:, :2] * _powers(level[:, None])) @ self.here
        pushes, drift = rates[:, :, -1] - rates[:, :, 0], rates[:, 0].mean(1)
        push = torch.where(level < 0, -1, 1) * pushes[:, 1] + torch.where(drift < 0, -0.1, 0.1) * pushes[:, 0]
        flips = (torch.stack([drift, level, push], 1) < 0).float()
        of_rates = 1 - 2 * torch.nn.functional.pad(flips[:, :2], (0, 1))
        of_waves = 1 - 2 * (flips @ self.odd % 2)
        return waves * of_waves[:, None] * of_rates[:, :, None], flips[:, 2] > 0


def _powers(level: Tensor, less: int = 0) -> Tensor:
    """For each wave, its power of B."""
    powers: Tensor = torch.linalg.vander(level, N=DEGREE + 1)
    return powers[:, :, np.maximum(_J - less, 0)]


class Network(torch.nn.Module):
    """Besides a preference for each action, it says how much a rise in each variable is worth.

    An action's worth is then mostly its rates times those two prices, as in Pontryagin's principle. So the
    network need not learn where the best action jumps.
    """

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.view = View()
        inputs = self.view(torch.zeros(1, SHAPE.observations + context_size(SHAPE, DEGREE)))[0].shape[1]
        self.entry, self.exit = torch.nn.Linear(inputs, width), torch.nn.Linear(width, 3 + len(ACTIONS))
        self.gates = torch.nn.ModuleList(torch.nn.Linear(width, 2 * width) for _ in range(blocks))
        self.mixers = torch.nn.ModuleList(torch.nn.Linear(width, width) for _ in range(blocks))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's logit, and the value of the state to this policy, in standard rewards."""
        with torch.no_grad():
            features, rates, mirrored = self.view(observations)
        signal = self.entry(features)
        for gate, mixer in zip(self.gates, self.mixers, strict=True):
            first, second = gate(torch.nn.functional.layer_norm(signal, signal.shape[1:])).chunk(2, dim=1)
            signal = signal + mixer(torch.nn.functional.silu(first) * second)
        values, prices, preferences = self.exit(signal).tensor_split([1, 3], dim=1)
        rates = rates - rates.mean(2, keepdim=True)
        spread = rates.square().mean(2, keepdim=True).sqrt() + 0.1
        logits = (prices[:, :, None] * rates / spread).sum(1) + preferences
        return torch.where(mirrored[:, None], logits.flip(1), logits), values[:, 0]
