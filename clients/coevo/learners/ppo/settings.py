"""What PPO is given and what it reports. Neither needs a kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.episodes import EndedEpisodes
from coevo.core.errors import InvalidArgument, check_choice, check_count, check_number, quote
from coevo.core.policy import parameter_count
from coevo.learners.base import Learner, LearnerSettings, RunContext
from coevo.records.candidates import ADVANTAGES, VARIETY
from coevo.records.content import flatten
from coevo.spaces.base import Space

MAX_STEPS = 10**13
MAX_ROLLOUT = 2**22
MIN_NOISE = 0.01
SUITE_VERSION = 2

_RANGES = {
    "learning_rate": (0, 0.1),
    "discount": (0, 1),
    "gae_lambda": (0, 1),
    "clip": (0.001, 1),
    "value_weight": (0, 100),
    "entropy_weight": (0, 1),
    "max_gradient": (0.001, 1e6),
    "noise": (MIN_NOISE, 10),
    "reward_floor": (-1e30, 0),
}


@dataclass(frozen=True)
class PpoSettings:
    """`rollout` counts the steps of all slots between updates.

    `noise` is the first standard deviation of actions, which is then learned. Unless `anneal` is 0, the
    learning rate and a ceiling on the noise fall to a tenth over so many steps. Where episodes end early,
    `reward_floor` softens the charge for it: see `normalising` for its unit.
    With `autograd`, torch differentiates `Ppo.loss`, in place of a compiled kernel for the same gradient.
    """

    hidden: tuple[int, ...] = (64, 64)
    rollout: int = 8192
    minibatch: int = 1024
    epochs: int = 4
    learning_rate: float = 5e-4
    anneal: int = 0
    discount: float = 0.99
    gae_lambda: float = 0.95
    clip: float = 0.2
    value_weight: float = 0.5
    entropy_weight: float = 0.0
    max_gradient: float = 0.5
    noise: float = 0.6
    reward_floor: float = -10.0
    autograd: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.hidden, tuple | list):
            raise InvalidArgument(f"hidden must be a list of layer sizes, not {quote(self.hidden)}")
        parameter_count((1, *self.hidden, 1))
        object.__setattr__(self, "hidden", tuple(map(int, self.hidden)))
        check_count("rollout", self.rollout, 2, MAX_ROLLOUT)
        check_count("minibatch", self.minibatch, 1, MAX_ROLLOUT)
        check_count("epochs", self.epochs, 1, 1000)
        check_count("anneal", self.anneal, 0, MAX_STEPS)
        for name in ("rollout", "minibatch", "epochs", "anneal"):
            object.__setattr__(self, name, int(getattr(self, name)))
        for name, (low, high) in _RANGES.items():
            check_number(name, getattr(self, name), low, high)
            object.__setattr__(self, name, float(getattr(self, name)))
        if not isinstance(self.autograd, bool):
            raise InvalidArgument(f"autograd must be true or false, not {quote(self.autograd)}")

    def share_after(self, steps: int) -> float:
        """What annealing has left of the learning rate and of the noise."""
        return 1 - 0.9 * min(steps / self.anneal, 1) if self.anneal else 1.0


@dataclass(frozen=True, eq=False)
class Training:
    """One call of `Ppo.train`: the steps taken, and the episodes that ended, as the batch gave them.

    Over its updates, `divergence` is the mean KL divergence from the policy that gathered the steps, and
    `value_error` the root mean square advantage, in scaled rewards. `noise` is the mean at the end.
    `positive_value_loss` is each slot's mean positive advantage.
    """

    steps: int
    ended: Sequence[EndedEpisodes]
    divergence: float
    value_error: float
    noise: float
    positive_value_loss: Doubles

    @property
    def returns(self) -> Doubles:
        """Each ended episode's return, with action noise and without the reward floor."""
        return np.concatenate([np.zeros(0), *(each.returns for each in self.ended)])


@dataclass(frozen=True, eq=False)
class Appraisal:
    """One call of `Ppo.appraise`. The fields are those of `Training`."""

    steps: int
    ended: Sequence[EndedEpisodes]
    positive_value_loss: Doubles


# A walker that pays much for a fall at first stops before obstacles, and never learns to cross them.
_WALKER = {"rollout": 16384, "epochs": 2, "learning_rate": 1e-3, "entropy_weight": 0.01, "reward_floor": -1.0}
# A long budget pays for wider networks, and leaves time to learn care once obstacles are learned.
LONG_BUDGET = 100_000_000
_LONG_WALK = {"hidden": (128, 128), "rollout": 32768, "minibatch": 2048}
_ON_TERRAIN = {"tasks": 128, "num_envs": 128, "ppo.gae_lambda": 0.9}
_DEFAULTS: dict[str, dict[str, Any]] = {
    # A generation is long, so that it is worth the baselines of its tasks.
    "dynamics": {"steps": 3_000_000, "criterion": "regret", "episodes": 10},
    "bike": {"steps": 10_000_000, **_ON_TERRAIN, "ppo.discount": 0.995},
    "walker": {"steps": 30_000_000, **_ON_TERRAIN, "last_floor": -30.0, **flatten(_WALKER, "ppo.")},
}


@dataclass(frozen=True)
class SharedPpoSettings(LearnerSettings):
    """In a generation, about `num_envs` slots each train for as many steps as the longest `episodes` take.

    The learning rate falls over the run's budget, and the floor on rewards moves to `last_floor`. On terrain,
    pre-training takes `pretraining` steps at most, and each round ends with `courses` of each level of the
    `suites`, or all of them.
    """

    ppo: PpoSettings = PpoSettings()
    last_floor: float = PpoSettings.reward_floor
    num_envs: int = 64
    episodes: int = 1
    pretraining: int = 10_000_000
    suites: tuple[str, ...] = ("validation",)
    courses: int | None = None
    suite_version: int = SUITE_VERSION

    name = "ppo"
    shared = True

    def __post_init__(self) -> None:
        check_count("anneal, which a run's budget replaces,", self.ppo.anneal, 0, 0)
        check_number("last_floor", self.last_floor, -1e30, 0)
        check_count("num_envs", self.num_envs, 1, 4096)
        check_count("episodes", self.episodes, 1, 10_000)
        check_count("the steps of pre-training", self.pretraining, 1, MAX_STEPS)
        for suite in self.suites:
            check_choice("suite", suite, ("validation", "test"))
        check_count("suite_version", self.suite_version, 1, SUITE_VERSION)
        if self.courses is not None:
            check_count("the courses of a level", self.courses, 1, 100)

    @staticmethod
    def defaults(family: str) -> dict[str, Any]:
        return {"rounds": None, **_DEFAULTS[family]}

    @staticmethod
    def defaults_for_budget(family: str, steps: int) -> dict[str, Any]:
        if family != "walker" or steps < LONG_BUDGET:
            return {}
        return {"num_envs": 256, "last_floor": -100.0, **flatten(_LONG_WALK, "ppo.")}

    def provides(self, family: str) -> set[str]:
        return {ADVANTAGES, VARIETY}

    def make(self, space: Space, tasks: int, seed: int, context: RunContext) -> Learner:
        context.refuse_hardware(self.name)
        from coevo.learners.ppo.learner import SharedPpo

        return SharedPpo(self, space, seed, context)
