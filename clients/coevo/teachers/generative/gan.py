"""A conditional GAN that generates courses of a requested class."""

from itertools import pairwise
from typing import Any

import numpy as np

from coevo.compute.tensors import one_thread, torch
from coevo.core.seeds import generator
from coevo.records.content import JsonObject
from coevo.spaces.base import Box, inside
from coevo.teachers.generative.labelling import CLASSES, Classes, LabellingTeacher, thirds
from coevo.teachers.generative.models import Model
from coevo.teachers.generative.regression import regress
from coevo.teachers.points import Pick, picks_at

HIDDEN = (48, 48)
BATCH = 192
EXAMPLES = 3000
UPDATES = 30


class GanTeacher(LabellingTeacher):
    """Generates points of the course space, and trains a little in every round.

    Three things make it work: outputs are bounded to the space, one network serves all classes, and there are
    thousands of examples. One episode is too noisy a label to tell thirds apart, so the examples are fresh
    samples, classed by a regression on the latest labels.
    """

    def __init__(self, space: Box, size: int, seed: int, **labelling: Any) -> None:
        super().__init__(space, size, seed, **labelling)
        random, inputs = generator(seed, "gan"), space.dimensions + len(CLASSES)
        self._generator = _perceptron((inputs, *HIDDEN, space.dimensions), random, learning_rate=0.001)
        self._critic = _perceptron((inputs, *HIDDEN, 1), random, learning_rate=0.004)
        with torch.no_grad():
            self._generator.layers()[-1][0].mul_(0.1)

    def generate(self, classes: Classes, random: np.random.Generator) -> list[Pick]:
        with one_thread(), torch.no_grad():
            fakes = self._fakes(_one_hot(classes), random).numpy().astype(np.float64)
        return picks_at(inside((fakes + 1) / 2))

    def learn(self, results: list[tuple[Pick, float]], random: np.random.Generator) -> None:
        super().learn(results, random)
        if not results:
            return
        points = self.space.sample_points(random, EXAMPLES)
        examples = torch.from_numpy(2 * points - 1).float()
        classes = _one_hot(thirds(regress(self.labels)(points)))
        softplus = torch.nn.functional.softplus
        with one_thread(), torch.enable_grad():
            for chosen in torch.from_numpy(random.integers(EXAMPLES, size=(UPDATES, BATCH))):
                wanted = classes[chosen]
                fakes = self._fakes(wanted, random)
                both = torch.cat([examples[chosen], fakes.detach()])
                real, fake = _through(self._critic, both, wanted.repeat(2, 1)).chunk(2)
                self._critic.descend((softplus(-real) + softplus(fake)).mean())
                self._generator.descend(softplus(-_through(self._critic, fakes, wanted)).mean())

    def save(self) -> JsonObject:
        return super().save() | {"generator": self._generator.save(), "critic": self._critic.save()}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        self._generator.restore(state["generator"])
        self._critic.restore(state["critic"])

    def _fakes(self, classes: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
        """Points scaled to [-1, 1]. The network shifts uniform noise, so it begins as random sampling."""
        noise = torch.from_numpy(random.uniform(-0.98, 0.98, (len(classes), self.space.dimensions))).float()
        return torch.tanh(noise.atanh() + _through(self._generator, noise, classes))


def _perceptron(sizes: tuple[int, ...], random: np.random.Generator, learning_rate: float) -> Model:
    shapes = [(outputs, inputs) for inputs, outputs in pairwise(sizes)]
    return Model(shapes, random, learning_rate, betas=(0.5, 0.99))


def _one_hot(classes: Classes) -> torch.Tensor:
    return torch.from_numpy(np.eye(len(CLASSES), dtype=np.float32)[classes])


def _through(model: Model, points: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    signal = torch.cat([points, classes], dim=1)
    for depth, layer in enumerate(model.layers()):
        signal = torch.nn.functional.linear(
            torch.nn.functional.leaky_relu(signal, 0.2) if depth else signal, *layer
        )
    return signal
