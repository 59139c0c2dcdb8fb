"""The distribution of tasks: standard normal coefficients, and factors drawn evenly."""

from dataclasses import dataclass

import numpy as np

from coevo.core.errors import check_count
from coevo.core.seeds import MAX_SEED, generator
from coevo.dynamics.polynomial import MAX_DEGREE, MAX_TERMS, Polynomial, Shape, canonical
from coevo.dynamics.task import DynamicsTask, HitmapSettings, Reward


@dataclass(frozen=True)
class Distribution:
    """Tasks of one shape, each rate with up to `terms` terms of up to `degree` factors.

    The treatment "polynomial" samples the reward as it does a rate, but from the state alone.
    With `viability`, the last bounded variable is the viability variable.
    """

    shape: Shape = Shape()  # noqa: RUF009 (frozen)
    terms: int = 4
    degree: int = 3
    treatment: str = "uniform"
    hitmap: HitmapSettings | None = None
    viability: bool = False
    dt: float = 0.05
    steps: int = 200
    integrator: str = "euler"

    def __post_init__(self) -> None:
        check_count("terms", self.terms, 1, MAX_TERMS)
        check_count("degree", self.degree, 1, MAX_DEGREE)
        self.build(((),) * self.shape.states)

    def build(self, rates: tuple[Polynomial, ...], reward_rate: Polynomial = ()) -> DynamicsTask:
        """The task with these polynomials and this distribution's other settings."""
        viability = self.shape.bounded - 1 if self.viability else None
        reward = Reward(self.treatment, reward_rate, self.hitmap)
        return DynamicsTask(
            self.shape, rates, reward, self.dt, self.steps, self.integrator, viability, admitted=True
        )

    def sample(self, seed: int, index: int = 0) -> DynamicsTask:
        """Task number `index` of a seed. Its dynamics do not depend on the treatment."""
        check_count("the seed", seed, 0, MAX_SEED)
        random = generator(seed, "task", index)
        rates = tuple(self._polynomial(random, 0) for _ in range(self.shape.states))
        sampled = self.treatment == "polynomial"
        return self.build(rates, self._polynomial(random, self.shape.actions) if sampled else ())

    def _polynomial(self, random: np.random.Generator, first_factor: int) -> Polynomial:
        coefficients = random.standard_normal(self.terms)
        factors = random.integers(first_factor, self.shape.factors + 1, (self.terms, self.degree))
        return canonical(zip(coefficients.tolist(), factors.tolist(), strict=True), self.shape)
