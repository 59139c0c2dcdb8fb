"""Proximal policy optimisation (Schulman et al., 2017) on any batch of episodes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coevo.core import pool
from coevo.core.arrays import Doubles, Floats, finite_array
from coevo.core.checkpoint import read_checkpoint, write_checkpoint
from coevo.core.episodes import Batch, EndedEpisodes, Longs
from coevo.core.errors import InvalidArgument, check_count
from coevo.core.policy import Population, parameter_count
from coevo.core.seeds import MAX_SEED, generator
from coevo.core.tiles import aligned_zeros
from coevo.learners.ppo import kernels
from coevo.learners.ppo.kernels import POLICY, VALUE, Samples
from coevo.learners.ppo.normalising import RewardCentre, blend, spread
from coevo.learners.ppo.rollouts import Player, Rollout
from coevo.learners.ppo.settings import MAX_STEPS, Appraisal, PpoSettings, Training

if TYPE_CHECKING:
    import torch

MAX_ROLLOUT_BYTES = 2**30
# Observations are not clipped, so one that has hardly varied yet must not be magnified without bound.
VARIANCE_FLOOR = 1e-3
# A minibatch is split by these numbers alone, so that its sums do not depend on the number of threads.
SHARD, MAX_SHARDS = 2048, 16
# With fewer multiply-adds in a minibatch, it is done before another thread could wake.
_WORTH_THREADS = 3e6
# The divergence is only reported, so a sample of a rollout does.
_DIVERGENCE_SAMPLES = 1024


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
        self._works = [kernels.workspace(self.layers)]
        # Both networks and the noise lie in one vector.
        size = 2 * int(self._works[0].starts[-1]) + actions
        self._weights, self._gradients = aligned_zeros((size,)), [aligned_zeros((size,))]
        self._networks = self._weights[:-actions].reshape(2, -1)
        self._initialise()
        self._moments, self._updates = np.zeros((2, size), np.float32), np.zeros((), np.float32)
        # The mean and variance so far, of each observation and of the discounted sum of rewards.
        self._seen, self._earned = np.outer([0.0, 1.0], np.ones(observations)), np.array([[0.0], [1.0]])
        self._centre = RewardCentre()

    @cached_property
    def parameters(self) -> torch.Tensor:
        """All weights as one tensor, which shares their memory."""
        from coevo.compute.tensors import torch

        return torch.from_numpy(self._weights).requires_grad_()

    def train(self, batch: Batch | Sequence[Batch], steps: int, restart: bool = True) -> Training:
        """Learn from `steps` more steps, rounded up to as many for each slot.

        The batch first begins new episodes from this learner's seed, so the result depends on the learner and
        the tasks alone. Without `restart`, the running episodes go on. Several batches are stepped on as many
        threads, and their slots are numbered in turn.
        """
        check_count("steps", steps, 1, MAX_STEPS)
        batches = batch if isinstance(batch, Sequence) else [batch]
        slots = sum(len(each.rewards) for each in batches)
        starts = generator(self.seed, "starts", self.steps)
        for each in batches:
            self._check_fit(each, max(self.settings.rollout, slots))
            if restart:
                each.reset(seeds=starts.integers(MAX_SEED, size=len(each.rewards)))
        length = -(-steps // slots)
        updates = -(-length // max(self.settings.rollout // slots, 1))
        ended: list[EndedEpisodes] = []
        divergence, value_error, positive_value_loss = 0.0, 0.0, np.zeros(slots)
        for update in range(updates):
            pool.check_cancelled()
            self._limit_noise()
            # Equal shares, since many epochs on a short last rollout would overfit it.
            rollout = self._play(batches, (length + update) // updates)
            ended += rollout.ended
            samples = self._samples(rollout)
            value_error += math.sqrt(np.square(samples.advantages).mean()) / updates
            positive_value_loss += samples.advantages.reshape(-1, slots).clip(min=0).sum(axis=0) / length
            self._update(samples)
            divergence += self._divergence(samples) / updates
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
        random = generator(self.seed, "appraisal", self.steps)
        rollout = self._player().play(batch, longest, random, once=True)
        # A learner that has never trained takes its measure of rewards from these episodes.
        centre, earned = replace(self._centre), self._earned.copy()
        rewards = self._scaled_rewards(rollout, centre, earned, measure=not centre.steps)
        advantages = self._advantages(rollout, rewards)
        positive_value_loss = advantages.clip(min=0).mean(axis=0, where=rollout.running, dtype=float)
        self.steps += (steps := int(rollout.running.sum()))
        return Appraisal(steps, rollout.ended, positive_value_loss)

    def policy(self) -> Population:
        """The policy without noise, whose first layer takes the normaliser in."""
        (matrix, biases), *rest = self._matrices(self._weights, POLICY)
        mean, scale = self._normaliser().astype(np.float64)
        scaled = matrix * scale[:, None]
        layers = [(scaled, biases - (mean[:, None] * scaled).sum(axis=0)), *rest]
        return Population(
            self.layers, np.concatenate([part.ravel() for each in layers for part in each])[None]
        )

    def loss(self, samples: Samples, normaliser: Floats, chosen: Longs) -> torch.Tensor:
        """What an update lowers, on one minibatch."""
        from coevo.compute.tensors import torch

        settings = self.settings
        observations, actions, old, advantages, targets = (torch.from_numpy(each[chosen]) for each in samples)
        mean, scale = torch.from_numpy(normaliser)
        outputs = []
        for network in (POLICY, VALUE):
            signal = (observations - mean) * scale
            for depth, (matrix, biases) in enumerate(self._matrices(self.parameters, network)):
                signal = torch.addmm(biases, signal.relu() if depth else signal, matrix)
            outputs.append(signal)
        log_noise = self.parameters[-self.layers[-1] :]
        deviations = (actions - outputs[POLICY]) / log_noise.exp()
        log_ratio = -0.5 * deviations.square().sum(1) - log_noise.sum() - old
        ratio = log_ratio.clamp(max=kernels.MAX_LOG_RATIO).exp()
        gain = torch.minimum(
            ratio * advantages, ratio.clamp(1 - settings.clip, 1 + settings.clip) * advantages
        )
        value_loss = (outputs[VALUE][:, 0] - targets).square().mean()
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
        except KeyError, TypeError:
            raise InvalidArgument("this checkpoint does not hold a PPO learner") from None
        if min(learner._seen[1].min(), learner._earned[1, 0], saved["adam_exp_avg_sq"].min()) < 0:
            raise InvalidArgument("this checkpoint is damaged: it holds a negative variance")
        regained = learner.settings.share_after(learner.steps) / own.share_after(learner.steps)
        learner._weights[-learner.layers[-1] :] += math.log(max(regained, 1))
        return learner

    def _limit_noise(self) -> None:
        """A policy comes to rely on its noise, which must fade for it to learn to do without."""
        share, log_noise = self.settings.share_after(self.steps), self._weights[-self.layers[-1] :]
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

    def _play(self, batches: Sequence[Batch], length: int) -> Rollout:
        players = [self._player(place) for place in range(len(batches))]

        def play(place: int) -> Rollout:
            random = generator(self.seed, "noise", self.steps, place)
            return players[place].play(batches[place], length, random)

        return Rollout.join(pool.parallel_map(play, range(len(batches)))) if batches[1:] else play(0)

    def _samples(self, rollout: Rollout) -> Samples:
        rewards = self._scaled_rewards(rollout, self._centre, self._earned, measure=True)
        advantages = self._advantages(rollout, rewards)
        return Samples(
            rollout.observations[:-1].reshape(-1, self.layers[0]),
            rollout.actions.reshape(-1, self.layers[-1]),
            self._log_probabilities(rollout.deviations).ravel(),
            advantages.ravel(),
            (advantages + rollout.values[:-1]).ravel(),
        )

    def _scaled_rewards(
        self, rollout: Rollout, centre: RewardCentre, earned: Doubles, measure: bool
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

    def _advantages(self, rollout: Rollout, rewards: Floats) -> Floats:
        discount, gae_lambda = self.settings.discount, self.settings.gae_lambda
        rewards = rewards + discount * rollout.beyond
        return kernels.estimate_advantages(rewards, rollout.values, rollout.ends, discount, gae_lambda)

    def _update(self, samples: Samples) -> None:
        settings, count, advantages = self.settings, len(samples.advantages), samples.advantages
        samples = samples._replace(advantages=(advantages - advantages.mean()) / (advantages.std() + 1e-8))
        random, normaliser = generator(self.seed, "update", self.steps), self._normaliser()
        rate = settings.share_after(self.steps) * settings.learning_rate
        for _ in range(settings.epochs):
            for chosen in np.array_split(random.permutation(count), -(-count // settings.minibatch)):
                differentiate = self._autograd if settings.autograd else self._differentiate
                gradient = differentiate(samples, normaliser, chosen)
                self._updates += 1
                kernels.descend(
                    self._weights, gradient, self._moments, float(self._updates), rate, settings.max_gradient
                )

    def _autograd(self, samples: Samples, normaliser: Floats, chosen: Longs) -> Floats:
        from coevo.compute.tensors import one_thread, torch

        with one_thread(), torch.enable_grad():
            [gradient] = torch.autograd.grad(self.loss(samples, normaliser, chosen), self.parameters)
        return np.asarray(gradient.numpy())

    def _differentiate(self, samples: Samples, normaliser: Floats, chosen: Longs) -> Floats:
        """Each network and each shard of the minibatch is a job of its own."""
        settings, shards = self.settings, min(-(-len(chosen) // SHARD), MAX_SHARDS)
        terms = 1 / len(chosen), settings.clip, settings.value_weight
        self._workspace(2 * shards - 1)
        while len(self._gradients) < shards:
            self._gradients.append(aligned_zeros(self._weights.shape))

        def differentiate(job: tuple[int, int]) -> None:
            shard, network = job
            own, work = chosen[shard::shards].copy(), self._works[2 * shard + network]
            kernels.differentiate(
                self._weights, work, normaliser, samples, own, network, *terms, self._gradients[shard]
            )

        jobs = list(product(range(shards), (POLICY, VALUE)))
        if len(chosen) * len(self._weights) > _WORTH_THREADS:
            pool.parallel_map(differentiate, jobs)
        else:
            list(map(differentiate, jobs))
        total = self._gradients[0]
        for gradient in self._gradients[1:shards]:
            total += gradient
        total[-self.layers[-1] :] -= settings.entropy_weight
        return total

    def _divergence(self, samples: Samples) -> float:
        rows = slice(None, None, len(samples.actions) // _DIVERGENCE_SAMPLES | 1)
        means = self._player().infer(POLICY, samples.observations[rows])
        now = self._log_probabilities((samples.actions[rows] - means) / self._noise())
        log_ratio = np.minimum(now - samples.log_probabilities[rows], kernels.MAX_LOG_RATIO)
        return float((np.expm1(log_ratio) - log_ratio).mean())

    def _player(self, place: int = 0) -> Player:
        return Player(self._networks, self._noise(), self._normaliser(), self._workspace(place))

    def _workspace(self, place: int) -> kernels.Workspace:
        while len(self._works) <= place:
            self._works.append(kernels.workspace(self.layers))
        return self._works[place]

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
        sizes, starts, *_ = self._works[0]
        starts = starts + network * starts[-1]
        layers = self.layers if network == POLICY else (*self.layers[:-1], 1)
        for depth, (fan_in, fan_out) in enumerate(pairwise(layers)):
            block = parameters[starts[depth] : starts[depth + 1]].reshape(-1, sizes[depth + 1])
            yield block[:fan_in, :fan_out], block[-1, :fan_out]

    def _initialise(self) -> None:
        """Orthogonal matrices. A small last layer starts the policy near 0 in every state."""
        random = generator(self.seed, "weights")
        for network, last_gain in ((POLICY, 0.01), (VALUE, 1.0)):
            for depth, (matrix, _) in enumerate(self._matrices(self._weights, network)):
                left, _, right = np.linalg.svd(random.standard_normal(matrix.shape), full_matrices=False)
                matrix[:] = left @ right * (math.sqrt(2) if depth < len(self.settings.hidden) else last_gain)
        self._weights[-self.layers[-1] :] = math.log(self.settings.noise)

    def _arrays(self) -> dict[str, Any]:
        return {
            "weights": self._weights,
            "observation_moments": self._seen,
            "reward_moments": self._earned,
            "adam_step": self._updates,
            "adam_exp_avg": self._moments[0],
            "adam_exp_avg_sq": self._moments[1],
        }
