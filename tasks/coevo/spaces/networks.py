"""Courses from networks, which map a place along the track to the sizes there, and to a reward."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_number
from coevo.core.seeds import MAX_SEED, derive_seed
from coevo.spaces.base import Genes, Mating
from coevo.spaces.courses import CourseSpace
from coevo.terrain.course import Course, Profile
from coevo.terrain.generator import lay_ground
from coevo.terrain.sampling import EASIEST
from coevo.terrain.task import USUAL_REWARDS, RewardWeights, TerrainTask

FIRST_SIZE = 0.3
PERTURB_RATE = 0.5
ADD_NODE_RATE = 0.05
ADD_LINK_RATE = 0.1
# How far a network may move each weight of the reward. Distance always counts in full.
SWINGS = {
    "bike": {"speed": 1.0, "fall": 5.0, "one_wheel": 0.1, "air_time": 0.5, "flips": 2.0, "wheelies": 0.1},
    "walker": {"effort": 0.028, "posture": 5.0},
}
# The two inputs. Outputs count from 0, and hidden nodes lie below the inputs.
_ONE, _PLACE = -1, -2
_SAMPLED_PLACES = 16

# Weights by source and target. That pair serves as a link's innovation number.
_Links = dict[tuple[int, int], float]


@dataclass
class NetworkSpace(Mating):
    """Genes are links, each as [source, target, weight], and the seed of the ground.

    A hidden node is a sine, so that it can make stretches that recur. `mutation` is the spread of a weight's
    change, and `rewards` scales how far the reward may move. Where the `courses` are fresh, each episode has
    new ground of the network's mean sizes, in place of the one that it lays cell by cell.
    """

    courses: CourseSpace
    mutation: float = 0.1
    rewards: float = 1.0

    solved_score = CourseSpace.solved_score

    def __post_init__(self) -> None:
        check_number("mutation", self.mutation, 0.001, 1)
        check_number("rewards", self.rewards, 0, 1)
        self.family, self.compatibility = self.courses.family, 2 * self.mutation
        self._sides = self.courses.dimensions
        self._outputs = self._sides + len(SWINGS[self.family]) * (self.rewards > 0)

    def sample(self, random: np.random.Generator) -> Genes:
        return self._draw(random, 1)

    def simplest(self, random: np.random.Generator) -> Genes:
        return self._draw(random, FIRST_SIZE)

    def mutate(self, genes: Genes, random: np.random.Generator) -> Genes:
        links = {
            link: random.normal(weight, self.mutation) if random.random() < PERTURB_RATE else weight
            for link, weight in _links(genes).items()
        }
        if random.random() < ADD_NODE_RATE:
            # The new weights leave the link's signal about the same.
            source, target = list(links)[random.integers(len(links))]
            node = _PLACE - 1 - derive_seed(source, target) % 2**31
            if (source, node) not in links:
                links[source, node], links[node, target] = 0.5, links.pop((source, target))
        if random.random() < ADD_LINK_RATE:
            (source, _), (_, target) = (list(links)[place] for place in random.integers(len(links), size=2))
            grown = {**links, (source, target): random.normal(0, self.mutation)}
            if (source, target) not in links and _order(grown):
                links = grown
        return _genes(links, random)

    def crossover(self, fitter: Genes, other: Genes, random: np.random.Generator) -> Genes:
        """A link that both have takes its weight from either, and the others come from the fitter."""
        links, theirs = _links(fitter), _links(other)
        links |= {link: theirs[link] for link in links if link in theirs and random.random() < 0.5}
        return _genes(links, random)

    def distances(self, genes: Genes, others: Sequence[Genes]) -> Doubles:
        """The mean difference of weights, where a link that a genome lacks has the weight 0."""
        ours, apart = _links(genes), []
        for theirs in map(_links, others):
            total = sum(abs(ours.get(link, 0) - theirs.get(link, 0)) for link in ours | theirs)
            apart.append(total / max(len(ours), len(theirs)))
        return np.array(apart)

    def task(self, genes: Genes, shrink: float = 1.0) -> TerrainTask:
        fresh = self.courses.fresh
        outputs = self._run(genes, _SAMPLED_PLACES if fresh else EASIEST[self.family].cells)
        table = self.courses.parameters(shrink * self._sizes(outputs))
        course: Course | Profile
        if fresh:
            course = Course.from_parameters(table.mean(axis=0).round(3).tolist())
        else:
            course = Profile(lay_ground(table, genes[1]).astype(np.float64).round(3))  # type: ignore[arg-type]
        return self.courses.build(course, self._reward(self.rewards * outputs[:, self._sides :].mean(axis=0)))

    def mean_size(self, genes: Genes) -> float:
        """A geometric mean, which no course can raise by one kind of obstacle alone."""
        sizes = self._sizes(self._run(genes, _SAMPLED_PLACES)).mean(axis=0)
        return float(np.exp(np.log(sizes + 0.01).mean()))

    def _draw(self, random: np.random.Generator, largest: float) -> Genes:
        links: _Links = {}
        for output in range(self._outputs):
            links[_ONE, output] = random.uniform(0, largest) if output < self._sides else 0.0
            links[_PLACE, output] = random.normal(0, self.mutation)
        return _genes(links, random)

    def _run(self, genes: Genes, places: int) -> Doubles:
        """A row of outputs for each of so many places, from the start to the finish."""
        signals: dict[int, Any] = {_ONE: 1.0, _PLACE: np.linspace(-1, 1, places)}
        outputs = np.empty((places, self._outputs))
        for node in _order(_links(genes)):
            if node not in signals:
                total = sum(weight * signals[source] for source, target, weight in genes[0] if target == node)
                if node < 0:
                    signals[node] = np.sin(np.pi * total)
                else:
                    outputs[:, node] = total
        return outputs

    def _sizes(self, outputs: Doubles) -> Doubles:
        """Mirrored at 0, or a kind of obstacle that died out would drift where no mutation brings it back."""
        return np.minimum(np.abs(outputs[:, : self._sides]), 1)

    def _reward(self, shifts: Doubles) -> RewardWeights:
        usual = USUAL_REWARDS[self.family]
        weights = {
            name: round(max(0.0, getattr(usual, name) + swing * _bounded(shift)), 4)
            for (name, swing), shift in zip(SWINGS[self.family].items(), shifts.tolist(), strict=False)
        }
        return replace(usual, **weights)


def _links(genes: Genes) -> _Links:
    return {(source, target): weight for source, target, weight in genes[0]}


def _genes(links: _Links, random: np.random.Generator) -> Genes:
    return [[[*link, _bounded(weight)] for link, weight in links.items()], int(random.integers(MAX_SEED))]


def _order(links: _Links) -> list[int]:
    """The nodes, each after its sources; or none, if the links form a cycle."""
    graph = TopologicalSorter[int]()
    for source, target in links:
        graph.add(target, source)
    try:
        return list(graph.static_order())
    except CycleError:
        return []


def _bounded(weight: float) -> float:
    return max(-1.0, min(1.0, weight))
