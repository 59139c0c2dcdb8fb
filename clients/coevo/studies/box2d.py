"""Any walker policy on Gymnasium's own BipedalWalker-v3 and Hardcore, whose physics is Box2D's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, Ints
from coevo.core.episodes import Bools, checked_actions, whole_numbers
from coevo.core.errors import InvalidArgument, check_count, missing_extra
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED
from coevo.terrain.task import ACTIONS, OBSERVATIONS

MAX_EPISODES = 100_000
# BipedalWalker's reward in the step that ends a failed episode.
_FALL = -100


@dataclass(frozen=True, eq=False)
class Box2dEpisodes:
    """Results by seed. An episode that neither finished nor fell ran out of time."""

    returns: Doubles
    lengths: Ints
    finished: Bools
    fell: Bools


def evaluate_on_box2d(
    policy: Population | Callable[[Floats], ArrayLike], seeds: ArrayLike, hardcore: bool = False
) -> Box2dEpisodes:
    """One episode from each seed, which is the one given to Gymnasium's `reset`.

    `policy` is a population of one, or a function from observations (1, 24) to actions (1, 4).
    """
    starts = whole_numbers("seeds", seeds, MAX_SEED).tolist()
    check_count("the number of episodes", len(starts), 1, MAX_EPISODES)
    act = _actor(policy) if isinstance(policy, Population) else policy
    returns, lengths = np.zeros(len(starts)), np.zeros(len(starts), np.int32)
    finished, fell = np.zeros((2, len(starts)), np.bool_)
    for episode, seed in enumerate(starts):
        pool.check_cancelled()
        # A new world each time, so that no result can depend on the episodes before it.
        with _walker(hardcore) as env:
            observation, terminated, truncated = env.reset(seed=seed)[0], False, False
            while not (terminated or truncated):
                action = checked_actions(act(observation[None]), 1, ACTIONS["walker"])[0].clip(-1, 1)
                observation, reward, terminated, truncated, _ = env.step(action)
                returns[episode] += float(reward)
                lengths[episode] += 1
        fell[episode] = terminated and reward == _FALL
        finished[episode] = terminated and not fell[episode]
    return Box2dEpisodes(returns, lengths, finished, fell)


def _actor(policy: Population) -> Callable[[Floats], Floats]:
    ends = OBSERVATIONS["walker"], ACTIONS["walker"]
    if len(policy) != 1 or (policy.layers[0], policy.layers[-1]) != ends:
        raise InvalidArgument(
            f"BipedalWalker takes one policy with {ends[0]} observations and {ends[1]} actions, "
            f"not {len(policy)} with the layers {policy.layers}"
        )
    return lambda observations: policy.act(observations)[0]


def _walker(hardcore: bool) -> gymnasium.Env[Any, Any]:
    name = "BipedalWalkerHardcore-v3" if hardcore else "BipedalWalker-v3"
    try:
        return gymnasium.make(name, disable_env_checker=True)
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        raise missing_extra(name, "box2d") from error
