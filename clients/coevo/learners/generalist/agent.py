"""The generalist's network with its optimiser: acting, playing whole episodes, and learning from advice."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from coevo.compute.tensors import one_thread, torch
from coevo.core.arrays import Floats, finite_array
from coevo.core.episodes import MAX_TASKS
from coevo.core.errors import InvalidArgument
from coevo.dynamics.context import context_of, context_size, degree_of
from coevo.dynamics.episodes import DynamicsBatch, Variety
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.simulator import Simulator
from coevo.dynamics.task import DynamicsTask
from coevo.learners.base import Arrays
from coevo.learners.generalist.network import ACTIONS, DEGREE, SHAPE, Network

# Rows in one pass of the network: more would not stay in the cache.
_ROWS = 1024
# The share of a state's worst shortfall at which an action is e times less wanted than the best.
_SOFTNESS = 0.1
_HEAVIEST, _VALUE_WEIGHT = 10.0, 0.5
_MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Played(NamedTuple):
    """By episode and step: the state before it, the network's value of that state, and the reward."""

    states: Floats
    values: Floats
    rewards: Floats


class Examples(NamedTuple):
    """Each task's context, and by state the observation, each action's shortfall, and a value or NaN."""

    contexts: Floats
    observations: Floats
    shortfalls: Floats
    values: Floats


class Generalist:
    """Call it on observations of an environment with `context=True`, and it gives their actions."""

    def __init__(self, width: int, blocks: int, seed: int = 0) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network = Network(width, blocks)
        self._optimiser = torch.optim.Adam(self.network.parameters(), fused=True)

    def __call__(self, observations: ArrayLike) -> Floats:
        seen = finite_array("observations", observations, np.float32)
        size = SHAPE.observations + context_size(SHAPE, DEGREE)
        if seen.shape[-1:] != (size,) or not seen.size:
            raise InvalidArgument(
                f"the generalist takes the {size} observations of a task of the default shape with "
                f"context=True, but these have the shape {seen.shape}"
            )
        return self._decide(seen.reshape(-1, size))[0].reshape(*seen.shape[:-1], 1)

    def policy_for(self, task: DynamicsTask) -> Callable[[Floats], Floats]:
        """A policy for the task's plain observations, as `score_learner` and evaluations give them."""
        context = context_of(_readable(simulator_for(task)))
        return lambda seen: self(np.concatenate([seen, np.tile(context, (len(seen), 1))], axis=1))

    def play(self, simulators: Sequence[Simulator], starts: Floats) -> Played:
        """One episode from each start, on the task at the same place. All have the same number of steps."""
        parts = [
            self._play(simulators[first : first + MAX_TASKS], starts[first : first + MAX_TASKS])
            for first in range(0, len(starts), MAX_TASKS)
        ]
        return Played(*map(np.concatenate, zip(*parts, strict=True)))

    def learn(self, examples: Examples, rate: float, minibatch: int, random: np.random.Generator) -> float:
        """One pass over the examples. Gives the mean shortfall of its choices, before it learned each."""
        contexts, observations, shortfalls, values = map(torch.from_numpy, examples)
        tasks, states = values.shape
        self._optimiser.param_groups[0]["lr"], missed = rate, torch.zeros(())
        order = torch.from_numpy(random.permutation(tasks * states))
        with one_thread(), torch.enable_grad():
            for chosen in order.tensor_split(-(-len(order) // minibatch)):
                at = chosen // states, chosen % states
                logits, predicted = self.network(torch.cat([observations[at], contexts[at[0]]], 1))
                lost, errors = shortfalls[at], (predicted - values[at]).nan_to_num()
                worst = lost.amax(1, keepdim=True)
                # States count by how much the choice matters in them.
                wanted = (-lost / (_SOFTNESS * worst + 1e-6)).softmax(1) * worst.clamp(max=_HEAVIEST).sqrt()
                loss = _VALUE_WEIGHT * errors.square().mean() - (wanted * logits.log_softmax(1)).sum(1).mean()
                self._optimiser.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
                self._optimiser.step()
                missed += lost.gather(1, logits.argmax(1, keepdim=True)).sum()
        return float(missed) / len(order)

    def save(self) -> Arrays:
        arrays = {}
        for name, weights in self.network.named_parameters():
            arrays[name] = weights.detach().numpy().copy()
            for moment, value in self._optimiser.state.get(weights, {}).items():
                arrays[f"{name}.{moment}"] = value.numpy().copy()
        return arrays

    def restore(self, arrays: Arrays) -> None:
        named = dict(self.network.named_parameters())
        tensors = {name: torch.tensor(finite_array(name, each, np.float32)) for name, each in arrays.items()}
        try:
            self.network.load_state_dict({name: tensors[name] for name in named})
        except KeyError, RuntimeError:
            raise InvalidArgument("this checkpoint does not hold a generalist of these sizes") from None
        for name, weights in named.items():
            if f"{name}.step" in tensors:
                self._optimiser.state[weights] = {each: tensors[f"{name}.{each}"] for each in _MOMENTS}

    def _decide(self, observations: Floats) -> tuple[Floats, Floats]:
        with one_thread(), torch.no_grad():
            logits, values = zip(
                *map(self.network, torch.split(torch.from_numpy(observations), _ROWS)), strict=True
            )
        return ACTIONS[torch.cat(logits).argmax(1).numpy()].astype(np.float32), torch.cat(values).numpy()

    def _play(self, simulators: Sequence[Simulator], starts: Floats) -> Played:
        by_id = {each.task.id: _readable(each) for each in simulators}
        batch = DynamicsBatch(
            lambda ids: [by_id[id] for id in ids], list(by_id), len(starts), variety=Variety(context=True)
        )
        batch.reset(task_ids=[each.task.id for each in simulators], states=starts)
        steps = []
        for _ in range(simulators[0].task.steps):
            actions, values = self._decide(batch.observations)
            sine, cosine, level = batch.observations[:, : SHAPE.observations].T
            states = np.stack([np.arctan2(sine, cosine), level], axis=1)
            batch.step(actions)
            steps.append((states, values, batch.rewards.copy()))
        return Played(*(np.stack(each, axis=1) for each in zip(*steps, strict=True)))


def _readable(simulator: Simulator) -> Simulator:
    if simulator.task.shape != SHAPE or degree_of(simulator) > DEGREE:
        raise InvalidArgument(f"the generalist plays tasks of {SHAPE} with terms of up to {DEGREE} factors")
    return simulator
