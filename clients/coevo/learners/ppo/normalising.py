"""The running statistics that make PPO's learning independent of a task's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coevo.core.arrays import Doubles, Floats
from coevo.core.episodes import Bools, EndedEpisodes
from coevo.core.errors import check_count, check_number
from coevo.core.seeds import MAX_SEED
from coevo.learners.ppo.kernels import column_moments
from coevo.learners.ppo.settings import PpoSettings

# The floor's unit is this share of the charge for failing, or this many ordinary rewards if that is more.
# It comes to about 1 for a bike or a walker that is under way.
FLOOR_SHARE = 0.01
FLOOR_REWARDS = 4


def blend(moments: Doubles, values: Floats, earlier: int) -> None:
    """Add rows of values to the mean and variance of so many earlier ones."""
    mean, variance = column_moments(values)
    share, shift = len(values) / (earlier + len(values)), mean - moments[0]
    moments[0] += share * shift
    moments[1] += share * (variance - moments[1] + (1 - share) * shift**2)


@dataclass
class RewardCentre:
    """Takes the mean reward, `offset`, from every reward, so that a constant in them changes nothing.

    Where episodes end early, a constant pays for staying alive or charges for it. From the first sign of that
    the offset stays as it is, and an episode that terminates is charged it for all the steps to come. All
    values then differ from the true ones by one constant, so the best policy is the same.
    """

    offset: float = 0.0
    steps: int = 0
    shortest: int = MAX_SEED
    longest: int = 0
    terminates: bool = False

    def __post_init__(self) -> None:
        check_number("a checkpoint's mean reward", self.offset, -1e39, 1e39)
        for name in ("steps", "shortest", "longest"):
            check_count(f"a checkpoint's {name}", getattr(self, name), 0, MAX_SEED)

    @property
    def ends_early(self) -> bool:
        return self.terminates and self.shortest < self.longest

    def note_ends(self, ended: Sequence[EndedEpisodes], terminal: Bools) -> None:
        if ended and not self.ends_early:
            lengths = np.concatenate([each.lengths for each in ended])
            self.shortest = min(self.shortest, int(lengths.min()))
            self.longest = max(self.longest, int(lengths.max()))
            self.terminates |= bool(terminal.any())

    def note_rewards(self, rewards: Floats) -> None:
        self.steps += rewards.size
        if not self.ends_early:
            self.offset += (float(rewards.mean(dtype=np.float64)) - self.offset) * (rewards.size / self.steps)

    def centred(self, rewards: Floats, terminal: Bools, running: Bools, settings: PpoSettings) -> Floats:
        """The rewards that training counts. `terminal` marks the steps that terminated an episode."""
        counted = rewards.astype(np.float64)
        if self.ends_early and terminal.any():
            counted[terminal] = _softened(counted[terminal], counted[running & ~terminal], settings)
        if not self.ends_early:
            counted -= self.offset
        elif settings.discount < 1:  # Otherwise the steps to come have no finite sum.
            counted -= self.offset
            counted[terminal] -= self.offset * settings.discount / (1 - settings.discount)
        return counted.astype(np.float32)


def spread(moments: Doubles) -> float:
    """The standard deviation to divide rewards by. An epsilon would set a scale, and drown small rewards."""
    return math.sqrt(moments[1, 0]) or 1.0


def _softened(last_rewards: Doubles, ordinary: Doubles, settings: PpoSettings) -> Doubles:
    """A learner that pays much for a fall learns to stand still."""
    usual = np.abs(ordinary).sum() / max(len(ordinary), 1)
    unit = np.maximum(FLOOR_SHARE * np.abs(last_rewards), FLOOR_REWARDS * usual)
    return np.asarray(np.maximum(last_rewards, settings.reward_floor * unit))
