"""The batch as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils.seeding import np_random
from numpy.typing import NDArray

from coevo.core.arrays import Floats
from coevo.core.episodes import Bools
from coevo.core.errors import InvalidArgument, Unavailable
from coevo.envs.source import Source, endings

try:
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices
except ImportError as error:
    raise Unavailable("this adapter needs Stable-Baselines3: pip install stable-baselines3") from error


class CoevoVecEnv(VecEnv):
    """It takes the keywords of `Source`. An episode's last `info` has its return and length.

    The environments share this one object, so attributes and methods are its own.
    """

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **keywords: Any) -> None:
        self._source = Source(num_envs, "same-step", render_mode, **keywords)
        self._batch, self._random, self.render_mode = self._source.batch, np_random()[0], render_mode
        super().__init__(num_envs, self._source.observation_space, self._source.action_space)
        self.metadata["render_fps"] = self._source.render_fps  # type: ignore[assignment]

    def reset(self) -> Floats:
        names = {name for each in self._options for name in each}
        if any(each.keys() != names for each in self._options):
            raise InvalidArgument("a reset option must be set for every environment or for none")
        seeds = [seed for seed in self._seeds if seed is not None]
        self._source.reset(
            seeds or None, self._random, {name: [each[name] for each in self._options] for name in names}
        )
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
            facts = endings(ended).items()
            for place, slot in enumerate(ended.slots):
                infos[slot] = {
                    "terminal_observation": ended.final_observations[place],
                    "TimeLimit.truncated": not batch.terminated[slot],
                    "episode": {"r": float(ended.returns[place]), "l": int(ended.lengths[place])},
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
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        self._check_all(indices)
        return [getattr(self, method_name)(*arguments, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _check_all(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InvalidArgument(
                "the environments of a batch share their attributes, so leave `indices` out"
            )
