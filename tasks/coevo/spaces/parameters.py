"""The space of a user's own environment: a box with one side for each of its parameters."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument, check_count, check_number, check_task_name, quote
from coevo.core.tables import TOP, parse_toml, read_table
from coevo.core.textfiles import read_text_file
from coevo.families.base import Task
from coevo.parameters.parameter import DIGITS, MAX_SIZE, Parameter
from coevo.parameters.task import FAMILY, MAX_PARAMETERS, ParameterTask, Value
from coevo.spaces.base import Box, Genes, Mating

MAX_FILE_CHARACTERS = 2**20
HELD_OUT_POINTS = 100
# How far from an easy value the simplest members lie, and how far a mutation moves a coordinate.
SIMPLEST, STRIDE = 0.1, 0.2

_UNDER_SCORE = "under [score]"
_LAYOUT = {TOP: ["family", "name", "parameters", "score"], _UNDER_SCORE: ["low", "high"]}


class ParameterSpace(Box, Mating):
    """Named reals, integers and choices. Genes are a point, with the parameters in the order of their names.

    Args:
        parameters: For each name, a table as in a space's file.
        score: The returns that count as 0 and as 1. Without them, the lowest and the highest so far do.
        name: What the environment is called.

    Raises:
        InvalidArgument: A parameter or the score is not valid.

    Examples:
        >>> space = coevo.spaces.ParameterSpace({"digits": {"low": 1, "high": 9, "integer": True}}, (0, 1))
        >>> space.values([[0.0], [1.0]])
        [{'digits': 1}, {'digits': 9}]
    """

    ability = "parameters"
    family = FAMILY
    solved_score = 0.8
    compatibility = 0.15

    def __init__(
        self,
        parameters: Mapping[str, Mapping[str, Any]],
        score: Sequence[float] | None = None,
        name: str = "",
    ) -> None:
        if not isinstance(parameters, Mapping):
            raise InvalidArgument(f"the parameters must be a table of names, not {quote(parameters)}")
        check_count("the number of parameters", len(parameters), 1, MAX_PARAMETERS)
        check_task_name(name)
        read = (Parameter.from_table(*entry) for entry in parameters.items())
        self.parameters = sorted(read, key=lambda each: each.name)
        self.dimensions, self.name = len(parameters), name
        self.score = None if score is None else _checked_score(score)
        self.easy = np.array(
            [np.nan if each.easy is None else each.coordinate(each.easy) for each in self.parameters]
        )

    @staticmethod
    def from_table(content: object) -> ParameterSpace:
        """The space that a parsed file describes."""
        if isinstance(content, dict):
            named = (value for key, value in content.items() if str(key).strip().lower() == "family")
            if (family := str(next(named, FAMILY)).strip().lower()) != FAMILY:
                raise InvalidArgument(f'a space has family = "{FAMILY}", not {quote(family)}')
        top = read_table(content, TOP, _LAYOUT)
        if "parameters" not in top:
            raise InvalidArgument("a space needs a heading [parameters], with a line for each of them")
        if "score" not in top:
            return ParameterSpace(top["parameters"], None, top.get("name", ""))
        score = read_table(top["score"], _UNDER_SCORE, _LAYOUT)
        if len(score) < 2:
            raise InvalidArgument("[score] needs both low and high: the returns that count as 0 and as 1")
        return ParameterSpace(top["parameters"], (score["low"], score["high"]), top.get("name", ""))

    @staticmethod
    def from_file(path: str | Path) -> ParameterSpace:
        return read_text_file(
            path, "a space", MAX_FILE_CHARACTERS, lambda text: ParameterSpace.from_table(parse_toml(text))
        )

    def to_table(self) -> dict[str, Any]:
        """What `from_table` reads."""
        table = {"name": self.name, "parameters": {each.name: each.to_table() for each in self.parameters}}
        return table | ({"score": {"low": self.score[0], "high": self.score[1]}} if self.score else {})

    def values(self, points: ArrayLike) -> list[dict[str, Value]]:
        """The parameters at each point. A point counts as it is stored, in float32."""
        columns = np.asarray(points, np.float32).astype(np.float64).reshape(-1, self.dimensions).T
        names = [each.name for each in self.parameters]
        values = (each.values(column) for each, column in zip(self.parameters, columns, strict=True))
        return [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]

    def point_of(self, task: Task) -> Doubles:
        assert isinstance(task, ParameterTask)
        return np.array([each.coordinate(task.values[each.name]) for each in self.parameters])

    @cached_property
    def held_out(self) -> Doubles:
        """A Latin hypercube, which depends on nothing but the number of parameters."""
        # Only this generator's stream is frozen by NumPy, and stored results rest on these points.
        random = np.random.RandomState(self.dimensions)
        strata = [random.permutation(HELD_OUT_POINTS) for _ in range(self.dimensions)]
        return (np.transpose(strata) + 0.5) / HELD_OUT_POINTS

    def sample_points(self, random: np.random.Generator, count: int) -> Doubles:
        return random.random((count, self.dimensions)).round(DIGITS)

    def sample(self, random: np.random.Generator) -> Genes:
        return self.sample_points(random, 1)[0].tolist()

    def simplest(self, random: np.random.Generator) -> Genes:
        anywhere = random.random(self.dimensions)
        near = self.easy + SIMPLEST * (anywhere - self.easy)
        return np.where(np.isnan(near), anywhere, near).round(DIGITS).tolist()

    def mutate(self, genes: Genes, random: np.random.Generator) -> Genes:
        moved = random.random(self.dimensions) < 0.25
        moved[random.integers(self.dimensions)] = True
        point = np.array(genes) + moved * random.uniform(-STRIDE, STRIDE, self.dimensions)
        for place in np.flatnonzero(moved):
            # Choices have no order, so no step is smaller than another.
            if self.parameters[place].choices:
                point[place] = random.random()
        return point.clip(0, 1).round(DIGITS).tolist()

    def crossover(self, fitter: Genes, other: Genes, random: np.random.Generator) -> Genes:
        inherited = random.random(self.dimensions) < 0.5
        return np.where(inherited, np.array(fitter), np.array(other)).tolist()

    def distances(self, genes: Genes, others: Sequence[Genes]) -> Doubles:
        """The root of the mean square of the coordinates' differences."""
        gaps = np.reshape(others, (-1, self.dimensions)) - np.array(genes)
        return np.asarray(np.sqrt(np.square(gaps).mean(axis=1)))

    def task(self, genes: Genes) -> ParameterTask:
        return ParameterTask(self.name, self.values(genes)[0])

    def task_at(self, point: Doubles, seed: int | None = None) -> ParameterTask:
        return self.task(point)


def _checked_score(score: Sequence[float]) -> tuple[float, float]:
    if not isinstance(score, Sequence) or len(score) != 2:
        raise InvalidArgument(f"the score must be two returns, which count as 0 and 1, not {quote(score)}")
    for end, value in zip(("low", "high"), score, strict=True):
        check_number(f"the score's {end}", value, -MAX_SIZE, MAX_SIZE)
    if score[0] >= score[1]:
        raise InvalidArgument(f"the score's low ({score[0]:g}) must be under its high ({score[1]:g})")
    return float(score[0]), float(score[1])
