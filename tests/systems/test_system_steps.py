"""The kernels' steps of systems, against Gymnasium, SciPy, NumPy and the array API."""

import gymnasium
import jax
import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

import coevo
from coevo.core.breeding import random_population
from coevo.core.episodes import CAUSES
from coevo.core.errors import InvalidArgument
from coevo.dynamics import Distribution, Shape
from coevo.dynamics.builtin import BUILTIN, SYSTEMS
from coevo.dynamics.rewards import simulator_for
from coevo.dynamics.scoring import score, trajectories
from coevo.dynamics.starts import random_starts
from coevo.dynamics.task import HitmapSettings
from coevo.dynamics.transitions import transition

# Gymnasium's id, the place of each of our variables in its state, and a policy that reaches every ending.
CLASSICS = {
    "cart-pole": ("CartPole-v1", [2, 3, 0, 1], lambda state: int(state[2] + state[3] > 0)),
    "mountain-car": ("MountainCar-v0", [0, 1], lambda state: 2 * (state[1] > 0)),
    "acrobot": ("Acrobot-v1", [0, 1, 2, 3], lambda state: 2 * (state[3] > 0)),
}


def make(task, **keywords):
    return gymnasium.make("coevo.envs:coevo/Dynamics-v0", task=task, **keywords).unwrapped


@pytest.mark.parametrize("name", CLASSICS)
def test_a_built_in_system_follows_gymnasium(name):
    (id, order, policy), dice, task = CLASSICS[name], np.random.default_rng(0), BUILTIN[name]
    theirs, ours, endings = gymnasium.make(id), make(name), 0
    levels = np.linspace(*task.action_ranges[0], theirs.action_space.n, dtype=np.float32)
    for seed in range(6):
        theirs.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            state = np.array(theirs.unwrapped.state)
            action = int(policy(state) if dice.random() > seed / 8 else dice.integers(len(levels)))
            ours.reset(options={"state": state[order]})
            observation, *results = ours.step(levels[[action]])
            _, reward, terminated, truncated, _ = theirs.step(action)
            angles, others = np.split(np.array(theirs.unwrapped.state)[order], [task.shape.cyclic])
            np.testing.assert_allclose(observation, [*np.sin(angles), *np.cos(angles), *others], atol=1e-4)
            assert results[:2] == [reward, terminated]
        endings += terminated
    assert endings >= 2


@pytest.mark.parametrize(
    ("expression", "meaning"),
    [
        ("2 - x - y / k / 2 * u", lambda x, y, u: 2 - x - y / 3 / 2 * u),
        ("-x^2 + 2^-y + x^k + abs(x)^-2", lambda x, y, u: -(x**2) + 2**-y + x**3 + x**-2),
        ("max(x, 0)^1.7 + abs(y)^x^2", lambda x, y, u: np.maximum(x, 0) ** 1.7 + abs(y) ** x**2),
        ("sin(30 * x) * cos(y) + tanh(u)", lambda x, y, u: np.sin(30 * x) * np.cos(y) + np.tanh(u)),
        ("exp(x) + log(y^2) + sqrt(abs(u))", lambda x, y, u: np.exp(x) + np.log(y**2) + np.sqrt(abs(u))),
        ("1 / (1 + exp(200 * x))", lambda x, y, u: 1 / (1 + np.exp(200 * x))),
        (
            "min(x, y, 0.5) + (-1 < x <= y)",
            lambda x, y, u: np.minimum(x, y).clip(max=0.5) + (x > -1) * (x <= y),
        ),
        ("not x > 0 and y or u >= 2", lambda x, y, u: (x <= 0) | (u >= 2)),
        ("(x == x) + 2 * (x != y) + pi", lambda x, y, u: 3 + np.pi),
    ],
)
def test_an_expression_means_what_it_says(system, expression, meaning):
    task, (x, y, output) = (
        system(rate=expression),
        np.float32(np.random.default_rng(0).uniform(-1, 1, (3, 99))),
    )
    states, u = np.column_stack([2 * x, 2 * y]), 2 + 4 * output
    expected = meaning(*states.T.astype(float), u)
    np.testing.assert_allclose(
        transition(simulator_for(task), states, output[:, None])[1], expected, 1e-4, 1e-5
    )
    np.testing.assert_allclose(
        coevo.array_step(task)(states.astype(float), u[:, None])[1], expected, 1e-6, 1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_random_system_follows_scipy(system, seed):
    dice = np.random.default_rng(seed)
    terms = ["x", "y", "sin(x * y)", "cos(u * y)", "tanh(x - u)", "y / (1 + x * x)", "exp(-y * y)"]
    rates = [" + ".join(f"{dice.normal():.3f} * {term}" for term in dice.choice(terms, 3)) for _ in "xy"]

    def slopes(_, state):
        return [eval(rate, vars(np) | {"x": state[0], "y": state[1], "u": 2.0}) for rate in rates]

    exact, errors = solve_ivp(slopes, (0, 1), [0.3, -0.6], rtol=1e-10, atol=1e-10).y[:, -1], {}
    for integrator in ("euler", "rk4"):
        simulator = simulator_for(system(*rates, top=f'dt = 0.02\nintegrator = "{integrator}"'))
        errors[integrator] = np.abs(transition(simulator, [[0.3, -0.6]], [[0]], 50)[0] - exact).max()
    assert errors["rk4"] < 1e-5 < errors["euler"] < 0.2


def test_the_semi_implicit_step_moves_a_position_by_its_new_speed(system):
    simulator = simulator_for(system("y", "-x", top='dt = 0.5\nintegrator = "semi-implicit"'))
    assert transition(simulator, [[1, 0]], [[0]])[0].tolist() == [[0.75, -0.5]]


@pytest.mark.parametrize(
    ("changes", "length"),
    [
        ({"x": "min(1 / (y - 2), 0)"}, 3),
        ({"rate": "1 + 0 * sqrt(3 - y)"}, 5),
        ({"x": "log(1 - y)"}, 2),
        ({"x": "(x + 2) * 1e4"}, 4),
        ({"x": "1 / (k - 3)"}, 1),
    ],
)
def test_a_division_by_zero_or_an_overflow_ends_the_episode_with_its_cause(system, client, changes, length):
    task = system(**{"y": "1", "rate": "1"} | changes)
    evaluation = client.evaluate(task, random_population((2, 1), 1, 0), "me")
    assert (evaluation.mean_return, {CAUSES[each] for each in evaluation.causes}) == (
        length - 1,
        {"not finite"},
    )
    env = make(task)
    env.reset(seed=0)
    *_, (before, *_), (after, reward, terminated, _, info) = [(0,)] + [env.step([0]) for _ in range(length)]
    assert (reward, terminated, info["cause"]) == (0, True, "not finite")
    assert length == 1 or (before == after).all()


@pytest.mark.parametrize("name", SYSTEMS)
def test_scoring_and_stepping_agree_in_the_tasks_own_units(name):
    task, env = BUILTIN[name], make(name)
    policy, starts = random_population((task.observations, 8, 1), 1, 3), random_starts(task, 0, 3)
    episodes, paths = (
        score(simulator_for(task), policy, starts),
        trajectories(simulator_for(task), policy, starts),
    )
    observation, _ = env.reset(options={"state": starts[0]})
    total, ended, steps = 0, False, 0
    while not ended:
        if steps < 10:
            np.testing.assert_allclose(observation[-1], paths[0, 0, steps, -1], atol=1e-4)
        observation, reward, *flags, info = env.step(policy.act(observation)[0, 0] * env.action_space.high)
        assert observation in env.observation_space
        total, ended, steps = total + reward, any(flags), steps + 1
    assert (total, steps) == (episodes.returns[0, 0], episodes.lengths[0, 0])
    assert info["cause"] == CAUSES[episodes.causes[0, 0]]


SAMPLED = [
    Distribution(Shape(2, 2, 2), viability=True, integrator="semi-implicit").sample(0),
    Distribution(treatment="analytic-stable").sample(1),
    Distribution(treatment="empirical-stable", hitmap=HitmapSettings(0.1)).sample(2),
]


@pytest.mark.parametrize(
    "library", [np.asarray, torch.from_numpy, jax.numpy.asarray], ids=["np", "torch", "jax"]
)
@pytest.mark.parametrize(
    "task", [*(BUILTIN[name] for name in SYSTEMS), *SAMPLED], ids=lambda task: task.id[:6]
)
def test_array_step_agrees_with_the_kernels(task, library):
    simulator, dice = simulator_for(task), np.random.default_rng(0)
    outputs = np.float32(dice.uniform(-1.2, 1.2, (200, task.actions)))
    states, _ = transition(simulator, random_starts(task, 0, 200), outputs[::-1], 4)
    step = jax.jit(coevo.array_step(task)) if library is jax.numpy.asarray else coevo.array_step(task)
    after, rewards, terminated = step(
        library(states), library(outputs * np.float32(task.action_ranges)[:, 1])
    )
    assert type(after) is type(library(states))
    for ours, kernels in zip((after, rewards), transition(simulator, states, outputs), strict=True):
        np.testing.assert_allclose(ours, kernels, atol=1e-4)
    if task.name == "cart-pole":
        assert np.array_equal(terminated, np.abs(np.asarray(after)[:, 0]) > np.radians(12))


@pytest.mark.parametrize("name", ["acrobot", "pendulum"])
def test_array_step_has_true_gradients(name):
    step, size = coevo.array_step(name), BUILTIN[name].shape.states
    state, action = (
        torch.full((2, each), 0.3, dtype=torch.float64, requires_grad=True) for each in (size, 1)
    )
    assert torch.autograd.gradcheck(lambda *inputs: step(*inputs)[0], (state, action))
    expected = torch.autograd.functional.jacobian(lambda each: step(each, action[0])[0], state[0])
    jacobians = jax.jit(jax.vmap(jax.jacobian(lambda *inputs: step(*inputs)[0])))
    np.testing.assert_allclose(
        jacobians(state.detach().numpy(), action.detach().numpy())[0], expected, atol=1e-5
    )
    with pytest.raises(InvalidArgument, match="shapes"):
        step(state, action[:, 0])
