"""Playing a batch with PPO's noisy policy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coevo.core.arrays import Floats
from coevo.core.episodes import Batch, Bools, EndedEpisodes, spanning
from coevo.learners.ppo import kernels
from coevo.learners.ppo.kernels import POLICY, VALUE, Workspace


class Rollout(NamedTuple):
    """By step and slot. `observations` and `values` have one more row, for the state after the last step.

    `beyond` is the value of the last state of an episode that ran out of time.
    """

    observations: Floats
    values: Floats
    actions: Floats
    deviations: Floats
    rewards: Floats
    ends: Bools
    terminal: Bools
    running: Bools
    beyond: Floats
    ended: list[EndedEpisodes]

    @staticmethod
    def join(parts: Sequence[Rollout]) -> Rollout:
        """The slots of several rollouts, side by side."""
        ended, first = [], 0
        for part in parts:
            ended += [replace(each, slots=each.slots + first) for each in part.ended]
            first += part.rewards.shape[1]
        *arrays, _ = zip(*parts, strict=True)
        return Rollout._make([*(np.concatenate(each, axis=1) for each in arrays), ended])


class Player(NamedTuple):
    """Both networks as the rows of `networks`, and all else that one thread needs to act."""

    networks: Floats
    noise: Floats
    normaliser: Floats
    work: Workspace

    def infer(self, network: int, observations: Floats) -> Floats:
        outputs = np.empty((len(observations), len(self.noise) if network == POLICY else 1), np.float32)
        inputs = np.require(observations, np.float32, ["C", "A", "W"])
        kernels.infer(self.networks[network], self.work, self.normaliser, inputs, outputs)
        return outputs

    def play(self, batch: Batch, length: int, random: np.random.Generator, once: bool = False) -> Rollout:
        """Take `length` steps, or with `once` only until each slot's episode ends."""
        slots, size = batch.observations.shape
        observations = np.empty((length + 1, slots, size), np.float32)
        rewards, ends = np.empty((length, slots), np.float32), np.zeros((length, slots), np.bool_)
        deviations = random.standard_normal((length, slots, len(self.noise)), np.float32)
        actions, means = deviations * self.noise, np.empty_like(deviations[0])
        terminal, ended, last_steps, policy = np.zeros_like(ends), [], [], self.networks[POLICY]
        action_range = getattr(batch, "action_range", None)
        for step in range(length):
            observations[step] = batch.observations
            kernels.infer(policy, self.work, self.normaliser, observations[step], means)
            actions[step] += means
            episodes = batch.step(spanning(np.tanh(actions[step]), action_range))
            rewards[step] = batch.rewards
            if not episodes:
                continue
            ended.append(episodes)
            last_steps += [step] * len(over := episodes.slots)
            ends[step, over], terminal[step] = True, batch.terminated
            if once:
                if (batch.terminated | batch.truncated).all():
                    length = step + 1
                    break
            elif (batch.observations[over] == episodes.final_observations).all():
                # This batch does not reset by itself.
                batch.reset(over)
        observations[length], beyond = batch.observations, np.zeros_like(rewards)
        terminal &= ends
        if ended:
            # Running out of time is no fault of the state, so its value stands in for the rest.
            finals = self.infer(VALUE, np.concatenate([each.final_observations for each in ended]))
            beyond[last_steps, np.concatenate([each.slots for each in ended])] = finals[:, 0]
            beyond[terminal] = 0
        values = self.infer(VALUE, observations[: length + 1].reshape(-1, size)).reshape(-1, slots)
        running = ends.cumsum(axis=0) == ends if once else np.ones_like(ends)
        taken = (each[:length] for each in (actions, deviations, rewards, ends, terminal, running, beyond))
        return Rollout._make((observations[: length + 1], values, *taken, ended))
