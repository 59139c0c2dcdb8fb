"""Probes: many tasks get a short search from scratch, and only the promising ones get more."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.seeds import derive_seed
from coevo.families.base import AnySimulator
from coevo.learners.elitist.settings import ElitistSettings, SearchJob, SearchResult, SearchSettings
from coevo.records.content import JsonObject

# For the second stage, the third and all later ones, in rounds' worth of tasks: how many may enter it in one
# round, and among how many of the run's most promising tasks they must be.
_GATES = ((1 / 2, math.inf), (1 / 4, 2), (1 / 8, 3 / 4))
# The second stage's share of a probe's generations.
_SHORT = 0.3
# Besides a round's own tasks, so many of the most promising are remembered.
MEMORY = 512

Search = Callable[[Sequence[SearchJob[AnySimulator]], SearchSettings], list[SearchResult]]


class Probes:
    """Each task's `curves` of mean returns, which grow for as long as it stays among the most promising.

    The stages are one generation, a short search, a whole probe, and then one more probe at a time.
    """

    def __init__(self, settings: ElitistSettings, seed: int, search: Search) -> None:
        self._probe, self._seed, self._search = settings.probe, seed, search
        length = settings.probe.generations
        short = {(1, 1), (1, math.ceil(_SHORT * length))}
        self._stages = sorted(short | {(runs, length) for runs in range(1, settings.probes + 1)})
        self.curves: dict[str, Doubles] = {}
        self._promise: dict[str, float] = {}

    def deepen(self, simulators: Mapping[str, AnySimulator], promise: Callable[[str], float]) -> int:
        """Take the most promising tasks at each stage on to the next, and give the steps simulated."""
        steps = 0
        for stage, (runs, generations) in enumerate(self._stages):
            chosen = self._entrants(stage, simulators)
            # A longer search begins as the shorter one did, and so replaces it.
            jobs = [SearchJob(simulators[id], derive_seed(self._seed, "probe", id, runs)) for id in chosen]
            results = self._search(jobs, replace(self._probe, generations=generations))
            for id, result in zip(chosen, results, strict=True):
                self.curves[id] = np.array([*self.curves.get(id, ())[: runs - 1], result.curve])
                self._promise[id] = promise(id)
                steps += result.steps
        for id in [each for each in self._ranked() if each not in simulators][MEMORY:]:
            del self.curves[id], self._promise[id]
        return steps

    def save(self) -> JsonObject:
        return {id: [promise, self.curves[id].tolist()] for id, promise in self._promise.items()}

    def restore(self, state: JsonObject) -> None:
        self._promise = {id: promise for id, (promise, _) in state.items()}
        self.curves = {id: np.array(curves) for id, (_, curves) in state.items()}

    def _entrants(self, stage: int, present: Mapping[str, object]) -> list[str]:
        if not stage:
            return [id for id in present if id not in self.curves]
        most, among = (share * len(present) for share in _GATES[min(stage, len(_GATES)) - 1])
        best = (id for rank, id in enumerate(self._ranked()) if rank < among)
        waiting = [id for id in best if id in present and self.curves[id].shape == self._stages[stage - 1]]
        return waiting[: math.ceil(most)]

    def _ranked(self) -> list[str]:
        return sorted(self._promise, key=lambda id: (-self._promise[id], id))
