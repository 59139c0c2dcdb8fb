"""Many environments in one batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from coevo.core.arrays import Floats
from coevo.core.episodes import Bools, EndedEpisodes
from coevo.core.errors import InvalidArgument, check_choice
from coevo.envs.attributes import SourceAttributes
from coevo.envs.seeds import checked_seed, checked_seeds, is_seed_list
from coevo.envs.source import RENDER_MODES, Source, endings

_AUTORESETS = {
    AutoresetMode.NEXT_STEP.value: "next-step",
    AutoresetMode.SAME_STEP.value: "same-step",
    AutoresetMode.DISABLED.value: "disabled",
}


class CoevoVectorEnv(SourceAttributes, VectorEnv[Floats, Any, Any]):
    """It takes the keywords of `Source`. Under the seed S, environment i is a single one under S + i."""

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        mode = str(getattr(autoreset_mode, "value", autoreset_mode))
        check_choice("autoreset mode", mode, _AUTORESETS)
        self._source = source = Source(num_envs, _AUTORESETS[mode], render_mode, **keywords)
        self._batch, self._same_step = source.batch, mode == AutoresetMode.SAME_STEP.value
        self.num_envs, self.render_mode = int(num_envs), render_mode
        self.metadata = {
            "autoreset_mode": AutoresetMode(mode),
            "render_modes": RENDER_MODES,
            "render_fps": source.render_fps,
        }
        self.single_observation_space = source.observation_space
        self.single_action_space = source.action_space
        self.observation_space = batch_space(source.observation_space, self.num_envs)
        self.action_space = batch_space(source.action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        options, slots = dict(options or {}), None
        seeds: Sequence[int | None] | None = None
        if is_seed_list(seed):
            seeds = checked_seeds(seed, self.num_envs)
        elif (first := checked_seed(seed)) is not None:
            super().reset(seed=first)
            seeds = range(first, first + self.num_envs)
        if "reset_mask" in options:
            mask = np.asarray(options.pop("reset_mask"))
            if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
                raise InvalidArgument(f"reset_mask must be {self.num_envs:,} booleans")
            slots = np.flatnonzero(mask)
        self._source.reset(seeds, self.np_random, options, slots)
        return self._batch.observations.copy(), {}

    def step(self, actions: ArrayLike) -> tuple[Floats, Floats, Bools, Bools, dict[str, Any]]:
        batch = self._batch
        ended = batch.step(actions)
        arrays = (
            batch.observations.copy(),
            batch.rewards.copy(),
            batch.terminated.copy(),
            batch.truncated.copy(),
        )
        if not ended:
            return *arrays, {}
        self._source.follow()
        info: dict[str, Any] = {}
        for key, values in endings(ended).items():
            info |= self._column(key, ended, values)
        if self._same_step:
            finals = self._column("final_obs", ended, ended.final_observations)
            info = finals | {"final_info": info, "_final_info": finals["_final_obs"].copy()}
        return *arrays, info

    def render(self) -> tuple[NDArray[np.uint8], ...] | None:
        return tuple(map(self._source.draw, range(self.num_envs))) if self.render_mode else None

    def close_extras(self, **keywords: Any) -> None:
        # Gymnasium 1.2 also closes an environment whose construction failed.
        if hasattr(self, "_source"):
            self._source.close()

    def _column(self, key: str, ended: EndedEpisodes, values: Sequence[str] | NDArray[Any]) -> dict[str, Any]:
        """Gymnasium's form for what only some environments report: numbers or objects, and their mask."""
        numeric = isinstance(values, np.ndarray) and values.ndim == 1
        column, mask = np.full(self.num_envs, 0.0 if numeric else None), np.zeros(self.num_envs, np.bool_)
        column[ended.slots], mask[ended.slots] = np.fromiter(values, column.dtype, len(values)), True
        return {key: column, f"_{key}": mask}
