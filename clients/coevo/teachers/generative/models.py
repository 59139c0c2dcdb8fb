"""Small torch networks that a teacher trains, seeds and saves without touching any global state."""

import base64
import math
from collections.abc import Sequence

import numpy as np

from coevo.compute.tensors import torch


class Model:
    """Layers with weights of the given shapes, each (outputs, inputs, ...), and their Adam."""

    def __init__(
        self,
        shapes: Sequence[tuple[int, ...]],
        random: np.random.Generator,
        rate: float,
        betas: tuple[float, float] = (0.9, 0.99),
    ) -> None:
        self._shapes = [part for shape in shapes for part in (shape, shape[:1])]
        parts = [
            random.normal(0, (len(shape) > 1) * math.sqrt(2 / math.prod(shape[1:])), math.prod(shape))
            for shape in self._shapes
        ]
        # One vector, since the optimiser's time goes by the number of tensors.
        self.weights = torch.tensor(np.concatenate(parts), dtype=torch.float32, requires_grad=True)
        self._adam = torch.optim.Adam([self.weights], rate, betas, fused=True)
        moments = {name: torch.zeros_like(self.weights) for name in ("exp_avg", "exp_avg_sq")}
        self._adam.state[self.weights] = {"step": torch.zeros((), dtype=torch.float32), **moments}

    def layers(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Each layer's weights and biases."""
        flat = torch.split(self.weights, [math.prod(shape) for shape in self._shapes])
        parts = [part.view(shape) for part, shape in zip(flat, self._shapes, strict=True)]
        return list(zip(parts[::2], parts[1::2], strict=True))

    def descend(self, loss: torch.Tensor) -> None:
        (self.weights.grad,) = torch.autograd.grad(loss, self.weights)
        self._adam.step()

    def save(self) -> list[str]:
        return [base64.b64encode(each.numpy().astype("<f4").tobytes()).decode() for each in self._tensors()]

    def restore(self, saved: Sequence[str]) -> None:
        for tensor, text in zip(self._tensors(), saved, strict=True):
            tensor.numpy()[...] = np.frombuffer(base64.b64decode(text), "<f4").reshape(tensor.shape)

    def _tensors(self) -> list[torch.Tensor]:
        return [self.weights.detach(), *self._adam.state[self.weights].values()]
