"""The generalist's tests: unseen sampled tasks, suite v1 and six classic systems."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.core.scale import Scale
from coevo.dynamics.baselines import compute_scale
from coevo.dynamics.builtin import PENDULUM
from coevo.dynamics.endless import EndlessTasks
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.starts import evaluation_starts
from coevo.dynamics.task import DynamicsTask
from coevo.dynamics.taskfile import parse_task
from coevo.records.content import JsonObject
from coevo.studies.suites.scoring import load_suite

if TYPE_CHECKING:
    from coevo.learners.generalist.agent import Generalist

# The rates of C1 and B1, and the reward. Each agent must reach an angle and rest there.
_CLASSICS = {
    "satellite": ("3*B1", "0.5*A1", "cos(C1) - 0.5*B1^2"),
    "bead on a hoop": ("5*B1", "1.6*sin(C1)*cos(C1) - 0.8*sin(C1) + 0.6*A1", "-cos(C1) - 0.5*B1^2"),
    "generator": ("6*B1", "0.7 - 1.2*sin(C1) - 0.3*B1 + 0.5*A1", "sin(C1) - B1^2"),
    "pole on a cart": ("7*B1", "1.4*sin(C1) - 1.4*A1*cos(C1)", "cos(C1) - 0.5*B1^2"),
    "hills": ("4*B1", "-0.9*cos(C1)*(4*cos(C1)^2 - 3) + 0.5*A1", "sin(C1) - 0.2*B1^2"),
}
CLASSICS = [PENDULUM] + [
    parse_task(f'name = "{name}"\n[dynamics]\nC1 = "{turn}"\nB1 = "{push}"\n[reward]\nrate = "{reward}"')
    for name, (turn, push, reward) in _CLASSICS.items()
]
# A sampled task gets at most so many starts, since there are many such tasks.
_SAMPLED_STARTS = 25


def examine(agent: Generalist, tasks: int, starts: int) -> JsonObject:
    """Mean scores, from each task's first held-out starts. Trivial tasks among the sampled are left out."""
    unseen = EndlessTasks(split="test")
    sampled = np.sort(
        scores(agent, list(map(unseen.task, unseen.names(tasks))), min(starts, _SAMPLED_STARTS))
    )
    classics = scores(agent, CLASSICS, starts)
    return {
        "sampled": float(sampled.mean()),
        "worst_tenth": float(sampled[: -(-len(sampled) // 10)].mean()),
        "suite": float(scores(agent, [each.task for each in load_suite()], starts).mean()),
        **{task.name: float(score) for task, score in zip(CLASSICS, classics, strict=True)},
    }


def scores(agent: Generalist, tasks: list[DynamicsTask], starts: int) -> Doubles:
    """The mean score on each task that is not trivial."""
    prepared = [_prepared(task, starts) for task in tasks]
    simulators, states, scales = zip(*(each for each in prepared if not each[2].trivial), strict=True)
    played = agent.play([each for each in simulators for _ in range(starts)], np.concatenate(states))
    returns = played.rewards.sum(axis=1, dtype=np.float64).reshape(-1, starts).mean(axis=1)
    return np.array(
        [(each - scale.random_return) / scale.gap for each, scale in zip(returns, scales, strict=True)]
    )


@cache
def _prepared(task: DynamicsTask, starts: int) -> tuple[Simulator, Floats, Scale]:
    simulator, states = simulator_for(task), evaluation_starts(task)[:starts]
    return simulator, states, compute_scale(simulator, states)
