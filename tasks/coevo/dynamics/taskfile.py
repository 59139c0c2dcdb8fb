"""Task files: TOML with equations as people write them."""

import re
from dataclasses import asdict, fields
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice, check_count, quote
from coevo.core.tables import TOP, format_tables, parse_toml, read_table
from coevo.dynamics.equations import format_equation, highest_action, parse_equation
from coevo.dynamics.polynomial import MAX_VARIABLES, Shape
from coevo.dynamics.stability import check_stable, is_stable
from coevo.dynamics.systems.files import describes_system, system_from_table, system_tables
from coevo.dynamics.task import DynamicsTask, HitmapSettings, Reward

_HITMAP_KEYS = tuple(setting.name for setting in fields(HitmapSettings))
_LAYOUT = {
    TOP: ("name", "dt", "steps", "integrator", "actions", "viability", "admitted", "dynamics", "reward"),
    "under [reward]": ("treatment", "rate", *_HITMAP_KEYS),
}


def parse_task(text: str) -> DynamicsTask:
    """The task that a file's text describes. One whose step is unstable is refused."""
    task = task_from_table(parse_toml(text))
    check_stable(task)
    return task


def task_from_table(parsed: dict[str, Any]) -> DynamicsTask:
    """The task that a parsed file describes."""
    if describes_system(parsed):
        system, settings = system_from_table(parsed)
        return DynamicsTask.of_system(
            system, **settings | {"integrator": _keyword(settings.get("integrator", "euler"))}
        )
    settings = read_table(parsed, TOP, _LAYOUT)
    if "dynamics" not in settings:
        raise InvalidArgument(
            'a [dynamics] table is needed, with an equation such as C1 = "8*B1" per variable'
        )
    rates_by_key = read_table(settings.pop("dynamics"), "under [dynamics]", _LAYOUT)
    dynamics = {key.upper(): rate for key, rate in rates_by_key.items()}
    reward = read_table(settings.pop("reward", {}), "under [reward]", _LAYOUT)
    cyclic, bounded = _count_variables(dynamics)
    named = max(highest_action(str(rate)) for rate in [*dynamics.values(), reward.get("rate", "")])
    shape = Shape(cyclic, bounded, settings.pop("actions", max(named, 1)))
    if "viability" in settings:
        names, variable = shape.state_names[cyclic:], str(settings["viability"]).strip().upper()
        check_choice("bounded variable for viability", variable, names)
        settings["viability"] = names.index(variable)
    if "integrator" in settings:
        settings["integrator"] = _keyword(settings["integrator"])
    rates = tuple(parse_equation(str(dynamics[name]), shape) for name in shape.state_names)
    return DynamicsTask(shape, rates, _reward(reward, shape), **settings)


def format_task(task: DynamicsTask) -> str:
    """The text of a file that loads to the same id."""
    shape, reward = task.shape, task.reward
    top: dict[str, object] = {"name": task.name} if task.name else {}
    top |= {"dt": task.dt, "steps": task.steps, "integrator": task.integrator}
    if task.system:
        return format_tables(top, **system_tables(task.system))
    top["actions"] = shape.actions
    if task.viability is not None:
        top["viability"] = f"B{task.viability + 1}"
    if task.admitted and not is_stable(task):
        top["admitted"] = True
    dynamics = {
        name: format_equation(rate, shape) for name, rate in zip(shape.state_names, task.rates, strict=True)
    }
    if reward.treatment == "polynomial":
        rewards = {"rate": format_equation(reward.rate, shape)}
    else:
        rewards = {"treatment": reward.treatment, **(asdict(reward.hitmap) if reward.hitmap else {})}
    return format_tables(top, dynamics=dynamics, reward=rewards)


def _count_variables(dynamics: dict[str, Any]) -> tuple[int, int]:
    highest = {"C": 0, "B": 0}
    for name in dynamics:
        if not re.fullmatch(r"[CB][1-9][0-9]{0,5}", name):
            raise InvalidArgument(
                f"unknown variable {quote(name)} in [dynamics]; use C1, C2, ... and B1, B2, ..., "
                "or declare your own names under [state]"
            )
        check_count(f"the number in {name}", int(name[1:]), 1, MAX_VARIABLES)
        highest[name[0]] = max(highest[name[0]], int(name[1:]))
    for name in Shape(highest["C"], highest["B"]).state_names:
        if name not in dynamics:
            raise InvalidArgument(
                f"[dynamics] has no equation for {name}; number the variables from 1 without gaps"
            )
    return highest["C"], highest["B"]


def _reward(table: dict[str, Any], shape: Shape) -> Reward:
    measured = {key: table[key] for key in _HITMAP_KEYS if key in table}
    treatment = _keyword(table.get("treatment", "polynomial"))
    if (treatment == "polynomial") != ("rate" in table):
        raise InvalidArgument('[reward] needs either a treatment, such as "uniform", or a polynomial rate')
    rate = parse_equation(str(table.get("rate", 0)), shape)
    return Reward(treatment, rate, HitmapSettings(**measured) if measured else None)


def _keyword(value: object) -> str:
    return "-".join(str(value).lower().replace("_", " ").split())
