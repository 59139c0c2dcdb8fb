"""The loop's elitist learner: each task has agents of its own, which a search trains a little each round."""

from functools import partial

import numpy as np

from coevo.core.devices import device_name
from coevo.core.errors import check_count
from coevo.core.policy import Population, parameter_count
from coevo.core.seeds import derive_seed, generator
from coevo.dynamics.starts import SEARCH_EPISODES
from coevo.families.base import AnySimulator
from coevo.families.catalog import family_of
from coevo.learners.base import Arrays, Learner, Lesson, RunContext, episode_scores
from coevo.learners.elitist.search import check_device, run_searches
from coevo.learners.elitist.settings import ElitistSettings, SearchJob, SearchResult
from coevo.records.candidates import CURVES, Candidate, Outcome
from coevo.records.content import JsonObject
from coevo.records.reports import MAX_CHECKPOINT_BYTES
from coevo.spaces.base import Space


class ElitistLearner(Learner):
    """Half of each first generation is fresh, so that a task cannot pass for hard by fooling its heirs."""

    def __init__(
        self, settings: ElitistSettings, space: Space, tasks: int, seed: int, context: RunContext
    ) -> None:
        example = space.example()
        check_device(example, context.device, context.executor)
        device_name(context.device)
        self._layers = settings.agents.layers(example)
        # Every task's elites must fit in a checkpoint, with room left for the rest of it.
        elite_bytes = 4 * settings.agents.elites * parameter_count(self._layers)
        check_count("tasks in a generation", tasks, 1, MAX_CHECKPOINT_BYTES // (2 * elite_bytes))
        # The scale of scores holds for these starts alone.
        for search in (settings.agents, settings.probe) if family_of(example).calibrated else ():
            check_count("episodes during evolution", search.episodes, SEARCH_EPISODES, SEARCH_EPISODES)
        self._settings, self._space, self._seed, self._context = settings, space, seed, context
        self._search = partial(run_searches, device=context.device, executor=context.executor)
        self._elites: dict[int, Population] = {}

    def attempt(self, lesson: Lesson) -> tuple[dict[int, Outcome], int]:
        settings, candidates = self._settings, lesson.candidates
        simulators, donors = (
            self._context.simulators([each.task for each in candidates]),
            self._donors(lesson),
        )

        def job(
            simulator: AnySimulator, purpose: int | str, inherited: Population | None = None
        ) -> SearchJob[AnySimulator]:
            seed = derive_seed(self._seed, "round", lesson.round, simulator.task.id, purpose)
            return SearchJob(simulator, seed, inherited)

        heirs = (self._inheritance(each, donors) for each in candidates)
        jobs = [job(each, "agents", own) for each, own in zip(simulators, heirs, strict=True)]
        trained = self._search(jobs, settings.agents)
        runs = settings.probes if lesson.needs == CURVES else 0
        probes = self._search([job(each, run) for each in simulators for run in range(runs)], settings.probe)
        outcomes = {}
        for place, (candidate, simulator) in enumerate(zip(candidates, simulators, strict=True)):
            own_probes = probes[place * runs : (place + 1) * runs]
            outcomes[candidate.key] = self._outcome(lesson, simulator, trained[place], own_probes)
        self._elites = {each.key: result.elites for each, result in zip(candidates, trained, strict=True)}
        return outcomes, sum(each.steps for each in (*trained, *probes))

    def save(self) -> tuple[JsonObject, Arrays]:
        return {}, {str(key): elites.weights for key, elites in self._elites.items()}

    def restore(self, state: JsonObject, arrays: Arrays) -> None:
        self._elites = {int(key): Population(self._layers, weights) for key, weights in arrays.items()}

    def _donors(self, lesson: Lesson) -> list[Population]:
        """Last round's champions in a random order, for transfer."""
        keys = generator(self._seed, "donors", lesson.round).permutation(sorted(self._elites))
        return [self._elites[key][0] for key in keys[: self._settings.agents.population]]

    def _inheritance(self, candidate: Candidate, donors: list[Population]) -> Population | None:
        keys = [candidate.key] if candidate.key in self._elites else candidate.parents
        agents = [self._elites[key] for key in keys if key in self._elites] + donors
        return Population.join(agents)[: self._settings.agents.population // 2] if agents else None

    def _outcome(
        self, lesson: Lesson, simulator: AnySimulator, trained: SearchResult, probes: list[SearchResult]
    ) -> Outcome:
        task, family = simulator.task, family_of(simulator.task)
        scale = lesson.baselines[task.id].search if family.calibrated else None
        starts = family.search_starts(task, self._settings.agents.episodes)
        [scores] = episode_scores(family.score(simulator, trained.champion, starts), scale)
        curves = np.array([probe.curve for probe in probes])
        return Outcome(
            float(scores.mean()),
            scores,
            self._space.solved_score,
            policy=trained.champion,
            curves=scale.scores(curves) if scale else curves,
            gain_floor=self._settings.gain_floor,
        )
