"""The curriculum paper's CNN: it predicts the agent's progress from a picture, and picks among samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coevo.compute.tensors import one_thread, torch
from coevo.core.arrays import Doubles
from coevo.core.seeds import generator
from coevo.records.content import JsonObject
from coevo.spaces.courses import CourseSpace
from coevo.teachers.generative.labelling import Classes, LabellingTeacher, choose, sample_picks
from coevo.teachers.generative.models import Model
from coevo.teachers.points import Pick
from coevo.terrain.generator import lay_ground
from coevo.terrain.sketch import SIDE, STRIPS, sketch

UPDATES = 12
BATCH = 48
CHANNELS = 16
_ROWS = SIDE // STRIPS
# Each layer's weights, as (outputs, inputs, width), and its stride along the track.
_LAYERS = (
    ((CHANNELS, _ROWS, 4), 2),
    ((CHANNELS, CHANNELS, 4), 2),
    ((CHANNELS, CHANNELS, 5), 1),
    ((1, CHANNELS, 1), 1),
)

Pictures = NDArray[np.uint8]


class ProgressCnn:
    """Convolutions give the risk of stopping at each place, and progress is the mean chance to get past.

    So what the network learns of an obstacle holds wherever on the track it stands.
    """

    def __init__(self, seed: int) -> None:
        self.model = Model([shape for shape, _ in _LAYERS], generator(seed, "cnn"), rate=0.005)

    def predict(self, pictures: Pictures) -> Doubles:
        with one_thread(), torch.no_grad():
            return np.asarray(self._progress(pictures).numpy(), np.float64)

    def fit(self, pictures: Pictures, progress: Doubles, updates: int, random: np.random.Generator) -> None:
        with one_thread(), torch.enable_grad():
            for chosen in random.integers(len(pictures), size=(updates, BATCH)):
                predicted = self._progress(pictures[chosen]).clamp(1e-4, 1 - 1e-4)
                wanted = torch.from_numpy(progress[chosen]).float()
                self.model.descend(torch.nn.functional.binary_cross_entropy(predicted, wanted))

    def _progress(self, pictures: Pictures) -> torch.Tensor:
        strips = (
            pictures.reshape(-1, STRIPS, _ROWS, SIDE).transpose(0, 2, 1, 3).reshape(-1, _ROWS, STRIPS * SIDE)
        )
        # Less the picture of level ground, so that only what stands out gives a signal.
        level = (np.arange(_ROWS)[:, None] >= _ROWS // 2).astype(np.float32)
        signal = torch.from_numpy(strips * np.float32(1 / 255) - level)
        for depth, (weights, biases) in enumerate(self.model.layers()):
            padding = (weights.shape[-1] - 1) // 2
            signal = torch.conv1d(
                signal.relu() if depth else signal, weights, biases, _LAYERS[depth][1], padding
            )
        risk = torch.nn.functional.softplus(signal[:, 0] - 6)
        return torch.exp(-risk.cumsum(dim=1)).mean(dim=1)


def pictures_of(space: CourseSpace, picks: Sequence[Pick]) -> Pictures:
    """The picture of each pick's fixed ground."""
    table = space.parameters(np.reshape([pick.point for pick in picks], (-1, space.dimensions)))
    pictures = [sketch(lay_ground(row, pick.seed or 0)) for row, pick in zip(table, picks, strict=True)]
    return np.array(pictures, np.uint8).reshape(-1, SIDE, SIDE)


class CnnTeacher(LabellingTeacher):
    """Samples three times the courses that it needs, and groups them by thirds of predicted progress.

    The network trains a little in every round, on the latest labels. Trained courses give labels too.
    """

    space: CourseSpace

    def __init__(self, space: CourseSpace, size: int, seed: int, **labelling: Any) -> None:
        super().__init__(space, size, seed, **labelling)
        self.network, self._pictures = ProgressCnn(seed), pictures_of(space, [])

    def generate(self, classes: Classes, random: np.random.Generator) -> list[Pick]:
        picks = sample_picks(self.space, random, 3 * len(classes))
        predicted = self.network.predict(pictures_of(self.space, picks))
        return [picks[place] for place in choose(classes, predicted, random)]

    def learn(self, results: list[tuple[Pick, float]], random: np.random.Generator) -> None:
        super().learn(results, random)
        if results:
            added = pictures_of(self.space, [pick for pick, _ in results])
            self._pictures = np.concatenate([self._pictures, added])[-len(self.labels) :]
            self.network.fit(self._pictures, np.array([each for _, each in self.labels]), UPDATES, random)

    def save(self) -> JsonObject:
        return super().save() | {"network": self.network.model.save()}

    def restore(self, state: JsonObject) -> None:
        super().restore(state)
        self.network.model.restore(state["network"])
        self._pictures = pictures_of(self.space, [pick for pick, _ in self.labels])
