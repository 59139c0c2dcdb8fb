"""NEAT on networks that map a place along the track to the sizes of the ground there, and to a reward."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from random import Random
from typing import Any, NamedTuple

import numpy as np
from neat.graphs import creates_cycle
from neat.innovation import InnovationTracker

from coevo.core.arrays import Doubles
from coevo.core.errors import check_number
from coevo.core.seeds import derive_seed, generator
from coevo.teachers.base import Candidate, check_fitness
from coevo.teachers.courses import SIDES, CourseSpace
from coevo.teachers.markings import Genome
from coevo.teachers.neat import Neat
from coevo.terrain.course import Course, Profile
from coevo.terrain.generator import lay_ground
from coevo.terrain.sampling import EASIEST
from coevo.terrain.task import USUAL_REWARDS, RewardWeights, TerrainTask

FOUNDERS = 10
FIRST_SIZE = 0.3
PERTURB_RATE = 0.5
ADD_NODE_RATE = 0.05
ADD_LINK_RATE = 0.1
# How far a network may move each weight of the reward. Distance always counts in full.
SWINGS = {
    "bike": {"speed": 1.0, "fall": 5.0, "one_wheel": 0.1, "air_time": 0.5, "flips": 2.0, "wheelies": 0.1},
    "walker": {"effort": 0.028, "posture": 5.0},
}
# Outputs count from 0, and a hidden node has the negative marking of the link that it split, less 2.
_ONE, _PLACE = -1, -2
_SAMPLED_PLACES = 16


class Link(NamedTuple):
    source: int
    target: int
    weight: float


@dataclass
class NetworkConfig:
    """What genomes share. See `CourseNeatTeacher` for the settings."""

    space: CourseSpace
    seed: int
    mutation: float
    rewards: float
    fresh: bool
    random: Random = field(default_factory=Random)
    innovation_tracker: InnovationTracker = field(default_factory=InnovationTracker)

    @property
    def outputs(self) -> int:
        return SIDES + len(SWINGS[self.space.body]) * (self.rewards > 0)


class NetworkGenome(Genome[Link]):
    """Links by historical marking. A hidden node is a sine, so that it can make stretches that recur."""

    def configure_new(self, config: NetworkConfig) -> None:
        for output in range(config.outputs):
            self._link(config, _ONE, output, config.random.uniform(0, FIRST_SIZE) * (output < SIDES))
            self._link(config, _PLACE, output, config.random.gauss(0, config.mutation))

    def mutate(self, config: NetworkConfig) -> None:
        random = config.random
        for marking, (source, target, weight) in self.genes.items():
            if random.random() < PERTURB_RATE:
                self.genes[marking] = Link(source, target, _bounded(random.gauss(weight, config.mutation)))
        if random.random() < ADD_NODE_RATE:
            self._split(config, random.choice(list(self.genes)))
        if random.random() < ADD_LINK_RATE:
            pairs = [link[:2] for link in self.genes.values()]
            pair = random.choice(pairs)[0], random.choice(pairs)[1]
            if pair not in pairs and not creates_cycle(pairs, pair):
                self._link(config, *pair, random.gauss(0, config.mutation))

    def distance(self, other: "NetworkGenome", config: NetworkConfig) -> float:
        """The mean difference of weights, where a link that a genome lacks has the weight 0."""
        theirs, absent = other.genes, Link(0, 0, 0.0)
        apart = sum(abs(link[2] - theirs.get(marking, absent)[2]) for marking, link in self.genes.items())
        apart += sum(abs(link[2]) for marking, link in theirs.items() if marking not in self.genes)
        return apart / max(len(self.genes), len(theirs))

    def outputs(self, config: NetworkConfig, places: int) -> Doubles:
        """A row for each of so many places, from the start to the finish."""
        inputs: dict[int, list[Link]] = {}
        for link in self.genes.values():
            inputs.setdefault(link.target, []).append(link)
        signals: dict[int, Any] = {_ONE: 1.0, _PLACE: np.linspace(-1, 1, places)}
        graph = {node: [link.source for link in links] for node, links in inputs.items()}
        outputs = np.empty((places, config.outputs))
        for node in filter(inputs.__contains__, TopologicalSorter(graph).static_order()):
            total = sum(link.weight * signals[link.source] for link in inputs[node])
            if node < 0:
                signals[node] = np.sin(np.pi * total)
            else:
                outputs[:, node] = total
        return outputs

    def mean_size(self, config: NetworkConfig) -> float:
        """A geometric mean, which no course can raise by one kind of obstacle alone."""
        sizes = _sizes(self.outputs(config, _SAMPLED_PLACES)).mean(axis=0)
        return float(np.exp(np.log(sizes + 0.01).mean()))

    def task(self, config: NetworkConfig, shrink: float = 1.0) -> TerrainTask:
        space = config.space
        outputs = self.outputs(config, _SAMPLED_PLACES if config.fresh else EASIEST[space.body].cells)
        table = space.parameters(shrink * _sizes(outputs))
        course: Course | Profile
        if config.fresh:
            course = Course.from_parameters(table.mean(axis=0).round(3).tolist())
        else:
            ground = lay_ground(table, derive_seed(config.seed, "ground", self.key))
            course = Profile(ground.astype(np.float64).round(3))  # type: ignore[arg-type]
        return space.build(course, _reward(space.body, config.rewards * outputs[:, SIDES:].mean(axis=0)))

    @staticmethod
    def restore(key: int, saved: list[Any]) -> "NetworkGenome":
        genome = NetworkGenome(key)
        genome.genes = {marking: Link(*link) for marking, *link in saved}
        return genome

    def _link(self, config: NetworkConfig, source: int, target: int, weight: float) -> None:
        marking = config.innovation_tracker.get_innovation_number(source, target, "add_connection")
        self.genes[marking] = Link(source, target, _bounded(weight))

    def _split(self, config: NetworkConfig, marking: int) -> None:
        """Put a node in a link's place, with weights that leave its signal about the same."""
        source, target, weight = self.genes.pop(marking)
        self._link(config, source, _PLACE - marking, 0.5)
        self._link(config, _PLACE - marking, target, weight)


def _bounded(weight: float) -> float:
    return max(-1.0, min(1.0, weight))


def _sizes(outputs: Doubles) -> Doubles:
    """Mirrored at 0, or a kind of obstacle that died out would drift where no mutation brings it back."""
    return np.minimum(np.abs(outputs[:, :SIDES]), 1)


def _reward(body: str, shifts: Doubles) -> RewardWeights:
    usual = USUAL_REWARDS[body]
    weights = {
        name: round(max(0.0, getattr(usual, name) + swing * _bounded(shift)), 4)
        for (name, swing), shift in zip(SWINGS[body].items(), shifts.tolist(), strict=False)
    }
    return replace(usual, **weights)


class CourseNeatTeacher(Neat[TerrainTask]):
    """Ten networks without hidden nodes, whose offspring fill the population.

    `mutation` is the spread of a weight's change, and `rewards` scales how far the reward may move. With
    `fresh`, each episode has new ground of the network's mean sizes, in place of the one that it lays cell
    by cell. Fitness is multiplied by the mean size to the power `growth`. Lest the agent forget easy
    ground, `rehearsal` times as many shrunken copies are added, which never breed.
    """

    def __init__(
        self,
        space: CourseSpace,
        size: int,
        seed: int,
        mutation: float = 0.1,
        rewards: float = 1.0,
        fresh: bool = False,
        growth: float = 0.0,
        rehearsal: float = 0.0,
    ) -> None:
        check_number("mutation", mutation, 0.001, 1)
        check_number("rewards", rewards, 0, 1)
        check_number("growth", growth, 0, 10)
        check_number("rehearsal", rehearsal, 0, 1)
        self._growth, self._copies = growth, round(rehearsal * size)
        config = NetworkConfig(space, seed, mutation, rewards, fresh)
        super().__init__(NetworkGenome, config, size, seed, min(size, FOUNDERS), 2 * mutation)

    def ask(self) -> list[Candidate[TerrainTask]]:
        random, genomes = (
            generator(self._seed, "rehearsal", self._generation),
            list(self._population.values()),
        )
        return super().ask() + [
            # Squared, so that nearly smooth ground comes up often.
            Candidate(key, genomes[random.integers(len(genomes))].task(self._genomes, random.random() ** 2))
            for key in self._copy_keys()
        ]

    def tell(self, fitness: Mapping[int, float]) -> None:
        copies = self._copy_keys()
        check_fitness(fitness, {*self._population, *copies})
        self._next_key = copies.stop
        super().tell({key: value for key, value in fitness.items() if key not in copies})

    def _copy_keys(self) -> range:
        return range(self._next_key, self._next_key + self._copies)

    def _merit(self, genome: NetworkGenome, fitness: float) -> float:
        return float(fitness * genome.mean_size(self._genomes) ** self._growth) if self._growth else fitness
