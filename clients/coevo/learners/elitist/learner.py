"""The loop's elitist learner: each task has agents of its own, which a search trains a little each round."""

from dataclasses import replace
from functools import partial

from coevo.core.devices import device_name
from coevo.core.errors import check_count
from coevo.core.policy import Population, parameter_count
from coevo.core.seeds import derive_seed, generator
from coevo.dynamics.starts import SEARCH_EPISODES
from coevo.families.base import AnySimulator
from coevo.families.catalog import family_of, simulation_of
from coevo.learners.base import Arrays, Learner, Lesson, RunContext, episode_scores
from coevo.learners.elitist.probing import Probes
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
        self._probes = Probes(settings, seed, self._search)

    def attempt(self, lesson: Lesson) -> tuple[dict[int, Outcome], int]:
        candidates, donors = lesson.candidates, self._donors(lesson)
        simulators = {
            each.task.id: each for each in self._context.simulators([each.task for each in candidates])
        }
        jobs = [
            SearchJob(
                simulators[each.task.id],
                derive_seed(self._seed, "round", lesson.round, each.task.id, "agents"),
                self._inheritance(each, donors),
            )
            for each in candidates
        ]
        trained = self._search(jobs, self._settings.agents)
        results = list(zip(candidates, trained, strict=True))
        self._elites = {each.key: result.elites for each, result in results}
        outcomes = {
            each.key: self._outcome(lesson, simulators[each.task.id], result) for each, result in results
        }
        steps = sum(each.steps for each in trained)
        if lesson.needs != CURVES:
            return outcomes, steps

        def probed(key: int, task_id: str) -> Outcome:
            return replace(
                outcomes[key], curves=lesson.baselines[task_id].search.scores(self._probes.curves[task_id])
            )

        keys = {each.task.id: each.key for each in candidates}
        steps += self._probes.deepen(simulators, lambda id: lesson.fitness(probed(keys[id], id)) or 0)
        return {each.key: probed(each.key, each.task.id) for each in candidates}, steps

    def save(self) -> tuple[JsonObject, Arrays]:
        return {"probes": self._probes.save()}, {
            str(key): elites.weights for key, elites in self._elites.items()
        }

    def restore(self, state: JsonObject, arrays: Arrays) -> None:
        self._elites = {int(key): Population(self._layers, weights) for key, weights in arrays.items()}
        self._probes.restore(state["probes"])

    def _donors(self, lesson: Lesson) -> list[Population]:
        """Last round's champions in a random order, for transfer."""
        keys = generator(self._seed, "donors", lesson.round).permutation(sorted(self._elites))
        return [self._elites[key][0] for key in keys[: self._settings.agents.population]]

    def _inheritance(self, candidate: Candidate, donors: list[Population]) -> Population | None:
        keys = [candidate.key] if candidate.key in self._elites else candidate.parents
        agents = [self._elites[key] for key in keys if key in self._elites] + donors
        return Population.join(agents)[: self._settings.agents.population // 2] if agents else None

    def _outcome(self, lesson: Lesson, simulator: AnySimulator, trained: SearchResult) -> Outcome:
        task, family = simulator.task, simulation_of(simulator.task)
        scale = lesson.baselines[task.id].search if family.calibrated else None
        starts = family.search_starts(task, self._settings.agents.episodes)
        [scores] = episode_scores(family.score(simulator, trained.champion, starts), scale)
        return Outcome(
            float(scores.mean()),
            scores,
            self._space.solved_score,
            policy=trained.champion,
            gain_floor=self._settings.gain_floor,
        )
