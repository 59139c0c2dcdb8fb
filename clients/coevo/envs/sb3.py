"""For Stable-Baselines3: the batch as a `VecEnv`, and your own environments under a curriculum."""

import inspect
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils.seeding import np_random
from numpy.typing import NDArray

from coevo.client import Curriculum
from coevo.core.arrays import Floats
from coevo.core.episodes import Bools
from coevo.core.errors import InvalidArgument, Unavailable
from coevo.envs.attributes import SourceAttributes
from coevo.envs.curricula import Apply, CurriculumWrapper
from coevo.envs.seeds import checked_seeds
from coevo.envs.source import Source, endings

try:
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices
except ImportError as error:
    raise Unavailable("this adapter needs Stable-Baselines3: pip install stable-baselines3") from error

# What only the constructor reads, so that setting it later would change nothing.
_FIXED = {"num_envs", *inspect.signature(Source).parameters} - {"task"}


def make_curriculum_env(
    env_id: Any, curriculum: Curriculum, n_envs: int = 1, apply: Apply | None = None, **keywords: Any
) -> VecEnv:
    """Stable-Baselines3's `make_vec_env`, with each environment in a `CurriculumWrapper`."""
    own, its_keywords = keywords.pop("wrapper_class", None), keywords.pop("wrapper_kwargs", None) or {}

    def wrap(env: Any) -> Any:
        taught = CurriculumWrapper(env, curriculum, apply)
        return own(taught, **its_keywords) if own else taught

    return make_vec_env(env_id, n_envs, wrapper_class=wrap, **keywords)


class CoevoVecEnv(SourceAttributes, VecEnv):
    """It takes the keywords of `Source`. An episode's last `info` has what `Monitor` would put there.

    The environments share this one object, so attributes and methods are its own.
    """

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **keywords: Any) -> None:
        self._source = Source(num_envs, "same-step", render_mode, **keywords)
        self._batch, self._random, self.render_mode = self._source.batch, np_random()[0], render_mode
        super().__init__(num_envs, self._source.observation_space, self._source.action_space)
        self.metadata["render_fps"] = self._source.render_fps  # type: ignore[assignment]
        self._start_time = time.time()

    def reset(self) -> Floats:
        names = {name for each in self._options for name in each}
        if any(each.keys() != names for each in self._options):
            raise InvalidArgument("a reset option must be set for every environment or for none")
        options = {name: [each[name] for each in self._options] for name in names}
        self._source.reset(checked_seeds(self._seeds, self.num_envs), self._random, options)
        self._reset_seeds()
        self._reset_options()
        return self._batch.observations.copy()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Floats, Floats, Bools, list[dict[str, Any]]]:
        batch = self._batch
        ended = batch.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        result = batch.observations.copy(), batch.rewards.copy(), batch.terminated | batch.truncated, infos
        if ended:
            facts, seconds = endings(ended).items(), round(time.time() - self._start_time, 6)
            for place, slot in enumerate(ended.slots):
                infos[slot] = {
                    "terminal_observation": ended.final_observations[place],
                    "TimeLimit.truncated": not batch.terminated[slot],
                    "episode": {
                        "r": float(ended.returns[place]),
                        "l": int(ended.lengths[place]),
                        "t": seconds,
                    },
                    **{key: values[place] for key, values in facts},
                }
            self._source.follow()
        return result

    def close(self) -> None:
        self._source.close()

    def get_images(self) -> Sequence[NDArray[np.uint8]]:
        return [self._source.draw(slot) for slot in range(self.num_envs)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._check_all(indices)
        if attr_name in _FIXED:
            raise InvalidArgument(f"{attr_name} is fixed when the environment is made, so make a new one")
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        self._check_all(indices)
        return [getattr(self, method_name)(*arguments, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        # Only then does `evaluate_policy` read true returns from `info`, and not sum normalised rewards.
        return [issubclass(Monitor, wrapper_class) for _ in self._get_indices(indices)]

    def _check_all(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InvalidArgument(
                "the environments of a batch share their attributes, so leave `indices` out"
            )
