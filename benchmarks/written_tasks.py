"""Seeded tasks of the kinds that people write: classic systems, at any pace, with variables to spare."""

import math

import numpy as np

from coevo.dynamics.equations import format_equation
from coevo.dynamics.polynomial import Shape
from coevo.dynamics.sampling import Distribution
from coevo.dynamics.taskfile import parse_task

MAX_VARIABLES = 6


def written_task(seed, index):
    """A system, with its own pace, step and length, and perhaps a cost of acting, fuel or more variables."""
    random = np.random.default_rng([seed, index])

    def between(low, high):
        return float(f"{math.exp(random.uniform(math.log(low), math.log(high))):.2g}")

    system = SYSTEMS[index % len(SYSTEMS)]
    rates, reward = system(between, random)
    top = {
        "name": f'"{system.__name__}"',
        "dt": random.choice([0.005, 0.01, 0.02, 0.05, 0.05, 0.1]),
        "steps": random.choice([100, 200, 200, 400, 500, 1000, 2000]),
        "integrator": random.choice(['"euler"', '"euler"', '"semi-implicit"']),
    }
    if random.random() < 0.25:
        pace = between(0.03, 0.4)
        rates = {name: f"{pace}*({rate})" for name, rate in rates.items()}
    if random.random() < 0.4:
        reward += f" - {between(0.01, 0.4)}*A1^2"

    def next_name():
        return f"B{sum(name[0] == 'B' for name in rates) + 1}"

    if random.random() < 0.15 and len(rates) < MAX_VARIABLES:
        top["viability"], burn = f'"{next_name()}"', between(2, 8) / (top["dt"] * top["steps"])
        rates[next_name()], reward = f"-{burn:.3g}*A1^2", f"1 + {reward}"
    for _ in range(min(random.choice([0, 0, 1, 2, 4]), MAX_VARIABLES - len(rates))):
        name = next_name()
        rates[name] = random.choice(["0", f"-{between(0.1, 2)}*{name}", f"{between(0.1, 2)}*(B1 - {name})"])
        coupling = random.choice(["none", "rate", "reward"])
        if coupling == "rate":
            rates["B1"] += f" + {between(0.001, 0.05)}*{name}"
        elif coupling == "reward":
            reward += f" - {between(0.005, 0.1)}*{name}^2"
    lines = [f"{key} = {value}" for key, value in top.items()]
    lines += ["[dynamics]", *(f'{name} = "{rate}"' for name, rate in rates.items())]
    return parse_task("\n".join([*lines, "[reward]", f'rate = "{reward}"']))


def pendulum(between, random):
    friction = random.choice([0, between(0.01, 0.3)])
    rates = {"C1": "8*B1", "B1": f"{between(0.08, 0.8)}*A1 - {between(1, 2)}*cos(C1) - {friction}*B1"}
    return rates, random.choice(["sin(C1) * (1 - B1^2)", "sin(C1)", "sin(C1) - 0.5*B1^2"])


def integrator(between, random):
    rates = {"B1": f"{between(0.01, 1)}*A1 - {random.choice([0, between(0.005, 0.5)])}*B1"}
    return rates, random.choice(["B1 - 0.3*A1^2", "-(B1 - 0.5)^2", "B1^2 + 0.3*B1"])


def point_mass(between, random):
    rates = {"B1": f"{between(0.2, 3)}*B2", "B2": f"{between(0.05, 2)}*A1 - {between(0.01, 0.5)}*B2"}
    return rates, random.choice(["1 - B1^2", "-(B1 - 0.3)^2 - 0.1*B2^2", "(1 - B1^2)^4"])


def mountain_car(between, random):
    rates = {"B1": f"{between(1, 3)}*B2", "B2": f"{between(0.05, 0.4)}*A1 - 2*(B1 + 0.4)*(0.7 - B1)"}
    return rates, random.choice(["B1", "(1 + B1)^4 / 16"])


def oscillator(between, random):
    speed, push = between(0.5, 4), f"{between(0.05, 1)}*A1"
    rates = {"B1": f"{speed}*B2", "B2": f"{push} - {speed}*B1 + {between(0.1, 1)}*(1 - 6*B1^2)*B2"}
    return rates, random.choice(["-B1^2 - B2^2", "B1^2", "B1"])


def unicycle(between, random):
    speed = f"{between(0.05, 1)}*{random.choice(['1', 'A2'])}"
    rates = {"C1": f"{between(0.3, 4)}*A1", "B1": f"{speed}*cos(C1)", "B2": f"{speed}*sin(C1)"}
    return rates, "-(B1 - 0.4)^2 - (B2 + 0.2)^2"


def tanks(between, random):
    count = random.integers(2, 6)
    rates = {f"B{n}": f"{between(0.1, 2)}*(B{n - 1} - B{n})" for n in range(2, count + 1)}
    return {"B1": f"{between(0.1, 2)}*(A1 - B1)", **rates}, f"-(B{count} - 0.4)^2"


def cart_pole(between, random):
    push, gravity = between(0.5, 2), between(0.8, 2)
    rates = {"C1": "6*B1", "B1": f"{gravity}*sin(C1) - {push}*A1*cos(C1)", "B2": "B3", "B3": f"{push}*A1"}
    return rates, random.choice(["cos(C1) - 0.5*B2^2", "cos(C1) - 0.1*B1^2 - 0.1*B2^2"])


def two_pendulums(between, random):
    spring, torque = f"{between(0.02, 1)}*(sin(C2)*cos(C1) - cos(C2)*sin(C1))", between(0.3, 1.5)
    rates = {"C1": "6*B1", "C2": "6*B2", "B1": f"{torque}*A1 - 1.2*cos(C1) + {spring} - 0.05*B1"}
    rates["B2"] = f"{random.choice([0, torque])}*A2 - cos(C2) - {spring} - 0.05*B2"
    return rates, "sin(C1) + sin(C2)"


def drone(between, random):
    rates, axes = {}, range(1, random.integers(3, 5))
    for n in axes:
        rates[f"B{2 * n - 1}"] = f"{between(0.3, 2)}*B{2 * n}"
        rates[f"B{2 * n}"] = f"{between(0.2, 2)}*A{n} - {between(0.01, 0.15)}"
    return rates, " ".join(f"- (B{2 * n - 1} - 0.2)^2" for n in axes)


def balance(between, random):
    rates = {"B1": f"{between(0.5, 3)}*B2", "B2": f"{between(0.3, 2)}*B1 + {between(0.5, 2)}*B3 - 0.1*B2"}
    return {**rates, "B3": f"{between(1, 5)}*(A1 - B3)"}, "1 - B1^2"


def lorenz(between, random):
    rates = {"B1": "2*(B2 - B1)", "B2": f"{between(0.1, 1)}*A1 - 0.2*B2 - B1*(6*B3 - 0.5)"}
    return {**rates, "B3": "4*B1*B2 - 0.5*(B3 + 0.8)"}, random.choice(["B1", "-B1^2", "-B3"])


def polynomial(between, random):
    shape = Shape(*(int(random.integers(low, high)) for low, high in ((0, 3), (1, 4), (1, 4))))
    task = Distribution(shape, treatment="polynomial").sample(int(random.integers(2**31)))
    rates = zip(shape.state_names, task.rates, strict=True)
    return {name: format_equation(rate, shape, 2) for name, rate in rates}, format_equation(
        task.reward.rate, shape, 2
    )


# The pendulum counts twice, since its weak forms are the hardest for a grid.
SYSTEMS = (
    *(pendulum, integrator, point_mass, mountain_car, oscillator, unicycle, tanks),
    *(pendulum, cart_pole, two_pendulums, drone, balance, lorenz, polynomial),
)
