"""Robust prioritised level replay (Jiang et al., 2021), and ACCEL (Parker-Holder et al., 2022)."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import check_count, check_number
from coevo.core.seeds import generator
from coevo.records.candidates import Candidate
from coevo.records.content import JsonObject
from coevo.spaces.base import Genes, Space
from coevo.teachers.base import check_fitness


class _Level(NamedTuple):
    key: int
    genes: Genes
    parents: list[int]
    score: float = 0.0
    played: int = 0


class ReplayTeacher:
    """Trains on `size` levels from a buffer of the fittest, and only plays those that seek to enter it.

    `replay` is the share of replays among replays and new samples. The share `staleness` of replays is drawn
    by the time since a level was played, and the rest by `(1 / rank) ** (1 / temperature)`.
    With `edits` this is ACCEL: new samples are simple, and the share `breed` of replays have an edited child.
    """

    def __init__(
        self,
        space: Space,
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
        self._space, self._size, self._seed = space, size, seed
        self._edits, self._breed, self._capacity = edits, breed, buffer
        self._temperature, self._staleness = temperature, staleness
        self._new_samples = round(size * (1 - replay) / replay)
        self._generation = self._last_key = 0
        self._buffer: list[_Level] = []
        self._replays: list[_Level] = []
        self._trials: list[_Level] = []
        self.tell({})

    def ask(self) -> list[Candidate]:
        return [
            Candidate(level.key, self._space.task(level.genes), tuple(level.parents), train=train)
            for train, levels in ((True, self._replays), (False, self._trials))
            for level in levels
        ]

    def tell(self, fitness: Mapping[int, float]) -> None:
        asked = {level.key: level for level in self._replays + self._trials}
        check_fitness(fitness, asked)
        others = [level for level in self._buffer if level.key not in asked]
        scored = [asked[key]._replace(score=value, played=self._generation) for key, value in fitness.items()]
        ranked = sorted(others + scored, key=lambda level: (-level.score, level.key))
        self._buffer = ranked[: self._capacity]
        self._generation += 1
        random = generator(self._seed, "replay", self._generation)
        parents = [level for level in self._replays if self._edits and level.key in fitness]
        self._trials = [self._child(level, random) for level in parents if random.random() < self._breed]
        sample = self._space.simplest if self._edits else self._space.sample
        for _ in range(max(self._new_samples, self._size - len(self._buffer))):
            self._trials.append(self._new(sample(random), []))
        self._replays = self._draw(random)

    def save(self) -> JsonObject:
        levels = {"buffer": self._buffer, "replays": self._replays, "trials": self._trials}
        return {"counters": [self._generation, self._last_key], **levels}

    def restore(self, state: JsonObject) -> None:
        self._generation, self._last_key = state["counters"]
        self._buffer, self._replays, self._trials = (
            [_Level(*level) for level in state[name]] for name in ("buffer", "replays", "trials")
        )

    def _new(self, genes: Genes, parents: list[int]) -> _Level:
        self._last_key += 1
        return _Level(self._last_key, genes, parents)

    def _child(self, parent: _Level, random: np.random.Generator) -> _Level:
        genes = parent.genes
        for _ in range(self._edits):
            genes = self._space.mutate(genes, random)
        return self._new(genes, [parent.key])

    def _draw(self, random: np.random.Generator) -> list[_Level]:
        """No level is drawn twice. One mixed draw would run out of top ranks, and go by staleness."""
        by_rank = np.arange(1.0, len(self._buffer) + 1) ** (-1 / self._temperature)
        by_staleness = np.array([self._generation - level.played for level in self._buffer])
        stale_draws = random.binomial(self._size, self._staleness)
        top = _weighted_order(by_rank, random)[: self._size - stale_draws]
        chosen = list(dict.fromkeys(top + _weighted_order(by_staleness, random)))[: self._size]
        return [self._buffer[place] for place in chosen]


def _weighted_order(weights: Doubles, random: np.random.Generator) -> list[int]:
    """A race of exponential clocks draws by weight without replacement, however small the weights."""
    return list(np.argsort(random.exponential(size=len(weights)) / weights).tolist())
