"""The co-evolution loop: a teacher proposes tasks, agents train on them, and a criterion judges."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from coevo.client import Client, MemberReport, Round, RoundReport
from coevo.core import pool
from coevo.core.arrays import Doubles
from coevo.core.breeding import random_population
from coevo.core.checkpoint import read_checkpoint, write_checkpoint
from coevo.core.devices import device_name
from coevo.core.policy import Population
from coevo.core.scale import Scale
from coevo.core.seeds import derive_seed, generator
from coevo.dynamics.scoring import score
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import search_starts
from coevo.dynamics.task import DynamicsTask
from coevo.experiments.archive import PANEL_SIZE, SOLVED_SCORE, Archive, Entry, describe
from coevo.experiments.members import member_report, round_statistics
from coevo.experiments.settings import EvolveSettings
from coevo.families.catalog import DYNAMICS
from coevo.learners.elitist import run_searches
from coevo.learners.search import SearchJob
from coevo.teachers.base import Candidate
from coevo.teachers.catalog import TEACHERS
from coevo.teachers.criteria import CRITERIA, Outcome

ARCHIVE_DONORS = 4
ARCHIVE_RETRIES = 1


@dataclass(frozen=True)
class _Trial:
    """A round's work on one task. `arrival` is the best score before any training."""

    outcome: Outcome
    arrival: float
    elites: Population
    description: list[int]
    steps: int


def evolve(
    client: Client,
    name: str,
    settings: EvolveSettings,
    rounds: int,
    device: str = "cpu",
    executor: Executor | None = None,
) -> Iterator[Round]:
    """Start or resume a run, and yield each round once it is recorded, until `rounds` are done.

    An `executor` runs each round's searches, and changes no result.
    """
    device_name(device)
    done = client.open_run(name, "evolve", settings.to_json()).rounds
    loop = _Loop(client, name, settings, device, executor)
    if checkpoint := client.get_checkpoint(name):
        done = loop.restore(checkpoint)
    for number in range(done + 1, rounds + 1):
        yield client.record_round(loop.play(number))


class _Loop:
    def __init__(
        self, client: Client, name: str, settings: EvolveSettings, device: str, executor: Executor | None
    ) -> None:
        self._client, self._name, self._settings = client, name, settings
        self._search = partial(run_searches, device=device, executor=executor)
        self._layers = settings.agents.layers(settings.distribution.shape)
        self._teacher = TEACHERS[settings.teacher](settings.distribution, settings.tasks, settings.seed)
        self._criterion = CRITERIA[settings.criterion]
        self._archive = Archive()
        self._elites: dict[int, Population] = {}
        self._panel: Population | None = None

    def restore(self, checkpoint: bytes) -> int:
        """Continue from a checkpoint, and give its round's number."""
        state, arrays = read_checkpoint(checkpoint)
        self._teacher.restore(state["teacher"])
        self._archive = Archive.restore(state["archive"])
        self._panel = Population(self._layers, arrays.pop("panel")) if "panel" in arrays else None
        self._elites = {int(key): Population(self._layers, weights) for key, weights in arrays.items()}
        return int(state["round"])

    def play(self, number: int) -> RoundReport:
        candidates = sorted(self._teacher.ask(), key=lambda candidate: candidate.key)
        donors = self._donors(number)
        retries = self._sample_archive(number, ARCHIVE_RETRIES, unsolved=True)
        tasks = [each.task for each in candidates] + [
            DYNAMICS.check(self._client.get_task(entry.task_id), "co-evolution") for entry in retries
        ]
        own = [self._inheritance(each) for each in candidates]
        own += [[self._client.get_policy(entry.policy_id)] for entry in retries]
        trials = self._try(number, tasks, [agents + donors for agents in own], probed=len(candidates))
        members, fitness = [], {}
        for candidate, trial in zip(candidates, trials, strict=False):
            merit = self._criterion.fitness(trial.outcome) if trial else None
            members.append(_member(candidate, trial, merit))
            if trial and merit is not None:
                fitness[candidate.key] = merit * (
                    1 + self._settings.novelty * self._archive.novelty(trial.description)
                )
        self._teacher.tell(fitness)
        self._remember(candidates, trials, kept=set(fitness))
        solved = {
            task.id
            for task, trial in zip(tasks, trials, strict=True)
            if trial and trial.outcome.score >= SOLVED_SCORE
        }
        self._archive.mark_solved(solved)
        novel = {"novel": len(self._archive.entries), "novel_solved": self._archive.solved}
        return RoundReport(
            run=self._name,
            number=number,
            steps=sum(trial.steps for trial in trials if trial),
            statistics=round_statistics(members) | novel,
            members=members,
            checkpoint=self._save(number),
        )

    def _inheritance(self, candidate: Candidate) -> list[Population]:
        keys = [candidate.key] if candidate.key in self._elites else candidate.parents
        return [self._elites[key] for key in keys if key in self._elites]

    def _donors(self, number: int) -> list[Population]:
        """Champions for transfer: some from the archive, then last round's in a random order."""
        archived = [
            self._client.get_policy(entry.policy_id) for entry in self._sample_archive(number, ARCHIVE_DONORS)
        ]
        keys = generator(self._settings.seed, "donors", number).permutation(sorted(self._elites))
        keys = keys[: self._settings.agents.population]
        return archived + [self._elites[key][0] for key in keys]

    def _sample_archive(self, number: int, count: int, unsolved: bool = False) -> list[Entry]:
        entries = [entry for entry in self._archive.entries if not (unsolved and entry.solved)]
        random = generator(self._settings.seed, "archive", number, unsolved)
        return [
            entries[index] for index in random.choice(len(entries), min(count, len(entries)), replace=False)
        ]

    def _try(
        self, number: int, tasks: list[DynamicsTask], agents: list[list[Population]], probed: int
    ) -> list[_Trial | None]:
        """Train the agents on each task, and probe the first `probed`. A trivial task gives None."""
        settings = self._settings
        simulators, scales = (
            self._client.simulators(tasks),
            [each.search for each in self._client.baselines(tasks)],
        )
        live = [index for index, scale in enumerate(scales) if not scale.trivial]

        def job(index: int, purpose: int | str, inherited: Population | None = None) -> SearchJob:
            return SearchJob(
                simulators[index],
                derive_seed(settings.seed, "round", number, tasks[index].id, purpose),
                inherited,
            )

        # Half of each first generation is fresh, so that a task cannot pass for hard by fooling its heirs.
        room = settings.agents.population // 2
        jobs = [
            job(index, "agents", Population.join(agents[index])[:room] if agents[index] else None)
            for index in live
        ]
        trained = self._search(jobs, settings.agents)
        runs = [
            (index, run)
            for index in live
            if index < probed
            for run in range(settings.probes * self._criterion.needs_probes)
        ]
        probes = self._search([job(*run) for run in runs], settings.probe)
        if self._panel is None and trained:
            fresh = random_population(self._layers, PANEL_SIZE, derive_seed(settings.seed, "panel"))
            self._panel = Population.join([*(each.champion for each in trained[: PANEL_SIZE // 2]), fresh])[
                :PANEL_SIZE
            ]
        descriptions = pool.parallel_map(lambda index: self._describe(simulators[index], scales[index]), live)
        trials: list[_Trial | None] = [None] * len(tasks)
        for index, result, description in zip(live, trained, descriptions, strict=True):
            own = [probe for (owner, _), probe in zip(runs, probes, strict=True) if owner == index]
            curve = _scores(scales[index], result.curve)
            probed_curves = _scores(scales[index], np.array([probe.curve for probe in own]))
            outcome = Outcome(float(curve[-1]), probed_curves, settings.gain_floor)
            steps = (
                result.steps
                + sum(probe.steps for probe in own)
                + PANEL_SIZE * settings.agents.episodes * tasks[index].steps
            )
            trials[index] = _Trial(outcome, float(curve[0]), result.elites, description, steps)
        return trials

    def _describe(self, simulator: Simulator, scale: Scale) -> list[int]:
        assert self._panel
        return describe(
            _scores(scale, score(simulator, self._panel, search_starts(simulator.task)).mean_returns)
        )

    def _remember(self, candidates: list[Candidate], trials: list[_Trial | None], kept: set[int]) -> None:
        self._elites = {}
        for candidate, trial in zip(candidates, trials, strict=False):
            if trial and candidate.key in kept:
                self._elites[candidate.key] = trial.elites
                self._archive.offer(
                    Entry(candidate.task.id, trial.elites[0].id, trial.description, False), trial.arrival
                )

    def _save(self, number: int) -> bytes:
        arrays = {str(key): elites.weights for key, elites in self._elites.items()}
        if self._panel:
            arrays["panel"] = self._panel.weights
        return write_checkpoint(
            {"round": number, "teacher": self._teacher.save(), "archive": self._archive.save()}, arrays
        )


def _scores(scale: Scale, returns: Doubles) -> Doubles:
    return (returns - scale.random_return) / scale.gap


def _member(candidate: Candidate, trial: _Trial | None, merit: float | None) -> MemberReport:
    if not trial:
        return member_report(candidate)
    return member_report(candidate, merit, trial.outcome.score, trial.outcome.score, trial.elites[0])
