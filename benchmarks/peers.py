"""The same episodes in JAX, torch and NumPy, in float32, with the task's equations written into the code.

Each library gets several forms, and a benchmark reports its fastest. Every form is checked against coevo.
"""

import functools
import itertools
import math
import operator
import timeit
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from coevo.core.policy import Population, parameter_count
from coevo.dynamics.grid import Grid
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.starts import search_starts


def polynomial(terms, factors):
    products = [
        functools.reduce(operator.mul, [factors[index] for index in indices], value)
        for value, indices in terms
    ]
    return functools.reduce(operator.add, products) if products else 0.0


def observe(xp, shape, state):
    angles = state[: shape.cyclic]
    return [*map(xp.sin, angles), *map(xp.cos, angles), *state[shape.cyclic :]]


def advance(xp, task, state, factors):
    moved = [
        value + task.dt * polynomial(rate, factors) for value, rate in zip(state, task.rates, strict=True)
    ]
    cyclic = task.shape.cyclic
    wrapped = [angle - math.tau * xp.floor(angle * (1 / math.tau)) for angle in moved[:cyclic]]
    return wrapped + [xp.clip(value, -1, 1) for value in moved[cyclic:]]


def reward_rate(xp, simulator, state, factors):
    """Tables and bumps are for JAX and NumPy, on tasks with one variable of each kind."""
    reward = simulator.reward
    if reward.bumps is not None:
        observation = factors[simulator.task.shape.actions :]
        return sum(
            bump[-1]
            * xp.exp(-sum((value - centre) ** 2 for value, centre in zip(observation, bump, strict=False)))
            for bump in reward.bumps.tolist()
        )
    if reward.table is not None:
        angles, levels = reward.table.shape
        table = xp.asarray(Grid(1, reward.table.shape).close(reward.table).ravel())
        u, v = state[0] * (angles / math.tau), (state[1] + 1) * ((levels - 1) / 2)
        i, j = xp.clip(xp.floor(u), 0, angles - 1), xp.clip(xp.floor(v), 0, levels - 2)
        node = (i * levels + j).astype("int32")
        low, high = (table[n] + (v - j) * (table[n + 1] - table[n]) for n in (node, node + levels))
        return low + (u - i) * (high - low)
    return polynomial(reward.rate, factors)


def episode_step(xp, simulator, act, state, total):
    observation = observe(xp, simulator.task.shape, state)
    factors = [*act(observation), *observation]
    total = total + simulator.task.dt * reward_rate(xp, simulator, state, factors)
    return advance(xp, simulator.task, state, factors), total


def jax_forms(simulator, population, starts, step_episode=episode_step, unrolls=(1, 4)):
    """`jit(vmap(scan))` with episodes first or last, thin layers as products or sums, and unrolled or not."""
    import jax
    import jax.numpy as jnp

    def rollout(episodes_last, thin_as_sums, unroll, layers, starts):
        def dense(signal, matrix, biases):
            thin = thin_as_sums and min(matrix.shape) < 8
            if episodes_last:
                return (
                    (matrix[:, :, None] * signal[:, None]).sum(0) if thin else matrix.T @ signal
                ) + biases[:, None]
            return ((signal[:, :, None] * matrix).sum(1) if thin else signal @ matrix) + biases

        def act(observation):
            signal = jnp.stack(observation, axis=0 if episodes_last else 1)
            for depth, layer in enumerate(layers):
                signal = dense(jax.nn.relu(signal) if depth else signal, *layer)
            return list(jnp.tanh(signal if episodes_last else signal.T))

        def step(carry, _):
            return step_episode(jnp, simulator, act, *carry), None

        carry = (list(starts.T), jnp.zeros(len(starts)))
        return jax.lax.scan(step, carry, length=simulator.task.steps, unroll=unroll)[0][1]

    inputs = jax.device_put((population.matrices(), starts))
    forms = {}
    for form in itertools.product((False, True), (False, True), unrolls):
        compiled = jax.jit(jax.vmap(functools.partial(rollout, *form), in_axes=(0, None)))
        forms[f"JAX {form}"] = lambda compiled=compiled: compiled(*inputs).block_until_ready()
    return forms


def eager_form(xp, dense, simulator, layers, starts):
    def act(observation):
        signal = xp.stack(observation, 1)
        for depth, layer in enumerate(layers):
            signal = dense(signal, *layer, depth < len(layers) - 1)
        return [xp.tanh(signal[:, action]) for action in range(signal.shape[1])]

    def run():
        total = xp.zeros((len(layers[0][0]), len(starts)), dtype=xp.float32)
        state = [total + column for column in starts.T]
        for _ in range(simulator.task.steps):
            state, total = episode_step(xp, simulator, act, state, total)
        return total

    return run


def transposed(population):
    return [
        (matrix.transpose(0, 2, 1).copy(), biases[:, :, None].copy())
        for matrix, biases in population.matrices()
    ]


def numpy_forms(simulator, population, starts):
    def dense(signal, matrix, biases, rectify):
        signal = matrix @ signal
        signal += biases
        return np.maximum(signal, 0, out=signal) if rectify else signal

    return {"NumPy": eager_form(np, dense, simulator, transposed(population), starts)}


def torch_forms(simulator, population, starts):
    import torch

    def dense(signal, matrix, biases, rectify):
        signal = torch.baddbmm(biases, matrix, signal)
        return signal.relu_() if rectify else signal

    layers = [tuple(map(torch.from_numpy, layer)) for layer in transposed(population)]
    return {
        "torch": torch.inference_mode()(eager_form(torch, dense, simulator, layers, torch.from_numpy(starts)))
    }


def split_over_threads(make_forms, simulator, population, starts, threads):
    """The same forms with the population shared out among threads, which can beat a library's own."""
    parts = [
        make_forms(simulator, population[list(rows)], starts)
        for rows in np.array_split(range(len(population)), threads)
    ]
    executor = ThreadPoolExecutor(threads)

    def run(name):
        return np.concatenate(list(executor.map(lambda part: np.asarray(part[name]()), parts)))

    return {f"{name} split": functools.partial(run, name) for name in parts[0]}


def shortlist(forms, expected, tolerance=1e-3):
    """Check every form against coevo's returns, and keep the three that then run fastest."""
    seconds = {}
    for name, run in forms.items():
        error = np.median(np.abs(np.asarray(run()) - expected))
        assert error < tolerance, f"{name} differs from coevo by a median of {error}"
        seconds[name] = timeit.timeit(run, number=1)
    return {name: forms[name] for name in sorted(seconds, key=seconds.get)[:3]}


def first_generation(seed):
    """What a new process does for its first result in JAX. None of this loads numba."""
    task, layers = Distribution().sample(seed), (3, 50, 20, 1)
    weights = np.random.default_rng(seed).normal(0, 0.2, (200, parameter_count(layers)))
    forms = jax_forms(simulator_for(task), Population(layers, weights), search_starts(task))
    forms["JAX (True, False, 1)"]()


def fastest(times, library):
    return min(seconds for name, seconds in times.items() if name.startswith(library))
