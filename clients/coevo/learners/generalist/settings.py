"""The settings of the loop's generalist. They need neither torch nor a kernel."""

from dataclasses import dataclass
from typing import Any

from coevo.core.errors import InvalidArgument, check_count, check_number
from coevo.dynamics.polynomial import Shape
from coevo.learners.base import Learner, LearnerSettings, RunContext
from coevo.records.candidates import ADVANTAGES
from coevo.spaces.base import Space

USUAL_STEPS = 3_000_000_000
# As `coevo.dynamics.context` describes tasks.
_DEGREE = 3


@dataclass(frozen=True)
class GeneralistSettings(LearnerSettings):
    """A generation plays the teacher's tasks and `sampled` others, and asks for advice on `states` of each.

    The network has so many `blocks` of this `width`. The learning rate falls over the budget's second half.
    """

    width: int = 128
    blocks: int = 3
    sampled: int = 192
    states: int = 160
    minibatch: int = 1024
    learning_rate: float = 2e-3

    name = "generalist"
    shared = True
    plans = True

    def __post_init__(self) -> None:
        limits = {"width": (4, 512), "blocks": (1, 6), "sampled": (0, 10_000), "states": (2, 10_000)}
        for name, (low, high) in (limits | {"minibatch": (1, 2**16)}).items():
            check_count(name, getattr(self, name), low, high)
        check_number("learning_rate", self.learning_rate, 0, 0.1)

    @staticmethod
    def defaults(family: str) -> dict[str, Any]:
        return {"rounds": None, "steps": USUAL_STEPS, "criterion": "regret", "tasks": 64}

    def provides(self, family: str) -> set[str]:
        return {ADVANTAGES}

    def make(self, space: Space, tasks: int, seed: int, context: RunContext) -> Learner:
        context.refuse_hardware(self.name)
        source = getattr(space, "distribution", None)
        if (
            not source
            or (source.shape, source.viability) != (Shape(), False)
            or source.degree > _DEGREE
            or source.treatment not in ("uniform", "polynomial")
        ):
            raise InvalidArgument(
                "the learner generalist needs generated equations with one cyclic variable, one bounded one "
                f"and one action, terms of up to {_DEGREE} factors, a polynomial reward and no viability"
            )
        from coevo.learners.generalist.learner import Imitation

        return Imitation(self, source, seed)
