"""One environment."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from coevo.core.arrays import Floats
from coevo.envs.attributes import SourceAttributes
from coevo.envs.seeds import checked_seed
from coevo.envs.source import RENDER_MODES, Source, endings


class CoevoEnv(SourceAttributes, gymnasium.Env[Floats, Any]):
    """It takes the keywords of `Source`. An episode's last `info` holds its `endings`."""

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES}  # noqa: RUF012 (Gymnasium reads it from the class)

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        self._source = source = Source(1, "disabled", render_mode, **keywords)
        self._batch = source.batch
        self.observation_space, self.action_space = source.observation_space, source.action_space
        self.render_mode, self.metadata = render_mode, self.metadata | {"render_fps": source.render_fps}
        # The steps of the running episode, and of the longest before it.
        self._length = self._longest = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        seed = checked_seed(seed)
        super().reset(seed=seed)
        seeds = None if seed is None else [seed]
        self._source.reset(seeds, self.np_random, options or {}, cut=self._at_time_limit())
        self._length, self._longest = 0, max(self._longest, self._length)
        return self._batch.observations[0].copy(), {}

    def step(self, action: ArrayLike) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        batch = self._batch
        ended = batch.step(action[None] if type(action) is np.ndarray and action.ndim == 1 else action)
        self._length += 1
        info: dict[str, Any] = {}
        if ended:
            info = {key: values[0] for key, values in endings(ended).items()}
            self._length, self._longest = 0, max(self._longest, self._length)
        return (
            batch.observations[0].copy(),
            batch.rewards.item(),
            batch.terminated.item(),
            batch.truncated.item(),
            info,
        )

    def render(self) -> NDArray[np.uint8] | None:
        return self._source.draw(0) if self.render_mode else None

    def close(self) -> None:
        self._source.close(cut=self._at_time_limit())

    def _at_time_limit(self) -> bool:
        """Whether a wrapper's time limit can be what stops the running episode.

        Such a wrapper tells the environment nothing, but no episode can outlast its limit.
        """
        return self._length >= max(self._longest, 1)
