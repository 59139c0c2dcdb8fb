"""What a client tells the server. Each report checks itself, so that a bad one is refused on either side."""

from collections import Counter
from collections.abc import Sequence, Sized
from dataclasses import dataclass, field

import numpy as np

from coevo.core.arrays import Doubles, finite_array
from coevo.core.errors import InvalidArgument, check_count, check_number
from coevo.core.policy import Population
from coevo.core.seeds import MAX_SEED
from coevo.records.checks import check_type
from coevo.records.content import JsonObject, check_name

RUN_KINDS = ("evolve", "teach", "curriculum", "train", "study", "audit", "contest")
# The kinds of run in which other learners than the owner's take part.
SHARED_KINDS = ("teach", "curriculum", "contest")
MAX_BATCH = 1000
MAX_INTEGER = 2**63 - 1
MAX_CURVES = 10_000
MAX_CURVE_VALUES = 2**22
MAX_FIGURE = 1e30
MAX_SEARCH_EPISODES = 10_000
MAX_MEMBERS = 10_000
MAX_PARENTS = 64
MAX_CHECKPOINT_BYTES = 64 * 2**20


def check_single(what: str, policy: Population) -> None:
    """Refuse a population where one policy belongs."""
    check_type(what, policy, Population)
    if len(policy) != 1:
        raise InvalidArgument(f"{what} must be one policy, not a population of {len(policy):,}")


@dataclass(frozen=True, eq=False, kw_only=True)
class AssessmentReport:
    """Several runs of one learner on one task: `curves` holds mean returns, (runs, assessments).

    `episodes` is the number of search starts behind each value, or None where the learner used other starts.
    `champions` holds each run's last policy. `steps` counts the steps simulated by all the runs.
    """

    task_id: str
    learner: str
    settings: JsonObject = field(default_factory=dict)
    seeds: Sequence[int]
    steps: int
    curves: Doubles
    episodes: int | None = None
    champions: Population | None = None
    device: str = "cpu"
    run: str | None = None
    group: str | None = None
    metrics: JsonObject = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_type("a report's task_id", self.task_id, str)
        check_type("seeds", self.seeds, Sized)
        check_type("champions", self.champions, Population | None)
        curves = finite_array("curves", self.curves, np.float64)
        if curves.ndim != 2 or not curves.size:
            raise InvalidArgument(f"curves must have the shape (runs, assessments), not {curves.shape}")
        check_count("the number of curves", len(curves), 1, MAX_CURVES)
        check_count("the number of values in all the curves", curves.size, 1, MAX_CURVE_VALUES)
        check_number("the size of a curve's value", float(np.abs(curves).max()), 0, MAX_FIGURE)
        for what, each in (("seeds", self.seeds), ("champions", self.champions)):
            if each is not None and len(each) != len(curves):
                raise InvalidArgument(f"{len(curves):,} curves need as many {what}, not {len(each):,}")
        for seed in self.seeds:
            check_count("a seed", seed, 0, MAX_SEED)
        check_count("steps", self.steps, 0, MAX_INTEGER)
        if self.episodes is not None:
            check_count("episodes", self.episodes, 1, MAX_SEARCH_EPISODES)
        check_name("a learner's name", self.learner)
        check_name("a device's name", self.device)
        if self.group is not None:
            check_name("a group's name", self.group)
        object.__setattr__(self, "curves", curves)


@dataclass(frozen=True, kw_only=True)
class MemberReport:
    """One genome in one round. A `key` stands for the same task and parents throughout its run.

    Each parent is a member of an earlier round, or comes earlier in this one. `estimated_tic` is the
    teacher's estimate of the task's time in convergence, from 0 to 1.
    """

    key: int
    task_id: str
    parent_keys: Sequence[int] = ()
    species: int = 0
    status: str
    fitness: float
    difficulty: float | None = None
    score: float | None = None
    estimated_tic: float | None = None
    champion: Population | None = None

    def __post_init__(self) -> None:
        check_type("a member's parent_keys", self.parent_keys, Sized)
        check_count("the number of a member's parents", len(self.parent_keys), 0, MAX_PARENTS)
        for key in (self.key, *self.parent_keys):
            check_count("a genome's key", key, 0, MAX_INTEGER)
        check_count("a species", self.species, 0, MAX_INTEGER)
        check_name("a member's status", self.status)
        for what in ("fitness", "difficulty", "score"):
            if (value := getattr(self, what)) is not None or what == "fitness":
                check_number(f"a member's {what}", value, -MAX_FIGURE, MAX_FIGURE)
        if self.estimated_tic is not None:
            check_number("a member's estimated_tic", self.estimated_tic, 0, 1)
        if self.champion is not None:
            check_single("a member's champion", self.champion)


@dataclass(frozen=True, kw_only=True)
class RoundReport:
    """A round of a run, and the state to resume from. `learner` names what trained the champions."""

    run: str
    number: int
    steps: int
    statistics: JsonObject = field(default_factory=dict)
    members: Sequence[MemberReport] = ()
    learner: str = "elitist"
    checkpoint: bytes = field(default=b"", repr=False)

    def __post_init__(self) -> None:
        check_count("a round's number", self.number, 1, MAX_INTEGER)
        check_count("steps", self.steps, 0, MAX_INTEGER)
        check_type("a round's members", self.members, Sequence)
        for member in self.members:
            check_type("each of a round's members", member, MemberReport)
        check_type("a checkpoint", self.checkpoint, bytes)
        check_count("the number of a round's members", len(self.members), 0, MAX_MEMBERS)
        check_count("a checkpoint's size in bytes", len(self.checkpoint), 0, MAX_CHECKPOINT_BYTES)
        check_name("a learner's name", self.learner)
        for key, count in Counter(member.key for member in self.members).items():
            if count > 1:
                raise InvalidArgument(f"genome {key} is a member of round {self.number} more than once")


@dataclass(frozen=True, kw_only=True)
class Offer:
    """The tasks of a run's next round, each with a budget of `steps`. After the `last`, no round follows."""

    run: str
    round: int
    task_ids: Sequence[str]
    steps: int
    last: bool = False

    def __post_init__(self) -> None:
        check_count("a round's number", self.round, 1, MAX_INTEGER)
        check_type("an offer's task_ids", self.task_ids, Sized)
        check_count("the number of offered tasks", len(self.task_ids), 0, MAX_BATCH)
        check_count("a training budget", self.steps, 1, MAX_INTEGER)
