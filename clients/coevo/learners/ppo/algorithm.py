"""Proximal policy optimisation (Schulman et al., 2017) on any batch of episodes."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from coevo.compute.tensors import one_thread, torch
from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, finite_array
from coevo.core.checkpoint import read_checkpoint, write_checkpoint
from coevo.core.episodes import Batch, Bools, EndedEpisodes, Longs
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.policy import Population, parameter_count
from coevo.core.seeds import MAX_SEED, generator
from coevo.core.tiles import aligned_zeros
from coevo.learners.ppo import kernels
from coevo.learners.ppo.kernels import Samples
from coevo.learners.ppo.normalising import RewardCentre, blend, spread
from coevo.learners.ppo.settings import MAX_STEPS, Appraisal, PpoSettings, Training

MAX_ROLLOUT_BYTES = 2**30
# Observations are not clipped, so one that has hardly varied yet must not be magnified without bound.
VARIANCE_FLOOR = 1e-3
_POLICY, _VALUE = range(2)


class _Rollout(NamedTuple):
    """By step and slot. `beyond` is the value of the last state of an episode that ran out of time."""

    observations: Floats
    actions: Floats
    deviations: Floats
    rewards: Floats
    ends: Bools
    terminal: Bools
    running: Bools
    beyond: Floats
    ended: list[EndedEpisodes]


class Ppo:
    """A policy network and a separate value network, both with relu hidden layers.

    Gaussian noise is added before the policy's tanh. Added after it and clipped, it would weaken full
    actions, and the policy without noise would act more strongly than it ever did in training.
    """

    def __init__(
        self, observations: int, actions: int, settings: PpoSettings | None = None, seed: int = 0
    ) -> None:
        self.settings = settings = settings or PpoSettings()
        check_count("the seed", seed, 0, MAX_SEED)
        parameter_count((observations, *settings.hidden, actions))
        self.layers = (int(observations), *settings.hidden, int(actions))
        self.seed, self.steps = int(seed), 0
        self._work = kernels.workspace(self.layers)
        # Both networks and the noise lie in one vector, which torch and the kernels share.
        size = 2 * int(self._work.starts[-1]) + actions
        self._weights, self._gradient = aligned_zeros((size,)), aligned_zeros((size,))
        self._networks = self._weights[:-actions].reshape(2, -1)
        self._initialise()
        self.parameters = torch.from_numpy(self._weights).requires_grad_()
        self.parameters.grad = torch.from_numpy(self._gradient)
        self._adam = torch.optim.Adam([self.parameters], eps=1e-5, fused=True)
        self._adam.state[self.parameters] = {
            "step": torch.from_numpy(np.zeros((), np.float32)),
            **{moment: torch.zeros_like(self.parameters) for moment in ("exp_avg", "exp_avg_sq")},
        }
        # The mean and variance so far, of each observation and of the discounted sum of rewards.
        self._seen, self._earned = np.outer([0.0, 1.0], np.ones(observations)), np.array([[0.0], [1.0]])
        self._centre = RewardCentre()

    def train(self, batch: Batch, steps: int, restart: bool = True) -> Training:
        """Learn from `steps` more steps, rounded up to as many for each slot.

        The batch first begins new episodes from this learner's seed, so the result depends on the learner and
        the tasks alone. Without `restart`, the running episodes go on.
        """
        check_count("steps", steps, 1, MAX_STEPS)
        slots = len(batch.rewards)
        self._check_fit(batch, max(self.settings.rollout, slots))
        if restart:
            batch.reset(seeds=generator(self.seed, "starts", self.steps).integers(MAX_SEED, size=slots))
        length = -(-steps // slots)
        updates = -(-length // max(self.settings.rollout // slots, 1))
        ended: list[EndedEpisodes] = []
        divergence, value_error, positive_value_loss = 0.0, 0.0, np.zeros(slots)
        for update in range(updates):
            pool.check_cancelled()
            self._anneal()
            random, normaliser = generator(self.seed, "update", self.steps), self._normaliser()
            # Equal shares, since many epochs on a short last rollout would overfit it.
            rollout = self._play(batch, (length + update) // updates, normaliser, random)
            ended += rollout.ended
            samples = self._samples(rollout, normaliser)
            value_error += math.sqrt(np.square(samples.advantages).mean()) / updates
            positive_value_loss += samples.advantages.reshape(-1, slots).clip(min=0).sum(axis=0) / length
            with one_thread():
                self._update(samples, normaliser, random)
            divergence += self._divergence(samples, normaliser) / updates
            blend(self._seen, samples.observations, self.steps)
            self.steps += len(samples.observations)
        return Training(
            length * slots, ended, divergence, value_error, float(self._noise().mean()), positive_value_loss
        )

    def appraise(self, batch: Batch, longest: int) -> Appraisal:
        """Play out the running episodes as in training, for `longest` steps at most, and learn nothing.

        The batch must not reset by itself. The steps count among the learner's, and so towards annealing.
        """
        check_count("an episode's steps", longest, 1, MAX_STEPS)
        self._check_fit(batch, longest * len(batch.rewards))
        random, normaliser = generator(self.seed, "appraisal", self.steps), self._normaliser()
        rollout = self._play(batch, longest, normaliser, random, once=True)
        # A learner that has never trained takes its measure of rewards from these episodes.
        centre, earned = replace(self._centre), self._earned.copy()
        rewards = self._scaled_rewards(rollout, centre, earned, measure=not centre.steps)
        advantages, _ = self._judge(rollout, rewards, normaliser)
        positive_value_loss = advantages.clip(min=0).mean(axis=0, where=rollout.running, dtype=float)
        self.steps += (steps := int(rollout.running.sum()))
        return Appraisal(steps, rollout.ended, positive_value_loss)

    def policy(self) -> Population:
        """The policy without noise, whose first layer takes the normaliser in."""
        (matrix, biases), *rest = self._matrices(self._weights, _POLICY)
        mean, scale = self._normaliser().astype(np.float64)
        scaled = matrix * scale[:, None]
        layers = [(scaled, biases - (mean[:, None] * scaled).sum(axis=0)), *rest]
        return Population(
            self.layers, np.concatenate([part.ravel() for each in layers for part in each])[None]
        )

    def loss(self, samples: Samples, normaliser: Floats, chosen: Longs) -> torch.Tensor:
        """What an update lowers, on one minibatch."""
        settings = self.settings
        observations, actions, old, advantages, targets = (torch.from_numpy(each[chosen]) for each in samples)
        mean, scale = torch.from_numpy(normaliser)
        outputs = []
        for network in (_POLICY, _VALUE):
            signal = (observations - mean) * scale
            for depth, (matrix, biases) in enumerate(self._matrices(self.parameters, network)):
                signal = torch.addmm(biases, signal.relu() if depth else signal, matrix)
            outputs.append(signal)
        log_noise = self.parameters[-self.layers[-1] :]
        deviations = (actions - outputs[_POLICY]) / log_noise.exp()
        log_ratio = -0.5 * deviations.square().sum(1) - log_noise.sum() - old
        ratio = log_ratio.clamp(max=kernels.MAX_LOG_RATIO).exp()
        gain = torch.minimum(
            ratio * advantages, ratio.clamp(1 - settings.clip, 1 + settings.clip) * advantages
        )
        value_loss = (outputs[_VALUE][:, 0] - targets).square().mean()
        entropy = log_noise.sum()
        return torch.neg(gain.mean() - settings.value_weight * value_loss + settings.entropy_weight * entropy)

    def save(self) -> bytes:
        """All that training depends on. Its randomness follows from the seed and the steps so far."""
        header = {"observations": self.layers[0], "actions": self.layers[-1], "seed": self.seed}
        state = {"ppo": header, "settings": asdict(self.settings), "steps": self.steps}
        state["reward_centre"] = asdict(self._centre)
        return write_checkpoint(state, self._arrays())

    @classmethod
    def restore(cls, checkpoint: bytes, settings: PpoSettings | None = None) -> Self:
        """The learner that `save` described. New `settings` must keep its hidden layers.

        If they anneal more slowly, the learner gets back the noise that the old schedule took too soon.
        """
        state, saved = read_checkpoint(checkpoint)
        try:
            if "trace" in state["settings"]:  # Its name up to version 0.2.0.
                state["settings"]["gae_lambda"] = state["settings"].pop("trace")
            own = PpoSettings(**state["settings"])
            if settings and settings.hidden != own.hidden:
                raise InvalidArgument(
                    f"this checkpoint has the hidden layers {own.hidden}, not {settings.hidden}"
                )
            learner = cls(settings=settings or own, **state["ppo"])
            check_count("a checkpoint's steps", state["steps"], 0, MAX_SEED)
            learner.steps = state["steps"]
            if "reward_centre" in state:
                learner._centre = RewardCentre(**state["reward_centre"])
            elif learner.steps:  # These values were learned without an offset, so it must stay at 0.
                learner._centre = RewardCentre(steps=learner.steps, shortest=0, longest=1, terminates=True)
            for name, array in learner._arrays().items():
                if saved[name].shape != array.shape:
                    raise InvalidArgument(f"this checkpoint is damaged: its {name} do not fit its layers")
                array[...] = finite_array(f"a checkpoint's {name}", saved[name], array.dtype.type)
        except (KeyError, TypeError):
            raise InvalidArgument("this checkpoint does not hold a PPO learner") from None
        if min(learner._seen[1].min(), learner._earned[1, 0], saved["adam_exp_avg_sq"].min()) < 0:
            raise InvalidArgument("this checkpoint is damaged: it holds a negative variance")
        regained = learner.settings.share_after(learner.steps) / own.share_after(learner.steps)
        learner._weights[-learner.layers[-1] :] += math.log(max(regained, 1))
        return learner

    def _anneal(self) -> None:
        """A policy comes to rely on its noise, which must fade for it to learn to do without."""
        share, log_noise = self.settings.share_after(self.steps), self._weights[-self.layers[-1] :]
        self._adam.param_groups[0]["lr"] = share * self.settings.learning_rate
        # Behind tanh, more noise soon costs nothing, so a bonus for it would raise it without end.
        if self.settings.anneal or self.settings.entropy_weight:
            log_noise.clip(max=math.log(share * self.settings.noise), out=log_noise)

    def _check_fit(self, batch: Batch, steps: int) -> None:
        shape = batch.observations.shape[1], batch.action_size
        if shape != (self.layers[0], self.layers[-1]):
            raise InvalidArgument(
                f"this learner's observations and actions number {self.layers[0]} and {self.layers[-1]}, "
                f"but the batch's tasks have {shape[0]} and {shape[1]}"
            )
        if 4 * steps * sum(shape) > MAX_ROLLOUT_BYTES:
            raise InvalidArgument("a rollout of these tasks would pass 1 GiB; use a smaller one")

    def _samples(self, rollout: _Rollout, normaliser: Floats) -> Samples:
        rewards = self._scaled_rewards(rollout, self._centre, self._earned, measure=True)
        advantages, values = self._judge(rollout, rewards, normaliser)
        return Samples(
            rollout.observations[:-1].reshape(-1, self.layers[0]),
            rollout.actions.reshape(-1, self.layers[-1]),
            self._log_probabilities(rollout.deviations).ravel(),
            advantages.ravel(),
            (advantages + values).ravel(),
        )

    def _play(
        self,
        batch: Batch,
        length: int,
        normaliser: Floats,
        random: np.random.Generator,
        once: bool = False,
    ) -> _Rollout:
        """Take `length` steps, or with `once` only until each slot's episode ends."""
        slots = len(batch.rewards)
        observations = np.empty((length + 1, slots, self.layers[0]), np.float32)
        rewards, ends = np.empty((length, slots), np.float32), np.zeros((length, slots), np.bool_)
        deviations = random.standard_normal((length, slots, self.layers[-1]), np.float32)
        actions, means = deviations * self._noise(), np.empty_like(deviations[0])
        beyond, policy = np.zeros_like(rewards), self._networks[_POLICY]
        terminal, ended = np.zeros_like(ends), []
        for step in range(length):
            observations[step] = batch.observations
            kernels.infer(policy, self._work, normaliser, observations[step], means)
            actions[step] += means
            episodes = batch.step(np.tanh(actions[step]))
            rewards[step] = batch.rewards
            if episodes:
                ended.append(episodes)
                over, finals = episodes.slots, episodes.final_observations
                ends[step, over], terminal[step, over] = True, batch.terminated[over]
                # Running out of time is no fault of the state, so its value stands in for the rest.
                beyond[step, over] = self._infer(_VALUE, normaliser, finals)[:, 0] * ~batch.terminated[over]
                if once:
                    if (batch.terminated | batch.truncated).all():
                        length = step + 1
                        break
                elif np.array_equal(batch.observations[over], finals):  # This batch does not reset by itself.
                    batch.reset(over)
        observations[length] = batch.observations
        running = ends.cumsum(axis=0) == ends if once else np.ones_like(ends)
        taken = (each[:length] for each in (actions, deviations, rewards, ends, terminal, running, beyond))
        return _Rollout._make((observations[: length + 1], *taken, ended))

    def _scaled_rewards(
        self, rollout: _Rollout, centre: RewardCentre, earned: Doubles, measure: bool
    ) -> Floats:
        """Rewards free of the task's units. With `measure`, they first enter `centre` and `earned`."""
        earlier = centre.steps
        centre.note_ends(rollout.ended, rollout.terminal)
        if measure:
            centre.note_rewards(rollout.rewards[rollout.running])
        rewards = centre.centred(rollout.rewards, rollout.terminal, rollout.running, self.settings)
        if measure:
            sums = kernels.discounted_sums(rewards, rollout.ends, self.settings.discount)
            blend(earned, sums[rollout.running][:, None], earlier)
        return rewards / spread(earned)

    def _judge(self, rollout: _Rollout, rewards: Floats, normaliser: Floats) -> tuple[Floats, Floats]:
        """Each step's advantage, and the value of the state before it, in scaled rewards."""
        discount, gae_lambda = self.settings.discount, self.settings.gae_lambda
        rewards = rewards + discount * rollout.beyond
        flat = rollout.observations.reshape(-1, self.layers[0])
        values = self._infer(_VALUE, normaliser, flat).reshape(len(rewards) + 1, -1)
        return kernels.estimate_advantages(rewards, values, rollout.ends, discount, gae_lambda), values[:-1]

    def _update(self, samples: Samples, normaliser: Floats, random: np.random.Generator) -> None:
        settings, count, advantages = self.settings, len(samples.advantages), samples.advantages
        samples = samples._replace(advantages=(advantages - advantages.mean()) / (advantages.std() + 1e-8))
        gradient = torch.from_numpy(self._gradient)
        for _ in range(settings.epochs):
            for chosen in np.array_split(random.permutation(count), -(-count // settings.minibatch)):
                self._differentiate(samples, normaliser, chosen)
                if (norm := float(torch.linalg.vector_norm(gradient))) > settings.max_gradient:
                    self._gradient *= settings.max_gradient / norm
                self._adam.step()

    def _differentiate(self, samples: Samples, normaliser: Floats, chosen: Longs) -> None:
        settings = self.settings
        if settings.autograd:
            with torch.enable_grad():
                self._gradient[:] = torch.autograd.grad(
                    self.loss(samples, normaliser, chosen), self.parameters
                )[0].numpy()
        else:
            terms = settings.clip, settings.value_weight, settings.entropy_weight
            kernels.differentiate(
                self._weights, self._work, normaliser, samples, chosen, *terms, self._gradient
            )

    def _divergence(self, samples: Samples, normaliser: Floats) -> float:
        deviations = (
            samples.actions - self._infer(_POLICY, normaliser, samples.observations)
        ) / self._noise()
        log_ratio = np.minimum(
            self._log_probabilities(deviations) - samples.log_probabilities, kernels.MAX_LOG_RATIO
        )
        return float((np.expm1(log_ratio) - log_ratio).mean())

    def _infer(self, network: int, normaliser: Floats, observations: Floats) -> Floats:
        outputs = np.empty((len(observations), self.layers[-1] if network == _POLICY else 1), np.float32)
        inputs = np.require(observations, np.float32, ["C", "A", "W"])
        kernels.infer(self._networks[network], self._work, normaliser, inputs, outputs)
        return outputs

    def _noise(self) -> Floats:
        return np.asarray(np.exp(self._weights[-self.layers[-1] :]))

    def _log_probabilities(self, deviations: Floats) -> Floats:
        squares = np.einsum("...a,...a", deviations, deviations)
        return np.asarray(-0.5 * squares - self._weights[-self.layers[-1] :].sum())

    def _normaliser(self) -> Floats:
        """Each observation's mean, and the factor that gives it unit variance."""
        return np.array([self._seen[0], (self._seen[1] + VARIANCE_FLOOR) ** -0.5], np.float32)

    def _matrices(self, parameters: Any, network: int) -> Iterator[tuple[Any, Any]]:
        """A network's matrices and biases without their padding, as views of an array or a tensor."""
        sizes, starts = self._work.sizes, self._work.starts + network * self._work.starts[-1]
        layers = self.layers if network == _POLICY else (*self.layers[:-1], 1)
        for depth, (fan_in, fan_out) in enumerate(pairwise(layers)):
            block = parameters[starts[depth] : starts[depth + 1]].reshape(-1, sizes[depth + 1])
            yield block[:fan_in, :fan_out], block[-1, :fan_out]

    def _initialise(self) -> None:
        """Orthogonal matrices. A small last layer starts the policy near 0 in every state."""
        random = generator(self.seed, "weights")
        for network, last_gain in ((_POLICY, 0.01), (_VALUE, 1.0)):
            for depth, (matrix, _) in enumerate(self._matrices(self._weights, network)):
                left, _, right = np.linalg.svd(random.standard_normal(matrix.shape), full_matrices=False)
                matrix[:] = left @ right * (math.sqrt(2) if depth < len(self.settings.hidden) else last_gain)
        self._weights[-self.layers[-1] :] = math.log(self.settings.noise)

    def _arrays(self) -> dict[str, Any]:
        adam = {f"adam_{name}": tensor.numpy() for name, tensor in self._adam.state[self.parameters].items()}
        return {
            "weights": self._weights,
            "observation_moments": self._seen,
            "reward_moments": self._earned,
            **adam,
        }
