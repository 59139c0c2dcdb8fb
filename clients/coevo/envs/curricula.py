"""Wrappers that give each episode of your own environment the parameters that a curriculum asks for."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from numpy.typing import NDArray

from coevo.client import Curriculum, Trial
from coevo.core.errors import Cancelled, InvalidArgument, Unavailable, quote
from coevo.records.checks import check_type

MAX_REJECTED = 1000

Apply = Callable[[Any, dict[str, Any]], Any]


class CurriculumWrapper(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Asks for a trial at each reset, and tells its return when the episode ends.

    An episode that is cut short by a reset is not told, and a reset with no step after it uses up no trial.

    Args:
        env: Any environment. Wrap it inside whatever scales its rewards.
        curriculum: From `coevo.curriculum`.
        apply: Gets the unwrapped environment and the parameters before each reset. It may return options for
            that reset, or False if the task cannot be built. By default, each parameter sets the attribute
            of its name.

    Examples:
        >>> import gymnasium
        >>> with coevo.curriculum({"parameters": {"gravity": {"low": 1, "high": 40}}}) as curriculum:
        ...     env = coevo.envs.CurriculumWrapper(gymnasium.make("CartPole-v1"), curriculum)
        ...     _ = env.reset()
        ...     env.unwrapped.gravity == env.trial.parameters["gravity"]
        True
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], curriculum: Curriculum, apply: Apply | None = None
    ) -> None:
        check_type("the curriculum", curriculum, Curriculum)
        if not isinstance(env, gymnasium.Env):
            raise InvalidArgument(
                f"CurriculumWrapper takes one Gymnasium environment, not {quote(env)}; "
                "wrap each of a vector, or use VectorCurriculumWrapper"
            )
        super().__init__(env)
        self.curriculum, self._apply = curriculum, apply or _set_attributes
        self.trial: Trial | None = None
        self._return, self._steps, self._running = 0.0, 0, False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        unused = self.trial if self._running and not self._steps else None
        for _ in range(MAX_REJECTED):
            if begun := self._begin(unused or self.curriculum.ask()[0], seed, options):
                return begun
            unused = None
        raise InvalidArgument(f"apply has rejected {MAX_REJECTED:,} tasks in a row, such as {self.trial}")

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._return += float(result[1])
        self._steps += 1
        if (result[2] or result[3]) and self._running and self.trial:
            self._running = False
            self.curriculum.tell(self.trial, self._return, self._steps, wait=False)
        return result

    def evaluate(self, policy: Callable[[Any], Any]) -> NDArray[np.float64]:
        """Play and record an episode at each held-out point. Give the returns, with NaN where none was built.

        `policy` maps an observation to an action. Reset the environment before training goes on.
        """
        returns = []
        for trial in self.curriculum.held_out():
            begun = self._begin(trial, trial.seed, None)
            observation = begun and begun[0]
            while self._running:
                observation = self.step(policy(observation))[0]
            returns.append(self._return if begun else np.nan)
        self.curriculum.flush()
        return np.array(returns)

    def close(self) -> None:
        _flush_if_open(self.curriculum)
        super().close()

    def _begin(
        self, trial: Trial, seed: int | None, options: dict[str, Any] | None
    ) -> tuple[Any, Any] | None:
        self.trial, self._return, self._steps, self._running = trial, 0.0, 0, False
        applied = self._apply(self.env.unwrapped, dict(trial.parameters))
        if applied is False:
            self.curriculum.reject(trial, wait=False)
            return None
        if isinstance(applied, dict):
            options = applied | (options or {})
        begun = self.env.reset(seed=seed, options=options)
        self._running = True
        return begun


class VectorCurriculumWrapper(VectorWrapper):
    """The same for a vector environment that resets on the next step, or only when asked.

    `apply` gets the unwrapped vector environment, and for each parameter an array with every slot's value.
    By default, that becomes the attribute of its name: in each environment of a synchronous or asynchronous
    vector, or else in the batched simulator itself.
    """

    def __init__(
        self, envs: VectorEnv[Any, Any, Any], curriculum: Curriculum, apply: Apply | None = None
    ) -> None:
        check_type("the curriculum", curriculum, Curriculum)
        check_type("the environments", envs, VectorEnv)
        mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if mode == AutoresetMode.SAME_STEP:
            raise InvalidArgument(
                "these environments reset within the step that ends an episode, before new parameters could "
                "be set; wrap each of them in CurriculumWrapper"
            )
        super().__init__(envs)
        self.curriculum, self._apply = curriculum, apply or _set_columns
        self.trials: list[Trial] = []
        self._columns: dict[str, list[Any]] = {}
        self._returns, self._steps = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)
        self._ended = np.zeros(self.num_envs, bool)
        self._resets_itself = mode == AutoresetMode.NEXT_STEP

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if not self.trials:
            self.trials = self.curriculum.ask(self.num_envs)
            names = self.trials[0].parameters
            self._columns = {name: [each.parameters[name] for each in self.trials] for name in names}
            if self._apply is _set_columns and hasattr(self.env.unwrapped, "set_attr"):
                _check_attributes(self.env.unwrapped, names)
        self._renew(np.flatnonzero(chosen & (self._steps > 0)))
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        playing = ~self._ended
        if self._resets_itself and not playing.all():
            self._renew(np.flatnonzero(self._ended))
        result = self.env.step(actions)
        self._returns += np.where(playing, result[1], 0)
        self._steps += playing
        if len(slots := np.flatnonzero(playing & (np.asarray(result[2]) | np.asarray(result[3])))):
            self._ended[slots] = True
            trials = [self.trials[slot] for slot in slots]
            self.curriculum.tell(trials, self._returns[slots], self._steps[slots], wait=False)
        return result

    def close(self, **keywords: Any) -> None:
        _flush_if_open(self.curriculum)
        super().close(**keywords)

    def _renew(self, slots: NDArray[np.intp]) -> None:
        for slot, trial in zip(slots.tolist(), self.curriculum.ask(len(slots)), strict=True):
            self.trials[slot] = trial
            for name, value in trial.parameters.items():
                self._columns[name][slot] = value
        self._returns[slots], self._steps[slots], self._ended[slots] = 0, 0, False
        self._apply(self.env.unwrapped, {name: _array(column) for name, column in self._columns.items()})


def _array(values: list[Any]) -> NDArray[Any]:
    """NumPy would turn a number among texts into text."""
    return np.array(values, object if len(set(map(type, values))) > 1 else None)


def _set_attributes(env: Any, parameters: dict[str, Any]) -> None:
    for name, value in parameters.items():
        if not hasattr(env, name):
            raise _no_attribute(env, name)
        setattr(env, name, value)


def _set_columns(envs: Any, columns: dict[str, Any]) -> None:
    if not hasattr(envs, "set_attr"):
        return _set_attributes(envs, columns)
    for name, column in columns.items():
        envs.set_attr(name, column.tolist())


def _check_attributes(envs: Any, names: Iterable[str]) -> None:
    """Gymnasium would make a missing attribute, which nothing reads."""
    for name in names:
        if not all(envs.call("has_wrapper_attr", name)):
            raise _no_attribute(envs, name)


def _no_attribute(env: object, name: str) -> InvalidArgument:
    return InvalidArgument(
        f"{type(env).__name__} has no attribute {quote(name)}; rename the parameter, or give apply="
    )


def _flush_if_open(curriculum: Curriculum) -> None:
    """An environment may outlive its curriculum."""
    with suppress(Cancelled, Unavailable):
        curriculum.flush()
