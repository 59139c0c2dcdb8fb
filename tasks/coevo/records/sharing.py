"""The records of a shared server: who may call it, who is there, and what tidying removes."""

from dataclasses import dataclass

from coevo.records.results import Record

# From the least rights to the most. A named token has one of these, and the server's own has every right.
ROLES = ("learner", "teacher")
MAX_NOTE = 10_000
MAX_STEERING = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class Identity(Record):
    """A name that was given a token. It stays reserved after the token is `revoked`."""

    name: str
    role: str
    revoked: bool = False


@dataclass(frozen=True, kw_only=True)
class Presence:
    """A learner that has open `streams`, or that called lately, in a run or outside any."""

    learner: str
    run: str | None = None
    streams: int
    idle_seconds: float


@dataclass(frozen=True, kw_only=True)
class Removal:
    """How many records of each kind were removed, or would be. `actions` belong to streamed evaluations."""

    runs: int = 0
    rounds: int = 0
    tasks: int = 0
    evaluations: int = 0
    assessments: int = 0
    trials: int = 0
    episode_logs: int = 0
    policies: int = 0
    actions: int = 0
