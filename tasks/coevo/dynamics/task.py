"""A dynamics task: immutable data, identified by a hash of its content."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cached_property
from typing import Any

from coevo.core.errors import InvalidArgument, check_choice, check_count, check_number, check_task_name, quote
from coevo.dynamics.polynomial import Polynomial, Shape, canonical
from coevo.dynamics.systems.system import MAX_SIZE, System

# Part of every task id. It rises when a change to the simulator alters returns.
REVISION = 1

MAX_STEPS = 10_000
INTEGRATORS = ("euler", "semi-implicit")
ANALYTIC = ("analytic-stable", "analytic-unstable", "analytic-saddle")
EMPIRICAL = (
    "empirical-stable",
    "empirical-antistable",
    "empirical-unstable",
    "empirical-antiunstable",
    "empirical-median",
)
TREATMENTS = (*ANALYTIC, *EMPIRICAL, "uniform")
# Known by their form alone, so that a stored task opens where its reward's function is not registered.
_CUSTOM = re.compile(r"custom-[a-z0-9][a-z0-9-]{0,39}")


def is_custom(treatment: object) -> bool:
    return isinstance(treatment, str) and bool(_CUSTOM.fullmatch(treatment))


def check_treatment(treatment: object, choices: tuple[str, ...] = (*TREATMENTS, "polynomial")) -> None:
    """Refuse anything but one of `choices` or a custom treatment's name."""
    if not is_custom(treatment):
        check_choice("reward treatment", treatment, choices)


def treatment_order(treatment: str) -> tuple[int, str]:
    """A key that sorts the paper's treatments first, as it lists them."""
    return (*TREATMENTS, treatment).index(treatment), treatment


@dataclass(frozen=True)
class HitmapSettings:
    """How an empirical reward is measured.

    `resolution` scales the paper's 300 x 151 starts and 41 actions. `blur` is the Gaussian's width in cells
    of the paper's grid. `floor` is the density, relative to an even spread, below which all cells are alike.
    """

    resolution: float = 1.0
    duration: float = 20.0
    blur: float = 5.0
    floor: float = 0.001

    def __post_init__(self) -> None:
        limits = {"resolution": (0.02, 2), "duration": (0.01, 1000), "blur": (0, 100), "floor": (1e-12, 1)}
        for name, (low, high) in limits.items():
            check_number(f"the hitmap's {name}", getattr(self, name), low, high)
            object.__setattr__(self, name, float(getattr(self, name)))


@dataclass(frozen=True)
class Reward:
    """A treatment, or "polynomial" with its `rate`. Only empirical ones have a `hitmap`."""

    treatment: str = "uniform"
    rate: Polynomial = ()
    hitmap: HitmapSettings | None = None

    def __post_init__(self) -> None:
        check_treatment(self.treatment)
        if self.rate and self.treatment != "polynomial":
            raise InvalidArgument(f"a reward has a rate or a treatment ({self.treatment}), not both")
        if self.treatment in EMPIRICAL:
            object.__setattr__(self, "hitmap", self.hitmap or HitmapSettings())
        elif self.hitmap:
            raise InvalidArgument(f"hitmap settings apply to empirical rewards, not to {self.treatment}")


@dataclass(frozen=True)
class DynamicsTask:
    """`rates` holds a polynomial for each state variable, and is made canonical.

    `viability` is the index, among the bounded variables, of one that starts at 1, cannot rise, and ends
    the episode at -1. `name` is a label. `admitted` marks a task that was generated or is already stored: if
    its step is unstable, it has no score, where any other task is refused. Neither is part of its identity.

    A task with a `system` has that in place of `rates`, a `reward` and `viability`: see `of_system`.
    """

    shape: Shape
    rates: tuple[Polynomial, ...]
    reward: Reward = Reward()
    dt: float = 0.05
    steps: int = 200
    integrator: str = "euler"
    viability: int | None = None
    name: str = field(default="", compare=False)
    admitted: bool = field(default=False, compare=False, repr=False)
    system: System | None = None

    @staticmethod
    def of_system(system: System, **settings: Any) -> DynamicsTask:
        """A task in a user's own names and units. `settings` are `dt`, `steps`, `integrator` and `name`."""
        return DynamicsTask(system.shape, (), Reward("polynomial"), system=system, **settings)

    def __post_init__(self) -> None:
        if self.system:
            own = self.system.shape, (), Reward("polynomial"), None
            if (self.shape, self.rates, self.reward, self.viability) != own:
                raise InvalidArgument("a system gives a task's shape, rates and reward, and has no viability")
        elif len(self.rates) != self.shape.states:
            raise InvalidArgument(
                f"{self.shape.states} state variables need as many rates, not {len(self.rates)}"
            )
        check_number("dt", self.dt, 1e-6, 100)
        check_count("steps", self.steps, 1, MAX_STEPS)
        check_choice("integrator", self.integrator, (*INTEGRATORS, "rk4") if self.system else INTEGRATORS)
        if self.viability is not None:
            if not self.shape.bounded:
                raise InvalidArgument("viability needs a bounded variable, and this task has none")
            check_count("the viability variable's index", self.viability, 0, self.shape.bounded - 1)
        check_task_name(self.name)
        if not isinstance(self.admitted, bool):
            raise InvalidArgument(f"admitted must be true or false, not {quote(self.admitted)}")
        reward = Reward(self.reward.treatment, canonical(self.reward.rate, self.shape), self.reward.hitmap)
        object.__setattr__(self, "rates", tuple(canonical(rate, self.shape) for rate in self.rates))
        object.__setattr__(self, "reward", reward)
        object.__setattr__(self, "dt", float(self.dt))

    @property
    def family(self) -> str:
        return "dynamics"

    @property
    def observations(self) -> int:
        return self.shape.observations

    @property
    def actions(self) -> int:
        return self.shape.actions

    @property
    def state_names(self) -> list[str]:
        return [each.name for each in self.system.states] if self.system else self.shape.state_names

    @property
    def action_ranges(self) -> list[tuple[float, float]]:
        return [each.range for each in self.system.actions] if self.system else [(-1.0, 1.0)] * self.actions

    @property
    def observation_ranges(self) -> list[tuple[float, float]]:
        """Where each observation always lies."""
        others = self.system.states[self.shape.cyclic :] if self.system else ()
        waves = [(-1.0, 1.0)] * (self.observations - len(others))
        return waves + [each.range or (-MAX_SIZE, MAX_SIZE) for each in others]

    @property
    def observation_sizes(self) -> tuple[float, ...]:
        """How large each observation gets by its range, or else by its start."""
        others = self.system.states[self.shape.cyclic :] if self.system else ()
        sizes = (max(*map(abs, each.span), 0 if each.range else 1) for each in others)
        return *[1.0] * (self.observations - len(others)), *sizes

    def with_parameters(self, values: Mapping[str, Any]) -> DynamicsTask:
        """The same system with other values of some parameters, and without its name."""
        if not self.system:
            raise InvalidArgument("only a task whose file has [parameters] can be given other values of them")
        return replace(self, system=self.system.with_values(values), name="")

    def need_polynomials(self, user: str) -> None:
        """Refuse a system, in the name of what was to use it."""
        if self.system:
            raise InvalidArgument(
                f"{user} needs polynomial equations on a bounded state space, "
                f"but {self.name or self.id} is a system with [state], whose expressions may be anything"
            )

    @cached_property
    def definition(self) -> str:
        """The canonical JSON that is hashed and stored."""
        content = {**_plain(self), "family": "dynamics", "revision": REVISION}
        del content["name"], content["admitted"]
        if not self.system:
            del content["system"]
        return json.dumps(content, sort_keys=True, separators=(",", ":"), default=_plain)

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.definition.encode()).hexdigest()[:32]

    @staticmethod
    def from_definition(definition: str, name: str = "") -> DynamicsTask:
        """The task that `definition` came from."""
        content: dict[str, Any] = json.loads(definition)
        if (content.pop("family"), content.pop("revision")) != ("dynamics", REVISION):
            raise InvalidArgument("this task comes from another family or simulator revision")
        stored = content.pop("reward")
        hitmap = stored["hitmap"] and HitmapSettings(**stored["hitmap"])
        reward = Reward(stored["treatment"], tuple(stored["rate"]), hitmap)
        shape = Shape(**content.pop("shape"))
        if "system" in content:
            content |= {"system": System.from_fields(content["system"]), "rates": ()}
        return DynamicsTask(shape, reward=reward, name=name, admitted=True, **content)


def _plain(part: Any) -> Any:
    """For JSON, a part's fields or a NumPy integer's value. `asdict` is slow, since it copies every term."""
    return (
        {name: getattr(part, name) for name in part.__dataclass_fields__} if is_dataclass(part) else int(part)
    )
