"""One agent and one teacher of courses, under a budget that every simulated step of theirs is charged to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from coevo.client import Client, MemberReport, Round, RoundReport
from coevo.core import pool
from coevo.core.checkpoint import read_checkpoint, write_checkpoint
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED, generator
from coevo.experiments.course_suites import LEVELS, suite_progress, suite_tasks
from coevo.experiments.curriculum_settings import CurriculumSettings
from coevo.experiments.members import member_report, round_statistics
from coevo.experiments.training import LEARNER
from coevo.learners.ppo import Ppo
from coevo.learners.ppo_settings import MIN_NOISE, Appraisal, PpoSettings, Training
from coevo.records.content import JsonObject
from coevo.records.reports import MAX_MEMBERS
from coevo.teachers.base import Candidate
from coevo.teachers.course_criteria import COURSE_CRITERIA, Rides
from coevo.teachers.points import base_task
from coevo.terrain.episodes import TerrainBatch
from coevo.terrain.scoring import score
from coevo.terrain.task import TerrainTask

# Pre-training stops at the first of its checks at which the policy completes the base course.
PRETRAINING_CHECK = 2**18
PRETRAINING_COURSES = 32
COMPLETE = 0.99
# What the budget's end leaves of the learning rate, and of the ceiling on noise that earns a bonus.
LAST_RATE, LAST_NOISE = 0.1, 0.5


@dataclass(frozen=True)
class Played:
    """A round that is ready to be recorded, with the tasks of its members and the agent's policy."""

    report: RoundReport
    tasks: list[TerrainTask]
    policy: Population


def evolve(client: Client, name: str, settings: CurriculumSettings, rounds: int) -> Iterator[Round]:
    """Start or resume a run, and yield each round once it is recorded, until `rounds` are done."""
    done, checkpoint = open_curriculum(client, name, settings)
    for _ in range(done, rounds):
        played = play_round(name, settings, checkpoint)
        checkpoint = played.report.checkpoint
        yield record(client, settings, played)


def open_curriculum(client: Client, name: str, settings: CurriculumSettings) -> tuple[int, bytes | None]:
    """The rounds that a run has done, and its checkpoint."""
    client.open_run(name, "evolve", settings.to_json())
    checkpoint = client.get_checkpoint(name)
    return read_checkpoint(checkpoint)[0]["round"] if checkpoint else 0, checkpoint


def play_round(name: str, settings: CurriculumSettings, checkpoint: bytes | None) -> Played:
    """The round after a checkpoint, or the first. This is pure, so any worker may run it."""
    return Curriculum(settings, checkpoint).play(name)


def record(client: Client, settings: CurriculumSettings, played: Played) -> Round:
    """Store a round, after the server's own evaluation of the policy on the hardest level."""
    report, hardest = played.report, suite_tasks(settings.tuition.space.body)[LEVELS]
    client.create_tasks(played.tasks)
    client.evaluate(hardest, played.policy, LEARNER, run=report.run, round=report.number)
    return client.record_round(report)


class Curriculum:
    """The `learner` and the `teacher` of a checkpoint, or else a pre-trained agent and a new teacher."""

    def __init__(self, settings: CurriculumSettings, checkpoint: bytes | None = None) -> None:
        self.settings, self.teacher = settings, settings.tuition.make()
        if checkpoint:
            state, arrays = read_checkpoint(checkpoint)
            self.learner = Ppo.restore(arrays["learner"].tobytes())
            self.teacher.restore(state["teacher"])
            self.round, self._pretraining = state["round"], state["pretraining"]
        else:
            self.learner = self._pretrain()
            self.round, self._pretraining = 0, self.learner.steps

    @property
    def spent(self) -> int:
        """The steps charged to the budget."""
        return self.learner.steps - int(self._pretraining)

    def play(self, name: str) -> Played:
        """Generations until the round's share of the budget is spent. A member has its latest result."""
        settings, before = self.settings, self.spent
        self.round += 1
        members: dict[int, MemberReport] = {}
        tasks: dict[str, TerrainTask] = {}
        goal, trained = settings.steps * self.round // settings.rounds, 0
        while self.spent < goal:
            pool.check_cancelled()
            candidates = self.teacher.ask()
            rides, steps = self.ride(candidates)
            criterion = COURSE_CRITERIA[settings.tuition.criterion]
            fitness = {key: value for key, each in rides.items() if (value := criterion(each)) is not None}
            self.teacher.tell(fitness)
            trained += steps
            # Only tiny episodes fill a record; the generations after that are left out of it.
            for each in candidates if len(members) + len(candidates) <= MAX_MEMBERS else ():
                members[each.key] = _member(each, rides.get(each.key), fitness.get(each.key))
                tasks[each.task.id] = each.task
        listed, policy = [members[key] for key in sorted(members)], self.learner.policy()
        spending = {"spent": self.spent, "trained": trained, "pretraining": self._pretraining}
        report = RoundReport(
            run=name,
            number=self.round,
            steps=self.spent - before,
            statistics=round_statistics(listed) | spending | self._assess(policy),
            members=listed,
            learner=LEARNER,
            checkpoint=self._save(),
        )
        return Played(report, list(tasks.values()), policy)

    def ride(self, candidates: Sequence[Candidate[TerrainTask]]) -> tuple[dict[int, Rides], int]:
        """One episode on each task that is only played, then training. Also gives the steps of training."""
        settings, rides = self.settings, dict[int, Rides]()
        longest = settings.tuition.space.steps
        budget_left = self.spent < settings.steps
        if played := [each for each in candidates if not each.train]:
            rides |= _rides(played, self.learner.appraise(self._batch(played, "disabled"), longest))
        taught = [each for each in candidates if each.train]
        slots = taught * max(1, settings.slots // max(1, len(taught)))
        # As long as the longest episode, so that each slot ends one; but never past the budget.
        steps = min(longest * len(slots), settings.steps - self.spent if budget_left else MAX_SEED)
        if steps <= 0:
            return rides, 0
        self._anneal()
        training = self.learner.train(self._batch(slots, "same-step"), steps, restart=False)
        return rides | _rides(slots, training), training.steps

    def _pretrain(self) -> Ppo:
        settings, task = self.settings, base_task(self.settings.tuition.space)
        # The bike's suites are calibrated on PPO's defaults.
        ppo = PpoSettings(settings.ppo.hidden) if task.body == "bike" else settings.ppo
        learner = Ppo(task.observations, task.actions, ppo, settings.tuition.seed)
        batch = TerrainBatch(lambda ids: [task], [task.id], settings.slots, "same-step")
        while learner.steps < settings.pretraining:
            steps = min(PRETRAINING_CHECK, settings.pretraining - learner.steps)
            learner.train(batch, steps, restart=not learner.steps)
            if score(task, learner.policy(), range(PRETRAINING_COURSES)).progress.mean() >= COMPLETE:
                break
        learner.settings = settings.ppo
        return learner

    def _anneal(self) -> None:
        """Not by PPO's own `anneal`, which takes nearly all the noise that keeps a policy robust."""
        ppo, done = self.settings.ppo, min(1, self.spent / self.settings.steps)
        self.learner.settings = replace(
            ppo,
            learning_rate=ppo.learning_rate * (1 - (1 - LAST_RATE) * done),
            noise=max(MIN_NOISE, ppo.noise * (1 - (1 - LAST_NOISE) * done)),
            reward_floor=ppo.reward_floor + (self.settings.last_floor - ppo.reward_floor) * done**2,
        )

    def _batch(self, slots: Sequence[Candidate[TerrainTask]], autoreset: str) -> TerrainBatch:
        tasks = {each.task.id: each.task for each in slots}
        batch = TerrainBatch(lambda ids: [tasks[id] for id in ids], list(tasks), len(slots), autoreset)
        random = generator(self.settings.tuition.seed, "curriculum", self.learner.steps)
        batch.reset(
            seeds=random.integers(MAX_SEED, size=len(slots)), task_ids=[each.task.id for each in slots]
        )
        return batch

    def _assess(self, policy: Population) -> JsonObject:
        figures: JsonObject = {}
        for suite in self.settings.suites:
            body = self.settings.tuition.space.body
            base, *levels, beyond = suite_progress(body, suite, policy, self.settings.courses).tolist()
            figures[suite] = {"progress": fmean(levels), "levels": levels, "base": base, "beyond": beyond}
        return figures

    def _save(self) -> bytes:
        state = {"round": self.round, "pretraining": self._pretraining, "teacher": self.teacher.save()}
        return write_checkpoint(state, {"learner": np.frombuffer(self.learner.save(), np.uint8)})


def _rides(slots: Sequence[Candidate[TerrainTask]], result: Training | Appraisal) -> dict[int, Rides]:
    """By key, for the candidates that ended an episode."""
    progress: dict[int, list[float]] = defaultdict(list)
    for ended in result.ended:
        assert ended.progress is not None
        for slot, share in zip(ended.slots.tolist(), ended.progress.tolist(), strict=True):
            progress[slots[slot].key].append(share)
    keys = np.array([each.key for each in slots])
    return {
        key: Rides(np.array(shares), float(result.surprise[keys == key].mean()))
        for key, shares in progress.items()
    }


def _member(candidate: Candidate[TerrainTask], rides: Rides | None, fitness: float | None) -> MemberReport:
    if rides is None:
        return replace(member_report(candidate), status="unfinished")
    report = member_report(candidate, fitness, rides.score, rides.score)
    return report if candidate.train or fitness is None else replace(report, status="played")
