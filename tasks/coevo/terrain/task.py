"""A terrain task: immutable data, identified by a hash of its content."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from coevo.core import episodes
from coevo.core.errors import InvalidArgument, check_choice, check_count, check_task_name, quote
from coevo.terrain.course import Course, Profile, set_number

# Part of every task id. It rises when a change to the simulator alters returns.
REVISION = 1

BODIES = ("bike", "walker")
OBSERVATIONS = {"bike": 14, "walker": 24}
ACTIONS = {"bike": 2, "walker": 4}
# Those of the causes of an episode's end that terrain has.
CAUSES = episodes.CAUSES[:5]
TRICKS = ("one_wheel", "air_time", "flips", "wheelies")
MAX_STEPS = 100_000


@dataclass(frozen=True)
class RewardWeights:
    """What each term is worth.

    `distance` is earned a metre, and `speed` for each m/s of the mean speed over the course. `effort` is
    charged a step for each full action, `posture` for each radian of added tilt, and `fall` in place of the
    last reward of a failed episode. The bike alone earns `one_wheel` and `wheelies` a metre of new ground,
    `air_time` a second, and `flips` a landed turn.
    """

    distance: float = 0.0
    speed: float = 0.0
    effort: float = 0.0
    posture: float = 0.0
    fall: float = 0.0
    one_wheel: float = 0.0
    air_time: float = 0.0
    flips: float = 0.0
    wheelies: float = 0.0

    def __post_init__(self) -> None:
        for weight in fields(self):
            set_number(self, weight.name, -1e4, 1e4)


@dataclass(frozen=True)
class Variation:
    """How far each episode's body may differ: `pose` in radians, and the rest as shares of the usual."""

    pose: float = 0.0
    friction: float = 0.0
    mass: float = 0.0
    motor: float = 0.0

    def __post_init__(self) -> None:
        for spread in fields(self):
            set_number(self, spread.name, 0, 0.5)


USUAL_REWARDS = {
    "bike": RewardWeights(distance=1.0, speed=1.0, fall=10.0),
    "walker": RewardWeights(distance=130 / 30, effort=0.028, posture=5.0, fall=100.0),
}


@dataclass(frozen=True, init=False)
class TerrainTask:
    """A body on a course. `reward` defaults to the body's usual one. `name` is no part of the identity."""

    body: str
    course: Course | Profile
    reward: RewardWeights
    steps: int
    variation: Variation
    name: str = field(compare=False)

    def __init__(
        self,
        body: str,
        course: Course | Profile,
        reward: RewardWeights | None = None,
        steps: int = 2000,
        variation: Variation | None = None,
        name: str = "",
    ) -> None:
        check_choice("body", body, BODIES)
        if not isinstance(course, Course | Profile):
            raise InvalidArgument(f"a course must be a Course or a Profile, not {type(course).__name__}")
        if not isinstance(variation, Variation | None):
            raise InvalidArgument(f"variation takes a Variation, from Python, and not {quote(variation)}")
        check_count("steps", steps, 1, MAX_STEPS)
        check_task_name(name)
        reward = reward or USUAL_REWARDS[body]
        for trick in TRICKS:
            if body != "bike" and getattr(reward, trick):
                raise InvalidArgument(f"only the bike can earn {trick}; leave it out of a {body}'s reward")
        values = (body, course, reward, steps, variation or Variation(), name)
        for each, value in zip(fields(self), values, strict=True):
            object.__setattr__(self, each.name, value)

    @property
    def family(self) -> str:
        return self.body

    @property
    def observations(self) -> int:
        return OBSERVATIONS[self.body]

    @property
    def actions(self) -> int:
        return ACTIONS[self.body]

    @cached_property
    def definition(self) -> str:
        """The canonical JSON that is hashed and stored."""
        parts = {part: vars(getattr(self, part)) for part in ("course", "reward", "variation")}
        content = {"family": self.body, "revision": REVISION, "steps": self.steps, **parts}
        return json.dumps(content, sort_keys=True, separators=(",", ":"), default=int)

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.definition.encode()).hexdigest()[:32]

    @staticmethod
    def from_definition(definition: str, name: str = "") -> TerrainTask:
        """The task that `definition` came from."""
        content: dict[str, Any] = json.loads(definition)
        if content["family"] not in BODIES or content["revision"] != REVISION:
            raise InvalidArgument("this task comes from another family or simulator revision")
        course = (Profile if "points" in content["course"] else Course)(**content["course"])
        reward, variation = RewardWeights(**content["reward"]), Variation(**content["variation"])
        return TerrainTask(content["family"], course, reward, content["steps"], variation, name)
