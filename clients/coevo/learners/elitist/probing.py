"""Probes: many tasks get a short search from scratch, and only the promising ones get more."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.policy import Population
from coevo.core.seeds import derive_seed
from coevo.families.base import AnySimulator
from coevo.learners.elitist.settings import ElitistSettings, SearchJob, SearchResult, SearchSettings
from coevo.records.content import JsonObject

# For the second stage, the next two and all later ones, in rounds' worth of tasks: how many may enter it in
# one round, and among how many of the run's most promising tasks they must be.
_GATES = ((3 / 4, math.inf), (3 / 8, 4), (1 / 8, 1), (1 / 16, 1 / 2))
# A task goes on only if it has this share of the promise of the best one that waits with it.
_LEAST_SHARE = 0.25
# The shares of a probe's generations at which the second and the third stage end.
_SHORT = (0.08, 0.25)
# Besides a round's own tasks, so many of the most promising are remembered.
MEMORY = 512

Search = Callable[[Sequence[SearchJob[AnySimulator]], SearchSettings], list[SearchResult]]


class Probes:
    """Each task's `curves` of mean returns, which grow for as long as it stays among the most promising.

    The stages are one generation, two shares of a probe, the whole of it, and then one more probe at a time.
    """

    def __init__(self, settings: ElitistSettings, seed: int, search: Search) -> None:
        self._probe, self._seed, self._search = settings.probe, seed, search
        length = settings.probe.generations
        short = {(1, 1), *((1, math.ceil(share * length)) for share in _SHORT)}
        self._stages = sorted(short | {(runs, length) for runs in range(1, settings.probes + 1)})
        self.curves: dict[str, Doubles] = {}
        self._promise: dict[str, float] = {}

    def deepen(self, simulators: Mapping[str, AnySimulator], promise: Callable[[str], float]) -> int:
        """Take the most promising tasks at each stage on to the next, and give the steps simulated."""
        steps = 0
        elites: dict[str, Population] = {}
        for stage, (runs, generations) in enumerate(self._stages):
            chosen = self._entrants(stage, simulators)
            # A probe goes on from its elites. One from an earlier round has none left, and begins again.
            begun = {id: self.curves[id].shape[1] if runs == 1 and id in elites else 1 for id in chosen}
            for first in sorted(set(begun.values())):
                ids = [id for id in chosen if begun[id] == first]
                seeds = (derive_seed(self._seed, "probe", id, runs, first) for id in ids)
                jobs = [
                    SearchJob(simulators[id], seed, elites[id] if first > 1 else None)
                    for id, seed in zip(ids, seeds, strict=True)
                ]
                results = self._search(jobs, replace(self._probe, generations=generations - first + 1))
                for id, result in zip(ids, results, strict=True):
                    curve = [*self.curves[id][0], *result.curve[1:]] if first > 1 else result.curve
                    self.curves[id] = np.array([*self.curves.get(id, ())[: runs - 1], curve])
                    self._promise[id], elites[id] = promise(id), result.elites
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
        hopeful = (id for id in waiting if self._promise[id] >= _LEAST_SHARE * self._promise[waiting[0]])
        return list(hopeful)[: math.ceil(most)]

    def _ranked(self) -> list[str]:
        return sorted(self._promise, key=lambda id: (-self._promise[id], id))
