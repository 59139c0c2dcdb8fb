"""The loop's generalist: it plays each task once, and imitates the planner where it went and elsewhere."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coevo.core import pool
from coevo.core.arrays import Floats
from coevo.core.seeds import generator
from coevo.dynamics.advisor import Advisor
from coevo.dynamics.context import context_of
from coevo.dynamics.endless import EndlessTasks
from coevo.dynamics.planning import Resolution
from coevo.dynamics.reference import observe
from coevo.dynamics.rewards import resolve_reward
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.stability import is_stable
from coevo.dynamics.transitions import transition
from coevo.families.catalog import DYNAMICS
from coevo.learners.base import Arrays, Learner, Lesson
from coevo.learners.generalist.agent import Examples, Generalist, Played
from coevo.learners.generalist.settings import GeneralistSettings
from coevo.learners.generalist.tasks import sample_tasks
from coevo.learners.ppo.kernels import estimate_advantages
from coevo.records.candidates import Outcome
from coevo.records.content import JsonObject

# A seventh of the reference's nodes lose 2% of its score. Its nine choices are the network's actions.
COARSE = Resolution(48, 25, 5, 100)
DISCOUNT, GAE_LAMBDA, SOLVED = 0.95, 0.9, 0.95
# The most by which a visited angle and level are moved, so that the network learns to come back.
_JITTER = np.array([0.15, 0.05])
_WARM_UP = 3


class _Review(NamedTuple):
    examples: Examples
    outcome: Outcome
    steps: int


class Imitation(Learner):
    """The steps that the planner simulates count against the budget, as the agent's own do."""

    def __init__(self, settings: GeneralistSettings, distribution: Distribution, seed: int) -> None:
        self._settings, self._distribution, self._seed = settings, distribution, seed
        EndlessTasks(distribution)  # Refuses what cannot be sampled, before anything is stored.
        self.agent = Generalist(settings.width, settings.blocks, seed)
        self._generation = 0
        self._figures: list[tuple[float, float]] = []

    def attempt(self, lesson: Lesson) -> tuple[dict[int, Outcome], int]:
        assert lesson.budget is not None
        settings, self._generation = self._settings, self._generation + 1
        # The regret of an unstable step is the planner's mistake, which a teacher must not breed.
        given = [each for each in lesson.candidates if is_stable(DYNAMICS.check(each.task, "the generalist"))]
        tasks = [DYNAMICS.check(each.task, "the generalist") for each in given]
        tasks += sample_tasks(self._distribution, settings.sampled, self._seed, self._generation)
        if not tasks:
            return {}, 1
        simulators = [Simulator(task, resolve_reward(task)) for task in tasks]
        random = generator(self._seed, "imitation", self._generation)
        played = self.agent.play(simulators, _anywhere(len(tasks), random))
        reviews = pool.parallel_map(
            lambda place: self._review(simulators[place], Played(*(each[place] for each in played)), place),
            range(len(tasks)),
        )
        learned = [
            each.examples for place, each in enumerate(reviews) if place >= len(given) or given[place].train
        ]
        if learned:
            share = min(1, self._generation / _WARM_UP, 2 * max(1 - lesson.spent / max(lesson.budget, 1), 0))
            examples = Examples(*map(np.stack, zip(*learned, strict=True)))
            shortfall = self.agent.learn(examples, share * settings.learning_rate, settings.minibatch, random)
            self._figures.append((shortfall, 1 - float(np.mean([each.outcome.score for each in reviews]))))
        outcomes = {
            candidate.key: replace(review.outcome, trained=candidate.train)
            for candidate, review in zip(given, reviews, strict=False)
        }
        return outcomes, played.rewards.size + sum(each.steps for each in reviews)

    def end_round(self) -> JsonObject:
        means = np.mean(self._figures, axis=0).tolist() if self._figures else [None, None]
        self._figures = []
        return dict(zip(("shortfall", "regret"), means, strict=True))

    def save(self) -> tuple[JsonObject, Arrays]:
        return {"generation": self._generation}, self.agent.save()

    def restore(self, state: JsonObject, arrays: Arrays) -> None:
        self._generation = state["generation"]
        self.agent.restore(arrays)

    def _review(self, simulator: Simulator, episode: Played, place: int) -> _Review:
        """The examples from one task, half of them near the episode's path, and the episode's regret."""
        task, count = simulator.task, self._settings.states
        random = generator(self._seed, "examples", self._generation, place)
        elsewhere, advisor = _anywhere(count // 2, random), Advisor(simulator, COARSE)
        _, usual = transition(simulator, elsewhere, np.zeros((len(elsewhere), 1)))
        unit = float(usual.std()) + 1e-9
        advantages = _advantages((episode.rewards - usual.mean()) / unit, episode.values)
        # An episode soon settles, so its early steps are drawn more often.
        times = (task.steps * random.random(count - len(elsewhere)) ** 2).astype(int)
        near = episode.states[times] + _JITTER * random.normal(size=(len(times), 2)) * random.random(
            (len(times), 1)
        )
        states = np.concatenate([elsewhere, near.clip([-np.inf, -1], [np.inf, 1])], dtype=np.float32)
        # The network does not know the time, so all advice is for the middle of an episode.
        worths = advisor.advise(states, steps_left=(task.steps + 1) // 2).values
        shortfalls = worths.max(axis=1, keepdims=True) - worths
        values = np.concatenate(
            [np.full(len(elsewhere), np.nan), (episode.values + advantages)[times]], dtype=np.float32
        )
        examples = Examples(
            context_of(simulator),
            observe(task, states),
            shortfalls / (shortfalls.max(axis=1).mean() + 1e-9),
            values,
        )
        best = float(advisor.advise(episode.states[:1]).values.max())
        score = 1 - min(max((best - float(episode.rewards.sum())) / (2 * unit * task.steps), 0), 1)
        loss = float(advantages.clip(min=0).mean())
        outcome = Outcome(score, np.array([score]), SOLVED, positive_value_loss=loss)
        return _Review(examples, outcome, advisor.steps + len(elsewhere))


def _anywhere(count: int, random: np.random.Generator) -> Floats:
    return random.uniform([0, -1], [math.tau, 1], (count, 2)).astype(np.float32)


def _advantages(rewards: Floats, values: Floats) -> Floats:
    """A value is a discounted mean of standard rewards, and the last one stands in for what follows."""
    steps = ((1 - DISCOUNT) * rewards).astype(np.float32)[:, None]
    ahead = np.append(values, values[-1])[:, None]
    return estimate_advantages(steps, ahead, np.zeros(steps.shape, np.bool_), DISCOUNT, GAE_LAMBDA)[:, 0]
