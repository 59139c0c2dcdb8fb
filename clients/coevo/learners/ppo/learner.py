"""The loop's PPO learner: one agent for all tasks, every step of which is charged to the run's budget."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from coevo.core.episodes import Batch
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED, generator
from coevo.families.base import Task
from coevo.families.catalog import simulated_family
from coevo.learners.base import Arrays, Learner, Lesson, RunContext, episode_scores
from coevo.learners.ppo.algorithm import Ppo
from coevo.learners.ppo.settings import MIN_NOISE, Appraisal, PpoSettings, SharedPpoSettings, Training
from coevo.records.candidates import Candidate, Outcome
from coevo.records.content import JsonObject
from coevo.spaces.base import Space
from coevo.spaces.courses import CourseSpace
from coevo.terrain.scoring import score
from coevo.terrain.suites import suite_figures, suite_tasks

# Pre-training stops at the first of its checks at which the policy completes the base course.
PRETRAINING_CHECK = 2**18
PRETRAINING_COURSES = 32
COMPLETE = 0.99
# The slots that one thread steps. With fewer, threads would spend their time waiting for Python's lock.
GROUP, SMALLEST_GROUP = 128, 64
# What the budget's end leaves of the learning rate, and of the ceiling on noise that earns a bonus.
LAST_RATE, LAST_NOISE = 0.1, 0.5


class SharedPpo(Learner):
    """On terrain, the agent first learns the base course, and each round ends with the suites of courses."""

    def __init__(self, settings: SharedPpoSettings, space: Space, seed: int, context: RunContext) -> None:
        self._settings, self._space, self._seed, self._context = settings, space, seed, context
        self._family = simulated_family(space.family)
        self._pretraining = self._trained = 0

    @cached_property
    def agent(self) -> Ppo:
        """Made on first use, since a restored learner needs no pre-training."""
        settings, space, task = self._settings, self._space, self._space.example()
        # The bike's suites are calibrated on PPO's defaults.
        first = PpoSettings(settings.ppo.hidden) if task.family == "bike" else settings.ppo
        agent = Ppo(task.observations, task.actions, first, self._seed)
        if isinstance(space, CourseSpace):
            base = space.base_task()
            batch = self._open_batch([base], settings.num_envs, "same-step")
            while agent.steps < settings.pretraining:
                steps = min(PRETRAINING_CHECK, settings.pretraining - agent.steps)
                agent.train(batch, steps, restart=not agent.steps)
                if score(base, agent.policy(), range(PRETRAINING_COURSES)).progress.mean() >= COMPLETE:
                    break
        agent.settings, self._pretraining = settings.ppo, agent.steps
        return agent

    def attempt(self, lesson: Lesson) -> tuple[dict[int, Outcome], int]:
        """One episode on each task that is only played, and then training on the others."""
        agent, before = self.agent, self.agent.steps
        outcomes: dict[int, Outcome] = {}
        assert lesson.budget is not None
        if played := [each for each in lesson.candidates if not each.train]:
            appraisal = agent.appraise(self._start(played, "disabled"), _longest(played))
            outcomes |= self._outcomes(lesson, played, appraisal)
        taught = [each for each in lesson.candidates if each.train]
        spent = lesson.spent + agent.steps - before
        steps_left = lesson.budget - spent if lesson.spent < lesson.budget else MAX_SEED
        if taught and steps_left > 0:
            slots = taught * max(1, self._settings.num_envs // len(taught))
            # So that each slot ends its episodes; but never past the budget.
            steps = min(self._settings.episodes * _longest(taught) * len(slots), steps_left)
            self._anneal(min(1, spent / lesson.budget))
            training = agent.train(self._start_groups(slots), steps, restart=False)
            outcomes |= self._outcomes(lesson, slots, training)
            self._trained += training.steps
        return outcomes, agent.steps - before

    def end_round(self) -> JsonObject:
        policy, settings = self.agent.policy(), self._settings
        statistics: JsonObject = {"trained": self._trained, "pretraining": self._pretraining}
        self._trained = 0
        for suite in settings.suites if isinstance(self._space, CourseSpace) else ():
            statistics[suite] = suite_figures(
                self._space.family, suite, policy, settings.courses, settings.suite_version
            )
        return statistics

    def examinations(self) -> list[tuple[Task, Population]]:
        if not isinstance(self._space, CourseSpace):
            return []
        *_, hardest, _ = suite_tasks(self._space.family, self._settings.suite_version)
        return [(hardest, self.agent.policy())]

    def save(self) -> tuple[JsonObject, Arrays]:
        return {"pretraining": self._pretraining}, {"learner": np.frombuffer(self.agent.save(), np.uint8)}

    def restore(self, state: JsonObject, arrays: Arrays) -> None:
        self.agent, self._pretraining = Ppo.restore(arrays["learner"].tobytes()), state["pretraining"]

    def _anneal(self, done: float) -> None:
        """Not by PPO's own `anneal`, which takes nearly all the noise that keeps a policy robust."""
        ppo = self._settings.ppo
        self.agent.settings = replace(
            ppo,
            learning_rate=ppo.learning_rate * (1 - (1 - LAST_RATE) * done),
            noise=max(MIN_NOISE, ppo.noise * (1 - (1 - LAST_NOISE) * done)),
            reward_floor=ppo.reward_floor + (self._settings.last_floor - ppo.reward_floor) * done**4,
        )

    def _open_batch(self, tasks: Sequence[Task], slots: int, autoreset: str) -> Batch:
        simulators = {each.task.id: each for each in self._context.simulators(tasks)}
        return self._family.open_batch(
            lambda ids: [simulators[id] for id in ids], list(simulators), slots, autoreset
        )

    def _start_groups(self, slots: Sequence[Candidate]) -> list[Batch]:
        """Each group has a thread of its own. Their number depends on the slots alone, as the results do."""
        groups = max(len(slots) // GROUP, min(len(slots) // SMALLEST_GROUP, 2), 1)
        edges = [len(slots) * group // groups for group in range(groups + 1)]
        return [self._start(slots[first:last], "same-step", first) for first, last in pairwise(edges)]

    def _start(self, slots: Sequence[Candidate], autoreset: str, first: int = 0) -> Batch:
        """A batch with an episode of each slot's task under way."""
        batch = self._open_batch(
            list({each.task.id: each.task for each in slots}.values()), len(slots), autoreset
        )
        random = generator(self._seed, "curriculum", self.agent.steps, first)
        seeds = random.integers(MAX_SEED, size=len(slots))
        batch.reset(seeds=seeds, task_ids=[each.task.id for each in slots])
        return batch

    def _outcomes(
        self, lesson: Lesson, slots: Sequence[Candidate], result: Training | Appraisal
    ) -> dict[int, Outcome]:
        scores: dict[int, list[float]] = defaultdict(list)
        for ended in result.ended:
            for place, slot in enumerate(ended.slots.tolist()):
                baselines = lesson.baselines.get(slots[slot].task.id)
                scale = baselines.evaluation if baselines else None
                scores[slots[slot].key].append(episode_scores(ended, scale)[place])
        keys = np.array([each.key for each in slots])
        # On terrain the suites examine the agent, and evaluating it on every course would cost too much.
        policy = self.agent.policy() if lesson.baselines else None
        return {
            key: Outcome(
                float(np.mean(own)),
                np.array(own),
                self._space.solved_score,
                policy=policy,
                trained=isinstance(result, Training),
                positive_value_loss=float(result.positive_value_loss[keys == key].mean()),
            )
            for key, own in scores.items()
        }


def _longest(candidates: Sequence[Candidate]) -> int:
    return max(each.task.steps for each in candidates)
