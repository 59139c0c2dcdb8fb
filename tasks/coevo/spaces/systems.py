"""The space of a system's variants: a box with one side for each parameter that has a range."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coevo.core.arrays import Doubles
from coevo.core.errors import InvalidArgument
from coevo.dynamics.systems.system import System, SystemParameter
from coevo.dynamics.task import DynamicsTask
from coevo.spaces.base import Box, Genes, Mating
from coevo.spaces.parameters import ParameterSpace

TERM_FACTORS = (0.25, 4.0)


def parameter_space(task: DynamicsTask) -> ParameterSpace:
    """The parameters of a system that have ranges. The task's own values count as the easy ones."""
    if not task.system or not task.system.varied:
        raise InvalidArgument(
            f"{task.name or task.id} has nothing to vary; give some of its [parameters] a low and a high"
        )
    tables = {
        each.name: dict(zip(("low", "high"), each.range or (), strict=True), log=each.log, easy=each.value)
        for each in task.system.varied
    }
    return ParameterSpace(tables, name=task.name)


@dataclass(frozen=True)
class SystemSpace(Box, Mating):
    """Genes are a point. `system` is the definition of the task that is varied.

    With `vary_terms`, each term of its rates also gets a factor, as a parameter of its own.
    """

    system: str
    vary_terms: bool = False

    ability = "a system"
    family = "dynamics"
    solved_score = ParameterSpace.solved_score
    compatibility = ParameterSpace.compatibility

    def __post_init__(self) -> None:
        object.__setattr__(self, "dimensions", self._box.dimensions)
        object.__setattr__(self, "easy", self._box.easy)

    @cached_property
    def origin(self) -> DynamicsTask:
        try:
            task = DynamicsTask.from_definition(self.system)
        except ValueError, TypeError, LookupError, AttributeError:
            raise InvalidArgument("system must be the definition of a dynamics task") from None
        return replace(task, system=_with_factors(task.system)) if task.system and self.vary_terms else task

    def sample(self, random: np.random.Generator) -> Genes:
        return self._box.sample(random)

    def simplest(self, random: np.random.Generator) -> Genes:
        return self.easy.tolist()

    def mutate(self, genes: Genes, random: np.random.Generator) -> Genes:
        return self._box.mutate(genes, random)

    def crossover(self, fitter: Genes, other: Genes, random: np.random.Generator) -> Genes:
        return self._box.crossover(fitter, other, random)

    def distances(self, genes: Genes, others: Sequence[Genes]) -> Doubles:
        return self._box.distances(genes, others)

    def task(self, genes: Genes) -> DynamicsTask:
        return self.origin.with_parameters(self._box.values(genes)[0])

    def task_at(self, point: Doubles, seed: int | None = None) -> DynamicsTask:
        return self.task(point)

    @cached_property
    def _box(self) -> ParameterSpace:
        return parameter_space(self.origin)


def _with_factors(system: System) -> System:
    states, factors = [], []
    for variable in system.states:
        rate = ""
        for number, (sign, term) in enumerate(system.tree(variable.rate).terms(), 1):
            factors.append(SystemParameter(f"{variable.name}_term_{number}", 1.0, TERM_FACTORS, log=True))
            rate += f" {sign} {factors[-1].name} * ({term.text()})"
        states.append(replace(variable, rate=rate))
    return replace(system, states=tuple(states), parameters=(*system.parameters, *factors))
