"""The Python client: `connect`, and the records that go to and come from the server."""

from coevo.client.client import Client, Policy, connect
from coevo.client.credentials import Credentials
from coevo.client.curriculum import Curriculum
from coevo.client.history import Records
from coevo.client.stream import RemoteBatch
from coevo.core.errors import PermissionDenied, StreamLost, Unauthenticated
from coevo.families.base import PopulationScores
from coevo.records.changes import Change
from coevo.records.reports import AssessmentReport, MemberReport, Offer, RoundReport
from coevo.records.results import (
    Assessment,
    Assignment,
    Descent,
    EpisodeLog,
    Evaluation,
    Member,
    Replay,
    Round,
    Run,
    Standing,
    TaskRecord,
)
from coevo.records.returns import Returns
from coevo.records.sharing import Identity, Presence, Removal
from coevo.records.trials import Trial, TrialResult

__all__ = [
    "Assessment",
    "AssessmentReport",
    "Assignment",
    "Change",
    "Client",
    "Credentials",
    "Curriculum",
    "Descent",
    "EpisodeLog",
    "Evaluation",
    "Identity",
    "Member",
    "MemberReport",
    "Offer",
    "PermissionDenied",
    "Policy",
    "PopulationScores",
    "Presence",
    "Records",
    "RemoteBatch",
    "Removal",
    "Replay",
    "Returns",
    "Round",
    "RoundReport",
    "Run",
    "Standing",
    "StreamLost",
    "TaskRecord",
    "Trial",
    "TrialResult",
    "Unauthenticated",
    "connect",
]
