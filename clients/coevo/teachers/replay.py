"""Robust prioritised level replay (Jiang et al., 2021), and ACCEL (Parker-Holder et al., 2022)."""

from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Protocol

import numpy as np

from coevo.core.errors import check_count, check_number
from coevo.core.seeds import generator
from coevo.records.content import JsonObject
from coevo.teachers.base import Candidate, Taught, check_fitness


class Levels(Protocol[Taught]):
    """Tasks as genes of plain data."""

    def sample(self, random: np.random.Generator, simple: bool) -> list[Any]: ...

    def edit(self, genes: list[Any], random: np.random.Generator) -> list[Any]: ...

    def task(self, genes: list[Any]) -> Taught: ...


class _Level(NamedTuple):
    key: int
    genes: list[Any]
    parents: list[int]
    score: float = 0.0
    played: int = 0


class ReplayTeacher(Generic[Taught]):
    """Trains on `size` levels from a buffer of the fittest, and only plays those that seek to enter it.

    `replay` is the share of replays among replays and new samples. The share `staleness` of replays is drawn
    by the time since a level was played, and the rest by `(1 / rank) ** (1 / temperature)`.
    With `edits` this is ACCEL: new samples are simple, and the share `breed` of replays have an edited child.
    """

    def __init__(
        self,
        levels: Levels[Taught],
        size: int,
        seed: int,
        replay: float = 0.5,
        edits: int = 0,
        breed: float = 1.0,
        buffer: int = 1000,
        temperature: float = 0.1,
        staleness: float = 0.5,
    ) -> None:
        check_number("replay", replay, 0.2, 1)
        check_count("edits", edits, 0, 100)
        check_number("breed", breed, 0, 1)
        check_count("buffer", buffer, 1, 100_000)
        check_number("temperature", temperature, 0.05, 100)
        check_number("staleness", staleness, 0, 1)
        self._levels, self._size, self._seed, self._edits, self._breed = levels, size, seed, edits, breed
        self._samples, self._room = round(size * (1 - replay) / replay), buffer
        self._temperature, self._staleness = temperature, staleness
        self._generation = self._last_key = 0
        self._buffer: list[_Level] = []
        self._replays: list[_Level] = []
        self._trials: list[_Level] = []
        self.tell({})

    def ask(self) -> list[Candidate[Taught]]:
        return [
            Candidate(level.key, self._levels.task(level.genes), tuple(level.parents), train=train)
            for train, levels in ((True, self._replays), (False, self._trials))
            for level in levels
        ]

    def tell(self, fitness: Mapping[int, float]) -> None:
        asked = {level.key: level for level in self._replays + self._trials}
        check_fitness(fitness, asked)
        buffer = [level for level in self._buffer if level.key not in asked]
        buffer += [
            asked[key]._replace(score=value, played=self._generation) for key, value in fitness.items()
        ]
        self._buffer = sorted(buffer, key=lambda level: (-level.score, level.key))[: self._room]
        self._generation += 1
        random = generator(self._seed, "replay", self._generation)
        parents = [level for level in self._replays if self._edits and level.key in fitness]
        self._trials = [self._child(level, random) for level in parents if random.random() < self._breed]
        for _ in range(max(self._samples, self._size - len(self._buffer))):
            self._trials.append(self._new(self._levels.sample(random, simple=self._edits > 0), []))
        self._replays = self._draw(random)

    def save(self) -> JsonObject:
        levels = {"buffer": self._buffer, "replays": self._replays, "trials": self._trials}
        return {"counters": [self._generation, self._last_key], **levels}

    def restore(self, state: JsonObject) -> None:
        self._generation, self._last_key = state["counters"]
        self._buffer, self._replays, self._trials = (
            [_Level(*level) for level in state[name]] for name in ("buffer", "replays", "trials")
        )

    def _new(self, genes: list[Any], parents: list[int]) -> _Level:
        self._last_key += 1
        return _Level(self._last_key, genes, parents)

    def _child(self, parent: _Level, random: np.random.Generator) -> _Level:
        genes = parent.genes
        for _ in range(self._edits):
            genes = self._levels.edit(genes, random)
        return self._new(genes, [parent.key])

    def _draw(self, random: np.random.Generator) -> list[_Level]:
        """No level is drawn twice. One mixed draw would run out of top ranks, and go by staleness."""
        by_rank = np.arange(1.0, len(self._buffer) + 1) ** (-1 / self._temperature)
        waits = np.array([self._generation - level.played for level in self._buffer])
        stale, chosen = random.binomial(self._size, self._staleness), list[int]()
        for weights, count in ((by_rank, self._size - stale), (waits, self._size)):
            # A race of exponential clocks draws by weight without replacement, however small the weights.
            order = np.argsort(random.exponential(size=len(weights)) / weights).tolist()
            chosen = list(dict.fromkeys(chosen + order))[:count]
        return [self._buffer[place] for place in chosen]
